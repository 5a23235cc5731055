import itertools
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from judgeguard.admission import weakening
from judgeguard.admission.protection import BindingEdit
from judgeguard.admission.weakening import RULES, weakenings
from judgeguard.api.base import Model
from judgeguard.api.binding import JudgeBindingSpec
from judgeguard.api.spec.upstream import Audit
from tests.support.objects import binding

A, B = (f"sha256:{letter * 64}" for letter in "ab")
URL = "http://127.0.0.1:9/v1"
# Their rules speak of the whole value, and their tests below of each field in it.
WHOLE = {
    "spec.podSelector": {
        "matchLabels",
        "matchExpressions",
        *(f"matchExpressions[].{n}" for n in ("key", "operator", "values")),
    },
    "spec.upstreams[].identity": {"provider", "region", "service", "scope"},
    "spec.credentialsSecretRef": {"name"},
    "spec.rollout.agentEvaluation.cronJobRef": {"name"},
    "spec.rollout.agentEvaluation.marks": {"score", "view", "min", "max"},
}


def models_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, Model):
        return [annotation]
    return [model for inner in get_args(annotation) for model in models_in(inner)]


def paths(model, prefix="spec"):
    for field in model.model_fields.values():
        path = f"{prefix}.{field.alias}"
        yield path
        is_list = getattr(field.annotation, "__origin__", None) is list and path not in WHOLE
        for inner in models_in(field.annotation):
            yield from paths(inner, f"{path}[]" if is_list else path)


def classed():
    return RULES.keys() | {f"{path}.{inner}" for path, fields in WHOLE.items() for inner in fields}


def test_every_field_of_a_binding_is_classed():
    """Say in `RULES` when a change of the new field weakens a binding, and add a row to `EDITS`."""
    assert set(paths(JudgeBindingSpec)) == classed()
    assert set(get_args(Audit.model_fields["content"].annotation)) <= set(weakening._AUDIT)


def test_a_new_field_is_found_and_weakens_until_it_is_classed():
    class Grown(Audit):
        sample: int = 1

    assert set(paths(Grown, "spec.audit")) - classed() == {"spec.audit.sample"}
    old, new = (binding().spec.model_copy(update={"audit": Grown(sample=n)}) for n in (1, 2))
    found = weakenings(*(binding().model_copy(update={"spec": spec}) for spec in (old, new)))
    assert list(map(str, found)) == ["spec.audit.sample changes (1 to 2)"]


def upstream(**fields):
    return {"upstreams": [{"name": "openai", "url": URL} | fields]}


def upstreams(*names):
    return {"upstreams": [{"name": n, "url": URL, "api": "MCP" if n == "tools" else "OpenAI"} for n in names]}


def policies(*names, digest=None):
    return {"policies": [{"name": name, "digest": digest} for name in names]}


def rollout(**fields):
    return {"rollout": fields}


def promoted(**fields):
    return rollout(promotedFrom={"namespace": "staging"} | fields)


def agent(**fields):
    return rollout(agentEvaluation={"cronJobRef": {"name": "scores"}} | fields)


def marks(*listed):
    return agent(marks=[{"score": "helpful"} | mark for mark in listed])


def budget(**fields):
    return {"budget": {"units": 100, "onExhausted": "Allow"} | fields}


def secret(name):
    return {"credentialsSecretRef": {"name": name}}


# A rule, two specs, and whether the edit weakens from the first to the second, and on the way back.
EDITS = [
    ("podSelector", {}, {"podSelector": {"matchLabels": {"app": "agent", "tier": "a"}}}, True, False),
    ("podSelector", {}, {"podSelector": {}}, False, True),
    ("policies", policies("a", "b"), policies("a"), True, False),
    ("policies", policies("a", "b"), policies("b", "a"), False, False),
    ("policies[].name", policies("a"), policies("b"), True, True),
    ("policies[].digest", policies("a"), policies("a", digest=A), True, False),
    ("policies[].digest", policies("a", digest=A), policies("a", digest=B), True, True),
    ("upstreams", upstreams("a"), upstreams("a", "b"), True, False),
    ("upstreams", upstreams("a"), upstreams("tools", "a"), True, False),
    ("upstreams", upstreams("a"), upstreams(), True, True),
    ("upstreams", upstreams("a", "b"), upstreams("b", "a"), True, True),
    ("upstreams", upstreams("a", "tools"), upstreams("tools", "a"), False, False),
    ("upstreams[].name", upstream(), upstream(name="other"), True, True),
    ("upstreams[].api", upstream(), upstream(api="MCP"), True, True),
    ("upstreams[].url", upstream(), upstream(url=f"{URL}/other"), True, True),
    ("upstreams[].credentialKey", upstream(credentialKey="KEY"), upstream(), True, True),
    ("upstreams[].allowedModels", upstream(allowedModels=["a"]), upstream(), True, False),
    ("upstreams[].allowedModels", upstream(allowedModels=["gpt-4"]), upstream(allowedModels=["gpt-*"]), True, False),
    ("upstreams[].allowedModels", upstream(allowedModels=["gpt-?"]), upstream(allowedModels=["gpt-*"]), True, True),
    ("upstreams[].unjudgedRoutes", upstream(), upstream(unjudgedRoutes=["/files"]), True, False),
    ("upstreams[].unjudgedRoutes", upstream(unjudgedRoutes=["a"]), upstream(unjudgedRoutes=["/a"]), False, False),
    ("upstreams[].unjudgedRoutes", upstream(unjudgedRoutes=["/a"]), upstream(unjudgedRoutes=["*"]), True, False),
    ("upstreams[].preCheck", upstream(), upstream(preCheck="DuringCall"), True, False),
    ("upstreams[].identity", upstream(identity={"provider": "AWS"}), upstream(), True, True),
    ("evaluationServiceAccountName", {"evaluationServiceAccountName": "judge"}, {}, True, False),
    ("credentialsSecretRef", secret("keys"), {}, True, False),
    ("credentialsSecretRef", secret("keys"), secret("empty"), True, True),
    ("rollout.requireEvaluation", {}, rollout(requireEvaluation=False), True, False),
    ("rollout.requiredApprovals", rollout(requiredApprovals=2), rollout(requiredApprovals=1), True, False),
    ("rollout.promotedFrom", promoted(), {}, True, False),
    ("rollout.promotedFrom.namespace", promoted(), promoted(namespace="mine"), True, True),
    ("rollout.promotedFrom.soak", promoted(soak="1h"), promoted(soak="59m"), True, False),
    ("rollout.promotedFrom.soak", promoted(soak="1h"), promoted(soak="60m"), False, False),
    ("rollout.shadow", rollout(shadow={}), {}, True, False),
    ("rollout.shadow.minChecks", rollout(shadow={}), rollout(shadow={"minChecks": 1}), True, False),
    ("rollout.shadow.maxDisagreementRate", rollout(shadow={}), rollout(shadow={"maxDisagreementRate": 1}), True, False),
    ("rollout.shadow.sampleRate", rollout(shadow={}), rollout(shadow={"sampleRate": 0.1}), False, False),
    ("rollout.agentEvaluation", agent(), {}, True, False),
    ("rollout.agentEvaluation.cronJobRef", agent(), agent(cronJobRef={"name": "easy"}), True, True),
    ("rollout.agentEvaluation.marks", marks({"min": 1}), marks(), True, False),
    ("rollout.agentEvaluation.marks", marks({"min": 1}), marks({"min": 0}), True, False),
    ("rollout.agentEvaluation.marks", marks({"max": 0}), marks({"max": 1}), True, False),
    ("rollout.agentEvaluation.marks", marks({"min": 0}), marks({"min": 0, "view": "Baseline"}), True, True),
    ("rollout.agentEvaluation.marks", marks({"min": 0}), marks({"min": 0, "score": "other"}), True, True),
    ("rollout.agentEvaluation.marks", marks({"min": 0, "max": 1}), marks({"min": 0}, {"max": 1}), False, False),
    ("rollout.agentEvaluation.deadline", agent(), agent(deadline="2h"), False, False),
    ("rollout.restartWorkloads", {}, rollout(restartWorkloads=False), True, False),
    ("budget", {}, budget(units=0), True, False),
    ("budget", {}, budget(units=0, onExhausted="Block"), False, False),
    ("budget.onExhausted", budget(onExhausted="Block"), budget(), True, False),
    ("budget.units", budget(), budget(units=99), True, False),
    ("budget.period", budget(), budget(period="Monthly"), True, False),
    ("budget.startsAt", budget(), budget(startsAt="23:00"), True, True),
    ("audit.content", {"audit": {"content": "Full"}}, {}, True, False),
    ("audit.userHashKey", {"audit": {"userHashKey": "K"}}, {}, True, False),
    ("traffic", {}, {"traffic": "Evaluation"}, True, False),
    ("blockedTurns", {}, {"blockedTurns": "Keep"}, True, False),
    ("sidecar.port", {}, {"sidecar": {"port": 9000}}, False, False),
]


@pytest.mark.parametrize(("rule", "first", "second", "there", "back"), EDITS)
def test_an_edit_and_its_reverse(rule, first, second, there, back):
    one, other = binding(**first), binding(**second)
    assert one.spec != other.spec
    for found, weakens in ((weakenings(one, other), there), (weakenings(other, one), back)):
        assert {each.field.split(".")[1].partition("[")[0] for each in found} == (
            {rule.replace("[", ".").partition(".")[0]} if weakens else set()
        )


def test_every_rule_has_an_edit():
    assert {f"spec.{rule}" for rule, *_ in EDITS} == {path for path in RULES if RULES[path] is not weakening._fields}


def test_pinning_the_active_revision_weakens_nothing_but_listing_a_leaving_policy_at_another_does():
    status = {"policies": [{"name": "a", "activeDigest": A}]}
    assert weakenings(binding(status=status, **policies("a")), binding(**policies("a", digest=A))) == []
    leaving = binding(status=status, **policies("b"))
    assert weakenings(leaving, binding(policies=[{"name": "b"}, {"name": "a", "digest": B}]))


def test_removing_any_upstream_that_an_sdk_is_pointed_at_weakens():
    gemini = {"name": "gemini", "api": "Gemini", "url": "https://generativelanguage.googleapis.com"}
    vertex = {"name": "vertex", "api": "Gemini", "url": "https://us-central1-aiplatform.googleapis.com"}
    found = weakenings(binding(upstreams=[gemini, vertex]), binding(upstreams=[gemini]))
    assert any("GOOGLE_VERTEX_BASE_URL" in each.effect for each in found)


def test_a_budget_that_blocks_weakens_a_policy_that_only_logs():
    status = {"policies": [{"name": "banking", "activeDigest": A, "stoppedShare": 0}]}
    small, large = (budget(units=units, onExhausted="Block") for units in (0, 100))
    for before, after, weakens in [
        ({}, large, True),
        (large, small, True),
        (small, large, False),
        (budget(), large, False),
    ]:
        assert bool(weakenings(binding(status=status, **before), binding(**after))) == weakens


KEYS, VALUES = ("a", "b"), ("", "x")
REQUIREMENTS = st.one_of(
    st.fixed_dictionaries({"key": st.sampled_from(KEYS), "operator": st.sampled_from(["Exists", "DoesNotExist"])}),
    st.fixed_dictionaries(
        {
            "key": st.sampled_from(KEYS),
            "operator": st.sampled_from(["In", "NotIn"]),
            "values": st.lists(st.sampled_from(VALUES), min_size=1, max_size=2),
        }
    ),
)
SELECTORS = st.fixed_dictionaries(
    {
        "matchLabels": st.dictionaries(st.sampled_from(KEYS), st.sampled_from(VALUES), max_size=1),
        "matchExpressions": st.lists(REQUIREMENTS, max_size=2),
    }
)


@settings(max_examples=150)
@given(SELECTORS, SELECTORS)
def test_a_selector_narrows_exactly_when_some_pod_is_lost(first, second):
    old, new = binding(podSelector=first), binding(podSelector=second)
    pods = [
        {key: value for key, value in zip(KEYS, values, strict=True) if value is not None}
        for values in itertools.product((None, "other", *VALUES), repeat=len(KEYS))
    ]
    lost = [pod for pod in pods if old.spec.pod_selector.matches(pod) and not new.spec.pod_selector.matches(pod)]
    assert bool(weakenings(old, new)) == bool(lost)


def test_the_digest_names_the_whole_edit_of_one_generation_however_it_is_spelled():
    old = binding(**policies("a", "b", "c"))
    digest = BindingEdit(old, binding(**policies("a", "b"))).digest
    assert BindingEdit(old, binding(**policies("b", "a"), traffic="Production", rollout={})).digest == digest
    later, recreated = (
        old.model_copy(update={"metadata": old.metadata.model_copy(update=change)})
        for change in ({"generation": 3}, {"uid": "other"})
    )
    others = [BindingEdit(each, binding(**policies("a", "b"))) for each in (later, recreated)]
    others += [BindingEdit(old, None), BindingEdit(old, binding(**policies("a", "b", "d")))]
    assert len({digest, *(edit.digest for edit in others)}) == 5


def test_the_summary_of_the_largest_edit_stays_short():
    routes = [f"/{number:0255}" for number in range(64)]
    old, new = (
        binding(upstreams=[{"name": f"u{n}", "url": URL, "unjudgedRoutes": open_routes} for n in range(32)])
        for open_routes in ([], routes)
    )
    summary = BindingEdit(old, new).summary
    assert len(summary) < 4000
    assert summary.endswith("and 22 more")
