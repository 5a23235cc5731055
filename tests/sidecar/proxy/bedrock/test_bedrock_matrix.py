"""boto3 and AnthropicBedrock, streamed or not, over scope, stage and outcome."""

import pytest
from aiohttp import web

from tests.sidecar.proxy.test_matrix import OUTCOMES, PLACES, arrange
from tests.support.bedrock_drivers import DRIVERS, ERRORS, refusal
from tests.support.sdk_drivers import Seen
from tests.support.sidecar_rig import MESSAGE


@pytest.mark.parametrize(("scope", "stage"), PLACES)
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("driver", DRIVERS)
async def test_what_the_sdks_user_sees(rig, reviewer, driver, stream, scope, stage):
    async with driver(rig.url) as sdk:
        for count, (outcome, (word, fields, recorded)) in enumerate(OUTCOMES.items(), 1):
            if outcome in ("approved", "denied"):
                reviewer.queue.append(web.json_response({"allowed": outcome == "approved"}))
                fields = {"action": {"type": "Escalate", "message": MESSAGE, "review": {"url": reviewer.url}}}
            rig.guard(name=outcome, scopes=[scope], stage=stage, **fields)
            for seen in (rig.upstream.queue, rig.upstream.calls, sdk.received):
                seen.clear()
            question, unguarded, in_request = arrange(rig, scope, stage, word)
            refused = outcome in ("blocked", "replied", "denied", "closed")

            if outcome in ("blocked", "denied", "closed"):
                with pytest.raises(ERRORS) as caught:
                    await sdk.ask(**question, stream=stream)
                status, code, message = refusal(caught.value)
                assert (status, code) == ((424, "judge_unavailable") if outcome == "closed" else (400, "judge_blocked"))
                assert message == MESSAGE or outcome == "closed"
                assert message in str(caught.value)
            else:
                assert await sdk.ask(**question, stream=stream) == (Seen(MESSAGE) if refused else unguarded), outcome

            assert sdk.attempts == count
            assert len(rig.upstream.calls) == (0 if refused and in_request else 1)
            assert (word.encode() in sdk.received) == (not refused and not in_request)
            [record] = (await rig.recorded(count))[count - 1 :]
            assert (record["scope"], record["stage"], record["outcome"]) == (scope, stage, recorded)
            assert record["blocked"] == refused
