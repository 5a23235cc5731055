"""The commands call a judge and its screen as the identity of the shell that they run in."""

import asyncio
import hashlib
import json
import sys

import pytest
import yaml

from judgeguard.api.spec.evaluation import Case
from judgeguard.api.spec.identity import WorkloadIdentity
from judgeguard.evaluation.runner import Patience, judge_cases
from judgeguard.judge.check import Verdict
from tests.judge import builders
from tests.support import manifests
from tests.support.commands import cli, digest, revision, write
from tests.support.scripted_cloud import scripted_cloud
from tests.support.scripted_embedder import ScriptedEmbedder, embedder_model, screened


async def evaluate(folder, cloud, server):
    signed = {"endpoint": cloud.gated(server.url), "identity": cloud.identity}
    documents = [manifests.model(**signed), embedder_model(**signed), screened(manifests.policy(), passBelow=0.0001)]
    (folder / "all.yaml").write_text(yaml.safe_dump_all(documents))
    command = "from judgeguard.cli.main import main; main()", "eval", "-f", str(folder / "all.yaml"), "-o", "json"
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", *command, **pipes)
    printed, said = await process.communicate()
    return process.returncode, printed.decode(), said.decode()


@pytest.mark.parametrize("kind", ["IRSA", "GKE"])
async def test_eval_signs_for_the_judge_and_the_embedder(kind, tmp_path, monkeypatch):
    async with scripted_cloud(kind, tmp_path, monkeypatch) as cloud, ScriptedEmbedder() as server:
        status, printed, said = await evaluate(tmp_path, cloud, server)
    assert (status, json.loads(printed)["policies"][0]["errors"]) == (0, 0), said
    assert {call["path"].rpartition("/")[2] for call in server.calls} == {"embeddings", "completions"}
    assert (len(cloud.tokens), cloud.turned_away) == (1, 0)


async def test_the_first_token_is_fetched_before_any_checks_time_starts(tmp_path, monkeypatch):
    async def check(policy, subject, spend):
        return Verdict("passed" if cloud.tokens else "violated")

    async with scripted_cloud("GKE", tmp_path, monkeypatch) as cloud:
        identity = WorkloadIdentity.from_json(cloud.identity)
        policy = builders.policy("https://judge.example").model_copy(update={"workload_identity": identity})
        cases = [(0, Case.from_json(manifests.CASES[0]))]
        measured = await judge_cases(check, policy, cases, samples=1, concurrency=1, patience=Patience(0, 0))
    assert measured.results[0].samples[0].outcome == "passed"


async def test_replay_signs_for_the_judge(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    async with scripted_cloud("GKE", tmp_path, monkeypatch) as cloud, ScriptedEmbedder() as server:
        model, policy = manifests.model(endpoint=cloud.gated(server.url), identity=cloud.identity), manifests.policy()
        record = {"id": "1", "time": "2026-01-01T00:00:00Z", "policy": "banking"}
        record |= {"digest": digest(revision(policy, model))}
        record |= {"scope": "Llm", "stage": "Pre", "purpose": "enforcement", "outcome": "violated"}
        record |= {"content": "FORBIDDEN", "contentHash": f"sha256:{hashlib.sha256(b'FORBIDDEN').hexdigest()}"}
        path = write(tmp_path / "all.yaml", model, policy)
        result = await asyncio.to_thread(cli, "replay", "-f", path, "-o", "json", stdin=json.dumps(record))
    assert [each["result"] for each in json.loads(result.stdout)["decisions"]] == ["same"], result.output
    assert (len(server.calls), len(cloud.tokens), cloud.turned_away) == (1, 1, 0)


async def test_eval_says_why_there_is_no_token(tmp_path, monkeypatch):
    async with scripted_cloud("Entra", tmp_path, monkeypatch) as cloud, ScriptedEmbedder() as server:
        cloud.status = 400
        status, printed, said = await evaluate(tmp_path, cloud, server)
    assert status == 1
    assert "cannot use its Azure identity, as the token server refused it (AADSTS700213)" in printed
    assert cloud.assertion not in printed + said
