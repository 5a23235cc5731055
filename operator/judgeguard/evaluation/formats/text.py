"""Users' text made safe to show, and exact numbers."""

import json
import re
from decimal import Decimal
from typing import Any

# Control characters but for tab and newline, those that reorder text, and those that XML has no place for.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Each such character is spelled out, since it may be the very reason for a verdict."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def inert(cell: str) -> str:
    """For a CSV cell whose text others choose. A spreadsheet may also split a cell at a semicolon."""
    return re.sub(r"(^|;)(?=[ \"]*[-=+@])", r"\1'", one_line(cell))


def quoted(item: Any) -> str:
    """As JSON, so that a line break in a rule cannot pass for a line of ours."""
    return "unset" if item is None else json.dumps(item, ensure_ascii=False)


def exact(number: Decimal | int, separator: str = "") -> str:
    """Every digit, with no exponent and no trailing zero."""
    text = f"{Decimal(number):{separator}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def grouped(number: Decimal | int | None) -> str:
    return "-" if number is None else exact(number, ",")
