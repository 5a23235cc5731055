import pytest

from judgeguard.api import names
from judgeguard.api.rules.allowlist import Objection
from judgeguard.api.spec.evaluation import PassMarks
from judgeguard.api.status.evidence import Comparison
from tests.support.candidates import NEW, OLD, ROLLBACK, held, policy
from tests.support.objects import run, with_status

UNGATED = {"requireEvaluation": False}
FAILED = with_status(NEW, evaluation=run("Failed"))
RERUNNING = with_status(NEW, evaluation=run("Running"), previous=run())
PINNED = {"pin": NEW.spec.digest, "policy": policy(OLD.spec.digest)}


def compared(regressions, digest=OLD.spec.digest):
    comparison = Comparison(digest=digest, compared=4, regressions=regressions, improvements=0)
    return {"revision": with_status(NEW, evaluation=run(marks=PassMarks(max_regressions=1), comparisons=[comparison]))}


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({}, None),
        ({"revision": None, "policy": None}, "PolicyNotFound"),
        ({"revision": None, "policy": policy(generation=0)}, "Resolving"),
        ({"revision": None, **PINNED}, "RevisionNotFound"),
        ({"refusal": Objection("ModelNotApproved", "m"), "rollout": UNGATED}, "ModelNotApproved"),
        ({"refusal": Objection("ModelNotApproved", "m"), **ROLLBACK}, "ModelNotApproved"),
        ({"revision": FAILED, "policy": policy(ready="False", reason="EvaluationFailed")}, "EvaluationFailed"),
        ({"revision": RERUNNING}, "Evaluating"),
        ({"policy": policy(ready="False", reason="CasesNotFound")}, "CasesNotFound"),
        ({"policy": policy(evaluation=None)}, "NoCases"),
        ({"revision": FAILED, "rollout": UNGATED}, None),
        (PINNED, None),
        ({"revision": RERUNNING, **PINNED}, None),
        ({"revision": FAILED, **PINNED}, "NotEvaluated"),
        (compared(1), None),
        (compared(2), "Regressed"),
        (compared(2) | PINNED, "Regressed"),
        (compared(2) | ROLLBACK, None),
        (compared(0, digest="another"), "Comparing"),
        (compared(0, digest="another") | PINNED, "NotCompared"),
    ],
)
def test_only_an_explicit_pass_by_an_approved_judge_opens_the_gates(fields, reason):
    assert held(**fields) == reason


@pytest.mark.parametrize(("value", "applies"), [("true", True), ("yes", True), ("", True), ("false", False)])
def test_no_binding_and_no_typing_mistake_lowers_the_namespaces_floor(value, applies):
    labels = {names.REQUIRE_EVALUATION_LABEL: value}
    assert bool(held(revision=FAILED, rollout=UNGATED, namespace_labels=labels)) == applies
