"""How to read a team's files: the flags of `judgeguard cases`."""

import shlex
from dataclasses import dataclass, fields
from typing import Literal

from judgeguard.api.errors import InputError
from judgeguard.evaluation.cases.rows import field_name, listing
from judgeguard.evaluation.cases.tables import Layout
from judgeguard.evaluation.cases.vocabulary import label_of

Expected = Literal["compliant", "violating"]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A column is a name, or a number from 1. Of several for content or expected, a file uses the first that it has."""

    encoding: str | None = None
    no_header: bool = False
    part: tuple[str, ...] = ()
    content: tuple[str, ...] = ()
    expected: tuple[str, ...] = ()
    violating: tuple[str, ...] = ()
    compliant: tuple[str, ...] = ()
    others: Expected | Literal["drop"] | None = None
    all: Expected | None = None
    context: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    id: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    skip_bad: bool = False

    def __post_init__(self) -> None:
        if self.all and (self.expected or self.violating or self.compliant or self.others):
            raise InputError("--all gives every row one label; for the labels that you do not name, use --others")
        if both := set(map(label_of, self.violating)) & set(map(label_of, self.compliant)):
            raise InputError(f"{listing(sorted(both))} is given to both --violating and --compliant; keep one")

    def named_labels(self) -> dict[str, Expected]:
        named: dict[str, Expected] = dict.fromkeys(map(label_of, self.violating), "violating")
        return named | dict.fromkeys(map(label_of, self.compliant), "compliant")

    def layout(self) -> Layout:
        pairs = [(content, expected) for content in self.content or [""] for expected in self.expected or [""]]
        headers = [frozenset(field_name(name) for name in pair if name and not name.isdecimal()) for pair in pairs]
        return Layout(
            headers=tuple(filter(None, headers)),
            content=frozenset(map(field_name, self.content)),
            labels=frozenset(self.named_labels()),
            no_header=self.no_header,
            plain_lines=bool(self.all) and self.content in ((), ("1",)) and not (self.context or self.sources),
            encoding=self.encoding,
        )

    def command(self, path: str) -> str:
        """For a POSIX shell."""
        words = ["judgeguard", "cases", f"./{path}" if path.startswith("-") and path != "-" else path]
        for field in fields(self):
            flag, value = f"--{field.name.replace('_', '-')}", getattr(self, field.name)
            if value is True:
                words.append(flag)
            elif value:
                words += [word for each in ([value] if isinstance(value, str) else value) for word in (flag, each)]
        return shlex.join(words)
