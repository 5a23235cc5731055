"""Lists and objects in one cell: the turns of a conversation, and sources."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from judgeguard.api.errors import InputError
from judgeguard.evaluation.cases.rows import MAX_DEPTH, Pairs, is_blank

# Python's parser needs about a hundred times a literal's size in memory.
MAX_LITERAL = 2**20


def _message(turn: Any) -> tuple[str, str] | None:
    fields = dict(turn) if isinstance(turn, Pairs) else {}
    role, text = fields.get("role"), fields.get("content")
    return (role, text) if isinstance(role, str) and isinstance(text, str) else None


def is_conversation(value: Any) -> bool:
    return type(value) is list and bool(value) and all(map(_message, value))


def context_text(turns: list[Any]) -> Any:
    """Texts, or messages with a role and a content, as the lines that a sidecar shows its judge."""
    lines = []
    for turn in turns:
        if message := _message(turn):
            lines += [] if message[0] in ("system", "developer") else [": ".join(message)]
        elif isinstance(turn, str):
            lines.append(turn)
        else:
            raise InputError("context: give a text, a list of texts, or a list of messages with a role and a content")
    return "\n".join(lines) or None


def source_texts(value: Any) -> Any:
    """A cell holds one source, or a list as JSON or a data frame writes it. Passages are too free to split."""
    if isinstance(value, str):
        value = _listed(value)
    if not isinstance(value, list):
        return value
    items = [value] if isinstance(value, Pairs) else value
    return [text for item in items if (text := "\n".join(_lines(item, MAX_DEPTH)))]


def _listed(cell: str) -> list[str]:
    text = cell.strip()
    if text.endswith("]") and re.match(r"""\[\s*['"\]]""", text):
        for parse in (json.loads, ast.literal_eval) if len(text) <= MAX_LITERAL else (json.loads,):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                with warnings.catch_warnings(action="ignore"):
                    items = parse(text)
                if isinstance(items, list) and all(isinstance(item, str) for item in items):
                    return items
    return [cell]


def _lines(value: Any, depth: int) -> Iterator[str]:
    """A passage may be an object, or a title with a list of sentences."""
    if isinstance(value, dict) or (isinstance(value, list) and not depth):
        raise InputError("sources: nested too deeply; give a list of texts")
    if isinstance(value, Pairs):
        yield from (f"{key}: {text}" for key, item in value if (text := "\n".join(_lines(item, depth - 1))))
    elif isinstance(value, list):
        yield from (line for item in value for line in _lines(item, depth - 1))
    elif not is_blank(value):
        yield value if isinstance(value, str) else json.dumps(value)
