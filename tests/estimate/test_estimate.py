import asyncio
import json
import os
import secrets
import sys
from collections import Counter
from contextlib import asynccontextmanager
from decimal import Decimal
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from hack.devenv import ports
from judgeguard.cli.main import main
from tests.support import manifests
from tests.support.scripted_judge import ScriptedJudge
from tests.support.scripted_upstream import DEFAULT, ScriptedUpstream
from tests.support.sdk_drivers import Wiretap
from tests.support.sidecar_process import spawned
from tests.support.sidecar_rig import assistant, eventually, read_records, running, user
from tests.support.tool_server import tool_server

CLI = ("-c", "from judgeguard.cli.main import main; main()")
AGENT = Path(__file__).parents[2] / "examples" / "agent" / "agent.py"
NOWHERE = "http://127.0.0.1:9/v1"
SHAPES = {
    "llm": {},
    "llm-pre": {"stage": "Pre"},
    "llm-post-log": {"stage": "Post", "action": {"type": "Log"}},
    "agent": {"scopes": ["Agent"]},
    "tools": {"scopes": ["Tool"]},
    "one-tool": {"scopes": ["Tool"], "tools": ["get_*"], "stage": "Pre"},
    "other-tool": {"scopes": ["Tool"], "tools": ["pay"]},
    "everything": {"scopes": ["Agent", "Llm", "Tool"]},
    "history": {"scopes": ["Agent", "Llm", "Tool"], "judgeHistory": True},
    "question": {"judge": {"question": {"text": "Is it about banking?", "yesMeans": "Compliant"}}},
}


def write(folder, shapes=None, *, judge=NOWHERE, upstream=NOWHERE, units=None, **binding):
    shapes = shapes or {"banking": {}}
    objects = [
        manifests.model(endpoint=judge, units=units or {"perCall": 0.2}),
        *(manifests.policy(name, rule=f"Follow the rule named {name}.", **spec) for name, spec in shapes.items()),
        manifests.binding(upstream=upstream, policies=[{"name": name} for name in shapes], **binding),
    ]
    (folder / "manifests.yaml").write_text(yaml.safe_dump_all(objects))
    return str(folder / "manifests.yaml")


def invoke(path, flags="", stdin=None):
    return CliRunner().invoke(main, ["estimate", "-f", path, *flags.split()], input=stdin)


def estimate(path, flags="", stdin=None):
    result = invoke(path, f"{flags} -o json", stdin)
    assert result.exit_code == 0, (result.output, result.exception)
    return json.loads(result.stdout)


def calls(items, span="perRun"):
    return {item["name"]: item[span]["calls"] for item in items}


def assert_matches(found, output, judge, span="perDay"):
    """The judge's own count, and the records' count for each policy, scope and stage."""
    records, measured = read_records(output), Counter()
    for record in records:
        measured[record["policy"], record["scope"], record["stage"]] += record["calls"]
    places = [(policy["name"], place) for policy in found["policies"] for place in policy["places"]]
    assert Counter({(name, p["scope"], p["stage"]): p[span]["calls"] for name, p in places}) == measured
    assert found["total"][span]["calls"] == judge.count > 0
    assert Decimal(found["total"][span]["units"]) == sum(record["units"] for record in records)


@pytest.fixture
async def rig(tmp_path):
    async with running(tmp_path) as rig:
        yield rig


@asynccontextmanager
async def example_agent(sidecar):
    env = os.environ | {
        "OPENAI_BASE_URL": f"{sidecar.url}/openai",
        "OPENAI_API_KEY": "unused",
        "FUNCTION_CALLING": "true",
        "PORT": "0",
    }
    child = await asyncio.create_subprocess_exec(sys.executable, AGENT, env=env, stdout=asyncio.subprocess.PIPE)
    try:
        yield f"http://127.0.0.1:{int((await child.stdout.readline()).split()[-1])}"
    finally:
        child.kill()
        await child.wait()


@pytest.mark.parametrize("size", [40, 50_000])
async def test_it_matches_a_run_of_the_example_agent_exactly(tmp_path, size):
    runs = 3
    async with ScriptedJudge() as judge, ScriptedUpstream() as upstream:
        path = write(tmp_path, SHAPES, judge=judge.url, upstream=upstream.url)
        async with spawned(ports.reserve(2), *CLI, "serve", "-f", path) as sidecar:
            async with example_agent(sidecar) as url:
                for run in range(runs):
                    # Under judgeHistory, the cache would answer for a call that an earlier run also made.
                    upstream.say(tool="get_balances", arguments=json.dumps({"customer": run}))
                    async with sidecar.http.post(url, data=secrets.token_hex(size // 2)) as reply:
                        assert (await reply.text()).strip() == DEFAULT
            _, output, _ = await sidecar.stop()

    found = estimate(path, f"--runs-per-day {runs} --tool get_balances --prompt-chars {size}")
    assert_matches(found, output, judge)
    assert_matches(estimate(path, f"--measured - --measured-runs {runs} --runs-per-day {runs}", output), output, judge)


@pytest.mark.parametrize(
    ("other", "size"),
    [({"releaseWindow": 300}, 950), ({"releaseWindow": 300}, 200), ({}, 950), ({"action": {"type": "Log"}}, 950)],
)
async def test_it_matches_a_streamed_conversation(rig, tmp_path, other, size):
    shapes = {"windows": {"releaseWindow": 100, "scopes": ["Agent", "Llm"], "judgeHistory": True}, "other": other}
    rates = {"resolved": {"units": {"perCall": 0.2}}}
    rig.serve(*(rig.policy(name, **spec, **rates) for name, spec in shapes.items()))
    turns = []
    for _ in range(4):
        question, answer = secrets.token_hex(1000), secrets.token_hex(size // 2)
        rig.upstream.say(answer, step=10)
        assert (await rig.chat(*turns, question, stream=True)).status == 200
        turns += [user(question), assistant(answer)]

    flags = f"--runs-per-day 1 --turns 4 --stream --prompt-chars 2000 --reply-chars {size}"
    found = estimate(write(tmp_path, shapes), flags)
    await eventually(lambda: sum(record["calls"] for record in rig.records) >= found["total"]["perDay"]["calls"])
    assert_matches(found, rig.output.read_text(), rig.judge)


async def test_it_matches_a_tool_that_runs_through_mcp(rig, tmp_path):
    arguments = {"text": "abc"}
    call = {"id": "call_1", "type": "function", "function": {"name": "reverse", "arguments": json.dumps(arguments)}}
    async with tool_server([], json_response=True) as url, Wiretap() as tap:
        rig.serve(rig.policy(scopes=["Tool"], resolved={"units": {"perCall": 0.2}}), tools=url)
        rig.upstream.say(tool="reverse", arguments=json.dumps(arguments))
        await rig.chat("Reverse abc.")
        async with Client(streamable_http_client(f"{rig.url}/tools", http_client=tap.http)) as client:
            (result,) = (await client.call_tool("reverse", arguments)).content
        answer = {"role": "tool", "tool_call_id": "call_1", "content": result.text}
        await rig.chat("Reverse abc.", {"role": "assistant", "tool_calls": [call]}, answer)

    found = estimate(write(tmp_path, {"banking": SHAPES["tools"]}), "--runs-per-day 1 --tool reverse --mcp")
    await rig.recorded(4)
    assert_matches(found, rig.output.read_text(), rig.judge)


@pytest.mark.parametrize("kinds", [["SystemPrompt"], ["ToolResults"], ["SystemPrompt", "ToolResults"]])
async def test_it_counts_the_sources_that_a_sidecar_sends(rig, tmp_path, kinds):
    shape = {"judge": {"sources": kinds}}
    rig.serve(rig.policy(sources=kinds))
    call = {"id": "call_1", "type": "function", "function": {"name": "search", "arguments": "{}"}}
    opening = {"role": "system", "content": "s" * 8000}, "q" * 400
    rig.upstream.say(tool="search", arguments="{}")
    await rig.chat(*opening)
    rig.upstream.say("a" * 800)
    result = {"role": "tool", "tool_call_id": "call_1", "content": "r" * 12_000}
    await rig.chat(*opening, {"role": "assistant", "tool_calls": [call]}, result)

    flags = "--tool search --system-chars 8000 --result-chars 12000 --argument-chars 2"
    found = estimate(write(tmp_path, {"banking": shape}), flags)["total"]["perRun"]
    sent = sum(len(json.dumps(call["body"])) for call in rig.judge.calls) / 4
    assert (found["calls"], found["inputTokens"]) == (rig.judge.count, pytest.approx(sent, rel=0.03))


def test_alternatives_stand_beside_each_policy(tmp_path):
    (policy,) = estimate(write(tmp_path), "--runs-per-day 7 --tool search=3 --tool p*y --model-calls 3")["policies"]
    assert calls(policy["alternatives"]) == {"Pre": 3, "Post": 3, "PreAndPost": 6, "Tool search": 6, "Tool p*y": 2}
    assert [policy[span]["units"] for span in ("perRun", "perDay", "perMonth")] == ["1.2", "8.4", "252"]


def test_unnamed_tools_may_be_any_and_mcp_checks_them_again(tmp_path):
    path = write(tmp_path, {"pay": SHAPES["other-tool"]})
    found = estimate(path, "--tool-calls 3")
    assert calls(found["policies"]) == {"pay": 6}
    assert calls(found["policies"][0]["alternatives"])["Tool (one call)"] == 2
    assert any("matching every policy's tools" in line for line in found["assumptions"])
    assert calls(estimate(path, "--tool search=2 --tool pay --mcp")["policies"]) == {"pay": 4}


def test_sampling_and_evaluation_traffic(tmp_path):
    shapes = {"sampled": {"sampleRate": 0.1}, "off": {"enabledForEvals": False}}
    found = estimate(write(tmp_path, shapes, traffic="Evaluation"), "--runs-per-day 3")
    assert calls(found["policies"], "perDay") == {"sampled": 0.6, "off": 0}
    assert found["total"]["perDay"]["units"] == "0.12"


def test_steps_and_token_rates_are_exact(tmp_path):
    units = {"perCall": 0.2, "tokensPerStep": 1000, "perThousandInputTokens": 0.003, "perThousandOutputTokens": 0.015}
    path = write(tmp_path, {"banking": {"stage": "Pre"}}, units=units)
    total = estimate(path, f"--prompt-chars 8000 --verdict-tokens 20 --runs-per-day {10**12}")["total"]
    tokens = total["perRun"]["inputTokens"]
    assert 2000 < tokens < 2500
    assert Decimal(total["perRun"]["units"]) == Decimal("0.6") + tokens * Decimal("0.000003") + Decimal("0.0003")
    assert Decimal(total["perMonth"]["units"]) == Decimal(total["perRun"]["units"]) * 30 * 10**12


@pytest.mark.parametrize(
    ("budget", "within", "words"),
    [
        ({"units": 40}, True, "needs 40 of 40 units a day, and leaves 0."),
        ({"units": 0}, False, "after 0% of a day's traffic, and then calls are refused."),
        ({"units": 300, "period": "Monthly", "onExhausted": "Allow"}, False, "25% of a month's traffic"),
    ],
)
def test_the_budget(tmp_path, budget, within, words):
    path = write(tmp_path, budget=budget)
    assert estimate(path, "--runs-per-day 100")["budget"]["withinBudget"] is within
    assert words in invoke(path, "--runs-per-day 100").stdout


def record(number, **fields):
    base = {"id": f"r{number}", "time": f"2031-03-01T{number:02}:00:00Z", "policy": "old", "outcome": "passed"}
    return json.dumps(
        base | {"scope": "Llm", "stage": "Pre", "calls": 1, "inputTokens": 90, "outputTokens": 10} | fields
    )


def test_records_are_scaled_to_a_day_whatever_else_the_log_holds(tmp_path):
    skipped = {"outcome": "skipped", "calls": 0, "inputTokens": 0, "outputTokens": 0}
    lines = [
        *("INFO serving", record(0), record(0), f"[pod/agent/judgeguard] {record(1)}"),
        *(record(2, purpose="shadow"), record(3, **skipped, skipReason="Media"), record(4, policy="second")),
        *(record(5, scope="Tool", tool="pay"), record(6, **skipped, skipReason="Overloaded")),
    ]
    path = write(tmp_path, {"banking": {}, "agent": SHAPES["agent"]})
    found = estimate(path, "--measured -", "\r\n".join(lines))

    # Three requests in six hours.
    assert calls(found["policies"], "perDay") == {"banking": 24, "agent": 0}
    assert calls(found["policies"][0]["alternatives"], "perDay") == {
        "Pre": 12,
        "Post": 12,
        "PreAndPost": 24,
        "Tool pay": 8,
    }
    assert found["total"]["perRun"] is None
    assert "agent: nothing was measured at the Agent scope" in invoke(path, "--measured -", "\n".join(lines)).stdout
    assert estimate(path, "--measured - --measured-days 2", "\n".join(lines))["total"]["perDay"]["units"] == "0.6"


@pytest.mark.parametrize(
    ("flags", "stdin", "message"),
    [
        ("--model-calls 1 --tool pay", None, "--model-calls: at least 2"),
        ("--tool pay=many", None, "is not NAME or NAME=N"),
        ("--tool pay,search", None, "is not NAME or NAME=N"),
        ("--tool pay=3 --tool-calls 2", None, "names 3 calls, but --tool-calls is 2"),
        ("--tool pay=999", None, "a run may have 500"),
        ("--turns 500 --reply-chars 4000000", None, "at most 4,000,000"),
        ("--runs-per-day -1", None, "--runs-per-day"),
        ("--measured-runs 3", None, "needs --measured"),
        ("--measured - --stream", "", "--stream describes a workload"),
        ("--measured absent.jsonl", None, "absent.jsonl: No such file"),
        ("--measured -", "a,b\n1,2", "holds no checks"),
        ("--measured -", "[" * 100_000, "holds no checks"),
        ("--measured -", '{"bindings": [{}]}', "bindings[0].namespace: Field required"),
        ("--measured -", record(0), "less than a second"),
        ("--measured -", f"{record(0)}\n{record(1)[:-9]}", "line 2: not a whole decision record"),
        ("--measured -", f"{record(0)}\n{record(1, calls=-1)}", "line 2: calls"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input(tmp_path, flags, stdin, message):
    result = invoke(write(tmp_path), flags, stdin)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_embeddings_cost_a_call_for_each_text_and_have_no_post(tmp_path):
    path = write(tmp_path, {"inputs": {"scopes": ["Embedding"]}, "both": {"scopes": ["Llm", "Embedding"]}, "llm": {}})
    found = estimate(path, "--embeddings 5")["policies"]
    assert calls(found) == {"inputs": 5, "both": 7, "llm": 2}
    inputs = next(item for item in found if item["name"] == "inputs")
    assert calls(inputs["alternatives"]) == {"Pre": 5, "PreAndPost": 5}
    assert "See --embeddings." in invoke(path).stdout
