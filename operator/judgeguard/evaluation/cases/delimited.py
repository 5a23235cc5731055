"""Splits CSV and TSV text into cells."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence, Set
from itertools import chain, islice

from judgeguard.api.errors import InputError
from judgeguard.evaluation.cases.rows import MAX_FILE_BYTES, MAX_TITLE_LINES, Grid, GridRow, field_name, limited

_SEPARATORS = ",;\t|"
_SAMPLE = 200
_UNCLOSED = 'a quotation mark is not closed; quote the whole cell, and write "" for each " inside it'


def delimited_grid(text: str, name: str, headers: Sequence[Set[str]], *, keep_quotes: bool, tabs_only: bool) -> Grid:
    """A line that holds one of the sets of names in `headers` shows the separator. Otherwise the rows' shape does.

    With `keep_quotes`, one bare quotation mark in tab-separated text shows that none of them quotes a cell.
    """
    lines = io.StringIO(text, newline=None).readlines()
    csv.field_size_limit(MAX_FILE_BYTES)
    if lines and re.fullmatch(r"sep=.\s*", lines[0]):
        lines[0] = ""
    start, separator = _find_header(lines, headers) or (0, _guess_separator(lines, "\t" if tabs_only else _SEPARATORS))
    titles = (GridRow(f"line {n}", _cells(line, separator)) for n, line in enumerate(lines[:start], 1))
    if separator == "\t" and _quotes_are_text(lines[start:], keep_quotes=keep_quotes):
        body = _split(lines, start)
    else:
        body = _parse(lines, start, separator, name)
    filled = (row for row in chain(titles, body) if any(map(str.strip, row.cells)))
    return Grid(limited(filled, name), separator=separator)


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _find_header(lines: list[str], headers: Sequence[Set[str]]) -> tuple[int, str] | None:
    for names in headers:
        for index, line in enumerate(islice(lines, MAX_TITLE_LINES + 1)):
            for separator in _SEPARATORS:
                if set(map(field_name, _cells(line, separator))) >= names:
                    return index, separator
    return None


def _guess_separator(lines: list[str], candidates: str) -> str:
    """The one that gives the most rows the same number of cells. Text is full of commas, so they lose a tie."""
    sample = list(islice(filter(str.strip, lines), _SAMPLE))

    def fit(separator: str) -> float:
        readings = (
            list(csv.reader(sample, delimiter=separator, skipinitialspace=True)),
            [line.split(separator) for line in sample if separator == "\t"],
        )
        return max(_regularity(rows) for rows in readings)

    best = max(sorted(candidates, key="\t;|,".index), key=fit)
    return best if fit(best) >= 0.5 else candidates[0]


def _regularity(rows: list[list[str]]) -> float:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.values()) / len(rows) if widths else 0


def _quotes_are_text(lines: list[str], *, keep_quotes: bool) -> bool:
    """Many tab-separated files quote nothing. Read as CSV, one of their quotation marks would swallow later lines."""
    # A file of cases that is valid CSV is read as such: a quoted cell may hold both tabs and line breaks.
    if not keep_quotes and _is_csv(lines):
        return False
    filled = [line for line in lines if line.strip()]
    tabs = Counter(line.count("\t") for line in filled)
    # A quoted cell of several lines leaves some of them short of tabs.
    if not tabs or min(tabs) < max(tabs.most_common(1)[0][0], filled[0].count("\t")):
        return False
    for line in (line for line in filled if '"' in line):
        if not _is_csv([line]):
            return True
        if keep_quotes and any('"' in cell and not cell.lstrip().startswith('"') for cell in line.split("\t")):
            return True
    return False


def _is_csv(lines: list[str]) -> bool:
    try:
        deque(csv.reader(lines, delimiter="\t", skipinitialspace=True, strict=True), maxlen=0)
    except csv.Error:
        return False
    return True


def _split(lines: list[str], start: int) -> Iterator[GridRow]:
    for number, line in enumerate(lines[start:], start + 1):
        yield GridRow(f"line {number}", [cell.lstrip(" ") for cell in line.removesuffix("\n").split("\t")])


def _parse(lines: list[str], start: int, separator: str, name: str) -> Iterator[GridRow]:
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
    number = start + 1
    try:
        for cells in reader:
            yield GridRow(f"line {number}", cells)
            number = start + 1 + reader.line_num
    except csv.Error as error:
        raise InputError(f"{name}, line {number}: {_UNCLOSED}") from error
