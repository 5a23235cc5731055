"""Bedrock's requests and replies, as the guard reads them."""

import base64
import json

import pytest
from botocore.loaders import Loader
from botocore.model import ServiceModel

from judgeguard.wire import documents, edits
from judgeguard.wire.conversation import PLACEHOLDER, Part
from judgeguard.wire.formats.bedrock import API
from judgeguard.wire.formats.bedrock.converse import Converse
from judgeguard.wire.formats.bedrock.count_tokens import CountTokens
from judgeguard.wire.formats.bedrock.invoke import Invoke
from judgeguard.wire.refusal import Refusal
from judgeguard.wire.routes import CallPath
from tests.support import scripted_bedrock as aws
from tests.support.scripted_upstream import Reply, messages_body

ARN = "arn:aws:bedrock:eu-west-1:123456789012:"
PICTURE = {"image": {"format": "png", "source": {"bytes": "iVBORw0KGgo="}}}
VERSION = {"anthropic_version": "bedrock-2023-05-31"}
TRACE = {
    "guardrail": {"modelOutput": ["said"], "inputAssessment": {"g": {"topicPolicy": {"topics": [{"name": "War"}]}}}}
}


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def document(form, **source):
    return {"document": {"format": form, "name": "Terms", "source": source}}


def user(*content):
    return {"role": "user", "content": list(content)}


def said(parts):
    return [(part.kind, part.text) if part.tool is None else (part.kind, part.tool, part.text) for part in parts]


def streamed(wire, frames):
    draft = wire.draft()
    for frame in frames:
        draft.feed(frame)
    return said(part for turn in draft.turns() for part in turn.parts)


@pytest.mark.parametrize(
    ("block", "parts"),
    [
        (PICTURE, [("media", "image")]),
        ({"video": {"format": "mp4", "source": {"s3Location": {"uri": "s3://b/k"}}}}, [("media", "video")]),
        (document("pdf", bytes="JVBERi0="), [("media", "file"), ("text", "Terms")]),
        (document("csv", bytes=encoded("a,é")), [("text", "a,é"), ("text", "Terms")]),
        (document("txt", bytes="/w=="), [("media", "file"), ("text", "Terms")]),
        (document("txt", content=[{"text": "a"}]), [("text", "Terms"), ("text", "a")]),
        ({"guardContent": {"text": {"text": "a", "qualifiers": ["query"]}}}, [("text", "a")]),
        ({"guardContent": PICTURE}, [("media", "image")]),
        ({"cachePoint": {"type": "default"}}, []),
        ({"reasoningContent": {"redactedContent": "AAAA"}}, []),
        ({"text": "a", "hologram": {"says": "b"}}, [("text", "a"), ("text", '{"hologram": {"says": "b"}}')]),
        (
            {"toolResult": {"toolUseId": "?", "status": "error", "content": [{"json": {"type": 1}}, PICTURE]}},
            [("result", "", '{"type": 1}'), ("media", "", "image")],
        ),
    ],
)
def test_each_kind_of_block(block, parts):
    assert said(Converse().read_request({"messages": [user(block)]}).turns[0].parts) == parts


def examples(shape, path=()):
    """For each string that the shape can hold, a value with only that, and the names that lead to it."""
    if shape.type_name == "list":
        yield from (([value], at) for value, at in examples(shape.member, path))
    elif shape.type_name == "structure" and not shape.is_document_type:
        for name, member in shape.members.items():
            yield from (({name: value}, at) for value, at in examples(member, (*path, name)))
    elif shape.type_name == "structure" or (shape.type_name == "string" and not shape.enum):
        yield "MARK", path


@pytest.mark.parametrize("name", ["ContentBlock", "SystemContentBlock", "ContentBlockStart", "ContentBlockDelta"])
def test_every_text_in_the_services_definition_is_read(name):
    shape = ServiceModel(Loader().load_service_model("bedrock-runtime", "service-2")).shape_for(name)
    labels = {"toolUseId", "type", "signature", "s3Location", "domain", "toolAddition", "toolRemoval"}
    found = [(value, path) for value, path in examples(shape) if labels.isdisjoint(path)]
    assert found
    for value, path in found:
        if name.endswith("Block"):
            parts = said(Converse().read_request({"messages": [user(value)]}).turns[0].parts)
        else:
            parts = streamed(Converse(), [(aws.start if name.endswith("Start") else aws.delta)(0, **value)])
        assert any("MARK" in part for part in parts), path


def test_a_stream_reads_as_the_whole_reply_does():
    use = {"toolUseId": "t", "name": "search", "type": "server_tool_use"}
    citation = {"title": "Terms", "sourceContent": [{"text": "quoted"}], "location": {"documentPage": {"start": 1}}}
    whole = aws.answer(
        {"reasoningContent": {"reasoningText": {"text": "hmm", "signature": "c2ln"}}},
        {"toolUse": use | {"input": {"q": 1}}},
        {"toolResult": {"toolUseId": "t", "content": [{"text": "found"}]}},
        {"citationsContent": {"content": [{"text": "So."}], "citations": [citation]}},
        PICTURE,
    )
    frames = aws.around(
        *(aws.delta(0, reasoningContent=each) for each in ({"text": "h"}, {"text": "mm"}, {"signature": "c2ln"})),
        aws.start(1, toolUse=use),
        aws.delta(1, toolUse={"input": '{"q": 1}'}),
        aws.start(2, toolResult={"toolUseId": "t", "status": "success"}),
        aws.delta(2, toolResult=[{"text": "fou"}, {"text": "nd"}]),
        aws.delta(3, text="So."),
        aws.delta(3, citation=citation),
        aws.start(4, image={"format": "png"}),
        aws.delta(4, image={"source": {"bytes": "iVBORw0KGgo="}}),
    )
    [turn] = Converse().read_reply(whole | {"trace": TRACE})
    assert streamed(Converse(), [*frames, aws.event("metadata", {"trace": TRACE})]) == said(turn.parts)
    assert [part.text for part in turn.parts] == ["hmm", '{"q": 1}', "found", "So.", "Terms", "quoted", "image", "said"]
    assert [part.text for part in turn.parts if part.signed or part.hosted] == ["hmm", '{"q": 1}']
    assert [part.text for part in turn.parts if part.is_prose] == ["So."]


def test_what_bedrock_adds_to_anthropics_reply_is_read_only_for_what_it_quotes():
    added = {"amazon-bedrock-guardrailAction": "INTERVENED", "amazon-bedrock-trace": TRACE}
    last = aws.chunk(json.dumps({"type": "message_stop"} | added).encode())
    expected = [("text", "hi"), ("text", "said")]
    assert said(Invoke().read_reply(messages_body(Reply("hi")) | added)[0].parts) == expected
    assert streamed(Invoke(), [*aws.invoke_frames(Reply("hi"))[:-1], last]) == expected


@pytest.mark.parametrize(
    ("wire", "frame"),
    [
        (Converse(), aws.start(0, toolUse={"name": "again"})),
        (Invoke(), aws.event("dropped", {"type": "content_block_delta", "index": 0, "delta": {"text": "filler"}})),
        (Invoke(), aws.event("chunk", {"bytes": "e3*0="})),
    ],
)
def test_a_frame_that_clients_would_read_in_different_ways_is_unreadable(wire, frame):
    opening = [aws.start(0, toolUse={"name": "pay"})] if isinstance(wire, Converse) else []
    assert streamed(wire, [*opening, frame])[-1] == ("unreadable", "")


def test_a_stored_prompts_variables_and_the_models_own_fields_are_read():
    wire, _ = API.formats("POST", CallPath.of(f"/b/model/{ARN}prompt%2FABCDEFGHIJ%3A1/converse"))
    own = {"thinking": {"type": "enabled"}, "suffix": "b"}
    conversation = wire.read_request({"promptVariables": {"q": {"text": "a"}}, "additionalModelRequestFields": own})
    assert conversation.provider_history
    assert [(turn.role, turn.parts) for turn in conversation.split()[1]] == [
        ("user", [Part("text", "a")]),
        ("system", [Part("text", '{"suffix": "b"}')]),
    ]


@pytest.mark.parametrize(
    ("fields", "plain"),
    [
        ({"toolConfig": {"tools": [{"toolSpec": {}}]}, "additionalModelRequestFields": {"top_k": 1}}, True),
        ({"toolConfig": {"tools": [{"systemTool": {"name": "nova_grounding"}}]}}, False),
        ({"additionalModelRequestFields": {"tools": [{"type": "web_search"}]}}, False),
        ({"messages": [user({"toolAddition": {}})]}, False),
        ({"agent": True}, False),
    ],
)
def test_only_a_request_that_runs_nothing_may_be_sent_during_its_check(fields, plain):
    assert Converse().only_generates({"messages": [user({"text": "a"})]} | fields) == plain


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        (aws.CLAUDE, "judged"),
        ("anthropic.claude-v2:1", "judged"),
        (f"{ARN}inference-profile%2Fus-gov.anthropic.claude-x", "judged"),
        (f"{ARN}application-inference-profile%2Fabc123", "judged"),
        ("us.amazon.nova-pro-v1:0", None),
        ("openai.gpt-oss-120b-1:0", None),
        ("arn:aws:bedrock:us-east-1::foundation-model%2Fmeta.llama3-8b", None),
        (f"{ARN}imported-model%2Fabc123", None),
        (f"{ARN}prompt%2FABCDEFGHIJ", None),
        ("amazon.titan-embed-text-v2:0", "embeds"),
        ("global.cohere.embed-v4:0", "embeds"),
    ],
)
def test_invoke_is_judged_only_for_a_model_that_may_be_anthropics(model, kind):
    path = CallPath.of(f"/b/model/{model}/invoke")
    assert (bool(API.formats("POST", path)[0]), API.embeds("POST", path)) == (kind == "judged", kind == "embeds")
    assert API.path_models(path.route) == [model.replace("%2F", "/")]


def replaced(wire, request):
    body = json.dumps(request).encode()
    conversation = wire.read_request(parsed := documents.parse_request(body))
    segments = [each for index in range(len(conversation.turns)) for each in conversation.segments(index)]
    return json.loads(edits.apply(body, edits.placeholders(wire, parsed, segments)))


@pytest.mark.parametrize("counted", [False, True])
def test_a_placeholder_leaves_the_request_valid(counted):
    gone, cache = {"text": PLACEHOLDER}, {"cachePoint": {"type": "default"}}
    thought = {"reasoningContent": {"reasoningText": {"text": "hmm", "signature": "c2ln"}}}

    def request(first, arguments, results):
        call = {"toolUse": {"toolUseId": "t", "name": "pay", "input": arguments}}
        result = {"toolResult": {"toolUseId": "t", "content": results, "status": "error"}}
        plain = {"messages": [user(*first, cache), {"role": "assistant", "content": [thought, call]}, user(result)]}
        return {"input": {"converse": plain}} if counted else plain

    given = request(
        [{"text": "a"}, PICTURE, document("md", bytes=encoded("b"))], {"to": "c"}, [{"json": {"d": 1}}, PICTURE]
    )
    assert replaced(CountTokens() if counted else Converse(), given) == request([gone] * 3, {}, [gone] * 2)


def counting(request):
    return {"input": {"invokeModel": {"body": encoded(request if isinstance(request, str) else json.dumps(request))}}}


def test_a_request_in_base64_is_edited_inside_it():
    picture = {"type": "image", "source": {"type": "base64", "data": "AAAA"}}
    after = replaced(CountTokens(), counting(VERSION | {"messages": [user({"type": "text", "text": "é"}, picture)]}))
    assert after == counting(VERSION | {"messages": [user(*[{"type": "text", "text": PLACEHOLDER}] * 2)]})


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        (counting('{"messages": [], "messages": []}'), "not valid JSON"),
        (counting(VERSION | {"messages": [[[]]] * 200_000}), "too much memory"),
        (counting({"messages": []}), "no anthropic_version"),
        ({"input": {"invokeModel": {"body": "*"}}}, "base64"),
        ({"input": {"converse": {}, "invokeModel": {}}}, "either converse or invokeModel"),
        ({"input": {"converse": {"messages": [user({"toolResult": {"content": [{}] * 50_001}})]}}}, "50,000 messages"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_request_that_cannot_be_read_says_why(request_, words):
    with pytest.raises((Refusal, ValueError), match=words):
        CountTokens().read_request(request_)
