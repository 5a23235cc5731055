"""The authorities that judges and upstreams are trusted by, as a file: the clouds' libraries take nothing else."""

import os
import ssl
import tempfile
from functools import cache
from pathlib import Path
from typing import IO

from judgeguard.judge.http import EXTRA_CA

# A pod's root is read-only, but this is not.
_MEMORY = Path("/dev/shm")


def bundle() -> str | None:
    """None leaves the choice to the library."""
    extra = os.environ.get(EXTRA_CA, "").strip()
    if not extra:
        return os.environ.get("SSL_CERT_FILE") or None
    return _joined(ssl.get_default_verify_paths().cafile, extra).name


@cache
def _joined(roots: str | None, extra: str) -> IO[bytes]:
    file = tempfile.NamedTemporaryFile(dir=_MEMORY if _MEMORY.is_dir() else None)  # noqa: SIM115 - lives with the process
    file.write((Path(roots).read_bytes() if roots else b"") + b"\n" + extra.encode("ascii", "ignore") + b"\n")
    file.flush()
    return file
