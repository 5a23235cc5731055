"""From the bytes of a file to its tables, whatever its format."""

import re
from dataclasses import dataclass
from pathlib import PurePath

from judgeguard.api.errors import InputError
from judgeguard.evaluation.cases import headers
from judgeguard.evaluation.cases.delimited import delimited_grid
from judgeguard.evaluation.cases.json_files import json_parts, jsonl_rows
from judgeguard.evaluation.cases.rows import MAX_FILE_BYTES, CaseTable, Grid, limited, listing
from judgeguard.evaluation.cases.vocabulary import OWN_COLUMNS, USUAL_COLUMNS
from judgeguard.evaluation.cases.workbooks import workbook_grids
from judgeguard.evaluation.cases.yaml_files import yaml_rows

SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx", ".yaml", ".yml")
_UNREAD = (".xls", ".xlsb", ".ods", ".numbers", ".parquet", ".arrow", ".gz", ".zip", ".pdf", ".docx")


class EncodingError(InputError):
    """The bytes are not text in the encoding that they were read with."""


@dataclass(frozen=True)
class Layout:
    """What is known of a file that is not in Judgeguard's own columns. Names are in lower case."""

    # Any of these sets of names makes a row the header.
    headers: tuple[frozenset[str], ...] = ()
    content: frozenset[str] = frozenset()
    labels: frozenset[str] = frozenset()
    no_header: bool = False
    # Each line may be one text, with no column beside it.
    plain_lines: bool = False
    encoding: str | None = None


def own_tables(data: bytes, name: str) -> list[CaseTable]:
    """Nothing is guessed: the suffix gives the format, and a header names content and expected."""
    if (suffix := PurePath(name).suffix.lower()) not in SUFFIXES:
        raise InputError(f"{name}: the name must end in one of {', '.join(SUFFIXES)}, which gives the format")
    tables = []
    for part in _parts(data, name, suffix, None):
        if isinstance(part, Grid):
            index = headers.find_header(part, [OWN_COLUMNS])
            tables.append(headers.without_header(part) if index is None else headers.under_header(part, index))
        else:
            tables.append(part)
    return tables


def any_tables(data: bytes, name: str, layout: Layout) -> list[CaseTable]:
    suffix = PurePath(name).suffix.lower()
    if suffix in _UNREAD:
        raise InputError(f"{name}: {suffix} files are not read; unpack it, or save it as .csv, .jsonl or .xlsx")
    suffix = ".xlsx" if data.startswith(b"PK\3\4") else suffix
    parts = _parts(data, name, suffix, layout)
    return [_table(part, layout) if isinstance(part, Grid) else part for part in parts if part.rows]


def _parts(data: bytes, name: str, suffix: str, layout: Layout | None) -> list[CaseTable | Grid]:
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{name}: larger than {MAX_FILE_BYTES // 2**20} MiB; use fewer or shorter cases")
    if suffix == ".xlsx":
        return list(workbook_grids(data, name))
    text = _decode(data, name, layout.encoding if layout else None)
    if not text.strip():
        return []
    if suffix in (".yaml", ".yml"):
        return [CaseTable.of(limited(yaml_rows(text, name), name))]
    known, by_line = suffix in SUFFIXES, suffix in (".jsonl", ".ndjson")
    if by_line and layout is None:
        return [CaseTable.of(limited(jsonl_rows(text, name), name))]
    if by_line or suffix == ".json" or (not known and re.match(r'\s*(\{\s*"|\[\s*["\[{])', text)):
        content = {"content", *USUAL_COLUMNS["content"], *(layout.content if layout else ())}
        return json_parts(text, name, content, by_line=by_line)
    if layout is None:
        return [delimited_grid(text, name, [OWN_COLUMNS], keep_quotes=False, tabs_only=False)]
    lines = layout.plain_lines and suffix != ".csv"
    grid = delimited_grid(text, name, [*layout.headers, OWN_COLUMNS], keep_quotes=True, tabs_only=lines)
    return [grid._replace(usually_has_header=known or not lines)]


def _decode(data: bytes, name: str, encoding: str | None) -> str:
    try:
        return data.decode(encoding or "utf-8").removeprefix("\ufeff")
    except LookupError as error:
        raise InputError(f"--encoding: {encoding!r} is not known; use a name such as cp1252 or utf-16") from error
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise EncodingError(f"{name}, line {line}: not {encoding or 'UTF-8'} text; save the file as UTF-8") from error


def _table(grid: Grid, layout: Layout) -> CaseTable:
    if layout.no_header:
        return headers.without_header(grid)
    named = headers.find_header(grid, [*layout.headers, OWN_COLUMNS])
    index = headers.guess_header(grid, layout.labels) if named is None else named
    if index is None:
        note = f"found no header, so {grid.rows[0].place} is a case"
        return headers.without_header(grid)._replace(notes=(note,) if grid.usually_has_header else ())
    table = headers.under_header(grid, index, spills_from=layout.content)
    if named is None:
        note = f"took {grid.rows[index].place} as the header ({listing(table.columns)}); if it is not, pass --no-header"
        return table._replace(notes=(note, *table.notes))
    return table
