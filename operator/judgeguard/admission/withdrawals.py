"""Warns whoever takes a JudgeModel away of the bindings that enforce it. It never refuses: the judge may be unsafe."""

import asyncio
from contextlib import suppress

from judgeguard.api.base import Json
from judgeguard.api.model import JudgeModel
from judgeguard.kube import kinds
from judgeguard.kube.client import Kube, KubeError

# Well inside the webhook's timeout, so that a large fleet gets a partial warning and not none.
SEARCH_SECONDS = 3
MAX_NAMED = 10
_CONSEQUENCE = {
    "Verdicts": "their checks will follow each policy's onError, which by default refuses calls. "
    "Move them first with: judgeguard replace-judge {name} NEW",
    "Embeddings": "their screens will hand every text to the judge, which costs more and is slower",
}


async def warnings_for(kube: Kube, request: Json) -> list[str]:
    old = JudgeModel.from_stored(request["oldObject"])
    new = JudgeModel.from_stored(request["object"]) if request.get("object") else None
    stays = new if new and new.spec.approved else None
    if not old.spec.approved or (stays and stays.spec.namespace_selector == old.spec.namespace_selector):
        return []
    losing: list[str] = []
    complete = False
    with suppress(TimeoutError, KubeError):
        async with asyncio.timeout(SEARCH_SECONDS):
            await _find(kube, old, stays, losing)
            complete = True
    if not losing:
        return [] if complete else [f"not every binding could be checked: some may enforce {old.name}"]
    count = f"{'' if complete else 'at least '}{len(losing):,} binding{'s' * (len(losing) > 1)}"
    named = ", ".join(losing[:MAX_NAMED]) + (f" and {len(losing) - MAX_NAMED:,} more" * (len(losing) > MAX_NAMED))
    consequence = _CONSEQUENCE[old.spec.task].format(name=old.name)
    return [f"JudgeModel {old.name} is still in force in {count}: {named}", consequence]


async def _find(kube: Kube, old: JudgeModel, stays: JudgeModel | None, losing: list[str]) -> None:
    """Reads the bindings themselves, as the model's own status lags. Parsing each would hold up pods' admission."""
    left_out = None
    if stays:
        before, after = old.spec.namespace_selector, stays.spec.namespace_selector
        left_out = {
            each["metadata"]["name"]
            async for each in kube.each(kinds.NAMESPACES, metadata_only=True)
            if before.matches(labels := each["metadata"].get("labels", {})) and not after.matches(labels)
        }
    async for binding in kube.each(kinds.BINDINGS):
        metadata, states = binding["metadata"], binding.get("status", {}).get("policies", [])
        if (left_out is None or metadata["namespace"] in left_out) and any(
            state.get("activeDigest") and old.name in (state.get("judge"), state.get("embedder")) for state in states
        ):
            losing.append(f"{metadata['namespace']}/{metadata['name']}")
