"""approve, promote, rollback, history, and the cluster's side of diff and replay, on a real API server."""

import hashlib
import json
from pathlib import Path

import pytest
import yaml

from judgeguard.api.configuration import resolve
from judgeguard.api.model import JudgeModel
from judgeguard.api.names import revision_name, short
from judgeguard.api.policy import JudgePolicy
from judgeguard.api.spec.evaluation import Case
from judgeguard.evaluation.cases.case_files import cases_hash
from judgeguard.replay import catalog
from tests.support import manifests
from tests.support.api_server import api_server
from tests.support.commands import cli, digest, revision, set_status, write
from tests.support.scripted_embedder import embedder_model, screened
from tests.support.scripted_judge import ScriptedJudge

SMALL, LARGE = manifests.model("small"), manifests.model("large", model="larger")
CASES = manifests.config_map("cases", {"cases.jsonl": "".join(json.dumps(c) + "\n" for c in manifests.CASES)})
EVALUATION = {"cases": {"configMapRef": {"name": "cases"}}}


def policy(model="small", threshold=2, **spec):
    judge = {"threshold": threshold, "timeout": "1m", "examples": {"compliant": ["n", "1e3"]}}
    return manifests.policy(model=model, judge=judge, **{"evaluation": EVALUATION, "scopes": ["Tool", "Llm"]} | spec)


FIRST = revision(policy(), SMALL, author="alice")
SECOND = revision(policy(threshold=3), SMALL, author="bob")
THIRD = revision(policy("large", threshold=3), LARGE, author="bob\x1b[2J")


def evaluated(phase, day):
    run = {"key": "k", "casesHash": cases_hash(map(Case.from_json, manifests.CASES)), "phase": phase, "job": "j"}
    run |= {"message": "Recall 1.00.", "attempt": 1, "shards": 1, "startedAt": "t", "marks": {"minRecall": 0.8}}
    return {"evaluation": run, "changes": [{"user": "alice", "time": f"2026-01-0{day}T00:00:00Z"}]}


@pytest.fixture(scope="module")
def server(tools_path):
    with api_server(tools_path) as server:
        server.default.apply(SMALL, LARGE)
        yield server


def environment(server):
    """FIRST was active, SECOND is, and the policy has moved on to THIRD, which failed."""
    namespace, current = server.namespace(), policy("large", threshold=3)
    current["metadata"] |= {"labels": {"team": "a", "kustomize.toolkit.fluxcd.io/name": "staging"}}
    current["metadata"] |= {"annotations": {"judgeguard.dev/changed-by": "[]"}}
    binding = manifests.binding(rollout={"requiredApprovals": 1})
    namespace.apply(FIRST, SECOND, THIRD, current, binding, CASES)
    for day, (each, phase) in enumerate(((FIRST, "Passed"), (SECOND, "Passed"), (THIRD, "Failed")), 1):
        set_status(namespace, each, evaluated(phase, day))
    set_status(namespace, current, {"digest": digest(THIRD)})
    past = [
        {"digest": digest(FIRST), "since": "2026-01-01", "until": "2026-01-02", "approvedBy": ["carol"]},
        {"digest": "sha256:" + "0" * 64, "since": "2025-01-01", "until": "2026-01-01"},
    ]
    state = {"activeDigest": digest(SECOND), "activeSince": "2026-01-02", "judge": "small", "history": past}
    state |= {"name": "banking", "candidateDigest": digest(THIRD), "gate": "Evaluation"}
    set_status(namespace, binding, {"policies": [state]})
    return namespace


@pytest.fixture(scope="module")
def staging(server):
    return environment(server)


@pytest.fixture
def run(server, staging):
    return lambda *arguments, namespace=staging, stdin=None: cli(
        *arguments, "--kubeconfig", server.kubeconfig, "-n", namespace.name, stdin=stdin
    )


def enforcing(server, each, *bindings):
    namespace = server.namespace()
    bindings = [manifests.binding(name) for name in bindings or ["agent"]]
    namespace.apply(each, *bindings)
    for binding in bindings:
        set_status(namespace, binding, {"policies": [{"name": "banking", "activeDigest": digest(each)}]})
    return namespace


def test_approve_prints_the_candidate_and_shows_what_changes(run, staging):
    result, again = run("approve", "banking", "--comment", "yes\n---\nkind: Secret"), run("approve", "banking")

    approval = yaml.safe_load(result.stdout)
    assert approval["spec"] == {"policy": "banking", "digest": digest(THIRD), "comment": "yes\n---\nkind: Secret"}
    assert approval["metadata"]["name"] != yaml.safe_load(again.stdout)["metadata"]["name"]
    for shown in ("same rule, different judge", 'judge.model: "scripted" -> "larger"', "Failed", "has not passed"):
        assert shown in result.stderr
    assert "bob\\x1b[2J" in result.stderr
    assert "created" in staging.kubectl("create", "--dry-run=server", "-f", "-", stdin=result.stdout)
    assert staging.items("judgeapprovals") == []


def test_approve_applies_the_digest_that_a_prefix_names(run, server):
    namespace = enforcing(server, FIRST)

    assert (
        run("approve", "banking", "--digest", short(digest(FIRST))[:6], "--apply", namespace=namespace).exit_code == 0
    )
    assert [a["spec"] for a in namespace.items("judgeapprovals")] == [{"policy": "banking", "digest": digest(FIRST)}]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["approve", "bankng"], 2, "there are: banking"),
        (["approve", "banking", "--digest", ""], 2, "names 0 revisions"),
        (["approve", "banking", "--comment", "x" * 2001], 2, "--comment: "),
        (["promote", "banking", "--to", "a/b"], 2, "--to: "),
        (["promote", "bankng", "--to", "production"], 2, "there are: banking"),
        (["promote", "banking", "--to", "production", "--digest", digest(FIRST)], 1, "is not active"),
        (["rollback", "banking", "--to", digest(THIRD)], 1, "has not passed"),
        (["rollback", "banking", "--to", "0000"], 2, "names 0 revisions"),
        (["rollback", "banking", "--to", "abcd", "--unpin"], 2, "give one of them"),
        (["rollback", "banking", "--binding", "other"], 2, "name one that lists banking: agent"),
        (["history", "bankng"], 2, "there are: banking"),
        (["diff", "nowhere", "default"], 2, "no namespace, file or folder named nowhere"),
        (["diff", "ffff", "default"], 2, "write ns:ffff"),
    ],
)
def test_refusals_say_why_and_print_no_manifest(run, arguments, status, message):
    result = run(*arguments)

    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr


def test_promote_rebuilds_the_active_revision_as_clean_manifests(run, server, tmp_path):
    production = server.namespace()
    result = run("promote", "banking", "--to", production.name)

    cases, promoted = yaml.safe_load_all(result.stdout)
    assert cases == CASES | {"metadata": {"name": "cases", "namespace": production.name}}
    assert promoted["metadata"] == {"name": "banking", "namespace": production.name, "labels": {"team": "a"}}
    assert set(promoted["spec"]) == {"rule", "scopes", "judge", "evaluation"}
    assert promoted["spec"]["evaluation"] == EVALUATION | {"minRecall": 0.8}
    assert "the policy has changed since" in result.stderr
    assert "cases have changed" not in result.stderr
    production.kubectl("apply", "-f", "-", stdin=result.stdout)
    stored = write(tmp_path / "stored.yaml", production.get("judgepolicy/banking"), SMALL)
    assert digest(SECOND) in cli("validate", "-f", stored).stdout


def test_promote_applies_over_an_older_policy_and_keeps_other_cases(run, server, staging):
    production = server.namespace()
    production.apply(policy(onError="Allow"), manifests.config_map("cases", {"cases.jsonl": "", "other.csv": "kept"}))
    result = run("promote", "banking", "--from", staging.name, "--to", production.name, "--apply", namespace=production)

    spec = production.get("judgepolicy/banking")["spec"]
    assert (result.exit_code, spec["onError"], spec["judge"]["threshold"]) == (0, "Block", 3)
    assert production.get("configmap/cases")["data"] == CASES["data"] | {"other.csv": "kept"}


def test_promote_refuses_what_is_active_without_having_passed(run, server):
    result = run("promote", "banking", "--to", "production", namespace=enforcing(server, FIRST))

    assert (result.exit_code, result.stdout) == (1, "")
    assert "has not passed" in result.stderr


def test_promote_refuses_a_judge_that_was_replaced_under_its_name(run, server):
    older = revision(policy(), manifests.model("small", model="retired"))
    namespace = enforcing(server, older)
    set_status(namespace, older, evaluated("Passed", 1))

    promoted = run("promote", "banking", "--to", "production", namespace=namespace)
    assert (promoted.exit_code, "the digest would differ" in promoted.stderr) == (1, True)
    pinned = run("rollback", "banking", "--to", digest(older), namespace=namespace)
    assert (pinned.exit_code, "withdrawn" in pinned.stderr) == (1, True)


def test_promote_carries_a_screen_and_refuses_its_embedder_once_withdrawn_or_replaced(run, server, tmp_path):
    embedder, original = embedder_model(), screened(policy(), withContext=True, stages=["Post", "Pre"])
    models = (JudgeModel.from_json(each).spec for each in (SMALL, embedder))
    configuration = resolve(JudgePolicy.from_json(original).spec, *models)
    spec = {"policy": "banking", "digest": configuration.digest, "configuration": configuration.canonical()}
    spec |= {"modelName": "small", "embedderName": "embedder"}
    active = manifests.resource("JudgeRevision", revision_name("banking", configuration.digest), spec)
    staging, production = enforcing(server, active), server.namespace()
    staging.apply(embedder)
    set_status(staging, active, evaluated("Passed", 1))

    def promote(*flags):
        return run("promote", "banking", "--to", production.name, *flags, namespace=staging)

    assert promote("--apply").exit_code == 0
    stored = write(tmp_path / "stored.yaml", production.get("judgepolicy/banking"), SMALL, embedder)
    assert configuration.digest in cli("validate", "-f", stored).stdout
    staging.patch("judgemodel/embedder", {"spec": {"approved": False}})
    assert (promote().exit_code, "embedder is not approved" in promote().stderr) == (1, True)
    staging.kubectl("delete", "judgemodel/embedder")
    staging.apply(embedder_model(model="another"))
    assert (promote().exit_code, "no longer the embedder" in promote().stderr) == (1, True)


def test_rollback_prints_the_binding_pinned_to_the_revision_before(run, staging):
    result = run("rollback", "banking")

    expected = manifests.binding(
        rollout={"requiredApprovals": 1}, policies=[{"name": "banking", "digest": digest(FIRST)}]
    )
    del expected["spec"]["upstreams"][0]["api"]
    assert yaml.safe_load(result.stdout) == expected | {"metadata": {"name": "agent", "namespace": staging.name}}
    assert "threshold: 3.0 -> 2.0" in result.stderr
    assert staging.get("judgebinding/agent")["spec"]["policies"] == [{"name": "banking"}]


def test_rollback_pins_and_unpins_only_the_chosen_binding(run, server):
    namespace = enforcing(server, FIRST, "one", "two")

    def pins():
        return [binding["spec"]["policies"][0].get("digest") for binding in namespace.items("judgebindings")]

    assert "one, two" in run("rollback", "banking", namespace=namespace).stderr
    assert "no earlier revision" in run("rollback", "banking", "--binding", "two", namespace=namespace).stderr
    run("rollback", "banking", "--binding", "two", "--to", digest(FIRST), "--apply", namespace=namespace)
    assert pins() == [None, digest(FIRST)]
    run("rollback", "banking", "--binding", "two", "--unpin", "--apply", namespace=namespace)
    assert pins() == [None, None]


def test_history_joins_changes_evidence_approvers_and_times(run, server):
    namespace = environment(server)
    spec = {"policy": "banking", "digest": digest(SECOND), "approver": "dave", "comment": "Reviewed."}
    namespace.apply(manifests.resource("JudgeApproval", "one", spec))

    [listed] = json.loads(run("history", "-o", "json", namespace=namespace).stdout)["policies"]
    third, second, first, pruned = listed["revisions"]
    assert (third["sameRuleDifferentJudge"], third["held"]) == (True, [{"binding": "agent", "gate": "Evaluation"}])
    assert second["differences"] == [{"field": "threshold", "before": 2, "after": 3}]
    assert (second["author"], second["approvers"], second["evaluation"]["phase"]) == ("bob", ["dave"], "Passed")
    assert (first["approvers"], first["active"][0]["until"], pruned["pruned"]) == (["carol"], "2026-01-02", True)
    text = run("history", "banking", namespace=namespace).stdout
    for shown in ("Also edited by: alice", 'dave: "Reviewed."', "Active in agent since 2026-01-02", "pruned"):
        assert shown in text


@pytest.mark.parametrize("by_flag", [True, False])
def test_the_namespace_is_that_of_the_chosen_context(server, staging, tmp_path, by_flag):
    config = yaml.safe_load(Path(server.kubeconfig).read_text())
    current = config.pop("current-context")
    [context] = [each["context"] for each in config["contexts"] if each["name"] == current]
    config["contexts"].append({"name": "chosen", "context": context | {"namespace": staging.name}})
    path = write(tmp_path / "kubeconfig", config if by_flag else config | {"current-context": "chosen"})

    result = cli("history", "--kubeconfig", path, "-o", "json", *(["--context", "chosen"] if by_flag else []))
    assert json.loads(result.stdout)["namespace"] == staging.name


def test_diff_compares_what_namespaces_enforce_with_each_other_with_digests_and_with_files(
    run, server, staging, tmp_path
):
    production = enforcing(server, THIRD)

    result = run("diff", staging.name, f"ns:{production.name}")
    assert (result.exit_code, "same rule, different judge" in result.stdout) == (1, True)
    assert run("diff", staging.name, short(digest(SECOND))).exit_code == 0
    assert run("diff", staging.name, write(tmp_path / "policy.yaml", policy(threshold=3))).exit_code == 0
    assert "threshold: 2.0 -> 3.0" in run("diff", digest(FIRST), digest(SECOND)).stdout
    assert "only in A" in run("diff", staging.name, "default").stdout


def test_replay_finds_revisions_in_the_records_namespace_and_stops_calling_a_withdrawn_judge(server, monkeypatch):
    with ScriptedJudge() as judge:
        model = manifests.model("replayed", judge.url)
        kept, namespace = revision(manifests.policy(model="replayed"), model), server.namespace()
        namespace.apply(model, kept)
        record = {"id": "1", "policy": "banking", "digest": digest(kept), "scope": "Llm", "stage": "Pre"}
        record |= {"outcome": "passed", "namespace": namespace.name, "content": "hi"}
        record |= {"contentHash": "sha256:" + hashlib.sha256(b"hi").hexdigest()}
        arguments, line = ("replay", "--kubeconfig", server.kubeconfig, "-o", "json"), json.dumps(record) + "\n"
        ask = catalog.RevisionCatalog.callable

        def withdrawing(self, *arguments):
            if judge.count:
                namespace.patch("judgemodel/replayed", {"spec": {"approved": False}})
            return ask(self, *arguments)

        monkeypatch.setattr(catalog, "MAX_AGE", 0)
        monkeypatch.setattr(catalog.RevisionCatalog, "callable", withdrawing)
        before, after = json.loads(cli(*arguments, stdin=line * 2).stdout)["decisions"]
        monkeypatch.undo()
        namespace.kubectl("delete", "judgemodel/replayed")
        deleted = cli(*arguments, stdin=line)

    assert (before["result"], after["result"], judge.count) == ("same", "error", 1)
    assert (deleted.exit_code, "is withdrawn" in deleted.stdout) == (1, True)


def test_report_does_not_write_two_formats_to_one_file(run, tmp_path):
    result = run("report", "banking", "--junit", tmp_path / "out", "--html", tmp_path / "out")

    assert (result.exit_code, "would be overwritten" in result.stderr) == (2, True)


@pytest.fixture
def restricted(server):
    """A namespace whose revision has a judge that only namespaces labelled tier=research may use."""
    with ScriptedJudge() as judge:
        namespace = server.namespace()
        model = manifests.model(namespace.name, judge.url, namespaceSelector={"matchLabels": {"tier": "research"}})
        kept = revision(manifests.policy(model=namespace.name), model)
        binding = manifests.binding()
        namespace.apply(model, kept, binding)
        set_status(namespace, kept, evaluated("Passed", 1))
        set_status(namespace, binding, {"policies": [{"name": "banking", "activeDigest": digest(kept)}]})
        yield namespace, kept, judge


def test_a_judge_that_is_not_allowed_in_the_namespace_is_not_pinned_promoted_or_approved_unawares(run, restricted):
    namespace, kept, _ = restricted

    pinned = run("rollback", "banking", "--to", digest(kept), namespace=namespace)
    assert (pinned.exit_code, pinned.stdout, f"not allowed in {namespace.name}" in pinned.stderr) == (1, "", True)
    assert "not allowed" in run("approve", "banking", "--digest", digest(kept), namespace=namespace).stderr
    namespace.kubectl("label", "namespace", namespace.name, "tier=research")
    assert run("rollback", "banking", "--to", digest(kept), namespace=namespace).exit_code == 0
    promoted = run("promote", "banking", "--to", "default", namespace=namespace)
    assert (promoted.exit_code, "not allowed" in promoted.stderr) == (1, True)


def test_replay_sends_no_text_to_a_judge_that_is_not_allowed_in_its_namespace(run, restricted):
    namespace, kept, judge = restricted
    record = {"id": "1", "policy": "banking", "digest": digest(kept), "scope": "Llm", "stage": "Pre"}
    record |= {"outcome": "passed", "namespace": namespace.name, "content": "hi"}
    line = json.dumps(record | {"contentHash": "sha256:" + hashlib.sha256(b"hi").hexdigest()})

    assert (run("replay", namespace=namespace, stdin=line).exit_code, judge.count) == (1, 0)
    namespace.kubectl("label", "namespace", namespace.name, "tier=research")
    assert (run("replay", namespace=namespace, stdin=line).exit_code, judge.count) == (0, 1)


def test_a_policy_of_detectors_alone_has_a_history_and_is_promoted_and_pinned(run, server):
    free = manifests.detecting()
    stored = revision(free, None)
    namespace = enforcing(server, stored)
    namespace.apply(free)
    set_status(namespace, stored, evaluated("Passed", 1))

    assert "Judge: none" in run("history", "banking", namespace=namespace).stdout
    assert run("status", namespace=namespace).exception is None
    promoted = yaml.safe_load(run("promote", "banking", "--to", "production", namespace=namespace).stdout)
    assert (promoted["spec"]["detect"], "judge" in promoted["spec"]) == (free["spec"]["detect"], False)
    assert digest(stored) in run("rollback", "banking", "--to", digest(stored), namespace=namespace).stdout
