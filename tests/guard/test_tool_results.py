import pytest

from tests.support.sidecar_rig import CHAT, assistant, user


def chat_step(name, result):
    call = {"id": name, "type": "function", "function": {"name": name, "arguments": "{}"}}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": name, "content": result}]


def responses_step(name, result):
    call = {"type": "function_call", "call_id": name, "name": name, "arguments": "{}"}
    return [call, {"type": "function_call_output", "call_id": name, "output": result}]


def messages_step(name, result):
    call = {"type": "tool_use", "id": name, "name": name, "input": {}}
    return [assistant([call]), user([{"type": "tool_result", "tool_use_id": name, "content": result}])]


APIS = pytest.mark.parametrize(
    ("path", "key", "step"),
    [
        (CHAT, "messages", chat_step),
        ("/openai/responses", "input", responses_step),
        ("/anthropic/v1/messages", "messages", messages_step),
    ],
)


@APIS
@pytest.mark.parametrize("fields", [{"scopes": ["Tool"], "stage": "Post"}, {"stage": "Pre"}])
async def test_an_interleaved_result_is_judged_however_often_it_is_sent(rig, path, key, step, fields):
    rig.guard(**fields)
    body = {"model": "m", key: [user("hello"), *step("a", "FORBIDDEN"), *step("b", ""), *step("c", "fine")]}
    assert [(await rig.send(path, body)).status for _ in range(2)] == [400, 400]


@APIS
async def test_an_agents_steps_are_each_judged_once(rig, path, key, step):
    rig.guard(stage="Pre")
    turns = [user("hello")]
    for name in "abc":
        turns += step(name, f"result {name}")
        await rig.send(path, {"model": "m", key: turns})
    assert (rig.judged, len(rig.records)) == (["result a", "result b", "result c"], 3)


async def test_a_result_that_the_model_has_answered_is_history(rig):
    rig.guard(stage="Pre")
    await rig.chat("hello", *chat_step("a", "FORBIDDEN"), assistant("Done."), "more", *chat_step("b", "fine"))
    assert rig.judged == ["fine"]
