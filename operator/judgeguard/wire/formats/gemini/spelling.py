"""Google's APIs take each field as `inlineData` or as `inline_data`, and one object in place of a list of one."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from judgeguard.api.base import Json
from judgeguard.wire import content
from judgeguard.wire.conversation import Pointer


@cache
def snake(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def both(text: str) -> frozenset[str]:
    return frozenset(spelling for name in text.split() for spelling in (name, snake(name)))


def keys_of(holder: Json, name: str) -> list[str]:
    """Each spelling that it has. A server may read either, so whatever is judged is read in both."""
    return [key for key in dict.fromkeys((name, snake(name))) if holder.get(key) is not None]


def value_of(holder: Any, name: str) -> Any:
    """For a setting, or for bookkeeping."""
    return holder.get(name, holder.get(snake(name))) if isinstance(holder, dict) else None


def each(holder: Json, name: str, at: Pointer = ()) -> Iterator[tuple[Json, Pointer]]:
    """The objects under a field, with their places. Raises ValueError if it holds anything else."""
    for key in keys_of(holder, name):
        if isinstance(holder[key], dict):
            yield holder[key], (*at, key)
        else:
            yield from content.placed(holder, key, at)
