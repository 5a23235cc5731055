"""Finds decision records among log lines, as they come."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import click
from pydantic import ValidationError

from judgeguard.api.base import Digest, Model, Name
from judgeguard.api.errors import InputError, describe
from judgeguard.api.spec.guardrail import Outcome, Scope, Stage
from judgeguard.judge.check import Subject

# The longest text that can be judged, with every character escaped.
MAX_LINE = 64 * 2**20
_OPENING = re.compile(r'\{\s*"')
_OF_A_RECORD = re.compile(r'"contentHash"|\{"id":\s*"\w+",\s*"time":\s*"[^"]*",\s*"policy"')


class Record(Model):
    """What replay needs of a decision record."""

    id: str
    time: str = ""
    policy: Name
    digest: Digest
    judge: dict[str, Any] = {}  # noqa: RUF012 - pydantic copies defaults
    scope: Scope
    stage: Stage
    outcome: Outcome
    score: float | None = None
    content_hash: Digest
    namespace: Name | None = None
    purpose: str = "enforcement"
    tool: str | None = None
    content: str | None = None
    context: str | None = None
    reason: str | None = None

    @property
    def intact(self) -> bool:
        """Whether it has the text that was judged."""
        data = (self.content or "").encode(errors="surrogatepass")
        return self.content is not None and self.content_hash == f"sha256:{hashlib.sha256(data).hexdigest()}"

    def subject(self) -> Subject:
        content = f"(not recorded: {self.content_hash})" if self.content is None else self.content
        return Subject(content, self.scope, self.stage, self.context or "", self.tool)


def read_records(path: str, on_damage: Callable[[str], None]) -> Iterator[Record]:
    source = "standard input" if path == "-" else path
    for number, line in enumerate(_lines(path, source), 1):
        if not _OF_A_RECORD.search(line):
            continue
        try:
            if record := _parse(line):
                yield record
        except ValidationError as error:
            on_damage(f"{source}, line {number}: not a whole decision record: {describe(error)[0]}")
        except (ValueError, RecursionError):
            on_damage(f"{source}, line {number}: a decision record is cut off, or is not alone on one line")


def _parse(line: str) -> Record | None:
    """What stands before the object is a prefix or a timestamp."""
    opening = _OPENING.search(line)
    found, end = json.JSONDecoder().raw_decode(line, opening.start() if opening else len(line))
    if _OF_A_RECORD.search(line, end):
        raise ValueError("another record follows on the line")
    if "contentHash" not in found:
        return None
    return Record.model_validate(found | {"namespace": found.get("namespace") or None})


def _lines(path: str, source: str) -> Iterator[str]:
    try:
        with click.open_file(path, "rb") as file:
            for line in iter(partial(file.readline, MAX_LINE + 1), b""):
                if len(line) > MAX_LINE:
                    raise InputError(f"{source}: a line is longer than {MAX_LINE // 2**20} MiB; is this a log?")
                # Other programs' lines may hold any bytes. In a record, the content's hash shows the damage.
                yield line.decode(errors="replace")
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}") from error
