"""Whether a revision's models may be called now. Every path to one goes through `callable_policy`."""

from judgeguard.api.configuration import Configuration
from judgeguard.api.model import JudgeIdentity, JudgeModel, ModelTask
from judgeguard.api.rules.allowlist import ModelReason, Objection, unusable
from judgeguard.controller.runtime.store import Store
from judgeguard.protocol.sidecar_config import Embedder, ResolvedPolicy


def callable_policy(
    store: Store, namespace: str, name: str, configuration: Configuration, *, judge: str | None, embedder: str | None
) -> tuple[ResolvedPolicy, Objection | None]:
    """The objection is to its judge if the policy is `withdrawn`, and otherwise to its screen's embedder."""
    if configuration.judge is None:
        return ResolvedPolicy.of(name, configuration, None), None
    model, refusal = _callable(store, namespace, judge or "", configuration.judge, "Verdicts")
    if model:
        policy = ResolvedPolicy.of(name, configuration, model)
    else:
        policy = ResolvedPolicy(name=name, configuration=configuration, model_name=judge or "", withdrawn=True)
    if configuration.screen is None:
        return policy, refusal
    model, objection = _callable(store, namespace, embedder or "", configuration.screen.embedder, "Embeddings")
    found = Embedder.of(model) if model else Embedder(name=embedder or "", withdrawn=True)
    return policy.screened_by(found), refusal or objection


def _callable(
    store: Store, namespace: str, name: str, identity: JudgeIdentity, task: ModelTask
) -> tuple[JudgeModel | None, Objection | None]:
    model = store.models.get("", name)
    refusal = unusable(name, model, store.labels_of(namespace), task)
    if model and not refusal and model.spec.identity() != identity:
        # An identity is immutable, but the object can be deleted and made anew.
        role = "judge" if task == "Verdicts" else "embedder"
        message = f"JudgeModel {name} is no longer the {role} that this revision was made for"
        refusal = Objection(ModelReason.REPLACED, message)
    return None if refusal else model, refusal
