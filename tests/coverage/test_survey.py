from datetime import timedelta

import pytest

from judgeguard import clock
from judgeguard.api import names
from judgeguard.api.mandate import JudgeMandate
from judgeguard.coverage.lines import PodTemplate, Site
from judgeguard.coverage.survey import survey
from tests.support import manifests
from tests.support.objects import NOW, ago, binding, pod_view, row, stored

ENABLED = {names.INJECTION_LABEL: "enabled"}
ACTIVE = {"name": "banking", "activeDigest": "sha256:" + "a" * 64, "judge": "judge"}
GUARDED = pod_view("good", labels={"app": "agent", names.BINDING_LABEL: "agent"}, has_sidecar=True)
OTHER = {"app": "other"}
SPENT = {"period": "2026-03-14", "breakdown": [row(units="5").to_json()]}


def condition(type, holds, reason, message=""):
    fields = {"type": type, "status": str(holds), "reason": reason, "message": message}
    return fields | {"lastTransitionTime": ago(1), "observedGeneration": 1}


def stalled(reason, message=""):
    return [condition("Ready", False, reason, message), condition("Stalled", True, reason, message)]


def enforcing(status=None, name="agent", **spec):
    ready = {"observedGeneration": 1, "conditions": [condition("Ready", True, "Active")], "policies": [ACTIVE]}
    return binding(name, ready | (status or {}), **spec)


def mandate(exempt_for=None, **spec):
    if exempt_for:
        until = clock.stamp(NOW + timedelta(seconds=exempt_for))
        spec["exemptions"] = [{"namespace": "team", "reason": "Synthetic data.", "until": until}]
    spec |= {"namespaceSelector": {}, "policies": [{"namespace": "security", "name": "no-cards"}]}
    return stored(JudgeMandate, manifests.resource("JudgeMandate", "cards", spec), namespace="")


def standing(state, reason="Why"):
    return {"mandates": [{"name": "cards", "state": state, "reason": reason, "message": ""}]}


def suspended(seconds_left):
    span = {"policy": "banking", "name": "one", "reason": "Blocks.", "since": ago(60), "until": ago(-seconds_left)}
    return {"suspensions": [span]}


def lines(bindings=(), pods=(), labels=ENABLED, mandates=(), templates=()):
    listed = {"bindings": bindings, "pods": pods, "mandates": mandates, "templates": templates}
    return list(survey(Site(name="team", labels=labels, now=NOW, **{key: list(each) for key, each in listed.items()})))


def said(*arguments, **options):
    return [f"{line.kind}/{line.name} {line.state} {line.reason}" for line in lines(*arguments, **options)]


@pytest.mark.parametrize(
    ("agent", "mandates", "expected"),
    [
        (enforcing(), [], "Covered Enforced"),
        (enforcing({"conditions": stalled("EvaluationFailed")}), [], "Covered Enforced"),
        (enforcing({"conditions": stalled("EvaluationFailed"), "policies": []}), [], "Uncovered EvaluationFailed"),
        (
            enforcing({"conditions": [condition("Ready", False, "Evaluating")], "policies": []}),
            [],
            "Pending Evaluating",
        ),
        (enforcing({"observedGeneration": 0}), [], "Pending NotObserved"),
        (
            enforcing({"conditions": stalled("ModelNotApproved", "JudgeModel judge is")}),
            [],
            "Uncovered ModelNotApproved",
        ),
        (enforcing({"conditions": stalled("ModelNotApproved", "JudgeModel judge-2 is")}), [], "Covered Enforced"),
        (
            enforcing({"conditions": [condition("SidecarsHealthy", False, "MissingCredential")]}),
            [],
            "Uncovered MissingCredential",
        ),
        (enforcing({"usage": SPENT}, budget={"units": 5, "onExhausted": "Allow"}), [], "Uncovered BudgetExhausted"),
        (enforcing(budget={"units": 0, "onExhausted": "Allow"}), [], "Uncovered BudgetExhausted"),
        (enforcing({"usage": SPENT}, budget={"units": 6, "onExhausted": "Allow"}), [], "Covered Enforced"),
        (enforcing({"usage": SPENT}, budget={"units": 5}), [], "Covered Enforced"),
        (enforcing(suspended(1)), [], "Suspended PolicySuspended"),
        (enforcing(suspended(0)), [], "Covered Enforced"),
        (enforcing(), [mandate()], "Pending NotObserved"),
        (enforcing(standing("Covered")), [mandate()], "Covered Enforced"),
        (enforcing(standing("Uncovered")), [mandate()], "Uncovered Why"),
        (enforcing(standing("Uncovered")), [], "Uncovered Why"),
        (enforcing(standing("Exempt")), [mandate(exempt_for=1)], "Exempt Exempt"),
        (enforcing(standing("Exempt")), [mandate(exempt_for=-1)], "Pending NotObserved"),
    ],
)
def test_a_bindings_state(agent, mandates, expected):
    assert said([agent], [GUARDED], mandates=mandates) == [f"JudgeBinding/agent {expected}"]


def test_pods_are_counted_as_they_are_and_listed_under_their_workload():
    labels = {"app": "agent", "pod-template-hash": "5d9"}
    bare = [pod_view(f"bare-{n}", labels=labels, owner=("ReplicaSet", "chat-bot-5d9")) for n in range(2)]
    around = pod_view("around", labels=GUARDED.labels, has_sidecar=True, bypasses=("OPENAI_API_BASE",))
    job = pod_view("job", labels={"app": "agent", names.JOB_LABEL: "evaluation"})
    pods = [GUARDED, *bare, around, job, pod_view("done", finished=True)]
    assert [(line.kind, line.name, line.reason, line.guarded, line.pods) for line in lines([enforcing()], pods)] == [
        ("JudgeBinding", "agent", "UnguardedPods", 1, 4),
        ("Deployment", "chat-bot", "NoSidecar", 0, 2),
        ("Pod", "around", "BypassesSidecar", 0, 1),
    ]
    assert said([enforcing()], [GUARDED], labels={}) == ["JudgeBinding/agent Uncovered NamespaceNotEnabled"]
    assert said([enforcing()]) == ["JudgeBinding/agent Covered NoPodsSelected"]


REQUIRING = {"podSelector": {"matchLabels": OTHER}}


@pytest.mark.parametrize(
    ("required", "variable", "site", "expected"),
    [
        (None, None, {}, "Uncovered NoBinding"),
        (None, "KEY", {"labels": {}}, None),
        (None, None, {"labels": {}, "mandates": [mandate()]}, "Uncovered NoBinding"),
        (None, None, {"bindings": [enforcing()]}, None),
        (None, "KEY", {"bindings": [enforcing()]}, "Uncovered CallsModels"),
        ("false", "KEY", {}, None),
        ("true", None, {"labels": {}}, "Uncovered RequiredByLabel"),
        ("false", None, {"mandates": [mandate(**REQUIRING)]}, "Uncovered RequiredByMandate"),
        (None, None, {"mandates": [mandate(exempt_for=1, **REQUIRING)]}, "Exempt Exempt"),
        (None, None, {"mandates": [mandate(exempt_for=-1, **REQUIRING)]}, "Uncovered RequiredByMandate"),
    ],
)
def test_which_workloads_should_be_guarded_whether_they_have_pods_or_not(required, variable, site, expected):
    labels = OTHER | ({names.REQUIRED_LABEL: required} if required else {})
    pods = [pod_view(labels=labels, model_variable=variable, owner=("Job", "nightly-29000000"))]
    templates = [PodTemplate("CronJob", "nightly", labels, variable)]
    for running in (pods, []):
        found = [line for line in said(pods=running, templates=templates, **site) if "JudgeBinding" not in line]
        assert found == ([f"CronJob/nightly {expected}"] if expected else [])


def test_a_workload_that_two_bindings_select_is_listed_though_it_has_no_pods():
    rivals = [enforcing(), enforcing(name="all", podSelector={})]
    template = PodTemplate("Deployment", "bot", {"app": "agent"}, None)
    assert said(rivals, templates=[template])[2:] == ["Deployment/bot Uncovered SelectorConflict"]


def test_an_empty_namespace_is_listed_only_under_a_mandate():
    assert said() == []
    assert said(mandates=[mandate()]) == ["Namespace/team Uncovered NoBinding"]
    assert said(mandates=[mandate(exempt_for=1)]) == ["Namespace/team Exempt Exempt"]


def test_openings_are_listed_without_making_a_gap():
    upstreams = [{"name": "openai", "url": "http://127.0.0.1:9", "unjudgedRoutes": ["*"]}]
    status = {"policies": [ACTIVE | {"stoppingNote": "It logs."}]}
    agent = enforcing(status, upstreams=upstreams, traffic="Evaluation", budget={"units": 9, "onExhausted": "Allow"})
    (line,) = lines([agent], [GUARDED])
    assert (line.is_gap, line.openings) == (
        False,
        ["BudgetFailsOpen", "UnjudgedRoutes", "EvaluationTraffic", "LogsOrSamples"],
    )
