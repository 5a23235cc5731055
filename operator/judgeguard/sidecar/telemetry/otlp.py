"""Where OpenTelemetry's standard variables say to export. Nothing of OpenTelemetry is loaded unless they do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import unquote, urlsplit

from judgeguard import __version__
from judgeguard.api.errors import InputError

Signal = Literal["traces", "logs"]
SIGNALS: tuple[Signal, ...] = ("traces", "logs")
_PREFIX = "OTEL_EXPORTER_OTLP_"


@dataclass(frozen=True, kw_only=True)
class Sink:
    url: str
    headers: dict[str, str] = field(repr=False)
    # In seconds.
    timeout: float
    gzip: bool


def sinks(variables: Mapping[str, str]) -> dict[Signal, Sink]:
    return {signal: sink for signal in SIGNALS if (sink := _sink(signal, variables))}


def resource(variables: Mapping[str, str], pod: str) -> dict[str, str]:
    own = {"service.name": "judgeguard-sidecar", "service.version": __version__, "k8s.pod.name": pod}
    named = {"service.name": name} if (name := variables.get("OTEL_SERVICE_NAME")) else {}
    return own | _pairs(variables.get("OTEL_RESOURCE_ATTRIBUTES", "")) | named


def _sink(signal: Signal, variables: Mapping[str, str]) -> Sink | None:
    def setting(name: str) -> str:
        return variables.get(f"{_PREFIX}{signal.upper()}_{name}") or variables.get(_PREFIX + name, "")

    off = variables.get("OTEL_SDK_DISABLED", "").lower() == "true"
    if off or variables.get(f"OTEL_{signal.upper()}_EXPORTER") == "none" or not (url := setting("ENDPOINT")):
        return None
    if not variables.get(f"{_PREFIX}{signal.upper()}_ENDPOINT"):
        url = f"{url.rstrip('/')}/v1/{signal}"
    if not _is_http(url):
        raise InputError(f"{_PREFIX}ENDPOINT must be an http or https URL, such as http://collector:4318")
    if setting("PROTOCOL") not in ("", "http/protobuf"):
        raise InputError(f"{_PREFIX}PROTOCOL must be http/protobuf, which a collector serves on port 4318")
    if not (timeout := setting("TIMEOUT") or "10000").isdecimal():
        raise InputError(f"{_PREFIX}TIMEOUT must be a whole number of milliseconds")
    headers = _pairs(setting("HEADERS")) | {"Content-Type": "application/x-protobuf"}
    return Sink(url=url, headers=headers, timeout=int(timeout) / 1000, gzip=setting("COMPRESSION") == "gzip")


def _pairs(text: str) -> dict[str, str]:
    split = (entry.partition("=") for entry in text.split(","))
    return {unquote(key).strip(): unquote(value).strip() for key, equals, value in split if equals and key.strip()}


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(parts.hostname)
