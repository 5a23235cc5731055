"""The guide, and `replace-judge` on a cluster: the real chart, operator and API server. We play the Jobs' pods."""

import base64
import json
import shlex

import pytest
import yaml

from judgeguard.api import names
from judgeguard.api.spec.evaluation import Case
from judgeguard.kube.connection import Connection
from judgeguard.protocol.job_input import JobInput
from judgeguard.protocol.results import CaseResult, Sample, pack_results
from judgeguard.replacement.edits import Edit
from judgeguard.replacement.homes import InCluster
from tests.replacement.judges import Judges, cases, policy
from tests.support import manifests, objects
from tests.support.api_server import api_server
from tests.support.commands import cli, set_status, write
from tests.support.installation import install, operator
from tests.support.kubectl import Namespace, eventually
from tests.test_docs import DOCS, blocks

GUIDE = DOCS / "guides/replace-a-judge.md"
CASES = cases(4)
SPACES = ("cards", "loans", "platform")


def within(namespace, manifest):
    return manifest | {"metadata": manifest["metadata"] | {"namespace": namespace}}


def apply(server, *documents):
    result = server.default.run(
        "kubectl", "apply", "--validate=false", "-f-", stdin="\n".join(map(json.dumps, documents))
    )
    assert result.returncode == 0, result.stderr
    return True


def finish(server, judge):
    """Hands in faultless results for the first Job with that judge."""

    def started():
        for item in server.default.get("configmaps", "-A", f"-l{names.JOB_LABEL}")["items"]:
            text = item.get("data", {}).get(names.CONFIG_FILE)
            if text and (given := JobInput.model_validate_json(text).policy).model_name == judge:
                return item["metadata"], given.configuration
        return None

    metadata, configuration = eventually(started)
    results = []
    for index, case in enumerate(map(Case.from_json, CASES)):
        flagged = case.expected == "violating"
        sample = Sample(outcome="violated" if flagged else "passed", score=6 * flagged, units="0.2", calls=1)
        results.append(CaseResult.of(index, case, configuration, [sample]))
    name = names.results_name(metadata["labels"][names.JOB_LABEL], 0)
    stored = manifests.config_map(name, {}) | {
        "binaryData": {names.RESULTS_FILE: base64.b64encode(pack_results(results)).decode()}
    }
    stored["metadata"] |= {"namespace": metadata["namespace"], "labels": metadata["labels"]}
    apply(server, stored)


def roll_out(server, judge):
    finish(server, judge)

    def in_force():
        bindings = server.default.get("judgebindings", "-A")["items"]
        return [each["status"]["policies"][0].get("judge") for each in bindings] == [judge] * 2

    eventually(in_force)


@pytest.fixture(scope="module")
def fleet(tools_path, tmp_path_factory):
    (values := tmp_path_factory.mktemp("chart") / "values.yaml").write_text(*blocks(GUIDE, "yaml"))
    with api_server(tools_path) as server, Judges() as judges:
        server.judges = judges
        apply(
            server,
            *judges.models(),
            *({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": n}} for n in SPACES),
        )
        apply(server, policy("platform", inline=CASES), *(within(name, manifests.binding()) for name in SPACES[:2]))
        with operator(server, install(server, f"--values={values}")):
            eventually(lambda: server.default.get("jobs", "-A")["items"])
            eventually(lambda: apply(server, *(policy(name, inline=CASES) for name in SPACES[:2])))
            roll_out(server, "small-judge")
            yield server


@pytest.fixture
def replace(fleet, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("KUBECONFIG", fleet.kubeconfig)
    return lambda *flags: cli("replace-judge", "small-judge", "large-judge", *flags)


def test_the_guide_works_as_written_and_the_fleet_runs_one_job(fleet, replace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "manifests").mkdir()
    write("manifests/all.yaml", *fleet.judges.models(), policy("cards", inline=CASES))
    usage = {"breakdown": [objects.row(judge="small-judge", units=100).to_json()]}
    set_status(Namespace("cards", env=fleet.env), manifests.binding(), {"usage": usage})
    plan, compare, in_git, in_cluster, ask, withdraw = (
        shlex.split(each.partition(" > ")[0]) for each in blocks(GUIDE, "sh")
    )

    assert "Comparing 1 configuration would cost about 5.6 units" in cli(*plan[1:]).stdout
    compared = cli(*compare[1:])
    assert "PASSED  cards/banking, loans/banking, platform/banking, on 8 cases" in compared.stderr
    assert "cost 100 units. With large-judge it would have cost about 250." in compared.stderr
    assert "it is in force in cards/agent, loans/agent" in compared.stderr
    edits = list(yaml.safe_load_all(compared.stdout))
    assert cli(*in_git[1:]).exit_code == 0
    assert list(yaml.safe_load_all((tmp_path / "manifests/all.yaml").read_text()))[-1] == edits[0]
    warning = blocks(GUIDE, "text")[-1].strip()
    assert warning in fleet.default.run(*ask).stderr
    assert warning in fleet.default.run("kubectl", "delete", "judgemodel/small-judge", "--dry-run=server").stderr

    assert cli(*in_cluster[1:]).stdout.splitlines() == [f"JudgePolicy {name}/banking applied" for name in SPACES]
    roll_out(fleet, "large-judge")
    assert {job["metadata"]["namespace"] for job in fleet.default.get("jobs", "-A")["items"]} & {*SPACES} == {
        "platform"
    }
    stored = fleet.default.get("judgepolicies", "-A")["items"]
    assert {each["spec"]["judge"]["threshold"] for each in stored} == {edits[0]["spec"]["judge"]["threshold"]}
    assert (fleet.judges.old.count, fleet.judges.new.count) == (8, 8)
    withdrawn = fleet.default.run(*withdraw)
    assert (withdrawn.returncode, withdrawn.stderr) == (0, "")


def test_a_judge_that_is_down_has_its_stored_figures_and_a_tenants_url_is_not_fetched(fleet, replace):
    """Both policies are in a namespace with no binding, and on a judge of their own."""
    judges, team = fleet.judges, fleet.namespace("other")
    judges.tenants["gone"].status = 410
    url = {"cases": {"url": {"address": f"{judges.root}/cases/calls", "sha256": "0" * 64}}}
    apply(fleet, manifests.model("retired", f"{judges.root}/gone/v1"), policy("other", model="retired", inline=CASES))
    finish(fleet, "retired")
    team.wait("judgepolicy/banking", "EvaluationPassed")
    apply(fleet, policy("other", "linked", "retired", marks=url))

    result = cli("replace-judge", "retired", "large-judge", "-n", "other", "-o", "json")
    inline, linked = json.loads(result.stdout)["configurations"]
    assert (result.exit_code, inline["result"], inline["before"]["recall"]) == (1, "passed", 1)
    assert "those of the last evaluation of other/banking" in result.stderr
    assert ("--policy other/linked --cases FILE" in linked["notes"][0], "cases" in judges.tenants) == (True, False)

    with Connection("other") as cluster:
        home = InCluster(cluster)
        team.patch("judgepolicy/banking", {"spec": {"rule": "Edited meanwhile."}})
        outcomes = dict(home.apply([Edit(each, "large-judge") for each in home.policies]))
    assert "was edited while" in outcomes.pop("JudgePolicy other/banking")
    assert outcomes == {"JudgePolicy other/linked": None}
    assert "name a namespace of yours with -n" in replace("--as", "nobody").stderr
