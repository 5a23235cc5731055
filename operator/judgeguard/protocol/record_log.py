"""Finds decision records among the lines of a log, as they come."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import ClassVar, TypeVar

from pydantic import ValidationError

from judgeguard.api.base import Model
from judgeguard.api.errors import describe
from judgeguard.api.spec.guardrail import Outcome, Scope, Stage

_OPENING = re.compile(r'\{\s*"')
_START = r'\{"id":\s*"\w+",\s*"time":\s*"[^"]*",\s*"policy"'


class LoggedRecord(Model):
    """Each reader adds the fields that it needs."""

    # The key that tells a record of use to this reader from another program's JSON.
    mark: ClassVar[str]

    id: str
    purpose: str = "enforcement"
    scope: Scope
    stage: Stage
    tool: str | None = None
    outcome: Outcome


R = TypeVar("R", bound=LoggedRecord)


def parse_log(lines: Iterable[str], kind: type[R], on_damage: Callable[[int, str | None], None]) -> Iterator[R]:
    """`on_damage` gets the line's number and the field that is wrong, or None where the line is not one JSON object."""
    of_a_record = re.compile(f'"{kind.mark}"|{_START}')
    for number, line in enumerate(lines, 1):
        if "{" not in line or not of_a_record.search(line):
            continue
        try:
            # What stands before the object is a prefix or a timestamp.
            opening = _OPENING.search(line)
            found, end = json.JSONDecoder().raw_decode(line, opening.start() if opening else len(line))
            if of_a_record.search(line, end):
                on_damage(number, None)
            elif kind.mark in found:
                yield kind.model_validate(found)
        except ValidationError as error:
            on_damage(number, describe(error)[0])
        except (ValueError, RecursionError):
            on_damage(number, None)
