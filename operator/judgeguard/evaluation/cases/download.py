"""Reads cases that are pinned by a checksum, from a URL or a volume."""

import hashlib
from pathlib import Path
from urllib.parse import urlsplit

import httpx

from judgeguard.api.errors import InputError, JudgeguardError
from judgeguard.api.spec.evaluation import Case, UrlCases, VolumeCases
from judgeguard.evaluation.cases.case_files import Parser, parse_cases
from judgeguard.evaluation.cases.rows import MAX_FILE_BYTES
from judgeguard.judge.http import trusted

TIMEOUT = 30


class DownloadError(JudgeguardError):
    """The cases could not be fetched, which may be different next time."""


def cases_at_url(source: UrlCases, parse: Parser = parse_cases) -> list[Case]:
    # The query may hold a signature, so it stays out of messages.
    name = urlsplit(source.address)._replace(query="", fragment="").geturl()
    try:
        return parse(_verified(_download(source.address, name), source.sha256, name), name)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise DownloadError(
            f"{name}: could not be downloaded ({type(error).__name__}); check evaluation.cases.url.address"
        ) from error


def _download(address: str, name: str) -> bytes:
    data = bytearray()
    with httpx.stream("GET", address, follow_redirects=True, timeout=TIMEOUT, verify=trusted()) as response:
        if not response.is_success:
            raise DownloadError(f"{name}: answered {response.status_code}; check evaluation.cases.url.address")
        for chunk in response.iter_bytes():
            data += chunk
            if len(data) > MAX_FILE_BYTES:
                break
    return bytes(data)


def cases_on_volume(source: VolumeCases, mount: Path) -> list[Case]:
    name = f"volume {source.claim_name}, file {source.path}"
    try:
        with (mount / source.path).open("rb") as file:
            return parse_cases(_verified(file.read(MAX_FILE_BYTES + 1), source.sha256, name), name)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}; check evaluation.cases.volume.path and its permissions") from error


def _verified(data: bytes, checksum: str, name: str) -> bytes:
    """Nothing of a file is quoted, not even its hash, unless whoever named it has shown that they know its content."""
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{name}: larger than {MAX_FILE_BYTES // 2**20} MiB; use fewer or shorter cases")
    if hashlib.sha256(data).hexdigest() != checksum.removeprefix("sha256:"):
        raise InputError(f"{name}: its checksum is not the policy's sha256; run sha256sum on the file and update it")
    return data
