"""For generated streams, what is judged is what the real SDK's accumulator gives its user.

A plain stream is judged as exactly that. An odd one, which other clients read otherwise, may be judged as more.
"""

import itertools
import json
import random
import warnings

import anthropic
import httpx2
import jiter
import openai
import pytest

from judgeguard.judge.surrogates import mend
from judgeguard.wire import sse
from judgeguard.wire.formats.anthropic import Messages
from judgeguard.wire.formats.chat import Chat
from judgeguard.wire.formats.responses import Responses
from tests.support.scripted_upstream import Reply, messages_body, responses_body

STREAMS = 120
HELLO = [{"role": "user", "content": "hello"}]


class Dice(random.Random):
    def __init__(self, seed, *, odd):
        super().__init__(seed)
        self._odds = 0.15 if odd else 0

    def odd(self):
        return self.random() < self._odds

    def word(self):
        # An emoji is two characters here, as in JavaScript, so that a cut may fall between them.
        return "".join(self.choices([*"abcdefgh é", "\ud83d\ude00"], k=self.randint(3, 8)))

    def arguments(self):
        return json.dumps({"to": mend(self.word())})

    def cut(self, text):
        cuts = [0, *sorted(self.sample(range(1, len(text)), self.randint(0, 2))), len(text)]
        return [text[start:end] for start, end in itertools.pairwise(cuts)]

    def index(self, right, key="index"):
        return self.choice([{key: 0}, {key: 0}, {key: -1}, {key: right + 1}, {}]) if self.odd() else {key: right}

    def weave(self, lanes):
        """Each lane keeps its order, and they open in order."""
        lanes = [list(lane) for lane in lanes]
        woven = [lane.pop(0) for lane in lanes]
        while lanes := [lane for lane in lanes if lane]:
            woven.append(self.choice(lanes).pop(0))
        return woven


def frame(data, name=None):
    return ((f"event: {name}\n" if name else "") + f"data: {json.dumps(data)}\n\n").encode()


def chat_call(dice, number):
    name = dice.choice(["pay", "lookup"])
    functions = [{"name": piece} for piece in dice.cut(name)]
    functions += [{"arguments": piece} | ({"name": name} if dice.odd() else {}) for piece in dice.cut(dice.arguments())]
    for count, function in enumerate(functions):
        ids = dice.choice([{}, {"id": "a"}, {"id": "b"}]) if dice.odd() else {} if count else {"id": f"call_{number}"}
        extra = {"note": "n"} if dice.odd() else {}
        yield {"tool_calls": [{**dice.index(number), **ids, **extra, "type": "function", "function": function}]}


def chat_stream(dice):
    def choice(number):
        lanes = [[{key: piece} for piece in dice.cut(dice.word())] for key in ("content", "refusal")]
        deltas = dice.weave([*lanes[: dice.randint(1, 2)], *(chat_call(dice, n) for n in range(dice.randint(0, 2)))])
        return [{**dice.index(number), "delta": delta} for delta in deltas]

    frames, waiting = [], dice.weave(map(choice, range(dice.randint(1, 2))))
    while waiting:
        choices = [waiting.pop(0) for _ in range(2 if frames and waiting[1:] and dice.odd() else 1)]
        kind = "" if dice.odd() and dice.random() < 0.3 else "chat.completion.chunk"
        frames.append(frame({"id": "c", "object": kind, "created": 1, "model": "m", "choices": choices}))
    return [*frames, b"data: [DONE]\n\n"]


def chat_reading(http):
    client = openai.OpenAI(api_key="k", base_url="http://127.0.0.1", http_client=http)
    with client.chat.completions.stream(model="m", messages=HELLO) as stream:
        messages = [choice.message for choice in stream.get_final_completion().choices]
    texts = [text for message in messages for text in (message.content, message.refusal) if text]
    return texts, [(c.function.name, c.function.arguments) for message in messages for c in message.tool_calls or []]


def responses_item(dice, number):
    is_call = dice.random() < 0.5
    pieces = dice.cut(dice.arguments() if is_call else dice.word())
    opening = pieces.pop(0) if pieces[1:] and dice.odd() else ""
    whole = opening + "".join(pieces)
    at = {"output_index": number, "item_id": f"i{number}"}
    if is_call:
        item = {"type": "function_call", "id": f"i{number}", "call_id": f"c{number}", "name": f"tool{number}"}
        events = [{"type": "response.output_item.added", **at, "item": item | {"arguments": opening}}]
        done, kind = item | {"arguments": dice.arguments() if dice.odd() else whole}, "function_call_arguments"
    else:
        item = {"type": "message", "id": f"i{number}", "role": "assistant", "content": []}
        part = {"type": "output_text", "text": opening, "annotations": []}
        events = [
            {"type": "response.output_item.added", **at, "item": item},
            {"type": "response.content_part.added", **at, **dice.index(0, "content_index"), "part": part},
        ]
        done, kind = item | {"content": [part | {"text": dice.word() if dice.odd() else whole}]}, "output_text"
    for piece in pieces:
        where = at | dice.index(number, "output_index") | dice.index(0, "content_index")
        nulls = {"item": None, "response": None} if dice.odd() else {}
        events.append({"type": f"response.{kind}.delta", **where, **nulls, "delta": piece})
    return [*events, {"type": "response.output_item.done", **at, "item": done}]


def responses_stream(dice):
    body, lanes = responses_body(Reply()), [responses_item(dice, n) for n in range(dice.randint(1, 3))]
    output = None if dice.odd() else [lane[-1]["item"] for lane in lanes]
    events = [{"type": "response.created", "response": body}, *dice.weave(lanes)]
    events.append({"type": "response.completed", "response": body | {"output": output}})
    return [frame(event | {"sequence_number": n}, event["type"]) for n, event in enumerate(events)]


def responses_reading(http):
    client, snapshots = openai.OpenAI(api_key="k", base_url="http://127.0.0.1", http_client=http), {}
    with client.responses.stream(model="m", input="hello") as stream:
        for event in stream:
            if event.type.endswith(".delta"):
                snapshots[event.output_index] = event.snapshot
        output = stream.get_final_response().output
    texts, calls = set(), set()
    for index, item in enumerate(output):
        if item.type == "message":
            texts |= {item.content[0].text, snapshots.get(index)} - {None}
        else:
            calls |= {(item.name, arguments) for arguments in (item.arguments, snapshots.get(index)) if arguments}
    return texts, calls


def messages_block(dice, number):
    kind = dice.choice(["text", "thinking", "tool_use"])
    if kind == "tool_use":
        block = {"id": "a" if dice.odd() else f"c{number}", "name": f"tool{number}", "input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in dice.cut(dice.arguments())]
    else:
        block = {kind: dice.word() if dice.odd() else ""}
        kinds = [(dice.choice(["text", "thinking"]) if dice.odd() else kind, piece) for piece in dice.cut(dice.word())]
        deltas = [{"type": f"{key}_delta", key: piece} for key, piece in kinds]
    yield {"type": "content_block_start", **dice.index(number), "content_block": {"type": kind, **block}}
    yield from ({"type": "content_block_delta", **dice.index(number), "delta": delta} for delta in deltas)
    yield {"type": "content_block_stop", "index": number}


def messages_stream(dice):
    message = messages_body(Reply(dice.word() if dice.odd() else ""))
    first = len(message["content"])
    events = dice.weave(messages_block(dice, first + n) for n in range(dice.randint(1, 3)))
    frames = [frame(event, None if dice.odd() and "delta" in event else event["type"]) for event in events]
    start, stop = {"type": "message_start", "message": message}, {"type": "message_stop"}
    return [frame(start, "message_start"), *frames, frame(stop, "message_stop")]


def messages_reading(http):
    client = anthropic.Anthropic(api_key="k", base_url="http://127.0.0.1", http_client=http)
    with client.messages.stream(model="m", max_tokens=9, messages=HELLO) as stream:
        blocks = stream.get_final_message().content
    texts = [text for block in blocks if block.type != "tool_use" and (text := getattr(block, block.type))]
    return texts, [(block.name, block.input) for block in blocks if block.type == "tool_use"]


APIS = {
    "chat": (Chat(), chat_stream, chat_reading),
    "responses": (Responses(), responses_stream, responses_reading),
    "messages": (Messages(), messages_stream, messages_reading),
}


def given_by_sdk(reading, data):
    """None if the SDK raises, and so gives its user no reply."""
    transport = httpx2.MockTransport(lambda _: httpx2.Response(200, content=data))
    with httpx2.Client(transport=transport) as http, warnings.catch_warnings(action="ignore"):
        try:
            return reading(http)
        except (AssertionError, AttributeError, LookupError, RuntimeError, TypeError, ValueError):
            return None


def judged(wire, data):
    draft = wire.draft()
    for each in sse.EventStream().feed(data):
        draft.feed(each)
    return [part for turn in draft.turns() for part in turn.parts]


def is_judged(name, arguments, part):
    if part.kind != "call" or (name or "") not in (part.tool, *part.aliases):
        return False
    if isinstance(arguments, str | None):
        return (arguments or "") in part.text
    try:
        return jiter.from_json((part.text or "{}").encode(), partial_mode=True) == arguments or not arguments
    except ValueError:
        return not arguments


@pytest.mark.parametrize("api", APIS)
def test_a_plain_stream_is_judged_as_exactly_what_the_sdk_gives(api):
    wire, stream, reading = APIS[api]
    for seed in range(STREAMS // 3):
        data = b"".join(stream(Dice(seed, odd=False)))
        (texts, calls), parts = given_by_sdk(reading, data), judged(wire, data)
        written = [(name, text if isinstance(text, str) else json.dumps(text)) for name, text in calls]
        expected = [("text", None, mend(text)) for text in texts] + [("call", *call) for call in written]
        assert sorted((part.kind, part.tool, part.text) for part in parts) == sorted(expected), data


@pytest.mark.parametrize("api", APIS)
def test_all_that_the_sdk_gives_of_an_odd_stream_is_judged(api):
    (wire, stream, reading), compared = APIS[api], 0
    for seed in range(STREAMS):
        data = b"".join(stream(Dice(seed, odd=True)))
        given, parts = given_by_sdk(reading, data), judged(wire, data)
        if given is None or any(part.kind == "unreadable" for part in parts):
            continue
        compared += 1
        for text in given[0]:
            assert any(part.kind == "text" and mend(text).strip("\ufffd") in part.text for part in parts), data
        for name, arguments in given[1]:
            assert any(is_judged(name, arguments, part) for part in parts), data
    assert compared > STREAMS // 4
