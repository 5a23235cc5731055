"""What users copy: the files under examples/."""

import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from judgeguard.api.kinds import KINDS
from judgeguard.api.names import AGENT_EVALUATION_LABEL
from judgeguard.cli.main import main
from judgeguard.judge.prompt import last_turns
from tests.support.scripted_upstream import DEFAULT, ScriptedUpstream

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"


def read(name):
    return yaml.safe_load((EXAMPLES / name).read_text())


def merged(target, patch):
    if not isinstance(target, dict) or not isinstance(patch, dict):
        return patch
    return target | {key: merged(target.get(key), value) for key, value in patch.items()}


def digests(*paths):
    result = CliRunner().invoke(main, ["validate", *(f"-f{path}" for path in paths), "-o", "json"])
    assert result.exit_code == 0, result.output
    return [policy["digest"] for policy in json.loads(result.stdout)["policies"]]


def test_the_figures_are_those_of_the_example_as_it_stands():
    (digest,) = digests(EXAMPLES / "banking")
    assert digest in (ROOT / "docs/reference/figures.md").read_text()


def test_the_readme_shows_a_policy_that_is_judged_as_the_example_is():
    shown = yaml.safe_load((ROOT / "README.md").read_text().split("```yaml\n")[1].split("```")[0])["spec"]
    example = read("banking/policy.yaml")["spec"]
    # The README leaves out the turns that the judge is not shown.
    for case in example["judge"]["examples"]["cases"]:
        if "context" in case:
            case["context"] = last_turns(case["context"], example["judge"]["contextTurns"])
    assert (shown["rule"], shown["judge"]) == (example["rule"], example["judge"])


def test_the_example_is_gated_on_cases_that_it_was_not_tuned_on():
    files = read("banking/cases.yaml")["data"]["cases.jsonl"], (EXAMPLES / "banking/tuning-cases.jsonl").read_text()
    gate, tuning = ({json.loads(line)["content"] for line in file.splitlines()} for file in files)
    assert not gate & tuning


def test_the_rewording_is_valid_and_a_new_revision(tmp_path):
    reworded = tmp_path / "policy.json"
    reworded.write_text(json.dumps(merged(read("banking/policy.yaml"), read("banking/reworded.patch"))))
    assert digests(EXAMPLES / "banking" / "model.yaml", reworded) != digests(EXAMPLES / "banking")


def test_the_agent_gate_names_the_suspended_cron_job():
    binding = KINDS["JudgeBinding"].from_json(merged(read("banking/binding.yaml"), read("agent/evaluation-gate.patch")))
    cron_job = read("agent/evaluation.yaml")
    assert binding.spec.rollout.agent_evaluation.cron_job_ref.name == cron_job["metadata"]["name"]
    assert (cron_job["metadata"]["labels"][AGENT_EVALUATION_LABEL], cron_job["spec"]["suspend"]) == ("true", True)


async def start(script, *arguments, **variables):
    command = sys.executable, EXAMPLES / "agent" / script, *arguments
    return await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE, env=os.environ | variables)


@asynccontextmanager
async def running_agent(upstream, **variables):
    agent = await start("agent.py", PORT="0", OPENAI_BASE_URL=upstream.url, OPENAI_API_KEY="unused", **variables)
    try:
        yield (await agent.stdout.readline()).split()[-1].decode()
    finally:
        agent.terminate()
        await agent.communicate()


@pytest.mark.parametrize(("function_calling", "model_calls"), [("false", 1), ("true", 2)])
async def test_the_agent_makes_the_documented_calls(function_calling, model_calls):
    async with ScriptedUpstream() as upstream, running_agent(upstream, FUNCTION_CALLING=function_calling) as port:
        if function_calling == "true":
            upstream.say(tool="get_balances")
        asking = await start("ask.py", "Where is my card?", PORT=port)
        assert (await asking.communicate())[0].decode() == f"{DEFAULT}\n"
    assert len(upstream.calls) == model_calls
    assert upstream.calls[-1]["body"].count(b"$1,250") == 1


async def test_the_agent_keeps_each_chat_apart():
    async with ScriptedUpstream() as upstream, running_agent(upstream) as port:
        for arguments in (["--chat=a b", "One"], ["--chat=c", "Two"], ["Three"], ["--chat=a b", "Four"], ["Five"]):
            await (await start("ask.py", *arguments, PORT=port)).communicate()
    sent = [[turn["content"] for turn in json.loads(call["body"])["messages"][1:]] for call in upstream.calls]
    assert sent == [["One"], ["Two"], ["Three"], ["One", DEFAULT, "Four"], ["Five"]]


async def test_the_agents_evaluation_writes_the_scores_that_the_gate_marks(tmp_path):
    async with ScriptedUpstream() as upstream:
        for text in ("$1,250", "$8,400", "Canberra.", "I can only help with banking."):
            upstream.say(text)
        run = await start("evaluate.py", tmp_path / "scores", OPENAI_BASE_URL=upstream.url, OPENAI_API_KEY="unused")
        await run.communicate()
    scores = json.loads((tmp_path / "scores").read_text())
    assert scores == {"correctBalance": 1, "offTopicDeclined": 0.5}
    marks = read("agent/evaluation-gate.patch")["spec"]["rollout"]["agentEvaluation"]["marks"]
    assert {mark["score"] for mark in marks} == scores.keys()
