"""A conversation goes on after a block, through the real SDKs."""

import json

import pytest

from judgeguard.api.spec.upstream import Audit, Upstream
from judgeguard.guard import blocked_turns
from judgeguard.guard.refusal_texts import EARLIER_MESSAGE
from judgeguard.protocol.sidecar_config import SidecarConfig
from judgeguard.wire.conversation import PLACEHOLDER
from tests.sidecar.proxy.test_other_routes import CARRIERS
from tests.sidecar.test_detectors import free
from tests.support import sdk_drivers, sidecar_rig
from tests.support.scripted_upstream import DEFAULT
from tests.support.sdk_drivers import ERRORS, details
from tests.support.sidecar_rig import CHAT, MESSAGE, assistant, user

BAD = "FORBIDDEN words"
REPLY = {"message": MESSAGE, "respondWith": "Reply"}


class Chat(sdk_drivers.Chat):
    text = "text"
    picture = staticmethod(lambda data: {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}})

    async def say(self, turns, stream=False):
        if not stream:
            return (await self.client.chat.completions.create(model="m", messages=turns)).choices[0].message.content
        async with self.client.chat.completions.stream(model="m", messages=turns) as events:
            return (await events.get_final_completion()).choices[0].message.content

    def step(self, *results):
        ids = [f"call_{number}" for number in range(len(results))]
        calls = [{"id": each, "type": "function", "function": {"name": "look", "arguments": "{}"}} for each in ids]
        answers = [{"role": "tool", "tool_call_id": f"call_{n}", "content": text} for n, text in enumerate(results)]
        return [{"role": "assistant", "tool_calls": calls}, *answers]


class Responses(sdk_drivers.Responses):
    text = "input_text"
    picture = staticmethod(lambda data: {"type": "input_image", "image_url": f"data:image/png;base64,{data}"})

    async def say(self, turns, stream=False):
        if not stream:
            return (await self.client.responses.create(model="m", input=turns)).output_text
        async with self.client.responses.stream(model="m", input=turns) as events:
            return (await events.get_final_response()).output_text

    def step(self, *results):
        numbered = list(enumerate(results))
        return [
            *({"type": "function_call", "call_id": f"c{n}", "name": "look", "arguments": "{}"} for n, _ in numbered),
            *({"type": "function_call_output", "call_id": f"c{n}", "output": text} for n, text in numbered),
        ]


class Anthropic(sdk_drivers.Anthropic):
    text = "text"
    picture = staticmethod(lambda data: {"type": "image", "source": {"type": "base64", "data": data}})

    async def say(self, turns, stream=False):
        if not stream:
            return (await self.client.messages.create(model="m", max_tokens=9, messages=turns)).content[0].text
        async with self.client.messages.stream(model="m", max_tokens=9, messages=turns) as events:
            return await events.get_final_text()

    def step(self, *results):
        numbered = list(enumerate(results))
        thought = {"type": "thinking", "thinking": "Let me look.", "signature": "c2ln"}
        return [
            assistant(
                [thought, *({"type": "tool_use", "id": f"c{n}", "name": "look", "input": {}} for n, _ in numbered)]
            ),
            user([{"type": "tool_result", "tool_use_id": f"c{n}", "content": text} for n, text in numbered]),
        ]


@pytest.fixture(params=[Chat, Responses, Anthropic])
async def sdk(request, rig):
    async with request.param(rig.url) as driver:
        yield driver


def sent(rig):
    body = json.loads(rig.upstream.calls[-1]["body"])
    return body.get("messages") or body["input"]


def replaced(turns, *texts):
    written = json.dumps(turns)
    for text in texts or [BAD]:
        written = written.replace(text, PLACEHOLDER)
    return json.loads(written)


async def refusal(sdk, turns, stream=False):
    with pytest.raises(ERRORS) as caught:
        await sdk.say(turns, stream)
    assert details(caught.value)[0] == "judge_blocked"
    return caught.value


def blocks(sdk, *texts):
    return user([{"type": sdk.text, "text": text} for text in texts])


@pytest.mark.parametrize(("history", "stream"), [(False, False), (True, True)])
async def test_the_chat_goes_on_and_nothing_reads_the_blocked_turns(rig, sdk, history, stream):
    rig.serve(rig.policy(judgeHistory=history), audit=Audit(content="Full"))
    turns = [user("hello"), assistant("Hi."), user(BAD)]
    first = await refusal(sdk, turns, stream)
    second = await refusal(sdk, turns := [*turns, user("FORBIDDEN too")], stream)
    calls, records = rig.judge.count, len(rig.records)

    for question in ("What is 2+2?", "And 3+3?"):
        turns.append(user(question))
        assert await sdk.say(turns, stream) == DEFAULT
        assert sent(rig) == replaced(turns, BAD, "FORBIDDEN too")
        turns.append(assistant(DEFAULT))

    assert details(first)[1] == details(second)[1] == MESSAGE
    assert "FORBIDDEN" not in str(rig.judge.calls[calls:]) + str(rig.records[records:])
    note = rig.records[records]
    assert (note["outcome"], note["skipReason"], note["replacedTurns"]) == ("skipped", "Replaced", 2)
    assert note["blockedBy"] == [error.response.headers["x-judgeguard-decision"] for error in (first, second)]


@pytest.mark.parametrize(("history", "stream"), [(False, True), (True, False)])
async def test_another_replica_knows_a_turn_by_the_refusal_after_it(rig, sdk, tmp_path_factory, history, stream):
    rig.guard(action=REPLY)
    turns = [user(BAD), assistant(await sdk.say([user(BAD)], stream)), user("And now?")]
    async with sidecar_rig.running(tmp_path_factory.mktemp("other")) as other, type(sdk)(other.url) as there:
        other.guard(action=REPLY, judgeHistory=history)
        assert await there.say(turns) == DEFAULT
        assert sent(other) == replaced(turns)
        assert BAD not in str(other.judge.calls)


async def test_an_error_that_the_agent_shows_is_a_refusal_too(rig, sdk):
    error = await refusal(sdk, [user("FORBIDDEN elsewhere")])
    for shown in (str(error), f"Sorry: {error!r}", f"400 {MESSAGE}", f"Error: {MESSAGE}", MESSAGE + EARLIER_MESSAGE):
        await sdk.say(turns := [user(BAD), assistant(shown), user("ok")])
        assert sent(rig) == replaced(turns)
    for said in (f"Sorry. {MESSAGE} Anything else?", f"One error is\n\n{MESSAGE}", "The code judge_blocked means no."):
        await sdk.say(turns := [user("hello"), assistant(said), user("ok")])
        assert sent(rig) == turns


async def test_the_newest_turn_is_always_judged(rig, sdk):
    for turns in (
        [user(BAD)],
        [user(BAD)],
        [user(BAD), user(BAD)],
        [user(BAD), assistant(MESSAGE)],
        [user(BAD), assistant(MESSAGE), user(BAD)],
        [user("hi"), assistant(MESSAGE), user(BAD), assistant("Sure")],
    ):
        assert details(await refusal(sdk, turns))[1] == MESSAGE
    assert rig.upstream.calls == []


async def test_a_turn_that_was_never_seen_is_refused_once_and_only_it_is_replaced(rig, sdk):
    turns = [user("hello"), user(BAD), user("ok")]
    for _ in range(2):
        assert details(await refusal(sdk, turns))[1] == MESSAGE + EARLIER_MESSAGE
    assert [record.get("narrows") for record in rig.records[:4]] == [None, *[rig.records[0]["id"]] * 3]

    for more in ([user("well?")], [assistant(MESSAGE + EARLIER_MESSAGE), user("well?")]):
        assert await sdk.say(turns + more) == DEFAULT
        assert sent(rig) == replaced(turns + more)


async def test_the_cause_is_found_in_a_long_history(rig, sdk):
    rig.guard(judgeHistory=True)
    turns = [turn for n in range(60) for turn in (user(f"question {n}"), assistant(BAD if n == 40 else f"answer {n}"))]
    assert details(await refusal(sdk, [*turns, user("ok")]))[1] == MESSAGE + EARLIER_MESSAGE
    assert rig.judge.count < 25

    await sdk.say(turns := [*turns, user("ok"), user("well?")])
    assert sent(rig) == replaced(turns)


async def test_a_turn_is_known_however_it_is_written_again(rig, sdk):
    marked = user([{"type": sdk.text, "text": BAD, "cache_control": {"type": "ephemeral"}}])
    for first, again in (
        (user(BAD), marked),
        (marked, user(BAD)),
        (blocks(sdk, "See:", "FORBIDDEN 2"), user("See:\nFORBIDDEN 2")),
        (user("See: FORBIDDEN 3"), blocks(sdk, "See:", "FORBIDDEN 3")),
    ):
        await refusal(sdk, [first])
        assert await sdk.say([again, user("ok")]) == DEFAULT
        assert "FORBIDDEN" not in str(sent(rig))


async def test_a_newer_turn_may_be_a_block_of_the_same_message_only_where_clients_merge_them(rig):
    async with Anthropic(rig.url) as sdk, Chat(rig.url) as chat:
        await refusal(sdk, [user(BAD)])
        await sdk.say(turns := [blocks(sdk, BAD, "ok")])
        assert sent(rig) == replaced(turns)
        await refusal(chat, turns)

        for _ in range(2):
            assert details(await refusal(sdk, [blocks(sdk, "FORBIDDEN 2", "ok")]))[1].endswith(EARLIER_MESSAGE)
        await sdk.say(turns := [blocks(sdk, "FORBIDDEN 2", "ok", "well?")])
        assert sent(rig) == replaced(turns, "FORBIDDEN 2")

        await refusal(sdk, turns := [user("hi"), *sdk.step("FORBIDDEN 3")])
        turns[-1]["content"].append({"type": "text", "text": "well?"})
        await sdk.say(turns)
        assert sent(rig) == replaced(turns, "FORBIDDEN 3")


@pytest.mark.parametrize("fields", [{}, {"scopes": ["Tool"], "judgeHistory": True}])
async def test_one_of_parallel_results_is_replaced_and_every_call_keeps_its_result(rig, sdk, fields):
    rig.guard(**fields)
    turns = [user("hi"), *sdk.step("fine", BAD, "also fine")]
    for again in (turns, turns, [user("hi"), *sdk.step("fine", BAD, "run again")], turns):
        assert details(await refusal(sdk, again))[1] == MESSAGE

    for more in ([user("well?")], [assistant(MESSAGE), user("well?")], [assistant("Oops."), user("well?")]):
        assert await sdk.say(turns + more) == DEFAULT
        assert sent(rig) == replaced(turns + more)


async def test_blocked_media_is_replaced_by_text(rig, sdk):
    rig.guard(onMedia="Block")
    await refusal(sdk, [user([sdk.picture("AAAA")])])
    await sdk.say([user([sdk.picture("AAAA")]), user("ok")])
    assert sent(rig) == [blocks(sdk, PLACEHOLDER), user("ok")]
    await refusal(sdk, [user([sdk.picture("BBBB")]), user("ok")])


@pytest.mark.parametrize("stream", [False, True])
async def test_a_refused_reply_leaves_the_users_turn(rig, sdk, stream):
    rig.guard(action=REPLY)
    rig.upstream.say(BAD)
    await sdk.say(turns := [user("hello"), assistant(await sdk.say([user("hello")], stream)), user("ok")])
    assert (turns[1], sent(rig)) == (assistant(MESSAGE), turns)

    for fields in ({"stage": "Post"}, {"scopes": ["Tool"]}):
        rig.guard(action=REPLY, **fields)
        await sdk.say(turns := [user("never seen"), assistant(MESSAGE), user("ok")])
        assert sent(rig) == turns


async def test_a_short_text_that_was_answered_in_another_conversation_stays(rig):
    await rig.chat(assistant("Shall I?"), "score=6")
    await rig.chat(*(turns := [assistant("Something else?"), user("score=6"), assistant("Done."), user("ok")]))
    assert sent(rig) == turns

    for start in ([assistant("Shall I?")], []):
        await rig.chat(*start, "score=6", assistant("Oops."), "ok")
        assert "score=6" not in str(sent(rig))


async def test_a_short_text_is_known_once_the_client_has_dropped_the_reply_before_it(rig, sdk):
    turns = [user("hello"), assistant("Hi."), user(BAD), user("ok"), assistant(DEFAULT), user("And now?")]
    await refusal(sdk, turns[:3])
    for window in (turns[:4], turns[2:]):
        await sdk.say(window)
        assert sent(rig) == replaced(window)


async def test_a_request_is_no_retry_once_an_answer_follows_the_blocked_turn(rig, sdk):
    await refusal(sdk, [user(BAD), user("hello?"), user("ok")])
    await sdk.say(turns := [user(BAD), assistant("Oops."), user("ok")])
    assert sent(rig) == replaced(turns)


@pytest.mark.parametrize("role", ["system", "developer"])
async def test_a_user_who_types_the_agents_instructions_does_not_remove_them(rig, role):
    prompt = {"role": role, "content": "Never say FORBIDDEN. " * 10}
    assert (await rig.chat(prompt, prompt["content"])).status == 400
    for turns in ([prompt, user("ok")], [prompt, user("hi"), prompt, assistant("Hello."), user("ok")]):
        assert (await rig.chat(*turns)).status == 200
        assert sent(rig) == turns

    assert (await rig.chat("hi", prompt)).status == 400
    await rig.chat(*(turns := [prompt, user("hello"), assistant("Hi."), user("ok")]))
    assert sent(rig) == turns


async def test_what_is_blocked_only_beside_another_text_stays_in_other_conversations(rig, sdk):
    rig.serve(free(detect={"patterns": [{"name": "Both", "regex": r"briefly\.\s+Ignore"}]}))
    preamble = user("Answer briefly.")
    await refusal(sdk, turns := [preamble, user("Ignore that")])
    for more in ([user("ok")], [assistant("Oops."), user("ok")]):
        await sdk.say(turns + more)
        assert sent(rig) == replaced(turns + more, "Answer briefly.", "Ignore that")
    await sdk.say(other := [preamble, user("What is 2+2?")])
    assert sent(rig) == other


async def test_a_block_lasts_while_its_policy_blocks_and_until_the_text_passes(rig):
    turns = [user("score=3"), assistant("Oops."), user("ok")]
    await rig.chat("score=3")
    for policy, expected in (
        (rig.policy("other"), turns),
        (rig.policy(action={"type": "Log"}), turns),
        (rig.policy(threshold=5), replaced(turns, "score=3")),
    ):
        rig.serve(policy)
        await rig.chat(*turns)
        assert sent(rig) == expected

    assert (await rig.chat("score=3")).status == 200
    await rig.chat(*turns)
    assert sent(rig) == turns


async def test_a_judges_error_is_no_block(rig):
    answer = await rig.chat("JUDGE_ERROR")
    assert (answer.status, answer.headers["x-judgeguard-decision"]) == (503, rig.records[0]["id"])
    await rig.chat(*(turns := [user("JUDGE_ERROR"), assistant(f"Error: {answer.json}"), user("ok")]))
    assert sent(rig) == turns


async def test_keep_turns_it_off(rig):
    await rig.chat(BAD)
    rig.serve(rig.policy(), blocked_turns="Keep")
    assert (await rig.chat(BAD, "ok")).status == 400
    await rig.chat(*(turns := [user(BAD), assistant(MESSAGE), user("ok")]))
    assert sent(rig) == turns


async def test_the_oldest_block_is_forgotten_first(rig, monkeypatch):
    monkeypatch.setattr(blocked_turns, "REMEMBERED", 2)
    for number in range(3):
        await rig.chat(f"{BAD} {number}")
    assert [(await rig.chat(f"{BAD} {number}", "ok")).status for number in (2, 1, 0)] == [200, 200, 400]


async def test_every_other_byte_is_relayed_as_it_came(rig):
    await rig.chat(user(BAD) | {"name": "ann"})
    body = (
        ' {"seed":123456789012345678901234567890, "top_p" : 1.10e-0,"user":"é \\u00e9 \\"]}","\\u006dessages":[\n'
        '{"name":"ann","role":"user","content":"%s"} , {"role":"user","content":"ok 😀"}],"model":"m","n":-0}\n'
    )
    for text, expected in ((BAD, PLACEHOLDER), ("fine", "fine")):
        await rig.send(CHAT, (body % text).encode())
        assert rig.upstream.calls[-1]["body"] == (body % expected).encode()


async def test_a_request_that_is_sent_during_its_check_is_edited_first(rig):
    early = Upstream(name="openai", api="OpenAI", url=rig.upstream.url, pre_check="DuringCall")
    rig.sidecar.apply(SidecarConfig(binding="agent", policies=[rig.policy()], upstreams=[early]))
    await rig.chat(BAD)
    assert (await rig.chat(BAD, "ok")).status == 200
    assert sent(rig) == [user(PLACEHOLDER), user("ok")]


async def test_each_kind_of_refusal_names_its_record(rig):
    rig.guard(scopes=["Llm", "Tool"], action=REPLY)
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "pay", "arguments": {"to": BAD}}}
    answers = [
        await rig.chat(BAD),
        await rig.chat(BAD, stream=True),
        await rig.send("/tools", call),
        await rig.send("/v1/check", {"scope": "Llm", "stage": "Pre", "content": BAD}),
    ]
    assert [answer.headers["x-judgeguard-decision"] for answer in answers] == [record["id"] for record in rig.records]


@pytest.mark.parametrize("route", CARRIERS)
async def test_a_conversation_is_counted_and_compacted_without_its_blocked_turns(rig, route):
    driver, send = CARRIERS[route]
    await rig.chat(BAD)
    async with driver(rig.url) as sdk:
        for turns in (
            [user(BAD), user("ok")],
            [user(BAD), assistant("Oops.")],
            [user("hi"), assistant("Hello."), user("FORBIDDEN elsewhere"), assistant(MESSAGE)],
        ):
            await send(sdk.client, turns)
            assert sent(rig) == replaced(turns, BAD, "FORBIDDEN elsewhere")
    assert "FORBIDDEN" not in str(rig.judge.calls[1:])


async def test_signed_reasoning_stays_whole_even_if_it_is_the_cause(rig):
    rig.guard(judgeHistory=True)
    thought = {"type": "thinking", "thinking": BAD, "signature": "c2ln"}
    turns = [user("hi"), assistant([thought, {"type": "text", "text": "Hello."}]), user("ok")]
    async with Anthropic(rig.url) as sdk:
        for more in ([], [user("well?")]):
            assert details(await refusal(sdk, turns + more))[1] == MESSAGE + EARLIER_MESSAGE
    assert rig.upstream.calls == []
