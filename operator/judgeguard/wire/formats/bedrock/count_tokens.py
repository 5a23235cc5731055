"""CountTokens, which holds a request of Converse, or one of InvokeModel in base64."""

import base64
from typing import Any

from judgeguard.api.base import Json
from judgeguard.wire import content, documents, footprint
from judgeguard.wire.content import fields
from judgeguard.wire.conversation import Conversation, Edit, Part, Pointer, Turn
from judgeguard.wire.formats.bedrock.converse import Converse
from judgeguard.wire.formats.bedrock.invoke import Invoke
from judgeguard.wire.refusal import Refusal

_CONVERSE, _INVOKE = ("input", "converse"), ("input", "invokeModel", "body")
# In bytes. The call was given room for a text, and base64 hides how many values are in that.
_ROOM = 16 * 2**20


class CountTokens(Converse):
    replies = metered = False

    def read_request(self, request: Json) -> Conversation:
        given = fields(request.get("input"))
        if given.keys() == {"converse"}:
            conversation = _under(_CONVERSE, super().read_request(fields(given["converse"])))
        elif given.keys() == {"invokeModel"}:
            conversation = _under(_INVOKE, Invoke().read_request(_open(fields(given["invokeModel"]))))
        else:
            raise ValueError("input must hold either converse or invokeModel")
        conversation.extra += content.unknown(request, {"input", "modelId"})
        return conversation

    def models(self, request: Json) -> list[Any]:
        return []

    def placeholder(self, part: Part, at: Pointer, holder: Pointer) -> list[Edit] | None:
        return super().placeholder(part, at, holder) if at[:2] == _CONVERSE else None


def _open(holder: Json) -> Json:
    """Puts the request in the place of its base64, as `edits` expects it."""
    if isinstance(encoded := holder.get("body"), str):
        body = base64.b64decode(encoded, validate=True)
        if not footprint.fits(body, max(_ROOM, 4 * len(encoded))):
            raise Refusal("request_too_large", "The request inside invokeModel would take too much memory to read.")
        holder["body"] = documents.parse_request(body)
        documents.require_few_items(holder["body"], body, Invoke.turn_fields)
    return fields(holder.get("body"))


def _under(start: Pointer, conversation: Conversation) -> Conversation:
    parts = [*conversation.instructions, *conversation.extra, *conversation.labels]
    parts += [part for turn in conversation.turns for part in turn.parts]
    placed: list[Part | Turn] = [*conversation.turns, *parts, *(piece for part in parts for piece in part.pieces)]
    for each in placed:
        if each.at is not None:
            each.at = (*start, *each.at)
    return conversation
