"""Splits an .xlsx workbook into cells. The file is a zip archive, so its size says little of what it holds."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from typing import Any

from judgeguard.api.errors import InputError
from judgeguard.evaluation.cases.rows import Grid, GridRow, is_blank, limited, listing

MAX_UNPACKED_BYTES = 128 * 2**20
# A small workbook may unpack to this many times its size, or to the floor.
MAX_RATIO = 100
UNPACKED_FLOOR = 8 * 2**20
MAX_MEMBERS = 2_000
MAX_CELLS = 5_000_000
# Cells refer to shared strings, so one string can fill any number of them.
MAX_CHARACTERS = 64 * 2**20


def workbook_grids(data: bytes, name: str) -> list[Grid]:
    """One for each visible sheet. A formula gives the value that was saved with it."""
    # It takes a third of a second, and few runs need it.
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(_unpacked(data, name), read_only=True, data_only=True, keep_links=False)
            budget = _Budget(name)
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return [Grid(limited(_rows(sheet, budget), name), sheet.title) for sheet in sheets]
    except InputError:
        raise
    except Exception as error:
        # openpyxl has no exception of its own for a damaged file, and lets a dozen kinds through.
        raise InputError(f"{name}: not a readable workbook; save it as .xlsx, without a password") from error


def _unpacked(data: bytes, name: str) -> io.BytesIO:
    """A copy with no compression, as the sizes that an archive states need not be true."""
    room = limit = min(MAX_UNPACKED_BYTES, max(UNPACKED_FLOOR, MAX_RATIO * len(data)))
    too_large = InputError(f"{name}: unpacks to more than {limit // 2**20} MiB; save the cases' sheet as CSV")
    copy = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as archive, zipfile.ZipFile(copy, "w") as plain:
        if len(archive.infolist()) > MAX_MEMBERS:
            raise InputError(f"{name}: has more than {MAX_MEMBERS:,} parts; save the cases' sheet as CSV")
        for member in archive.infolist():
            # Python bounds what it inflates only for these.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise zipfile.BadZipFile(member.filename)
            with archive.open(member) as file:
                part = file.read(room + 1)
            if (room := room - len(part)) < 0:
                raise too_large
            if member.filename.endswith((".xml", ".rels")) and b"<!ENTITY" in part:
                raise InputError(f"{name}: defines XML entities, which no workbook needs; save it again as .xlsx")
            plain.writestr(member.filename, part)
    return copy


class _Budget:
    def __init__(self, name: str) -> None:
        self._name, self._cells, self._characters = name, 0, 0

    def spend(self, cells: int, characters: int) -> None:
        self._cells, self._characters = self._cells + cells, self._characters + characters
        if self._cells > MAX_CELLS or self._characters > MAX_CHARACTERS:
            raise InputError(
                f"{self._name}: more than {MAX_CELLS:,} cells or {MAX_CHARACTERS // 2**20} MiB of text, counting "
                "empty cells between others; copy the cases to a new workbook"
            )


def _rows(sheet: Any, budget: _Budget) -> Iterator[GridRow]:
    # Some programs state a sheet's extent wrongly, which would cut it short.
    sheet.reset_dimensions()
    for number, cells in enumerate(sheet.iter_rows(), 1):
        budget.spend(len(cells) or 1, sum(len(cell.value) for cell in cells if isinstance(cell.value, str)))
        texts = [_text(cell) for cell in cells]
        if not all(map(is_blank, texts)):
            yield GridRow(f"sheet {listing([sheet.title])}, row {number}", texts)


def _text(cell: Any) -> str:
    value = cell.value
    # An error such as #NAME?, which text that starts with = or - turns into, is no text to judge.
    if value is None or cell.data_type == "e":
        return ""
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).replace("_x000D_", "\r").replace("\r\n", "\n")
