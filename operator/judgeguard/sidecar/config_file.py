"""The configuration file, which the kubelet swaps while the sidecar runs."""

from pathlib import Path

from pydantic import ValidationError

from judgeguard.api.errors import InputError, describe
from judgeguard.protocol import compatibility
from judgeguard.protocol.sidecar_config import SidecarConfig


class ConfigFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._seen: bytes | None = None
        self._config: SidecarConfig | None = None
        # What the last configuration leaves out of its file.
        self.shortfall: str | None = None

    def poll(self) -> SidecarConfig | None:
        """The configuration if it has changed. Raises InputError for a missing file, or a new bad one."""
        try:
            data = self._path.read_bytes()
        except OSError as error:
            self._seen = None
            raise InputError(f"{self._path}: {error.strerror}") from error
        if data == self._seen:
            return None
        self._seen = data
        try:
            self._config, unread = compatibility.read(data, self._config)
        except ValidationError as error:
            raise InputError(f"{self._path}: {'; '.join(describe(error)[:3])}") from error
        self.shortfall = f"it cannot serve the new {', '.join(unread)}. Withdrawals still apply." if unread else None
        return self._config
