"""Which judges may be used where. Admission, the controller and the CLI all ask here."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import NamedTuple

from judgeguard.api.model import LOGPROB_APIS, JudgeModel
from judgeguard.api.policy import Judge, JudgePolicySpec


class ModelReason(StrEnum):
    """Why a judge may not be called. None of them is the fault of the policy that names it."""

    NOT_FOUND = "ModelNotFound"
    NOT_APPROVED = "ModelNotApproved"
    NOT_ALLOWED = "ModelNotAllowed"
    INVALID = "ModelInvalid"
    REPLACED = "ModelReplaced"


class Objection(NamedTuple):
    reason: str
    message: str


def unusable(name: str, model: JudgeModel | None, namespace_labels: Mapping[str, str] | None) -> Objection | None:
    """Why a judge may not be called. With no labels, as outside a cluster, its namespaceSelector is not applied."""
    if model is None:
        return Objection(ModelReason.NOT_FOUND, f"JudgeModel {name} does not exist")
    if not model.spec.approved:
        return Objection(ModelReason.NOT_APPROVED, f"JudgeModel {name} is not approved")
    if namespace_labels is not None and not model.spec.namespace_selector.matches(namespace_labels):
        return Objection(ModelReason.NOT_ALLOWED, f"JudgeModel {name} is not allowed in this namespace")
    return None


def refuse_policy(
    policy: JudgePolicySpec, models: Iterable[JudgeModel], namespace_labels: Mapping[str, str] | None
) -> Objection | None:
    if policy.judge and (refusal := _refuse_judge(policy.judge, models, namespace_labels)):
        return refusal
    return next((Objection("InvalidSpec", problem) for problem in policy.problems()), None)


def _refuse_judge(
    judge: Judge, models: Iterable[JudgeModel], namespace_labels: Mapping[str, str] | None
) -> Objection | None:
    by_name = {model.name: model for model in models}
    name = judge.model_ref.name
    if refusal := unusable(name, by_name.get(name), namespace_labels):
        usable = sorted(other for other, model in by_name.items() if not unusable(other, model, namespace_labels))
        fix = f"Use one of: {', '.join(usable)}" if usable else "No judge is approved here: ask your platform team"
        return Objection(refusal.reason, f"spec.judge.modelRef.name: {refusal.message}. {fix}.")
    if problems := by_name[name].problems():
        return Objection(ModelReason.INVALID, f"JudgeModel {name}: {problems[0]} Make it anew, or use another judge.")
    if judge.question and (api := by_name[name].spec.api) not in LOGPROB_APIS:
        return Objection(
            "QuestionNotSupported",
            f"spec.judge.question: needs logprobs, which JudgeModel {name} ({api}) does not give. "
            "Remove the question, or use another judge.",
        )
    return None
