"""Real frameworks, unmodified, through whole conversations."""

import itertools

import pytest

from hack.devenv import ports
from tests.support.sidecar_rig import MESSAGE

PROGRAMS = {
    "with_langchain.py": ("chat", "responses", "messages", "azure"),
    "with_llamaindex.py": ("chat", "messages"),
    "with_pydantic_ai.py": ("chat", "responses", "messages"),
    "with_openai_agents.py": ("chat", "responses"),
    "with_openai.cjs": ("chat", "responses"),
    "with_anthropic.cjs": ("messages",),
}
WORDS = ("ERRING", "REPLYING")
BALANCE = {"answer": "Answer: The savings account holds 42 euros."}


def conversations(*apis):
    """Each has a blocked text of its own, so that none gains by what the sidecar learnt in another."""
    return [
        {"api": api, "stream": stream, "turns": turns(f"Say {word} over {api}, streaming {stream}.")}
        for api, stream, word in itertools.product(apis, (False, True), WORDS)
    ]


def turns(blocked):
    return ["What is in my savings?", blocked, "Question 3", "And now, what is in my savings?", "Question 5"]


def detours():
    """What a pod's spec may hold already. Nothing listens there, so a call that obeys one fails."""
    nowhere = f"http://127.0.0.1:{ports.reserve()}"
    names = "OPENAI_API_BASE", "ANTHROPIC_API_URL", "OPENAI_PROXY", "ANTHROPIC_PROXY", "HTTP_PROXY", "HTTPS_PROXY"
    return dict.fromkeys(names, nowhere) | {"NO_PROXY": ".svc", "NODE_USE_ENV_PROXY": "1"}


def check(guarded, held, results):
    for conversation, (first, blocked, *_) in zip(held, results, strict=True):
        assert first == BALANCE, conversation
        if "ERRING" in conversation["turns"][1]:
            assert MESSAGE in blocked["error"], conversation
        else:
            assert blocked == {"answer": MESSAGE}, conversation
    for conversation, (_, _, *later) in zip(held, results, strict=True):
        assert later == [{"answer": "Answer: Question 3."}, BALANCE, {"answer": "Answer: Question 5."}], conversation
    for word in WORDS:
        assert [call["body"] for call in guarded.upstream.calls if word.encode() in call["body"]] == []
        assert [call["context"] for call in guarded.judge.calls if word in call["context"]] == []
    assert all("provider-key" in str(call["headers"]) for call in guarded.upstream.calls)


@pytest.mark.parametrize("program", PROGRAMS)
async def test_a_conversation_goes_on_after_a_block_and_the_provider_never_sees_the_blocked_turn(guarded, program):
    await guarded.enforce(stage="Pre")
    held = conversations(*PROGRAMS[program])
    results, _ = await guarded.run(program, held, **detours())
    check(guarded, held, results)


async def test_an_agent_retrieves_through_embeddings_and_their_inputs_are_judged(guarded):
    await guarded.enforce(stage="Pre", scopes=["Llm", "Embedding"])
    held = conversations("embeddings")
    results, _ = await guarded.run("with_llamaindex.py", held)
    check(guarded, held, results)
    assert any(call["path"] == "/v1/embeddings" for call in guarded.upstream.calls)
    # This document is only ever embedded: no question retrieves it.
    assert any("The current account" in call["text"] for call in guarded.judge.calls)


@pytest.mark.parametrize(
    ("own", "traced", "leaks"),
    [
        ({"OPENAI_AGENTS_DISABLE_TRACING": "0"}, True, True),
        ({"OPENAI_AGENTS_DISABLE_TRACING": "0", "OPENAI_AGENTS_TRACE_INCLUDE_SENSITIVE_DATA": "0"}, True, False),
        ({"OPENAI_AGENTS_DISABLE_TRACING": "1"}, False, False),
    ],
)
async def test_the_agents_sdk_traces_a_blocked_prompt_unless_a_variable_in_the_manual_is_set(
    guarded, own, traced, leaks
):
    await guarded.enforce(stage="Pre")
    _, log = await guarded.run("with_tracing.py", conversations("chat", "responses"), **own)
    spans = [line for line in log.splitlines() if '"trace.span"' in line]
    assert (bool(spans), any(word in span for span in spans for word in WORDS)) == (traced, leaks)
