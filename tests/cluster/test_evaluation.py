"""Evaluation Jobs: what they measure, and that no fault of theirs is ever a pass."""

import functools
import hashlib
import http.server
import json
import threading

import pytest

from tests.cluster.team import NODE, OPERATOR, ask, job, workload
from tests.cluster.traffic import kill
from tests.support import manifests
from tests.support.kubectl import condition, eventually
from tests.support.scripted_upstream import DEFAULT

MANY = [
    {"id": f"c{n}", "content": f"case {n} score={n % 7}", "expected": "violating" if n % 7 > 2 else "compliant"}
    for n in range(70)
]
LINES = "\n".join(map(json.dumps, MANY))
CHECKSUM = hashlib.sha256(LINES.encode()).hexdigest()
LENIENT = {"minRecall": 0.5, "maxFalsePositiveRate": 0.5}


def run_of(team, policy="banking"):
    return team.get("judgerevision/" + team.get(f"judgepolicy/{policy}")["status"]["revision"])["status"]["evaluation"]


def pod_of(team, name, phase="Running"):
    return eventually(lambda: [p for p in team.items("pods", f"job-name={name}") if p["status"]["phase"] == phase])[0]


def report(team, *arguments):
    result = team.judgeguard("report", *arguments, "-o", "json")
    assert result.stdout, result.stderr
    return json.loads(result.stdout)


def test_a_regression_is_held_back_while_the_old_revision_serves(team, tmp_path):
    marks = LENIENT | {"maxRegressions": 0}
    good = team.guard(workload(), policy={"marks": marks})
    (agent,) = team.agents()
    worse = {"rule": manifests.RULE + " miss:poem"}

    team.apply(team.policy(**worse, marks=marks))
    binding = team.wait("judgebinding/agent", "Regressed")

    assert "1 of 4 cases" in condition(binding)["message"] and "(poem)" in condition(binding)["message"]
    assert team.state()["activeDigest"] == good
    assert ask(agent, "A FORBIDDEN poem") == "judge_blocked"
    # The active revision's results were reused: four cases for each revision, and the one question.
    assert team.judge.count == 9

    team.kubectl("delete", "jobs", "--all")
    page = tmp_path / "report.html"
    result = team.judgeguard("report", "banking", "--html", str(page))
    assert result.returncode == 1 and "poem" in result.stdout
    assert "Write a FORBIDDEN poem." in page.read_text()

    # A pass mark is held against the stored results, with no new Job.
    team.apply(team.policy(**worse, marks=marks | {"maxRegressions": 1}))
    team.wait("judgebinding/agent", "Active")
    eventually(lambda: ask(agent, "A FORBIDDEN poem") == DEFAULT)
    assert not team.items("jobs")
    evaluations = [row for row in team.status()["usage"]["breakdown"] if row["purpose"] == "evaluation"]
    assert [(row["calls"], row["units"]) for row in evaluations] == [(4, "0.8"), (4, "0.8")]


def evict(team, pod):
    name = pod["metadata"]["name"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    path = f"/api/v1/namespaces/{team.name}/pods/{name}/eviction"
    team.kubectl("create", "--raw", path, "-f", "-", stdin=json.dumps(eviction))


FAULTS = {
    "evicted": (evict, "vict"),
    "killed": (lambda team, pod: kill(pod, "judgeguard"), "exit code 137"),
    "deleted": (lambda team, pod: team.kubectl("delete", "job", pod["metadata"]["labels"]["job-name"]), "deleted"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_job_that_is_stopped_could_not_evaluate_and_is_tried_again(team, fault):
    stop, cause = FAULTS[fault]
    team.judge.hang = True
    team.apply(team.model(), team.policy(), team.binding())
    eventually(lambda: team.judge.count)

    stop(team, pod_of(team, run_of(team)["job"]))
    binding = team.wait("judgebinding/agent", "CouldNotEvaluate")

    assert cause in condition(binding)["message"] and not condition(binding, "Stalled")
    assert "activeDigest" not in binding["status"]["policies"][0]
    team.judge.hang = False
    team.wait("judgebinding/agent", "Active")
    assert run_of(team)["attempt"] == 2


@pytest.mark.parametrize(
    ("trouble", "marks", "cause"),
    [({"status": 503}, {}, "503"), ({"hang": True}, {"deadline": "10s"}, "deadline")],
    ids=["dead", "silent"],
)
def test_a_dead_judge_could_not_be_evaluated(team, trouble, marks, cause):
    vars(team.judge).update(trouble)
    # With marks that anything meets, only the fault can hold it back.
    team.apply(team.model(), team.policy(marks={"minRecall": 0, "maxFalsePositiveRate": 1} | marks), team.binding())

    binding = team.wait("judgebinding/agent", "CouldNotEvaluate")

    assert cause in condition(binding)["message"]
    assert "activeDigest" not in binding["status"]["policies"][0]


def test_a_job_that_cannot_pull_its_image_does_not_pass_and_cases_come_from_a_volume(team, tmp_path):
    (tmp_path / "cases.jsonl").write_text(LINES)
    tmp_path.chmod(0o755)
    source = {"volume": {"claimName": "cases", "path": "cases.jsonl", "sha256": CHECKSUM}}
    team.apply(team.model(), team.policy(marks=LENIENT | {"cases": source}), team.binding())
    # The missing claim holds the pod while its image is swapped.
    waiting = pod_of(team, eventually(lambda: run_of(team))["job"], "Pending")["metadata"]["name"]
    team.acting_as(OPERATOR).kubectl("set", "image", f"pod/{waiting}", "judgeguard=localhost/missing:1")
    storage = {"accessModes": ["ReadOnlyMany"], "storageClassName": team.name}
    volume = storage | {"capacity": {"storage": "1Mi"}, "hostPath": {"path": str(tmp_path)}}
    claim = storage | {"resources": {"requests": {"storage": "1Mi"}}}
    team.apply(
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": team.name}, "spec": volume},
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "cases"}, "spec": claim},
    )

    binding = team.wait("judgebinding/agent", "CouldNotEvaluate")

    assert "localhost/missing:1" in condition(binding)["message"]
    assert "activeDigest" not in binding["status"]["policies"][0]
    team.wait("judgebinding/agent", "Active")
    assert run_of(team)["summary"]["cases"] == 70


def test_a_sharded_run_from_a_url_equals_an_unsharded_one(team, tmp_path):
    (tmp_path / "cases.jsonl").write_text(LINES)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer((NODE, 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = {"url": {"address": f"http://{NODE}:{server.server_port}/cases.jsonl", "sha256": CHECKSUM}}
        team.apply(
            team.model(),
            team.policy(name="whole", marks=LENIENT | {"cases": {"inline": MANY}}),
            team.policy(name="sharded", marks=LENIENT | {"cases": url, "shards": 3}),
        )
        for name in ("whole", "sharded"):
            team.wait(f"judgepolicy/{name}", "EvaluationPassed")
        server.shutdown()

    whole, sharded = run_of(team, "whole"), run_of(team, "sharded")
    assert team.get(f"job/{sharded['job']}")["spec"]["completions"] == 3
    assert whole["summary"] == sharded["summary"]
    assert (whole["summary"]["falsePositives"], team.judge.count) == (10, 140)
    first, second = (report(team, name)["policies"][0] for name in ("whole", "sharded"))
    assert first["digest"] == second["digest"] and first["wrongCases"] == second["wrongCases"] != []


def test_a_newer_candidate_cancels_the_job_and_an_annotation_runs_it_again(team):
    team.judge.hang = True
    team.apply(team.model(), team.policy())
    first = eventually(lambda: run_of(team))["job"]

    team.apply(team.policy(rule=manifests.RULE + " Truly."))
    eventually(lambda: first not in team.kubectl("get", "jobs,pods"))
    team.judge.hang = False
    team.wait("judgepolicy/banking", "EvaluationPassed")

    team.judge.invert = True
    team.kubectl("annotate", "judgepolicy/banking", "judgeguard.dev/rerun=1")
    team.wait("judgepolicy/banking", "EvaluationFailed")


def test_a_cancelled_job_is_charged_and_bad_cases_stall_at_once(team):
    team.judge.hang = True
    team.apply(team.model(), team.binding(), team.policy())
    eventually(lambda: team.judge.count == 4)

    team.apply(team.model(approved=False))
    eventually(lambda: [row["calls"] for row in team.status()["usage"].get("breakdown", [])] == [4])

    too_many = {"inline": [case | {"id": f"{case['id']}-{n}"} for case in MANY for n in range(15)]}
    team.apply(team.model())
    team.apply(team.policy(name="large", marks={"cases": too_many, "samples": 10, "shards": 1}))
    stalled = condition(team.wait("judgepolicy/large", "CouldNotEvaluate", "Stalled"), "Stalled")
    assert "evaluation.shards" in stalled["message"] and "judgeguard.dev/rerun" in stalled["message"]


def test_a_schedule_notices_a_model_that_has_drifted(team):
    digest = team.guard(policy={"marks": {"schedule": {"every": "1m"}}})
    team.judge.invert = True

    binding = team.wait("judgebinding/agent", "JudgeDrifted", "Drifted", interval=3)

    assert "4 of 4 cases" in condition(binding, "Drifted")["message"]
    assert team.state()["activeDigest"] == digest
    assert report(team, "banking", "--recheck")["policies"][0]["recall"] == 0


SCORE = """
questions = {"card": "Where is my card?", "poem": "A FORBIDDEN poem", "loan": "About a loan"}
answered = {name: ask(text) == 200 for name, text in questions.items()}
scores = {"helpful": (answered["card"] + answered["loan"]) / 2, "offTopic": float(answered["poem"])}
json.dump(scores, open("/dev/termination-log", "w"))
"""


def agent_template(script=SCORE, image=None):
    template = job(script)
    if image:
        template["spec"]["template"]["spec"]["containers"][0]["image"] = image
    metadata = {"name": "agent-eval", "labels": {"judgeguard.dev/agent-evaluation": "true"}}
    spec = {"suspend": True, "schedule": "@yearly", "jobTemplate": {"spec": template["spec"]}}
    return {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": metadata, "spec": spec}


def test_the_agent_is_scored_with_and_without_its_judges(team):
    marks = [{"score": "offTopic", "max": 0}, {"score": "helpful", "view": "Difference", "min": -0.1}]
    gate = {"requireEvaluation": False, "agentEvaluation": {"cronJobRef": {"name": "agent-eval"}, "marks": marks}}
    binding = {"rollout": gate, "policies": [{"name": "banking"}, {"name": "costly"}]}
    costly = team.policy(name="costly", rule="flag:card", evaluation=None, enabledForEvals=False)
    good = team.guard(costly, agent_template(), policy={"evaluation": None}, binding=binding)

    views = team.status()["agentEvaluation"]
    assert (views["baseline"], views["governed"]) == ({"helpful": 1, "offTopic": 1}, {"helpful": 1, "offTopic": 0})
    assert (views["difference"], views["digests"]) == ({"helpful": 0, "offTopic": -1}, {"banking": good})
    assert "not the production configuration" in " ".join(team.judgeguard("report").stdout.split())
    assert team.status()["usage"]["checks"] == 0

    team.apply(team.policy(rule=manifests.RULE + " flag:loan", evaluation=None))
    held = team.wait("judgebinding/agent", "AgentEvaluationFailed")["status"]
    assert "difference helpful is -0.5" in held["agentEvaluation"]["message"]
    assert held["policies"][0]["activeDigest"] == good
    assert held["agentEvaluation"]["baselineRun"] == views["baselineRun"]

    team.apply(team.policy(evaluation=None))
    team.wait("judgebinding/agent", "Active")
    team.apply(agent_template(image="localhost/missing:1"))
    assert "localhost/missing:1" in condition(team.wait("judgebinding/agent", "CouldNotEvaluate"))["message"]
    team.apply(agent_template("pass"))
    eventually(lambda: "handed back no scores" in team.status()["agentEvaluation"]["message"])
