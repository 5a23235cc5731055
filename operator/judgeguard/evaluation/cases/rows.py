"""The rows that every format of file is split into. What a row must hold is decided in case_files.py."""

import unicodedata
from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from judgeguard.api.errors import InputError
from judgeguard.protocol.results import shorten

MAX_FILE_BYTES = 32 * 2**20
MAX_ROWS = 200_000
MAX_TITLE_LINES = 20
# Of lists and objects within a row.
MAX_DEPTH = 4
MAX_LISTED = 12

T = TypeVar("T")


class CaseRow(NamedTuple):
    # Such as "line 3".
    place: str
    fields: list[tuple[str, Any]]
    problem: str | None = None


class CaseTable(NamedTuple):
    """`part` is the sheet of a workbook, or the key of a JSON object, that holds the rows."""

    columns: list[str]
    rows: list[CaseRow]
    part: str = ""
    headless: bool = False
    # What was assumed in reading it.
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, rows: list[CaseRow], part: str = "") -> "CaseTable":
        return cls(list(dict.fromkeys(key for row in rows for key, _ in row.fields)), rows, part)


class GridRow(NamedTuple):
    place: str
    cells: list[Any]


class Grid(NamedTuple):
    """Rows of cells, one of which may be a header."""

    rows: list[GridRow]
    part: str = ""
    separator: str | None = None
    # What is assumed where the rows themselves do not show it.
    usually_has_header: bool = True


class Pairs(list[tuple[str, Any]]):
    """A JSON object with its repeated keys kept."""


def field_name(text: str) -> str:
    """One spelling for a name or label, however its accents, spaces and letters were typed."""
    return unicodedata.normalize("NFKC", text).strip().lower()


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def limited(rows: Iterable[T], name: str) -> list[T]:
    kept = list(islice(rows, MAX_ROWS + 1))
    if len(kept) > MAX_ROWS:
        raise InputError(f"{name}: more than {MAX_ROWS:,} rows; use a sample")
    return kept


def listing(texts: Iterable[str]) -> str:
    """Users' words for a message: quoted, cut short, and with control characters spelled out."""
    shown = [repr(shorten(text, 40)) for text in texts]
    more = f" and {len(shown) - MAX_LISTED:,} more" if len(shown) > MAX_LISTED else ""
    return ", ".join(shown[:MAX_LISTED]) + more or "none"
