"""Finds a grid's header, if it has one, and names each cell by its column."""

from collections import Counter
from collections.abc import Sequence, Set
from typing import Any

from judgeguard.evaluation.cases import vocabulary
from judgeguard.evaluation.cases.rows import (
    MAX_TITLE_LINES,
    CaseRow,
    CaseTable,
    Grid,
    GridRow,
    field_name,
    is_blank,
    listing,
)
from judgeguard.evaluation.cases.vocabulary import OWN_LABELS, label_of

_SAMPLE = 200
_MORE_CELLS = "more cells than the header names; put quotation marks around text with a separator"
_MORE_THAN_OTHERS = "more cells than the other rows; put quotation marks around text with a separator"
_FLAGS = vocabulary.TRUE | vocabulary.FALSE


def _names(row: GridRow) -> list[str]:
    return [cell.strip() if isinstance(cell, str) else "" for cell in row.cells]


def _width(cells: Sequence[Any]) -> int:
    return max((index for index, cell in enumerate(cells, 1) if not is_blank(cell)), default=0)


def _filled(row: GridRow) -> int:
    return sum(not is_blank(cell) for cell in row.cells)


def find_header(grid: Grid, headers: Sequence[Set[str]]) -> int | None:
    """The first row that holds one of these sets of names."""
    top = [set(map(field_name, _names(row))) for row in grid.rows[: MAX_TITLE_LINES + 1]]
    return next((index for names in headers for index, row in enumerate(top) if row >= names), None)


def guess_header(grid: Grid, labels: Set[str]) -> int | None:
    """The first row that is about as wide as the rest, unless it reads as a case. `labels` are the named ones."""
    if not grid.rows:
        return None
    usual = Counter(map(_filled, grid.rows[:_SAMPLE])).most_common(1)[0][0]
    wide = [n for n, row in enumerate(grid.rows[: MAX_TITLE_LINES + 1]) if _filled(row) >= min(usual, 2)] or [0]
    for index in wide:
        familiar = vocabulary.USUAL_COLUMNS["content"] & set(map(field_name, _names(grid.rows[index])))
        if familiar and (
            index == wide[0] or not _reads_as_case(grid.rows[index], grid.rows[wide[0] :][:_SAMPLE], labels)
        ):
            return index
    # A data frame leaves the header of its index empty.
    index = next((n for n in wide if _filled(grid.rows[n]) >= usual - 1), wide[0])
    if not grid.usually_has_header or _reads_as_case(grid.rows[index], grid.rows[index + 1 :], labels):
        return None
    return index


def _reads_as_case(row: GridRow, others: Sequence[GridRow], labels: Set[str]) -> bool:
    if _names(row) == [str(number) for number in range(len(row.cells))]:
        return False
    known = labels | OWN_LABELS | vocabulary.USUALLY_VIOLATING | vocabulary.USUALLY_COMPLIANT
    # Files that were joined repeat their header.
    others = [other for other in others if other.cells != row.cells]
    for column, label in enumerate(map(label_of, row.cells[:_SAMPLE])):
        below = {label_of(other.cells[column]) for other in others if column < len(other.cells)}
        # A column of 0 and 1 may well be named "spam".
        if label and (label in below or (label in known and (label in _FLAGS or not below & _FLAGS))):
            return True
    return False


def under_header(grid: Grid, index: int, *, spills_from: Set[str] = frozenset()) -> CaseTable:
    """A last column that is named in `spills_from` takes back what its text has spilled into unnamed ones."""
    header = grid.rows[index]
    names, width = _names(header), _width(header.cells)
    lowered = list(map(field_name, names))
    body = [row for row in grid.rows[index + 1 :] if list(map(field_name, _names(row))) != lowered]
    columns = [name or str(number) for number, name in enumerate(names[:width], 1)]
    notes = []
    if grid.separator and {lowered[width - 1], str(width)} & spills_from:
        spilled = [row for row in body if width < _width(row.cells) <= len(names)]
        body = [_rejoined(row, width, grid.separator) if _width(row.cells) <= len(names) else row for row in body]
        if spilled:
            notes.append(
                f"joined the cells of unnamed columns to {listing(columns[-1:])} in {len(spilled):,} of the rows, "
                f"first at {spilled[0].place}; if they are not part of the text, name those columns"
            )
    above = [row for row in grid.rows[:index] if OWN_LABELS & set(map(field_name, _names(row)))]
    rows = [CaseRow(row.place, [], "a case above the header; move it below") for row in above]
    rows += [_named(row, columns, _MORE_CELLS if grid.separator else None) for row in body]
    return CaseTable(columns, rows, grid.part, notes=tuple(notes))


def without_header(grid: Grid) -> CaseTable:
    """Its columns are named 1, 2 and so on."""
    if grid.separator and grid.rows:
        width = Counter(len(row.cells) for row in grid.rows).most_common(1)[0][0]
    else:
        width = max((len(row.cells) for row in grid.rows), default=0)
    width = min(width, max((_width(row.cells) for row in grid.rows), default=0))
    columns = [str(number) for number in range(1, width + 1)]
    return CaseTable(columns, [_named(row, columns, _MORE_THAN_OTHERS) for row in grid.rows], grid.part, headless=True)


def _rejoined(row: GridRow, width: int, separator: str) -> GridRow:
    if _width(row.cells) <= width:
        return row
    text = separator.join(row.cells[width - 1 : _width(row.cells)])
    return row._replace(cells=[*row.cells[: width - 1], text])


def _named(row: GridRow, columns: list[str], if_too_wide: str | None) -> CaseRow:
    if if_too_wide and _width(row.cells) > len(columns):
        return CaseRow(row.place, [], if_too_wide)
    return CaseRow(row.place, list(zip(columns, row.cells, strict=False)))
