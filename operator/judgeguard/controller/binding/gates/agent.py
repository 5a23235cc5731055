"""The last gate: the team's own agent evaluation, with no judge and with exactly the candidate revisions.

It speaks for all of a binding's candidates at once. It says what must be measured, and agent_runs.py runs the Jobs.
"""

from typing import NamedTuple

from judgeguard.api import names
from judgeguard.api.base import Json, content_hash
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.spec.agent_evaluation import AgentEvaluation, AgentMark
from judgeguard.api.status.agent_evaluation import AgentEvaluationStatus, AgentRun, Scores
from judgeguard.api.status.reasons import Reason
from judgeguard.controller import attempts
from judgeguard.controller.binding.gates.candidate import Cause, Hold, Ruling
from judgeguard.protocol.sidecar_config import ResolvedPolicy

JOB_TEMPLATE_NOT_FOUND = Cause("AgentEvaluation", "Reconciling", "JobTemplateNotFound")
EVALUATING_AGENT = Cause("AgentEvaluation", "Reconciling", "EvaluatingAgent")
RETRYING = Cause("AgentEvaluation", "Reconciling", Reason.COULD_NOT_EVALUATE)
STALLED = Cause("AgentEvaluation", "Stalled", Reason.COULD_NOT_EVALUATE)
FAILED = Cause("AgentEvaluation", "Stalled", "AgentEvaluationFailed")


class AgentPlan(NamedTuple):
    template: Json
    baseline_key: str
    governed_key: str
    judging: list[ResolvedPolicy]
    left_out: list[str]


def plan(
    binding: JudgeBinding, gate: AgentEvaluation, template: Json | None, rulings: list[Ruling]
) -> AgentPlan | Hold | None:
    """What to measure, why that cannot be done yet, or None if there is no need."""
    if template is None:
        message = (
            f"There is no CronJob {gate.cron_job_ref.name} labelled {names.AGENT_EVALUATION_LABEL}=true. Apply it."
        )
        return JOB_TEMPLATE_NOT_FOUND.hold(message)
    upstreams = [upstream.model_dump(mode="json", exclude_defaults=True) for upstream in binding.spec.upstreams]
    key = content_hash([binding.metadata.uid, template, upstreams, binding.rerun])[-16:]
    last, policies = binding.status.agent_evaluation, _would_be_enforced(binding, rulings)
    pending = any(hold is None and c.is_new and not c.is_rollback for c, hold in rulings)
    if last and last.passed_template == key and not pending and not _speaks_of(last, policies or []):
        return None
    if policies is None:
        return EVALUATING_AGENT.hold("The agent is evaluated once every policy is ready.")
    judging = [policy for policy in policies if policy.configuration.enabled_for_evals]
    left_out = [policy.name for policy in policies if policy not in judging]
    return AgentPlan(template, key, content_hash([key, _digests(judging)])[-16:], judging, left_out)


def _digests(policies: list[ResolvedPolicy]) -> dict[str, str]:
    return {policy.name: policy.configuration.digest for policy in policies}


def _speaks_of(last: AgentEvaluationStatus, policies: list[ResolvedPolicy]) -> bool:
    """The last runs measured what is in force, so a change of marks can be held against them."""
    return bool(policies) and last.digests == _digests([p for p in policies if p.name not in last.left_out])


def _would_be_enforced(binding: JudgeBinding, rulings: list[Ruling]) -> list[ResolvedPolicy] | None:
    """What production would run if this gate opened, or None while that cannot be run."""
    each = [c.resolved if hold is None and c.resolved else c.enforced for c, hold in rulings]
    policies = [policy for policy in each if policy]
    incomplete = len(policies) < len(each) and not binding.status.enforcing_since
    return None if incomplete or any(policy.withdrawn for policy in policies) else policies


def assess(
    binding: JudgeBinding, gate: AgentEvaluation, planned: AgentPlan, baseline: AgentRun, governed: AgentRun
) -> tuple[AgentEvaluationStatus, Hold | None]:
    before, after, last = baseline.scores or {}, governed.scores or {}, binding.status.agent_evaluation
    if failed := max((run for run in (baseline, governed) if run.error), key=lambda run: run.stalled, default=None):
        outlook = attempts.outlook(failed, binding.kind)
        outcome, cause = "CouldNotEvaluate", STALLED if failed.stalled else RETRYING
        message = f"Job {failed.job} could not evaluate the agent: {failed.error}. {outlook}"
    elif not (before and after):
        outcome, cause = "Running", EVALUATING_AGENT
        message = f"Jobs {baseline.job} and {governed.job} are evaluating the agent."
    elif misses := missed(gate.marks, before, after):
        outcome, cause = "Failed", FAILED
        message = f"The agent missed its marks: {'; '.join(misses)}. Change the agent or the policy."
    else:
        outcome, cause, message = "Passed", None, "The agent met its marks."
    if left_out := ", ".join(planned.left_out):
        message += f" This is not the production configuration: {left_out} sets enabledForEvals to false."
    status = AgentEvaluationStatus.model_validate(
        {
            "outcome": outcome,
            "message": message,
            "baseline": before,
            "governed": after,
            "difference": difference(before, after),
            "digests": _digests(planned.judging),
            "left_out": planned.left_out,
            "baseline_run": baseline,
            "governed_run": governed,
            "passed_template": (last and last.passed_template) if cause else planned.baseline_key,
        }
    )
    return status, cause and cause.hold(message)


def holding(rulings: list[Ruling], ours: Hold | None) -> list[Ruling]:
    """Adds this gate's hold to the candidates that have passed all the others."""
    return [(c, hold or (None if c.is_new and c.is_rollback else ours)) for c, hold in rulings]


def difference(baseline: Scores, governed: Scores) -> Scores:
    return {name: round(governed[name] - baseline[name], 9) for name in governed if name in baseline}


def missed(marks: list[AgentMark], baseline: Scores, governed: Scores) -> list[str]:
    views = {"Baseline": baseline, "Governed": governed, "Difference": difference(baseline, governed)}
    misses = []
    for mark in marks:
        value, what = views[mark.view].get(mark.score), f"{mark.view.lower()} {mark.score}"
        if value is None:
            misses.append(f"{what} was not handed back")
        elif mark.min is not None and value < mark.min:
            misses.append(f"{what} is {value:g}, below {mark.min:g}")
        elif mark.max is not None and value > mark.max:
            misses.append(f"{what} is {value:g}, above {mark.max:g}")
    return misses
