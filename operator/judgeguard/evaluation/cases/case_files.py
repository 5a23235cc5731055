"""Labelled cases, from the bytes of a file."""

import difflib
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from pydantic import ValidationError

from judgeguard.api.base import Json, content_hash
from judgeguard.api.errors import InputError, describe
from judgeguard.api.spec.evaluation import Case
from judgeguard.evaluation.cases import nested
from judgeguard.evaluation.cases.rows import MAX_FILE_BYTES, CaseRow, CaseTable, field_name, listing
from judgeguard.evaluation.cases.tables import own_tables
from judgeguard.evaluation.cases.vocabulary import FALSE, OWN_COLUMNS, OWN_LABELS, TRUE, label_of
from judgeguard.protocol.packing import deflate, inflate

# From a file's bytes and its name.
Parser = Callable[[bytes, str], list[Case]]

MAX_CASES = 100_000
MAX_PROBLEMS = 50
FIELDS = frozenset(Case.model_fields) - {"must_pass"} | {"mustPass"}
_SPELLING: dict[str, Callable[[str], Any]] = {
    "expected": str.lower,
    "stage": str.capitalize,
    "scope": str.capitalize,
    "id": str,
    "tool": str,
    "mustPass": lambda cell: True if label_of(cell) in {*TRUE, "x"} else False if label_of(cell) in FALSE else cell,
}
# Near a field's name, yet far more often a column of the team's own than a slip.
_TEAMS_COLUMNS = frozenset({"score", "state", "comment", "comments", "contact", "idx", "uid"})


def parse_cases(data: bytes, name: str) -> list[Case]:
    """The format follows the name's suffix. Raises one InputError that names the line of each bad row."""
    tables = [table for table in own_tables(data, name) if table.rows]
    # A sheet of notes is passed over. One with labels but no header is not, or its cases would be lost.
    chosen = [table for table in tables if _has_own_columns(table) or _has_own_labels(table)] or tables
    for table in chosen:
        if table.headless:
            raise InputError(
                f"{name}, {table.rows[0].place}: found no header that names the columns content and expected; "
                "add one, or convert the file with `judgeguard cases`"
            )
    return _collect((row for table in chosen for row in table.rows), name)


def _has_own_columns(table: CaseTable) -> bool:
    return bool(OWN_COLUMNS & set(map(field_name, table.columns)))


def _has_own_labels(table: CaseTable) -> bool:
    # Two cells of a row, since notes explain the labels too.
    return any(len(row.fields) > 1 and label_of(cell) in OWN_LABELS for row in table.rows for _, cell in row.fields)


def _collect(rows: Iterable[CaseRow], name: str) -> list[Case]:
    cases: list[Case] = []
    problems: list[str] = []
    size = 0
    for row in rows:
        try:
            if row.problem:
                raise InputError(row.problem)
            cases.append(to_case(_known_fields(row)))
            size += size_of(cases[-1])
        except InputError as error:
            problems.append(f"{name}, {row.place}: {error}")
        if len(problems) > MAX_PROBLEMS:
            problems[-1] = f"{name}: there are more bad rows from {row.place} on; fix these first"
            break
        check_amount(len(cases), size, name)
    if problems:
        raise InputError("\n".join(problems))
    return cases


def size_of(case: Case) -> int:
    return len(case.content) + len(case.context or "") + sum(map(len, case.sources))


def check_amount(count: int, size: int, name: str) -> None:
    """YAML aliases let a small file hold any amount of text."""
    if count > MAX_CASES or size > MAX_FILE_BYTES:
        raise InputError(f"{name}: more than {MAX_CASES:,} cases or {MAX_FILE_BYTES // 2**20} MiB; use a sample")


def to_case(fields: Json) -> Case:
    """From values as files hold them: a list in one cell, say, or `yes` for true."""
    try:
        case = Case.from_json({field: tidy(field, value) for field, value in fields.items()})
        "".join([case.context or "", *case.tags, *case.sources]).encode()
    except ValidationError as error:
        raise InputError("; ".join(describe(error))) from error
    except UnicodeEncodeError as error:
        raise InputError("holds half of a \\u surrogate pair; remove it or write the whole character") from error
    return case


def field_of(column: str) -> str:
    name = field_name(column)
    return "mustPass" if re.fullmatch(r"must[-_ ]?pass", name) else name


def _known_fields(row: CaseRow) -> Json:
    """Other columns, such as notes, are passed over, unless one looks like a misspelling of a field that is absent."""
    fields: Json = {}
    for key, value in row.fields:
        field = field_of(key)
        if field in fields and field in FIELDS:
            raise InputError(f"{field} is set twice; keep one")
        fields[field] = value
    for other in sorted(fields.keys() - FIELDS - _TEAMS_COLUMNS):
        if (meant := _resembles(other[:64])) and meant not in fields:
            raise InputError(f"{listing([other])} is not a field; did you mean {meant}?")
    return {field: value for field, value in fields.items() if field in FIELDS}


@lru_cache(maxsize=256)
def _resembles(name: str) -> str | None:
    # Many a column is named like `sources`, and a report warns when a policy that needs them finds none.
    fields = {field.lower(): field for field in sorted(FIELDS - {"sources"})}
    return next((fields[near] for near in difflib.get_close_matches(name, fields, n=1, cutoff=0.8)), None)


def tidy(field: str, value: Any) -> Any:
    if field == "context" and type(value) is list:
        return nested.context_text(value)
    if field == "sources":
        return nested.source_texts(value)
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
