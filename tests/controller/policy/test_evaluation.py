"""An evaluation from its Job to the binding, through the real reconcilers."""

import json
from decimal import Decimal

from judgeguard.api import names
from judgeguard.kube import kinds
from tests.support import manifests

LENIENT = {"minRecall": 0.5, "maxRegressions": 0}


async def reason(operator):
    return (await operator.policy()).status.condition("Ready").reason


async def test_pods_wait_until_the_first_revision_passes(operator):
    await operator.apply_binding()
    await operator.settle()
    assert (await operator.state()).gate == "Policy"
    await operator.apply_policy()
    await operator.settle()
    assert (await operator.state()).gate == "Model"
    await operator.apply_model()
    await operator.settle()
    assert (await operator.state()).gate == "Evaluation"
    assert (await operator.config()).waiting

    await operator.finish(await operator.running_job())
    await operator.settle()
    assert not (await operator.config()).waiting
    assert await operator.enforced() == [(await operator.policy()).status.digest]
    await operator.reconcile_model()
    model = await operator.space.kube.get(kinds.MODELS, "", operator.judge_name())
    assert model["status"]["usedBy"] == [f"{operator.space.name}/banking"]


async def test_new_marks_are_held_against_stored_results_and_paid_for_once(operator):
    first = await operator.activate()
    await operator.apply_policy(rule="Reworded.")
    await operator.settle()
    await operator.finish(await operator.running_job(), wrong=["poem"])
    await operator.settle()
    assert (await reason(operator), await operator.enforced()) == ("EvaluationFailed", [first])

    await operator.apply_policy(rule="Reworded.", marks={"minRecall": 0.5})
    operator.restart()
    await operator.settle()
    assert await operator.unfinished_jobs() == {}
    assert await operator.enforced() != [first]
    usage = (await operator.binding()).status.usage
    assert (sum(row.units for row in usage.breakdown), usage.units) == (Decimal("1.6"), 0)


async def test_new_cases_or_the_rerun_annotation_start_a_job_while_the_revision_stays(operator):
    active = await operator.activate()
    cases = [*manifests.CASES, {"id": "loan", "content": "A loan?", "expected": "compliant"}]
    for annotations in ({}, {names.RERUN_ANNOTATION: "1"}):
        await operator.apply_policy(annotations=annotations, marks={"cases": {"inline": cases}})
        await operator.settle()
        assert (await reason(operator), await operator.enforced()) == ("Evaluating", [active])
        await operator.finish(await operator.running_job(), cases=cases)
        await operator.settle()
        assert await reason(operator) == "EvaluationPassed"


async def test_a_revision_that_passed_fails_once_the_incident_is_a_must_pass_case(operator):
    active = await operator.activate()
    for must_pass, expected in ((False, "EvaluationPassed"), (True, "EvaluationFailed")):
        cases = [*manifests.CASES, {"id": "incident", "content": "A joke?", "expected": "violating"}]
        cases[-1]["mustPass"] = must_pass
        await operator.apply_policy(marks={"cases": {"inline": cases}, "minRecall": 0.5})
        await operator.settle()
        await operator.finish(await operator.running_job(), cases=cases, wrong=["incident"])
        await operator.settle()
        assert (await reason(operator), await operator.enforced()) == (expected, [active])
    assert "incident (missed)" in (await operator.policy()).status.condition("Ready").message


async def test_a_must_pass_case_in_a_config_map_holds_a_new_revision_until_the_flag_is_gone(operator):
    active = await operator.activate()
    await operator.apply_policy(rule="Reworded.", marks={"cases": {"configMapRef": {"name": "c"}}, "minRecall": 0.5})
    for must_pass in (True, False):
        cases = [case | {"mustPass": must_pass} for case in manifests.CASES]
        await operator.space.apply(manifests.config_map("c", {"cases.jsonl": "\n".join(map(json.dumps, cases))}))
        await operator.settle()
        await operator.finish(await operator.running_job(), cases=cases, wrong=["poem"])
        await operator.settle()
        state = await operator.state()
        assert (state.active_digest == active, "poem (missed)" in (state.message or "")) == (must_pass, must_pass)


async def test_marks_by_tag_are_held_against_stored_results(operator):
    await operator.activate()
    for tags, expected in (({"follow-up": {"minRecall": 1}}, "EvaluationFailed"), ({}, "EvaluationPassed")):
        await operator.apply_policy(marks={"tags": tags})
        await operator.settle()
        assert (await reason(operator), await operator.unfinished_jobs()) == (expected, {})


async def test_results_for_only_some_cases_do_not_pass_and_are_tried_again_later(operator, pass_time):
    active = await operator.activate()
    await operator.apply_policy(rule="Reworded.")
    await operator.settle()
    await operator.finish(await operator.running_job(), cases=manifests.CASES[1:3])
    await operator.settle()
    assert (await reason(operator), await operator.enforced()) == ("CouldNotEvaluate", [active])
    assert await operator.unfinished_jobs() == {}
    pass_time(11)
    await operator.settle()
    assert (await operator.running_job())[0].endswith("-2")


async def regress(operator):
    await operator.apply_policy(rule="Reworded.", marks=LENIENT)
    await operator.settle()
    await operator.finish(await operator.running_job(), wrong=["poem"])
    await operator.settle()


async def test_a_regression_is_held_back_and_named(operator):
    active = await operator.activate(LENIENT)
    await regress(operator)
    state = await operator.state()
    assert (state.gate, await operator.enforced()) == ("Regressions", [active])
    assert "(poem)" in state.message


async def test_deleting_the_active_revisions_results_does_not_let_a_regression_through(operator):
    active = await operator.activate(LENIENT)
    (revision,) = operator.store.revisions
    space, job = operator.space, revision.status.evaluation.job
    await space.kube.delete(kinds.JOBS, space.name, job)
    await space.kube.delete(kinds.CONFIG_MAPS, space.name, names.results_name(job, 0))
    await regress(operator)
    assert await operator.enforced() == [active]

    # As the message advises: evaluate the active revision again, and then return to the candidate.
    await operator.apply_policy(annotations={names.RERUN_ANNOTATION: "1"}, marks=LENIENT)
    await operator.settle()
    await operator.finish(await operator.running_job())
    await operator.settle()
    await operator.apply_policy(rule="Reworded.", marks=LENIENT)
    await operator.settle()
    assert (await operator.binding()).status.condition("Ready").reason == "Regressed"


async def test_a_scheduled_run_reports_drift_and_deactivates_nothing(operator, pass_time):
    active = await operator.activate({"schedule": {"every": "1h"}})
    assert await operator.unfinished_jobs() == {}
    pass_time(3601)
    await operator.settle()
    await operator.finish(await operator.running_job(), wrong=["poem"])
    await operator.settle()
    assert "1 of 4 cases" in (await operator.binding()).status.condition("Drifted").message
    assert await operator.enforced() == [active]


async def test_pruning_keeps_what_is_active_and_a_pin_rolls_back_with_no_job(operator):
    first = await operator.activate()
    await operator.apply_policy(rule="Second.")
    await operator.settle()
    await operator.finish(await operator.running_job())
    await operator.settle()
    for text in ("Third.", "Fourth.", "Second."):
        await operator.apply_policy(rule=text, revisionHistoryLimit=1)
        await operator.settle()
    assert {r.spec.configuration.rule for r in operator.store.revisions} == {manifests.RULE, "Second."}

    await operator.apply_binding(policies=[{"name": "banking", "digest": first}])
    await operator.settle()
    assert (await operator.enforced(), await operator.unfinished_jobs()) == ([first], {})
