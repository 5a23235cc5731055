"""Whether a revision's judge may be called now. Every path to a judge goes through `callable_policy`."""

from judgeguard.api.allowlist import ModelReason, Objection, unusable
from judgeguard.api.configuration import Configuration
from judgeguard.controller.runtime.store import Store
from judgeguard.protocol.sidecar_config import ResolvedPolicy


def callable_policy(
    store: Store, namespace: str, name: str, configuration: Configuration, *, judge: str | None
) -> tuple[ResolvedPolicy, Objection | None]:
    if configuration.judge is None:
        return ResolvedPolicy.of(name, configuration, None), None
    judge = judge or ""
    model = store.models.get("", judge)
    refusal = unusable(judge, model, store.labels_of(namespace))
    if model and not refusal and model.spec.identity() != configuration.judge:
        # An identity is immutable, but the object can be deleted and made anew.
        message = f"JudgeModel {judge} is no longer the judge that this revision was made for"
        refusal = Objection(ModelReason.REPLACED, message)
    if model is None or refusal:
        return ResolvedPolicy(name=name, configuration=configuration, model_name=judge, withdrawn=True), refusal
    return ResolvedPolicy.of(name, configuration, model), None
