"""Where keys come from. Each source maps a `credentialKey` to its value, or to None."""

import os
import time
from collections.abc import Callable
from pathlib import Path

from judgeguard.judge.check import JudgeError

Credentials = Callable[[str], str | None]


def usable(key: str | None) -> bool:
    """Whether it can be sent in a header."""
    return bool(key and key.isascii() and key.isprintable())


def key_of(credentials: Credentials, name: str | None, model: str) -> str | None:
    """The key that a JudgeModel names, if it names one."""
    if name is None:
        return None
    if not usable(key := credentials(name)):
        raise JudgeError(
            "MissingCredential",
            f"the key {name} of JudgeModel {model} is missing or is not one line of ASCII: "
            "set it in the binding's Secret or, outside a cluster, as an environment variable",
        )
    return key


def from_environment(name: str) -> str | None:
    return os.environ.get(name, "").strip() or None


def from_directory(path: str | Path, *, max_age: float = 1.0) -> Credentials:
    """Keys in a mounted Secret. Each is read again after `max_age` seconds, so a rotation needs no restart."""
    known: dict[str, tuple[float, str]] = {}

    def read(name: str) -> str | None:
        now = time.monotonic()
        if name not in known or now >= known[name][0]:
            try:
                known[name] = now + max_age, Path(path, name).read_text(encoding="utf-8").strip()
            except (OSError, UnicodeDecodeError):
                return None
        return known[name][1] or None

    return read
