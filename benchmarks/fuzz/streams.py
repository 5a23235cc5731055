"""Fuzzes the event stream's framing and each API's assembly of a reply. harness.py says how to run it.

The first byte chooses the API and the second the size of the chunks. It must hold that nothing raises, no byte is
lost, the chunks' size changes nothing that is judged or counted, and the sidecar can end the stream at any point.
"""

import sys
from pathlib import Path

import atheris
import harness
import orjson

with atheris.instrument_imports(include=["judgeguard.wire"]):
    from judgeguard.guard import checks
    from judgeguard.sidecar.usage.meter import Meter
    from judgeguard.wire import documents, sse
    from judgeguard.wire.formats import anthropic, chat, mcp, responses

sys.path.append(str(Path(__file__).parents[2]))
from tests.support import scripted_upstream as script

WIRES = [chat.Chat(), responses.Responses(), anthropic.Messages(), None]


def framed(stream, size):
    framer = sse.EventStream()
    batches = [framer.feed(stream[start : start + size]) for start in range(0, len(stream), size)]
    batches.append([bytes(framer.rest)])
    assert b"".join(frame for batch in batches for frame in batch) == stream
    return [batch for batch in batches if batch]


def model_reply(wire, batches):
    draft, meter = wire.draft(), Meter(wire, 0)
    for batch in batches:
        meter.frames(batch)
        for frame in batch:
            draft.feed(frame)
    for frame in sse.EventStream().feed(wire.reply_frames("No.", "m", draft.progress)):
        sse.EventStream.parse(frame)
    turns = draft.turns()
    orjson.dumps([checks.render(turn.parts) for turn in turns + draft.window()])
    return turns, draft.ended, draft.kinds, meter.tokens()


def tool_answers(batches):
    answers = []
    for frame in (frame for batch in batches for frame in batch):
        try:
            if data := sse.EventStream.parse(frame)[1]:
                message = documents.loads(data)
                answers.append((mcp.is_tool_result(message), checks.render(mcp.read_answer(message, "tool"))))
        except ValueError:
            answers.append(None)
    orjson.dumps(answers)
    return answers


def target(data):
    if len(data) > 2:
        wire, stream = WIRES[data[0] % len(WIRES)], data[2:]
        whole, cut = framed(stream, len(stream)), framed(stream, data[1] + 1)
        if wire:
            assert model_reply(wire, whole) == model_reply(wire, cut)
        else:
            assert tool_answers(whole) == tool_answers(cut)


def seeds():
    replies = [script.Reply("Héllo", step=4), script.Reply(tool="pay", arguments='{"a": "\\u0041"}', step=9)]
    streams = [(n, b"".join(frames(r))) for n, (_, frames) in enumerate(script.FORMATS.values()) for r in replies]
    content = [{"type": "text", "text": "a"}, {"type": "resource", "resource": {"blob": "", "uri": "u"}}]
    streams.append(
        (3, script.frame({"id": 1, "result": {"content": content, "structuredContent": {"a": 1}}}, "message"))
    )
    streams.append((0, script.frame({"choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": 7}})))
    return [bytes([n, 6]) + stream.replace(b"\n", end) for n, stream in streams for end in (b"\n", b"\r\n")]


if __name__ == "__main__":
    keys = "type index delta item part response output error audio usage function_call citations_delta _meta params"
    words = ["\r", "\r\n\r\n", "\n\n", "\ufeff", "data: ", "event: ", ": ", "[DONE]", *(f'"{k}"' for k in keys.split())]
    harness.run(target, seeds(), words + harness.JSON_WORDS)
