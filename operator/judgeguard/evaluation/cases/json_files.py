"""Splits JSON and JSON Lines into rows."""

import io
import json
import re
from collections.abc import Iterator, Set
from typing import Any

from judgeguard.api.errors import InputError
from judgeguard.evaluation.cases.rows import CaseRow, CaseTable, Grid, GridRow, Pairs, field_name, limited, listing

_NOT_AN_OBJECT = 'not an object; write {"content": "...", "expected": "compliant"}'


def _load(text: str) -> Any:
    # Numbers stay as they were typed. Data frames write NaN for an empty cell.
    return json.loads(text, object_pairs_hook=Pairs, parse_int=str, parse_float=str, parse_constant=lambda _: None)


def jsonl_rows(text: str, name: str) -> Iterator[CaseRow]:
    if re.match(r"\s*\[\s*\{", text):
        raise InputError(f"{name}, line 1: a JSON array; name the file .json, or write one object on each line")
    return (_jsonl_row(place, line) for place, line in _lines(text))


def _lines(text: str) -> Iterator[tuple[str, str]]:
    # Not splitlines(), which also breaks at characters that a JSON string may hold.
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.strip():
            yield f"line {number}", line.strip()


def _jsonl_row(place: str, line: str) -> CaseRow:
    try:
        return _row(place, _load(line))
    except json.JSONDecodeError as error:
        problem = f"not valid JSON ({error.msg}: column {error.colno}); write one whole object on a line"
        return CaseRow(place, [], problem)
    except RecursionError:
        return CaseRow(place, [], "nested too deeply; a case holds only text and lists of texts")


def _row(place: str, value: Any) -> CaseRow:
    return CaseRow(place, value) if isinstance(value, Pairs) else CaseRow(place, [], _NOT_AN_OBJECT)


def json_parts(text: str, name: str, content: Set[str], *, by_line: bool) -> list[CaseTable | Grid]:
    """`content` holds the names that the column of texts may have, which tell rows from columns and from parts."""
    try:
        document = _load(text)
    except json.JSONDecodeError as error:
        # Data sets often publish JSON Lines as .json.
        if by_line or (error.msg == "Extra data" and "\n" not in text[: error.pos].strip()):
            return [_of_lines(text, name)]
        raise InputError(f"{name}, line {error.lineno}: not valid JSON ({error.msg}: column {error.colno})") from error
    except RecursionError as error:
        raise InputError(f"{name}: nested too deeply; a case holds only text and lists of texts") from error
    if isinstance(document, Pairs):
        return _of_object(document, name, content)
    if not isinstance(document, list):
        raise InputError(f"{name}: holds a single value; write a list of cases")
    return [_of_list(document, name)]


def _of_lines(text: str, name: str) -> CaseTable | Grid:
    if not text.lstrip().startswith("["):
        return CaseTable.of(limited(jsonl_rows(text, name), name))
    rows = []
    for place, line in limited(_lines(text), name):
        try:
            cells = _load(line)
        except (json.JSONDecodeError, RecursionError):
            cells = None
        if not _is_list(cells):
            raise InputError(f"{name}, {place}: not a JSON list; write one whole list or object on each line")
        rows.append(GridRow(place, cells))
    return Grid(rows, usually_has_header=False)


def _is_list(value: Any) -> bool:
    return type(value) is list


def _of_list(items: list[Any], name: str, part: str = "") -> CaseTable | Grid:
    within = f"{listing([part])}, " if part else ""
    placed = limited(((f"{within}item {number}", item) for number, item in enumerate(items, 1)), name)
    if any(isinstance(item, Pairs) for item in items):
        return CaseTable.of([_row(place, item) for place, item in placed], part)
    rows = [GridRow(place, item if _is_list(item) else [item]) for place, item in placed]
    return Grid(rows, part, usually_has_header=False)


def _of_object(document: Pairs, name: str, content: Set[str]) -> list[CaseTable | Grid]:
    members = dict(document)
    if len(members) < len(document):
        keys = [key for key, _ in document]
        again = next(key for key, first in zip(keys, [*members, None], strict=False) if key != first)
        raise InputError(f"{name}: the key {listing([again])} is set twice; keep one")
    if _is_list(members.get("columns")) and _is_list(members.get("data")):
        return [_of_list([members["columns"], *members["data"]], name)]
    texts = next((value for key, value in document if field_name(key) in content), None)
    if isinstance(texts, str):
        return [CaseTable.of([CaseRow("line 1", document)])]
    if isinstance(texts, list) and all(isinstance(cell, str | None) for cell in _by_row(texts).values()):
        return [_of_columns(document, name)]
    lists = {key: value for key, value in document if _is_list(value) and value}
    # Beside lists of rows, a list of plain values is about the file, such as the names of its labels.
    lists = {key: value for key, value in lists.items() if isinstance(value[0], list)} or lists
    if lists:
        return [_of_list(items, name, key) for key, items in lists.items()]
    if all(isinstance(value, Pairs) for value in members.values()):
        return [CaseTable.of(limited((CaseRow(f"key {listing([key])}", value) for key, value in document), name))]
    return [CaseTable.of([CaseRow("line 1", document)])]


def _by_row(column: list[Any]) -> dict[Any, Any]:
    return dict(column if isinstance(column, Pairs) else enumerate(column))


def _of_columns(document: Pairs, name: str) -> CaseTable:
    """A list, or an object of row numbers, for each column, as data frames write."""
    columns = {key: _by_row(value) for key, value in document if isinstance(value, list)}
    first = next(iter(columns.values()))
    if any(column.keys() != first.keys() for column in columns.values()):
        raise InputError(f"{name}: its columns {listing(columns)} differ in length; give each a value for every row")
    rows = (
        CaseRow(f"item {number}", [(key, column[index]) for key, column in columns.items()])
        for number, index in enumerate(first, 1)
    )
    return CaseTable.of(limited(rows, name))
