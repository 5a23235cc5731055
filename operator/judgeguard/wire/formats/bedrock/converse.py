"""Bedrock's Converse and ConverseStream."""

from typing import Any

from judgeguard.api.base import Json
from judgeguard.judge.providers.bedrock import BedrockProvider
from judgeguard.judge.reply import dig
from judgeguard.judge.units import Tokens
from judgeguard.wire import content, documents
from judgeguard.wire.base import WireFormat
from judgeguard.wire.content import fields, names, objects, string
from judgeguard.wire.conversation import (
    PLACEHOLDER,
    Conversation,
    Edit,
    Part,
    Pointer,
    Role,
    Turn,
    without_placeholders,
)
from judgeguard.wire.draft import Draft, StreamProgress
from judgeguard.wire.formats import anthropic
from judgeguard.wire.formats.bedrock import frames
from judgeguard.wire.formats.bedrock.blocks import Blocks, TooManyBlocksError
from judgeguard.wire.formats.bedrock.converse_stream import ConverseDraft, beside_message
from judgeguard.wire.refusal import Refusal
from judgeguard.wire.usage import UsageReader, strings_of

_OWN = "additionalModelRequestFields"
_VARIABLES = "promptVariables"
_REQUEST_FIELDS = {_OWN, _VARIABLES} | names(
    "messages system modelId inferenceConfig toolConfig guardrailConfig projectIdentifier requestMetadata "
    "additionalModelResponseFieldPaths performanceConfig serviceTier outputConfig"
)
# Among the fields that go to the model as they are.
_PLAIN_SETTINGS = names(
    "anthropic_beta anthropic_version thinking reasoning_config reasoningConfig reasoning_effort inferenceConfig "
    "top_k top_p temperature max_tokens stop_sequences output_config tool_choice context_management"
)
_SETTINGS = _PLAIN_SETTINGS | names("tools fallbacks")
_MESSAGE_FIELDS = names("role content")
_ROLES: dict[str, Role] = {"system": "system", "assistant": "assistant"}
_NOTHING_SPENT = {"usage": {"inputTokens": 0, "outputTokens": 0, "totalTokens": 0}, "metrics": {"latencyMs": 0}}


class ConverseUsage(UsageReader):
    written = strings_of("text")

    def read(self, document: Any) -> None:
        if isinstance(usage := dig(document, "usage"), dict):
            self._usage, self.complete = usage, True

    def tokens(self) -> Tokens | None:
        return BedrockProvider.read_tokens({"usage": self._usage})


class Converse(WireFormat):
    framing = frames.Events
    deltas = strings_of("text input")
    usage_reader = ConverseUsage
    turn_fields = ("messages",)

    def __init__(self, *, streamed: bool = False, stored_prompt: bool = False) -> None:
        self.streamed, self._stored_prompt = streamed, stored_prompt

    def read_request(self, request: Json) -> Conversation:
        blocks = Blocks(opens_files=True)
        try:
            turns = [_turn(message, blocks, at) for message, at in content.placed(request, "messages")]
            instructions = blocks.read(request.get("system"), ("system",))
            variables = fields(request.get(_VARIABLES))
            filled = [part for name, value in variables.items() for part in blocks.read(value, (_VARIABLES, name))]
        except TooManyBlocksError:
            raise documents.too_many_items() from None
        if filled:
            # Before any prefill, which would otherwise look like a reply to the messages.
            end = max((index + 1 for index, turn in enumerate(turns) if turn.role != "assistant"), default=0)
            turns.insert(end, Turn("user", filled, (_VARIABLES,)))
        return Conversation(
            without_placeholders(turns),
            content.unknown(request, _REQUEST_FIELDS) + content.unknown(fields(request.get(_OWN)), _SETTINGS, (_OWN,)),
            provider_history=self._stored_prompt,
            merges_turns=True,
            instructions=instructions,
            labels=content.labels(request, "requestMetadata"),
        )

    def only_generates(self, request: Json) -> bool:
        tools = dig(request, "toolConfig", "tools") or []
        contents = (message.get("content") for message in objects(request.get("messages"), "messages"))
        blocks = (block for value in contents if isinstance(value, list) for block in value if isinstance(block, dict))
        return (
            request.keys() <= _REQUEST_FIELDS
            and fields(request.get(_OWN)).keys() <= _PLAIN_SETTINGS
            and isinstance(tools, list)
            and all(isinstance(tool, dict) and tool.keys() <= {"toolSpec", "cachePoint"} for tool in tools)
            and all("toolAddition" not in block for block in blocks)
        )

    def models(self, request: Json) -> list[Any]:
        return anthropic.Messages().models(fields(request.get(_OWN)))

    def read_reply(self, reply: Json) -> list[Turn]:
        output = fields(reply.get("output"))
        parts = _turn(fields(output.get("message")), Blocks(), ("output", "message")).parts
        parts += content.unknown(output, {"message"}, ("output",)) + beside_message(reply, {"output"})
        return [Turn("assistant", parts, ())]

    def placeholder(self, part: Part, at: Pointer, holder: Pointer) -> list[Edit] | None:
        inside = at[len(holder) :]
        depth = 3 if inside[:2] == ("toolResult", "content") else 2 if inside[:1] == ("content",) else 0
        if not depth or len(inside) < depth or inside[depth : depth + 1] in (("toolUse",), ("reasoningContent",)):
            return None
        # The whole block, as the placeholder is no valid name of a document, nor a picture.
        return [(at[: len(holder) + depth], {"text": PLACEHOLDER})]

    def draft(self) -> Draft:
        return ConverseDraft()

    def error_frame(self, refusal: Refusal) -> bytes:
        return frames.failure(refusal)

    def reply(self, text: str, model: str) -> Json:
        message = {"role": "assistant", "content": [{"text": text}]}
        return {"output": {"message": message}, "stopReason": "end_turn", **_NOTHING_SPENT}

    def reply_frames(self, text: str, model: str, after: StreamProgress | None) -> bytes:
        block = {"contentBlockIndex": after.blocks if after else 0}
        start = frames.event("messageStart", {"role": "assistant"})
        return b"".join(
            [
                *([frames.event("contentBlockStop", closer) for closer in after.closers] if after else [start]),
                frames.event("contentBlockDelta", block | {"delta": {"text": text}}),
                frames.event("contentBlockStop", block),
                frames.event("messageStop", {"stopReason": "end_turn"}),
                frames.event("metadata", _NOTHING_SPENT),
            ]
        )


def _turn(message: Json, blocks: Blocks, at: Pointer) -> Turn:
    documents.require_distinct_keys(message)
    parts = blocks.read(message.get("content"), (*at, "content")) + content.unknown(message, _MESSAGE_FIELDS, at)
    return Turn(_ROLES.get(string(message.get("role")), "user"), parts, at)
