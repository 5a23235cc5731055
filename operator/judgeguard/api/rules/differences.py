"""How two configurations differ, field by field."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from judgeguard.api.configuration import Configuration


class Difference(NamedTuple):
    field: str
    before: Any
    after: Any


def differences(before: Configuration, after: Configuration) -> list[Difference]:
    return list(_walk("", before.outline(), after.outline()))


def _walk(path: str, before: Any, after: Any) -> Iterator[Difference]:
    if before == after:
        return
    if path == "screen":
        # So that one which is added or removed is listed by field too.
        before, after = before or {}, after or {}
    if not (isinstance(before, dict) and isinstance(after, dict)):
        yield Difference(path, before, after)
        return
    for key in before | after:
        yield from _walk(f"{path}.{key}".lstrip("."), before.get(key), after.get(key))
