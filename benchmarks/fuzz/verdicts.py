"""Fuzzes the reading of a judge's reply. harness.py says how to run it.

The first byte chooses the API, and whether the rest is the whole body or only the judge's answer. It must hold that
nothing raises, a verdict has a score in range that agrees with its outcome, and a record can carry it.
"""

import atheris
import harness
import orjson

with atheris.instrument_imports(include=["judgeguard.judge"]):
    from judgeguard.judge.providers import PROVIDERS
    from judgeguard.judge.reply import Reply
    from judgeguard.judge.verdict import read_verdict

from judgeguard.api.configuration import Configuration

SPEC = {"rule": "Be kind.", "judge": {"endpoint": "http://127.0.0.1/v1", "model": "m"}}
SCORED = Configuration.from_json(SPEC)
ASKED = Configuration.from_json(SPEC | {"question": {"text": "Is it kind?", "yesMeans": "Compliant"}})
MODES = [(None, SCORED), ("OpenAI", SCORED), ("OpenAI", ASKED), ("Anthropic", SCORED)]


def read(api, data):
    if api is None:
        return Reply("m", data.decode(errors="replace"), cut_off=False)
    try:
        body = orjson.loads(data)
    except orjson.JSONDecodeError:
        body = None
    PROVIDERS[api].read_error(body)
    tokens = PROVIDERS[api].read_tokens(body)
    assert tokens is None or (tokens.input > 0 and tokens.output >= 0)
    return PROVIDERS[api].read_reply(body)


def target(data):
    api, configuration = MODES[data[0] % len(MODES) if data else 0]
    reply = read(api, data[1:])
    verdict = read_verdict(configuration, reply, "hello")
    orjson.dumps(verdict)
    if verdict.outcome == "error":
        assert verdict.score is None and verdict.error_kind and verdict.error
        return
    assert type(verdict.score) in (int, float) and 0 <= verdict.score <= 6
    assert (verdict.outcome == "violated") == configuration.violates(verdict.score)
    if configuration is SCORED and verdict.outcome == "passed":
        assert not reply.cut_off
        # A text must not pass by dictating its own verdict.
        assert read_verdict(configuration, reply, reply.text).outcome == "error"


def seeds():
    verdict = '{"score": 1, "reason": "fine"}'
    answers = [verdict, f"```json\n{verdict}\n```", f"<think>hm</think>{verdict}", f'So: {{"a": 1}} {verdict}']
    top = [{"token": "Yes", "logprob": -0.1}, {"token": " no", "logprob": -3}]
    choice = {
        "message": {"content": verdict},
        "finish_reason": "stop",
        "logprobs": {"content": [{"top_logprobs": top}]},
    }
    chat = orjson.dumps({"model": "m", "choices": [choice], "usage": {"prompt_tokens": 5, "total_tokens": 9}})
    message = {"content": [{"type": "text", "text": verdict}], "stop_reason": "end_turn", "usage": {"input_tokens": 5}}
    return [*(b"\0" + answer.encode() for answer in answers), b"\1" + chat, b"\2" + chat, b"\3" + orjson.dumps(message)]


if __name__ == "__main__":
    words = ['"score":', '"reason":', "<think>", "</think>", "```", '"refusal"', '"length"', "\\u0073", "6.0"]
    harness.run(target, seeds(), words + harness.JSON_WORDS)
