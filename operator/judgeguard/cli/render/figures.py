"""Exact numbers and tables of them, for `estimate` and `usage`."""

from collections.abc import Iterable, Sequence
from decimal import Decimal

import click

from judgeguard.evaluation.formats.text import one_line


def exact(number: Decimal | int, separator: str = "") -> str:
    """Every digit, with no exponent and no trailing zero."""
    text = f"{Decimal(number):{separator}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def grouped(number: Decimal | int | None) -> str:
    return "-" if number is None else exact(number, ",")


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], *, labels: int) -> None:
    """The first `labels` columns are words. Nothing is cut to fit the terminal, since a cut number misleads."""
    lines = [list(map(one_line, row)) for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (f"{cell:{'<' if index < labels else '>'}{widths[index]}}" for index, cell in enumerate(line))
        click.echo("  ".join(cells).rstrip())
