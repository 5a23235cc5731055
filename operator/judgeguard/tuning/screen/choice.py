"""Which embedder a run of `tune` fits a screen for, checked before any call is paid for."""

from judgeguard.api.base import Reference
from judgeguard.api.errors import InputError
from judgeguard.api.model import JudgeModel
from judgeguard.api.policy import JudgePolicy, Screen
from judgeguard.manifests.reading import Manifests


def chosen_embedder(manifests: Manifests, policy: JudgePolicy, given: str | None) -> JudgeModel | None:
    """The one that --screen names, or else that of the policy's own screen, which is then fitted anew."""
    name = policy.spec.embedder_name or None if given is None else given
    if name is None or policy.spec.judge is None:
        return None
    if policy.spec.judge.sources:
        raise InputError("--screen: a policy with judge.sources gets no screen, which reads a text alone; leave it out")
    models = {model.name: model for model in manifests.models}
    if given is not None and given not in models:
        known = ", ".join(sorted(other for other, model in models.items() if model.spec.task == "Embeddings"))
        fix = f"pass it with -f, or use one of: {known}" if known else "pass one with task: Embeddings with -f"
        raise InputError(f"--screen: no JudgeModel is named {name}; {fix}")
    try:
        manifests.resolve(with_screen(policy, Screen(model_ref=Reference(name=name))))
    except InputError as error:
        _, of_screen, why = str(error).partition("spec.judge.screen.modelRef.name: ")
        if of_screen and given is not None:
            raise InputError(f"--screen: {why}") from error
        raise
    return models[name]


def with_screen(policy: JudgePolicy, screen: Screen | None) -> JudgePolicy:
    if policy.spec.judge is None:
        return policy
    judge = policy.spec.judge.model_copy(update={"screen": screen})
    return policy.model_copy(update={"spec": policy.spec.model_copy(update={"judge": judge})})
