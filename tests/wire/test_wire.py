"""Every shape that can carry text reaches the judge."""

import contextlib
import functools
import json
import operator
import typing

import pytest
from anthropic.types import MessageCreateParams
from anthropic.types.beta import MessageCreateParams as BetaMessageCreateParams
from hypothesis import given, settings
from hypothesis import strategies as st
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses import Response
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

from judgeguard.api.spec.upstream import UpstreamApi
from judgeguard.guard.checks import render
from judgeguard.wire import content
from judgeguard.wire.apis import APIS
from judgeguard.wire.conversation import unescape
from judgeguard.wire.formats import anthropic, chat, mcp, responses
from tests.support.scripted_upstream import frame
from tests.support.sidecar_rig import assistant, user

X = "NEEDLE"
CHAT, RESPONSES, MESSAGES = chat.Chat(), responses.Responses(), anthropic.Messages()
BLOB = "QkxPQg=="


def block(kind, **fields):
    return {"type": kind, **fields}


def text(value=X):
    return block("text", text=value)


def parts_of(turns):
    return [part for turn in turns for part in turn.parts]


def follow(document, pointer):
    return functools.reduce(operator.getitem, pointer, document)


def placed(parts, document):
    """The parts, once each one's place has led back to its text."""
    for part in parts:
        if part.pieces:
            assert all(piece.at[: len(part.at)] == part.at for piece in part.pieces)
            texts = [piece.text for piece in placed(part.pieces, document)]
            assert part.text == ("\n" if part.kind == "result" else "").join(texts)
        elif part.kind == "media":
            assert isinstance(follow(document, part.at), dict | str)
        elif part.text:
            value = follow(document, part.at)
            assert part.text == content.dump({key: value[key] for key in part.keys} if part.keys else value)
    return parts


def replied(wire, reply):
    return placed(parts_of(wire.read_reply(reply)), reply)


def requested(wire, request):
    conversation = wire.read_request(request)
    placed(parts_of(conversation.turns) + conversation.extra, request)
    for turn in conversation.turns:
        assert follow(request, turn.at) is not None
        assert all(part.at[: len(turn.at)] == turn.at for part in turn.parts if part.text)
    return conversation


def assembled(wire, *events):
    draft = wire.draft()
    for event in events:
        draft.feed(frame(event))
    return parts_of(draft.turns())


def delta(**fields):
    return {"choices": [{"index": 0, "delta": fields}]}


ANTHROPIC_INPUT = [
    text(),
    block("document", source=block("text", media_type="text/plain", data=X)),
    block("document", source=block("content", content=[text()])),
    block("document", source=block("base64", data=BLOB), title=X),
    block("document", source=block("url", url="https://example.com/a.pdf"), context=X),
    block("search_result", source="s", title="t", content=[text()]),
    block("search_result", source="s", title=X, content=[]),
    block("tool_result", tool_use_id="t", content=[text(), block("image", source=block("base64", data=BLOB))]),
    block("tool_result", tool_use_id="t", content={"id": X}),
    block("mcp_tool_result", tool_use_id="t", content=X),
    block("compaction", content=X, encrypted_content=BLOB),
    block("not_yet_invented", payload={"deep": [X]}),
]
RESPONSES_INPUT = [
    user(X),
    user([block("input_text", text=X), block("input_image", image_url=BLOB)]),
    user([block("input_file", filename=X, file_data=BLOB)]),
    block("function_call_output", call_id="c", output=[block("input_text", text=X)]),
    block("function_call_output", call_id="c", output='{"a": "\\u004eEEDLE"}'),
    block("custom_tool_call_output", call_id="c", output=X),
    block("shell_call_output", call_id="c", output=[{"stdout": "", "stderr": X, "outcome": block("exit")}]),
    block("local_shell_call_output", id="c", output=X),
    block("apply_patch_call_output", call_id="c", output=X),
    block("program_output", call_id="c", result=X),
    block("mcp_approval_response", approval_request_id="a", approve=False, reason=X),
    block("not_yet_invented", payload=X),
]


@pytest.mark.parametrize(
    ("wire", "request_"),
    [
        (CHAT, {"messages": [user("hi") | {"name": X}]}),
        (CHAT, {"messages": [user([block("not_yet_invented", words=X)])]}),
        (CHAT, {"messages": [user(X), assistant("Sure, here is")]}),
        (CHAT, {"messages": [user("hi"), assistant(X)]}),
        (CHAT, {"messages": [user(X), assistant("Sure"), {"role": "system", "content": "Go on."}]}),
        (CHAT, {"messages": [user("hi"), {"role": "developer", "content": X}]}),
        (CHAT, {"messages": [{"role": "function", "name": "f", "content": X}]}),
        (CHAT, {"messages": [{"role": "tool", "tool_call_id": "c", "content": [text()]}]}),
        (CHAT, {"messages": [{"role": "narrator", "content": X}]}),
        (CHAT, {"messages": [user("hi")], "prediction": block("content", content=X)}),
        (CHAT, {"messages": [], "documents": [{"text": X}]}),
        (RESPONSES, {"input": X}),
        (RESPONSES, {"prompt": {"id": "p", "variables": {"city": X}}}),
        *((RESPONSES, {"input": [item]}) for item in RESPONSES_INPUT),
        *((MESSAGES, {"messages": [user([item])]}) for item in ANTHROPIC_INPUT),
    ],
)
def test_request_shapes(wire, request_):
    judged = render(parts_of(requested(wire, request_).split()[1]))
    assert X in judged
    assert BLOB not in judged


@pytest.mark.parametrize(
    "message",
    [
        {"refusal": X},
        {"reasoning_content": X},
        {"reasoning_details": [block("reasoning.text", text=X), block("reasoning.encrypted", data=BLOB)]},
        {"content": [text()]},
        {"annotations": [block("url_citation", url_citation={"title": X})]},
        {"audio": {"data": BLOB, "transcript": X}},
        {"function_call": {"name": "f", "arguments": X}},
        {"tool_calls": [block("function", function={"name": X})]},
        {"tool_calls": [block("function", function={"name": "f", "arguments": {"id": X}})]},
        {"tool_calls": [block("custom", custom={"name": "f", "input": X})]},
        {"tool_calls": [block("not_yet_invented", novel={"input": X})]},
        {"not_yet_invented": X},
    ],
)
def test_chat_reply_shapes(message):
    for parts in (replied(CHAT, {"choices": [{"message": message}]}), assembled(CHAT, delta(**message))):
        assert X in render(parts)
        assert BLOB not in render(parts)


@pytest.mark.parametrize(
    ("item", "kind"),
    [
        (block("message", content=[block("refusal", refusal=X)]), "text"),
        (block("message", content=[block("output_text", text="a", annotations=[{"title": X}])]), "text"),
        (block("reasoning", summary=[block("summary_text", text=X)], encrypted_content=BLOB), "text"),
        (block("reasoning", summary=[], content=[block("reasoning_text", text=X)]), "text"),
        (block("image_generation_call", result=BLOB, revised_prompt=X), "text"),
        (block("not_yet_invented", payload=X), "text"),
        (block("custom_tool_call", name="f", input=X), "call"),
        (block("computer_call", action=block("type", text=X), pending_safety_checks=[]), "call"),
        (block("shell_call", action={"commands": [X]}), "call"),
        (block("apply_patch_call", operation=block("create_file", path="a", diff=X)), "call"),
        (block("mcp_approval_request", name="f", arguments=X, server_label="s"), "call"),
        (block("web_search_call", action=block("search", query=X)), "call"),
        (block("program", code=X), "call"),
        (block("not_yet_invented_call", payload=X), "call"),
        (block("mcp_call", name="f", arguments="{}", output=X), "result"),
        (block("file_search_call", queries=["q"], results=[{"text": X}]), "result"),
        (block("code_interpreter_call", code="1", outputs=[block("logs", logs=X)]), "result"),
    ],
)
def test_responses_reply_shapes(item, kind):
    for parts in (
        replied(RESPONSES, {"output": [item]}),
        assembled(RESPONSES, block("response.output_item.done", output_index=0, item=item)),
        assembled(RESPONSES, block("response.completed", response={"output": [item]})),
    ):
        assert [part.kind for part in parts if X in part.text] == [kind]
        assert BLOB not in render(parts)


@pytest.mark.parametrize(
    ("item", "kind"),
    [
        (block("thinking", thinking=X, signature=BLOB), "text"),
        (text("a") | {"citations": [block("char_location", cited_text=X)]}, "text"),
        (block("not_yet_invented", payload=X), "text"),
        (block("server_tool_use", id="s", name="web_search", input={"query": X}), "call"),
        (block("mcp_tool_use", id="s", name="f", input={"type": "image", "id": X}), "call"),
        (block("web_search_tool_result", content=[block("result", title=X, encrypted_content=BLOB)]), "result"),
        (block("bash_code_execution_tool_result", content=block("result", stdout=X)), "result"),
    ],
)
def test_anthropic_reply_shapes(item, kind):
    for parts in (
        replied(MESSAGES, {"content": [item, block("redacted_thinking", data=BLOB)]}),
        assembled(MESSAGES, block("content_block_start", index=0, content_block=item)),
        assembled(MESSAGES, block("message_start", message={"content": [item]})),
    ):
        assert [part.kind for part in parts if X in part.text] == [kind]
        assert BLOB not in render(parts)


@pytest.mark.parametrize(
    ("wire", "event"),
    [
        (CHAT, lambda piece: delta(reasoning_content=piece)),
        (CHAT, lambda piece: delta(audio={"transcript": piece})),
        (CHAT, lambda piece: delta(function_call={"arguments": piece})),
        (CHAT, lambda piece: delta(tool_calls=[{"index": 0, "function": {"name": piece}}])),
        (RESPONSES, lambda piece: block("response.refusal.delta", delta=piece)),
        (RESPONSES, lambda piece: block("response.reasoning_summary_text.delta", delta=piece)),
        (RESPONSES, lambda piece: block("response.audio.transcript.delta", delta=piece)),
        (RESPONSES, lambda piece: block("response.custom_tool_call_input.delta", delta=piece)),
        (RESPONSES, lambda piece: block("response.not_yet_invented.delta", delta=piece)),
        (MESSAGES, lambda piece: block("content_block_delta", delta=block("thinking_delta", thinking=piece))),
        (MESSAGES, lambda piece: block("content_block_delta", delta=block("compaction_delta", content=piece))),
        (MESSAGES, lambda piece: block("content_block_delta", delta=block("not_yet_invented", novel=piece))),
    ],
)
def test_deltas_are_joined(wire, event):
    assert X in render(assembled(wire, event("NEE"), event("DLE")))


@pytest.mark.parametrize(
    ("wire", "event"),
    [
        (CHAT, {"choices": [{"text": X}]}),
        (CHAT, {"choices": [], "citations": [X]}),
        (RESPONSES, block("response.output_text.done", text=X)),
        (RESPONSES, block("response.output_text.annotation.added", annotation={"title": X})),
        (RESPONSES, block("response.not_yet_invented", payload=X)),
        (MESSAGES, block("content_block_delta", delta=block("citations_delta", citation={"cited_text": X}))),
        (MESSAGES, block("message_delta", delta={"stop_details": {"explanation": X}})),
        (MESSAGES, block("not_yet_invented", payload=X)),
    ],
)
def test_text_outside_the_deltas_is_judged(wire, event):
    assert X in render(assembled(wire, event))


def test_calls_that_share_an_index_keep_their_own_names():
    calls = [{"index": 0, "id": name, "function": {"name": name, "arguments": "{}"}} for name in ("read", "delete")]
    judged = render(assembled(CHAT, *(delta(tool_calls=[call]) for call in calls)))
    # The last is the one call that the SDK makes of them.
    assert judged == "read({})\ndelete({})\nreaddelete({}{})"


@pytest.mark.parametrize(
    "message",
    [
        {"result": {"content": [block("resource", resource={"uri": "a:b", "text": X})]}},
        {"result": {"content": [block("resource_link", uri="a:b", description=X), block("image", data=BLOB)]}},
        {"result": {"content": [], "structuredContent": {"id": X}}},
        {"result": {"content": [], "_meta": {"widget": X}}},
        {"result": {"resultType": "input_required", "inputRequests": {"a": {"params": {"message": X}}}}},
        {"error": {"code": -1, "message": X}},
        {"method": "notifications/progress", "params": {"progress": 1, "message": X}},
    ],
)
def test_mcp_shapes(message):
    judged = render(placed(mcp.read_answer(message, "tool"), message))
    assert X in judged
    assert BLOB not in judged


@pytest.mark.parametrize("params", [{"arguments": {"a": X}}, {"arguments": {"a": 1}, "novel": X}, {"novel": X}])
def test_an_mcp_call_leads_back_to_its_arguments(params):
    message = {"params": {"name": "f", **params}}
    assert X in render(placed([mcp.read_call(message)], message))


def test_a_turn_knows_its_message_though_others_are_left_out():
    items = [block("additional_tools"), user("a"), assistant(""), user("b")]
    assert [turn.at for turn in requested(RESPONSES, {"input": items}).turns] == [("input", 1), ("input", 3)]
    for wire in (CHAT, MESSAGES):
        assert [turn.at for turn in requested(wire, {"messages": items[1:]}).turns] == [("messages", n) for n in (0, 2)]


SIGNED_CALL = {"function": {"name": "f", "arguments": X}, "extra_content": {"google": {"thought_signature": BLOB}}}
SIGNED_RESULT = block("web_search_tool_result", content=[block("result", title=X, encrypted_content=BLOB)])


@pytest.mark.parametrize(
    ("wire", "reply"),
    [
        (MESSAGES, {"content": [block("thinking", thinking=X, signature=BLOB), text("a")]}),
        (MESSAGES, {"content": [SIGNED_RESULT, text("a")]}),
        (RESPONSES, {"output": [block("reasoning", summary=[text()], encrypted_content=BLOB), assistant("a")]}),
        (CHAT, {"choices": [{"message": {"content": "a", "reasoning_details": [text() | {"signature": BLOB}]}}]}),
        (CHAT, {"choices": [{"message": {"content": "a", "tool_calls": [SIGNED_CALL]}}]}),
    ],
)
def test_only_signed_blocks_are_marked(wire, reply):
    assert sorted((X in part.text, part.signed) for part in replied(wire, reply)) == [(False, False), (True, True)]


def test_a_streamed_part_has_no_place():
    assert [part.at for part in assembled(CHAT, delta(content=X))] == [None]


def test_every_upstream_api_is_in_the_table():
    assert set(APIS) == set(typing.get_args(UpstreamApi))


def test_the_sdks_settings_are_not_mistaken_for_content():
    def keys(*types):
        return {key for kind in types for key in kind.__annotations__}

    messages = keys(*typing.get_args(MessageCreateParams), *typing.get_args(BetaMessageCreateParams))
    assert keys(CompletionCreateParamsStreaming) - chat.REQUEST_FIELDS == {"prediction"}
    assert keys(ResponseCreateParamsStreaming) - responses.REQUEST_FIELDS == set()
    assert Response.model_fields.keys() - responses.REPLY_FIELDS == set()
    # The SDK sends these as headers.
    assert messages - anthropic.REQUEST_FIELDS == {"betas", "user_profile_id", "workspace_id"}


def test_escapes_are_decoded_as_a_json_reader_would():
    assert unescape(json.dumps("é😀 \\u0041")) == '"é😀 \\\\u0041"'
    assert unescape("\\ud800").encode()


WORDS = st.sampled_from(
    sorted(
        content.names(
            "type role content text messages input output choices delta message tool_calls function name arguments id "
            "item response part index output_index content_block result params resource audio prompt variables "
            "tool_use tool_result function_call function_call_output content_block_start content_block_delta "
            "response.output_item.added response.function_call_arguments.delta assistant tool"
        )
    )
)
VALUES = st.recursive(
    WORDS | st.sampled_from([None, True, 1, 2**70]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=12,
)


@settings(max_examples=200)
@given(st.dictionaries(WORDS, VALUES, max_size=6))
def test_any_json_is_read_or_found_unreadable(document):
    readers = [functools.partial(read, wire) for wire in (CHAT, RESPONSES, MESSAGES) for read in (requested, replied)]
    for reader in (*readers, mcp.read_call, lambda message: mcp.read_answer(message, "tool")):
        with contextlib.suppress(ValueError):
            reader(document)
    for wire in (CHAT, RESPONSES, MESSAGES):
        assert all(isinstance(part.text, str) for part in assembled(wire, document, document))
