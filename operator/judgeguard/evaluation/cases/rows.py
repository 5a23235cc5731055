"""Splits a file of cases into rows, each with its line. What a row must hold is decided in case_files.py."""

import csv
import io
import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import yaml

from judgeguard.api.errors import InputError
from judgeguard.documents import Loader, load_documents

MAX_FILE_BYTES = 32 * 2**20
MAX_TITLE_LINES = 20
_SEPARATORS = ",;\t|"
_REQUIRED = {"content", "expected"}
_LABELS = {"compliant", "violating"}


class CaseRow(NamedTuple):
    line: int
    fields: list[tuple[str, Any]]
    problem: str | None = None


def field_name(text: str) -> str:
    return text.strip().lower()


class _Pairs(list[tuple[str, Any]]):
    """A JSON object with its repeated keys kept."""


def jsonl_rows(text: str, name: str) -> Iterator[CaseRow]:
    if re.match(r"\s*\[\s*\{", text):
        raise InputError(f"{name}, line 1: a JSON array; write one object on each line, as `jq -c '.[]'` does")
    # Not splitlines(), which also breaks at characters that a JSON string may hold.
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.strip():
            yield _jsonl_row(number, line.strip())


def _jsonl_row(number: int, line: str) -> CaseRow:
    try:
        value = json.loads(line, object_pairs_hook=_Pairs, parse_int=str, parse_float=str)
    except json.JSONDecodeError as error:
        return CaseRow(
            number, [], f"not valid JSON ({error.msg}: column {error.colno}); write one whole object on a line"
        )
    except RecursionError:
        return CaseRow(number, [], "nested too deeply; a case holds only text and a list of tags")
    if not isinstance(value, _Pairs):
        return CaseRow(number, [], 'not an object; write {"content": "...", "expected": "compliant"}')
    return CaseRow(number, value)


def csv_rows(text: str, name: str) -> Iterator[CaseRow]:
    lines = io.StringIO(text, newline=None).readlines()
    if not text.strip():
        return
    csv.field_size_limit(MAX_FILE_BYTES)
    start, separator = _find_header(lines, name)
    for number, title in enumerate(lines[:start], 1):
        if _LABELS & set(_names(title, separator)):
            yield CaseRow(number, [], "a case above the header; move it below")
    header = _names(lines[start], separator)
    reader = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True, strict=True)
    number = start + 2
    try:
        for cells in reader:
            if any(map(str.strip, cells)) and list(map(field_name, cells)) != header:
                yield _csv_row(number, header, cells)
            number = start + 2 + reader.line_num
    except csv.Error:
        yield CaseRow(
            number, [], 'a quotation mark is not closed; quote the whole cell, and write "" for each " inside it'
        )


def _names(line: str, separator: str) -> list[str]:
    return [field_name(cell) for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _find_header(lines: list[str], name: str) -> tuple[int, str]:
    for index, line in enumerate(islice(lines, MAX_TITLE_LINES + 1)):
        for separator in _SEPARATORS:
            if set(_names(line, separator)) >= _REQUIRED:
                return index, separator
    raise InputError(f"{name}, line 1: found no header; start with a row that names the columns content and expected")


def _csv_row(number: int, header: list[str], cells: list[str]) -> CaseRow:
    width = max(index for index, column in enumerate(header, 1) if column)
    if any(map(str.strip, cells[width:])):
        return CaseRow(number, [], "more cells than the header names; put quotation marks around text with a separator")
    return CaseRow(number, [(column, cell) for column, cell in zip(header, cells, strict=False) if column])


def yaml_rows(text: str, name: str) -> Iterator[CaseRow]:
    try:
        for document in yaml.compose_all(text, Loader):
            yield from map(_yaml_row, _yaml_items(document))
    except (ValueError, OverflowError) as error:
        # PyYAML lets these through, from an escape such as \U99999999.
        raise InputError(f"{name}: not valid YAML; double each backslash that is in double quotes") from error
    except (yaml.YAMLError, RecursionError) as error:
        # It words every kind of syntax error, with the line.
        load_documents(text.encode(), name)
        raise InputError(f"{name}: not valid YAML; write a list of cases") from error


def _yaml_items(document: yaml.Node) -> list[yaml.Node]:
    """A list of cases, that list under `cases` or `inline`, or one case to a document."""
    if isinstance(document, yaml.SequenceNode):
        return list(document.value)
    if isinstance(document, yaml.MappingNode):
        lists = [value for key, value in document.value if key.value in ("cases", "inline")]
        # Beside them, a scalar is a title. Anything else may hold cases, so it is named as a bad row.
        others = [value for _, value in document.value if value not in lists and not isinstance(value, yaml.ScalarNode)]
        if lists:
            return [*(item for value in lists for item in _yaml_items(value)), *others]
    return [] if document.tag.endswith(":null") else [document]


def _yaml_row(node: yaml.Node) -> CaseRow:
    line = node.start_mark.line + 1
    if not isinstance(node, yaml.MappingNode):
        return CaseRow(line, [], "not a case; write a mapping with content and expected")
    for key, value in node.value:
        if node.flow_style and value.value == "" and value.start_mark.index == key.end_mark.index:
            return CaseRow(line, [], f"{key.value!r} has no value; put quotation marks around text that holds a comma")
    own = [(str(key.value), _yaml_value(value)) for key, value in node.value if key.value != "<<"]
    merged = yaml.MappingNode(node.tag, list(node.value))
    Loader("").flatten_mapping(merged)
    inherited = {str(key.value): _yaml_value(value) for key, value in merged.value}
    return CaseRow(line, [*((key, value) for key, value in inherited.items() if key not in dict(own)), *own])


def _yaml_value(node: yaml.Node, *, nested: bool = False) -> Any:
    """Scalars stay as they were typed: `content: no` and `id: 007` are text."""
    if isinstance(node, yaml.ScalarNode):
        return None if node.tag.endswith(":null") else node.value
    if isinstance(node, yaml.SequenceNode) and not nested:
        return [_yaml_value(item, nested=True) for item in node.value]
    return {}
