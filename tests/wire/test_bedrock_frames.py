"""AWS's event stream: the parser against botocore's, and what is judged against what the SDKs give."""

import itertools
import json
import random
import struct
import zlib

import anthropic
import pytest
from botocore.eventstream import EventStream, EventStreamBuffer, ParserError
from botocore.loaders import Loader
from botocore.model import ServiceModel
from botocore.parsers import EventStreamJSONParser
from hypothesis import given, settings
from hypothesis import strategies as st

from judgeguard.judge.surrogates import mend
from judgeguard.wire.conversation import as_shown
from judgeguard.wire.formats.bedrock import frames
from judgeguard.wire.formats.bedrock.converse import Converse
from judgeguard.wire.formats.bedrock.invoke import Invoke
from tests.support import scripted_bedrock as aws
from tests.support.bedrock_drivers import put_together
from tests.support.scripted_upstream import Reply, messages_body
from tests.wire.test_accumulators import HELLO, Dice, given_by_sdk, is_judged, messages_stream

FORMATS = {
    "converse": (Converse(), aws.converse_body, aws.converse_frames),
    "invoke": (Invoke(), messages_body, aws.invoke_frames),
}
TEXT = st.text(st.sampled_from('ab é😀\n\r\0"\\:{['), max_size=30) | st.just("[DONE]")
SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}


def cut_and_parsed(framing, data, sizes):
    framer, seen, start = framing(), [], 0
    for size in itertools.cycle(sizes):
        seen += framer.feed(data[start : start + size])
        if (start := start + size) >= len(data):
            break
    seen += [bytes(framer.rest)] if framer.rest else []
    assert b"".join(seen) == data
    return seen


def judged(wire, data, sizes=(1 << 20,)):
    draft = wire.draft()
    for frame in cut_and_parsed(wire.framing, data, sizes):
        draft.feed(frame)
    return [part for turn in draft.turns() for part in turn.parts], draft.ended


@settings(max_examples=100)
@given(
    name=st.sampled_from(list(FORMATS)),
    text=TEXT,
    argument=st.none() | TEXT,
    step=st.integers(1, 12),
    sizes=st.lists(st.integers(1, 200), min_size=1, max_size=8),
)
def test_the_judge_reads_the_same_however_a_stream_is_cut(name, text, argument, step, sizes):
    call = {} if argument is None else {"tool": "send", "arguments": json.dumps({"to": argument}, ensure_ascii=False)}
    reply, (wire, whole, stream) = Reply(text, step=step, **call), FORMATS[name]
    assert judged(wire, b"".join(stream(reply)), sizes) == (wire.read_reply(whole(reply))[0].parts, True)


def any_message(dice):
    headers = []
    for name in dice.sample([b":event-type", b":message-type", b"x", b"\xc3\xa9", b""], dice.randint(0, 4)):
        kind = dice.choice([7, 7, 7, *range(10)])
        value = (
            dice.randbytes(SIZES[kind]) if kind in SIZES else dice.choice([b"chunk", b"event", b"error", b"y" * 300])
        )
        headers.append(aws.header(name, value, kind))
    return b"".join(headers), dice.randbytes(dice.randint(0, 20))


def damaged(dice, data):
    at = dice.randrange(len(data) + 1)
    return (
        data[:at] + dice.choice([b"", bytes([dice.randrange(12)]), dice.randbytes(2)]) + data[at + dice.randrange(3) :]
    )


def by_botocore(data):
    """The messages up to the first that it cannot read, and whether that was all."""
    buffer, read, size = EventStreamBuffer(), [], 0
    buffer.add_data(data)
    try:
        for each in buffer:
            name, size = each.headers.get(":event-type"), size + each.prelude.total_length
            failed = each.to_response_dict()["status_code"] != 200
            read.append(frames.FAILURE if failed else (name if isinstance(name, str) else "", each.payload))
    except (ParserError, KeyError, UnicodeDecodeError, struct.error):
        return read, False
    return read, size == len(data)


def test_the_parser_reads_nothing_but_what_botocore_reads():
    outcomes = set()
    for seed in range(4000):
        dice, harm = random.Random(seed), seed % 3
        messages = [any_message(dice) for _ in range(dice.randint(1, 3))]
        data = b"".join(aws.message(damaged(dice, h) if harm == 1 else h, payload) for h, payload in messages)
        data = damaged(dice, data) if harm == 2 else data
        ours, whole = [], True
        try:
            for frame in cut_and_parsed(frames.Events, data, [dice.randint(1, 400)]):
                ours.append(frames.Events.parse(frame))
        except ValueError:
            whole = False
        theirs, all_read = by_botocore(data)
        assert ours == theirs[: len(ours)], seed
        # botocore also takes a header whose value is cut short, which is refused here.
        assert (ours, whole) == (theirs, all_read) or (harm == 1 and not whole), seed
        outcomes.add((harm, whole))
    assert outcomes == {(0, True), (1, True), (1, False), (2, True), (2, False)}


@pytest.mark.parametrize(("whole", "headers"), [(0, 0), (15, 0), (20, 8), (2**32 - 1, 0), (2**20, 2**18)])
def test_a_length_that_no_frame_has_is_not_waited_for(whole, headers):
    prelude = struct.pack("!II", whole, headers)
    framer, data = frames.Events(), prelude + struct.pack("!I", zlib.crc32(prelude)) + aws.delta(0, text="hidden")
    assert framer.feed(data) == [data]
    assert [part.kind for part in judged(Converse(), data)[0]] == ["unreadable"]


def converse_block(dice, number):
    kind = dice.choice(["text", "reasoningContent", "toolUse"])
    if kind == "toolUse":
        yield aws.start(number, toolUse={"toolUseId": f"c{number}", "name": f"tool{number}"})
    for piece in dice.cut(dice.arguments() if kind == "toolUse" else dice.word()):
        member = piece if kind == "text" else {"input" if kind == "toolUse" else "text": piece}
        yield aws.delta(dice.choice([0, number + 1]) if dice.odd() else number, **{kind: member})
    yield aws.stop(number)


@pytest.fixture(scope="module")
def by_boto3():
    shape = ServiceModel(Loader().load_service_model("bedrock-runtime", "service-2")).shape_for("ConverseStreamOutput")

    class Body(list):
        stream = list.__iter__

    return lambda data: list(EventStream(Body([data]), shape, EventStreamJSONParser(), "ConverseStream"))


def letters(text):
    """Half of an emoji may meet another half in one order of joining, and not in another."""
    return text.encode("ascii", "ignore")


def by_index(events):
    texts, calls = {}, {}
    for event in events:
        if begun := event.get("contentBlockStart"):
            calls[begun["contentBlockIndex"]] = begun["start"]["toolUse"]["name"]
        for kind, member in (grown := event.get("contentBlockDelta", {})).get("delta", {}).items():
            key = grown["contentBlockIndex"], kind
            texts[key] = texts.get(key, "") + (member if kind == "text" else "".join(member.values()))
    return [
        ("call", calls.get(index, ""), text) if kind == "toolUse" else ("text", None, mend(text))
        for (index, kind), text in texts.items()
    ]


@pytest.mark.parametrize("odd", [False, True])
def test_what_an_agent_makes_of_boto3s_events_is_judged(by_boto3, odd):
    for seed in range(150):
        dice = Dice(seed, odd=odd)
        blocks = [converse_block(dice, number) for number in range(dice.randint(1, 4))]
        data = b"".join(aws.around(*(dice.weave(blocks) if odd else itertools.chain(*blocks))))
        events, (parts, _) = by_boto3(data), judged(Converse(), data)
        if not odd:
            assert [(part.kind, part.tool, part.text) for part in parts] == by_index(events), seed
            continue
        # A delta that comes before its block's start is judged under no tool's name, and so by every policy.
        for kind, tool, text in by_index(events):
            assert any(p.kind == kind and p.tool in (tool, "") and text in p.text for p in parts), seed
        in_order = put_together(events)
        shown = [part.text for part in as_shown(parts) if part.kind == "text"]
        assert not in_order.text or any(letters(in_order.text) in letters(text) for text in shown), seed
        for name, arguments in in_order.calls:
            assert any(is_judged(name, arguments, part) for part in parts), seed


def by_anthropic(http):
    client = anthropic.AnthropicBedrock(api_key="k", aws_region="r", base_url="http://127.0.0.1", http_client=http)
    with client.messages.stream(model="m", max_tokens=9, messages=HELLO) as stream:
        blocks = stream.get_final_message().content
    texts = [text for block in blocks if block.type != "tool_use" and (text := getattr(block, block.type))]
    return texts, [(block.name, block.input) for block in blocks if block.type == "tool_use"]


@pytest.mark.parametrize("odd", [False, True])
def test_all_that_anthropics_sdk_gives_is_judged(odd):
    compared = 0
    for seed in range(60):
        events = [frame.partition(b"data: ")[2].strip() for frame in messages_stream(Dice(seed, odd=odd))]
        data = frames.Chunks.keepalive.join(map(aws.chunk, events))
        given, (parts, _) = given_by_sdk(by_anthropic, data), judged(Invoke(), data)
        if odd and given is None:
            continue
        compared += 1
        assert odd or len(parts) == len(given[0]) + len(given[1])
        for text in given[0]:
            assert any(part.kind == "text" and mend(text).strip("\ufffd") in part.text for part in parts), seed
        for name, arguments in given[1]:
            assert any(is_judged(name, arguments, part) for part in parts), seed
    assert compared > 15
