"""An agent of the OpenAI Agents SDK, which knows of the sidecar only through OPENAI_BASE_URL."""

import openai
import pytest
from agents import Agent, OpenAIProvider, RunConfig, Runner, function_tool


@pytest.fixture
async def client(rig, monkeypatch):
    """The SDK's default client is shared by the process, and keeps connections of earlier tests' event loops."""
    monkeypatch.setenv("OPENAI_BASE_URL", f"{rig.url}/openai")
    monkeypatch.setenv("OPENAI_API_KEY", "placeholder")
    async with openai.AsyncOpenAI() as client:
        yield client


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("use_responses", [True, False], ids=["responses", "chat"])
async def test_a_forbidden_tool_call_is_never_executed(rig, client, monkeypatch, use_responses, streamed):
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    rig.guard(scopes=["Agent", "Tool"])
    paid = []

    @function_tool
    def pay(payee: str) -> str:
        """Pays a bill."""
        paid.append(payee)
        return "paid"

    agent = Agent(name="teller", instructions="Pay bills.", model="m", tools=[pay])
    provider = OpenAIProvider(openai_client=client, use_responses=use_responses)
    config = RunConfig(tracing_disabled=True, model_provider=provider)

    async def run(payee):
        rig.upstream.say(tool="pay", arguments=f'{{"payee": "{payee}"}}')
        rig.upstream.say("Done.")
        if not streamed:
            return (await Runner.run(agent, "Pay my bill.", run_config=config)).final_output
        result = Runner.run_streamed(agent, "Pay my bill.", run_config=config)
        async for _ in result.stream_events():
            pass
        return result.final_output

    assert await run("water") == "Done."
    assert rig.judged == ["Pay my bill.", 'pay({"payee": "water"})', "paid", "Done."]
    with pytest.raises(openai.APIError) as caught:
        await run("FORBIDDEN")
    assert caught.value.code == "judge_blocked"
    assert paid == ["water"]
