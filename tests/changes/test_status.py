"""`status` on the real API server, after the real reconcilers."""

import asyncio
import json

import pytest
from click.testing import CliRunner

from judgeguard.cli.main import main
from tests.support import manifests
from tests.support.commands import cli, write
from tests.support.control_plane import kube_fixture, server_fixture, space_fixture  # noqa: F401
from tests.support.reconcilers import Operator


@pytest.fixture
def status(server, space):
    async def run(*arguments):
        command = ["status", *arguments, "-n", space.name, "--kubeconfig", server.kubeconfig]
        result = await asyncio.to_thread(CliRunner().invoke, main, command)
        return result.exit_code, " ".join(result.output.split())

    return run


async def test_it_shows_what_is_enforced_and_exits_1_when_a_gate_has_failed(space, status):
    operator = Operator(space)
    active = await operator.activate()
    code, text = await status()
    assert code == 0
    assert f"banking {active[7:19]}" in text
    assert "NoPodsSelected" in text

    await operator.apply_policy(rule="Reworded.")
    await operator.settle()
    await operator.finish(await operator.running_job(), wrong=["poem"])
    await operator.settle()
    code, text = await status("agent", "-o", "json")
    (binding,) = json.loads(text)["bindings"]
    assert (code, binding["state"], binding["reason"]) == (1, "Stalled", "EvaluationFailed")
    assert [(state["activeDigest"], state["gate"]) for state in binding["policies"]] == [(active, "Evaluation")]


async def test_an_evaluations_violations_are_not_shown_as_the_pods(space, status):
    await Operator(space).activate()
    assert "0 checks (0 violated" in (await status())[1]


async def test_a_status_for_an_older_generation_is_not_shown_as_ready(space, status):
    operator = Operator(space)
    await operator.activate()
    await operator.apply_binding(budget={"units": 1})
    assert "Reconciling (NotObserved)" in (await status())[1]


async def test_it_says_what_is_missing(space, status):
    assert await status() == (0, f"No JudgeBinding in {space.name}.")
    await space.apply(manifests.policy("forgotten"))
    await space.apply(manifests.binding())
    assert "No binding lists it" in (await status())[1]
    assert await status("agnet") == (
        2,
        f"error: there is no JudgeBinding agnet in namespace {space.name}; there are: agent",
    )


async def test_status_and_diff_show_what_share_of_violations_is_stopped(server, space, status, tmp_path):
    operator = Operator(space)
    await operator.activate()
    assert "would stop" not in (await status())[1]
    await operator.apply_policy(sampleRate=0.01, marks={"minRecall": 0.5})
    await operator.settle()
    assert (await operator.state()).stopped_share == 1
    await operator.finish(await operator.running_job(), wrong=["poem"])
    await operator.settle()
    assert "banking: At sampleRate 0.01 it would stop 0.5% of violations." in (await status())[1]
    assert json.loads((await status("-o", "json"))[1])["bindings"][0]["policies"][0]["stoppedShare"] == 0.005

    # The same judgement at another rate has the same recall, and another rule an unknown one.
    for fields, share in (({}, "25%"), ({"rule": "Reworded."}, "at most 50%")):
        path = write(tmp_path / "new.yaml", manifests.policy(model=operator.judge_name(), sampleRate=0.5, **fields))
        text = (
            await asyncio.to_thread(cli, "diff", f"ns:{space.name}", path, "--kubeconfig", server.kubeconfig)
        ).stdout
        assert "A: At sampleRate 0.01 it would stop 0.5% of violations." in text
        assert f"B: At sampleRate 0.5 it would stop {share} of violations." in text
