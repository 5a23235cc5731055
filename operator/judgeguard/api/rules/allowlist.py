"""Which judges may be used where. Admission, the controller and the CLI all ask here."""

from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from judgeguard.api.binding import JudgeBinding
from judgeguard.api.configuration import Configuration
from judgeguard.api.model import LOGPROB_APIS, JudgeIdentity, JudgeModel, ModelTask
from judgeguard.api.policy import Judge, JudgePolicySpec


class ModelReason(StrEnum):
    """Why a judge may not be called. None of them is the fault of the policy that names it."""

    NOT_FOUND = "ModelNotFound"
    NOT_APPROVED = "ModelNotApproved"
    NOT_ALLOWED = "ModelNotAllowed"
    INVALID = "ModelInvalid"
    REPLACED = "ModelReplaced"
    WRONG_TASK = "ModelWrongTask"


class Objection(NamedTuple):
    reason: str
    message: str


def unusable(
    name: str, model: JudgeModel | None, namespace_labels: Mapping[str, str] | None, task: ModelTask = "Verdicts"
) -> Objection | None:
    """Why a judge may not be called. With no labels, as outside a cluster, its namespaceSelector is not applied."""
    if model is None:
        return Objection(ModelReason.NOT_FOUND, f"JudgeModel {name} does not exist")
    if model.spec.task != task:
        return Objection(ModelReason.WRONG_TASK, f"JudgeModel {name} has task: {model.spec.task}, not {task}")
    if not model.spec.approved:
        return Objection(ModelReason.NOT_APPROVED, f"JudgeModel {name} is not approved")
    if namespace_labels is not None and not model.spec.namespace_selector.matches(namespace_labels):
        return Objection(ModelReason.NOT_ALLOWED, f"JudgeModel {name} is not allowed in this namespace")
    return None


def is_approved(
    identity: JudgeIdentity, task: ModelTask, models: Iterable[JudgeModel], labels: Mapping[str, str] | None
) -> bool:
    """Under any name."""
    return any(model.spec.identity() == identity and not unusable(model.name, model, labels, task) for model in models)


def has_approved_models(
    configuration: Configuration, models: Sequence[JudgeModel], labels: Mapping[str, str] | None
) -> bool:
    judge, screen = configuration.judge, configuration.screen
    return (judge is None or is_approved(judge, "Verdicts", models, labels)) and (
        screen is None or is_approved(screen.embedder, "Embeddings", models, labels)
    )


def relies_on(binding: JudgeBinding, model: str) -> bool:
    """Whether a revision that it enforces has that judge or embedder."""
    return any(state.active_digest and model in (state.judge, state.embedder) for state in binding.status.policies)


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
    if refusal := _refuse_model("spec.judge", name, "Verdicts", by_name, namespace_labels):
        return refusal
    if judge.question and (api := by_name[name].spec.api) not in LOGPROB_APIS:
        return Objection(
            "QuestionNotSupported",
            f"spec.judge.question: needs logprobs, which JudgeModel {name} ({api}) does not give. "
            "Remove the question, or use another judge.",
        )
    if judge.screen:
        return _refuse_model("spec.judge.screen", judge.screen.model_ref.name, "Embeddings", by_name, namespace_labels)
    return None


def _refuse_model(
    field: str, name: str, task: ModelTask, models: Mapping[str, JudgeModel], labels: Mapping[str, str] | None
) -> Objection | None:
    noun = "judge" if task == "Verdicts" else "embedder"
    if refusal := unusable(name, models.get(name), labels, task):
        usable = sorted(other for other, model in models.items() if not unusable(other, model, labels, task))
        fix = f"Use one of: {', '.join(usable)}" if usable else f"No {noun} is approved here: ask your platform team"
        return Objection(refusal.reason, f"{field}.modelRef.name: {refusal.message}. {fix}.")
    if problems := models[name].problems():
        return Objection(ModelReason.INVALID, f"JudgeModel {name}: {problems[0]} Make it anew, or use another {noun}.")
    return None
