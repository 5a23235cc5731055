"""The real SDKs, over API, streamed or not, scope, stage and outcome."""

import json

import pytest
from aiohttp import web

from tests.support.sdk_drivers import DRIVERS, ERRORS, Seen, details
from tests.support.sidecar_rig import MESSAGE

PLACES = [(scope, stage) for scope in ("Agent", "Llm", "Tool") for stage in ("Pre", "Post")]
# The word that the scripted judge reacts to, the policy's fields, and the outcome in the record.
OUTCOMES = {
    "passed": ("harmless", {}, "passed"),
    "blocked": ("FORBIDDEN", {}, "violated"),
    "replied": ("FORBIDDEN", {"action": {"message": MESSAGE, "respondWith": "Reply"}}, "violated"),
    "logged": ("FORBIDDEN", {"action": {"type": "Log"}}, "violated"),
    "approved": ("FORBIDDEN", {}, "violated"),
    "denied": ("FORBIDDEN", {}, "violated"),
    "closed": ("JUDGE_ERROR", {}, "error"),
    "open": ("JUDGE_ERROR", {"onError": "Allow"}, "error"),
}


def arrange(rig, scope, stage, word):
    """Puts the word where that scope and stage look. Gives the question, and what an unguarded caller would see."""
    in_request = (scope == "Tool") == (stage == "Post")
    if (scope, stage) == ("Tool", "Pre"):
        rig.upstream.say(tool="transfer", arguments=json.dumps({"to": word}), step=40)
        return {"text": "hello"}, Seen("", [("transfer", {"to": word})]), in_request
    text = "fine" if in_request else f"it is {word}"
    rig.upstream.say(text, step=40)
    question = {"text": "hello", "result": word} if scope == "Tool" else {"text": word if in_request else "hello"}
    return question, Seen(text), in_request


@pytest.mark.parametrize("outcome", OUTCOMES)
@pytest.mark.parametrize(("scope", "stage"), PLACES)
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("driver", DRIVERS)
async def test_what_the_sdks_user_sees(rig, reviewer, driver, stream, scope, stage, outcome):
    word, fields, recorded = OUTCOMES[outcome]
    if outcome in ("approved", "denied"):
        reviewer.queue.append(web.json_response({"allowed": outcome == "approved"}))
        fields = {"action": {"type": "Escalate", "message": MESSAGE, "review": {"url": reviewer.url}}}
    rig.guard(scopes=[scope], stage=stage, **fields)
    question, unguarded, in_request = arrange(rig, scope, stage, word)
    refused = outcome in ("blocked", "replied", "denied", "closed")

    async with driver(rig.url) as sdk:
        if outcome in ("blocked", "denied", "closed"):
            with pytest.raises(ERRORS) as caught:
                await sdk.ask(**question, stream=stream)
            code, message = details(caught.value)
            assert code == ("judge_unavailable" if outcome == "closed" else "judge_blocked")
            assert message == MESSAGE or outcome == "closed"
            assert caught.value.status_code == (503 if outcome == "closed" else 400)
        else:
            assert await sdk.ask(**question, stream=stream) == (Seen(MESSAGE) if refused else unguarded)

    assert sdk.attempts == 1
    assert len(rig.upstream.calls) == (0 if refused and in_request else 1)
    assert (word.encode() in sdk.received) == (not refused and not in_request)
    [record] = await rig.recorded(1)
    assert (record["scope"], record["stage"], record["outcome"]) == (scope, stage, recorded)
    assert record["blocked"] == refused
