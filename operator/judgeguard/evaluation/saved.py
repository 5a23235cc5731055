"""The file that `eval --save` writes and `eval --baseline` reads."""

from typing import Literal

from pydantic import ValidationError

from judgeguard.api.base import Model
from judgeguard.api.errors import InputError, describe
from judgeguard.protocol.results import CaseResult

MAX_SAVED_BYTES = 512 * 2**20


class SavedRun(Model):
    name: str
    namespace: str = ""
    digest: str
    results: list[CaseResult]


class _File(Model):
    version: Literal[1]
    policies: list[SavedRun]


def dump_runs(runs: list[SavedRun]) -> str:
    return _File(version=1, policies=runs).model_dump_json(exclude_defaults=True, indent=1) + "\n"


def load_runs(data: bytes, name: str) -> list[SavedRun]:
    try:
        return _File.model_validate_json(data).policies
    except ValidationError as error:
        raise InputError(f"{name}: not a file that `judgeguard eval --save` wrote ({describe(error)[0]})") from error
