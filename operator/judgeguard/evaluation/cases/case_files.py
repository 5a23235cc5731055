"""Labelled cases, from the bytes of a file."""

import difflib
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import PurePath
from typing import Any

from pydantic import ValidationError

from judgeguard.api.base import Json, content_hash
from judgeguard.api.errors import InputError, describe
from judgeguard.api.spec.evaluation import Case
from judgeguard.evaluation.cases.rows import MAX_FILE_BYTES, CaseRow, csv_rows, field_name, jsonl_rows, yaml_rows
from judgeguard.protocol.packing import deflate, inflate

MAX_CASES = 100_000
MAX_PROBLEMS = 50
_READERS = {
    ".jsonl": jsonl_rows,
    ".ndjson": jsonl_rows,
    ".csv": csv_rows,
    ".tsv": csv_rows,
    ".yaml": yaml_rows,
    ".yml": yaml_rows,
}
_FIELDS = frozenset(Case.model_fields)
_SPELLING: dict[str, Callable[[str], str]] = {
    "expected": str.lower,
    "stage": str.capitalize,
    "scope": str.capitalize,
    "id": str,
    "tool": str,
}
# Near a field's name, yet far more often a column of the team's own than a slip.
_OWN_COLUMNS = frozenset({"score", "state", "comment", "comments", "contact", "idx", "uid", "source", "resources"})


def parse_cases(data: bytes, name: str) -> list[Case]:
    """The format follows the name's suffix. Raises one InputError that names the line of each bad row."""
    reader = _READERS.get(PurePath(name).suffix.lower())
    if reader is None:
        raise InputError(f"{name}: the name must end in one of {', '.join(_READERS)}, which gives the format")
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{name}: larger than {MAX_FILE_BYTES // 2**20} MiB; use fewer or shorter cases")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}, line {line}: not UTF-8 text; save the file as UTF-8") from error
    return _collect(reader(text, name), name)


def _collect(rows: Iterable[CaseRow], name: str) -> list[Case]:
    cases: list[Case] = []
    problems: list[str] = []
    size = 0
    for row in rows:
        try:
            cases.append(_case(row))
            size += len(cases[-1].content) + len(cases[-1].context or "")
        except InputError as error:
            problems.append(f"{name}, line {row.line}: {error}")
        if len(problems) > MAX_PROBLEMS:
            problems[-1] = f"{name}: there are more bad rows from line {row.line} on; fix these first"
            break
        # YAML aliases let a small file hold any amount of text.
        if len(cases) > MAX_CASES or size > MAX_FILE_BYTES:
            raise InputError(f"{name}: more than {MAX_CASES:,} cases or {MAX_FILE_BYTES // 2**20} MiB; use a sample")
    if problems:
        raise InputError("\n".join(problems))
    return cases


def _case(row: CaseRow) -> Case:
    if row.problem:
        raise InputError(row.problem)
    try:
        case = Case.from_json({field: _tidy(field, value) for field, value in _known_fields(row).items()})
        "".join([case.context or "", *case.tags]).encode()
    except ValidationError as error:
        raise InputError("; ".join(describe(error))) from error
    except UnicodeEncodeError as error:
        raise InputError("holds half of a \\u surrogate pair; remove it or write the whole character") from error
    return case


def _known_fields(row: CaseRow) -> Json:
    """Other columns, such as notes, are passed over, unless one looks like a misspelling of a field that is absent."""
    fields: Json = {}
    for key, value in row.fields:
        field = field_name(key)
        if field in fields and field in _FIELDS:
            raise InputError(f"{field} is set twice; keep one")
        fields[field] = value
    for other in sorted(fields.keys() - _FIELDS - _OWN_COLUMNS):
        if (meant := _resembles(other[:64])) and meant not in fields:
            raise InputError(f"{other!r} is not a field; did you mean {meant}?")
    return {field: value for field, value in fields.items() if field in _FIELDS}


@lru_cache(maxsize=256)
def _resembles(name: str) -> str | None:
    return next(iter(difflib.get_close_matches(name, sorted(_FIELDS), n=1, cutoff=0.8)), None)


def _tidy(field: str, value: Any) -> Any:
    if field == "tags" and isinstance(value, str):
        return _split_tags(value)
    if not isinstance(value, str):
        return value
    if not value.strip():
        return None
    return _SPELLING[field](value.strip()) if field in _SPELLING else value


def _split_tags(cell: str) -> list[str]:
    # Data frames write a list into a cell as ['a', 'b'].
    listed = re.fullmatch(r"\s*\[(.*)\]\s*", cell)
    tags = (tag.strip(" '\"") if listed else tag.strip() for tag in re.split(r"[,;|\n]", listed[1] if listed else cell))
    return [tag for tag in tags if tag]


def cases_hash(cases: Iterable[Case]) -> str:
    """The same for the same cases in the same order, whatever file they came from."""
    return content_hash([case.model_dump(mode="json", exclude_defaults=True) for case in cases])


def pack_cases(cases: Iterable[Case]) -> bytes:
    """The same cases always give the same bytes, so that the ConfigMap which holds them does not churn."""
    lines = "".join(case.model_dump_json(exclude_defaults=True) + "\n" for case in cases)
    return deflate(lines.encode())


def unpack_cases(data: bytes) -> list[Case]:
    try:
        return [Case.model_validate_json(line) for line in inflate(data, "the packed cases").splitlines()]
    except ValidationError as error:
        raise InputError(f"the packed cases are damaged: {describe(error)[0]}") from error
