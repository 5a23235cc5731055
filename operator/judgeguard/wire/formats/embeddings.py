"""The inputs of an embeddings call, for OpenAI, Azure and compatible servers."""

from typing import Any

from judgeguard.api.base import Json
from judgeguard.wire import content
from judgeguard.wire.conversation import Part, Pointer

_SETTINGS = content.names("input model dimensions encoding_format user input_type output_dtype api_key provider")


def read_inputs(request: Json) -> list[list[Part]]:
    """The parts of each input. Fields that are not known, such as vLLM's `messages`, make one more."""
    given = request.get("input")
    if isinstance(given, list) and not _is_tokens(given):
        inputs = [_input(item, ("input", index)) for index, item in enumerate(given)]
    else:
        inputs = [_input(given, ("input",))]
    return [parts for parts in (*inputs, content.unknown(request, _SETTINGS)) if parts]


def _input(value: Any, at: Pointer) -> list[Part]:
    return [Part("unreadable", "", at=at)] if _has_tokens(value) else content.read(value, at)


def _is_tokens(values: list[Any]) -> bool:
    return bool(values) and all(isinstance(value, int | float) for value in values)


def _has_tokens(value: Any) -> bool:
    return any(map(_has_tokens, value)) if isinstance(value, list) else isinstance(value, int | float)
