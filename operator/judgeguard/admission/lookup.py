"""What admission decides on. A watch may lag behind the apply that made a pod, so none lets it go unguarded."""

import asyncio
import time
from collections import OrderedDict
from functools import lru_cache, partial
from math import inf

from judgeguard.admission.selector_edits import SelectorEdits
from judgeguard.api import names
from judgeguard.api.approval import JudgeApproval
from judgeguard.api.base import Json
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.mandate import JudgeMandate
from judgeguard.api.model import JudgeModel
from judgeguard.api.policy import JudgePolicy
from judgeguard.api.revision import JudgeRevision
from judgeguard.kube import kinds
from judgeguard.kube.binding_table import BindingTable
from judgeguard.kube.client import Kube, tolerate
from judgeguard.kube.shared_read import SharedRead
from judgeguard.kube.watch import Watch

# Namespaces come and go. One that is forgotten only costs its next pod a read.
MAX_NAMESPACES = 2048
# How long after its review an edit may be stored and not yet delivered by the watch.
DOUBT_SECONDS = 3


class Lookup:
    def __init__(self, kube: Kube, selector_edits: SelectorEdits | None = None) -> None:
        self._kube, self._selector_edits = kube, selector_edits
        self._reads = lru_cache(MAX_NAMESPACES)(
            lambda namespace: SharedRead(partial(self._read_bindings, namespace), list[JudgeBinding]())
        )
        self._bindings = BindingTable(self._parse)
        self._binding_watch, self._mandates = (
            Watch(kube, self._bindings),
            SharedRead(self.mandates, list[JudgeMandate]()),
        )
        # By namespace and name, when this replica reviewed a binding's edit.
        self._edited: OrderedDict[tuple[str, str], float] = OrderedDict()

    async def watch(self) -> None:
        """Until cancelled. Without it, every answer is read from the API server."""
        await self._binding_watch.run()

    def expect_edit(self, namespace: str, binding: str) -> None:
        self._edited.pop((namespace, binding), None)
        self._edited[namespace, binding] = time.monotonic()
        while not self._is_in_doubt(*next(iter(self._edited))):
            self._edited.popitem(last=False)

    async def expect_selector(self) -> None:
        """Before a binding or a mandate is let in with a podSelector that it did not have."""
        if self._selector_edits:
            await self._selector_edits.announce()

    @property
    def kube(self) -> Kube:
        return self._kube

    async def models(self) -> list[JudgeModel]:
        return [JudgeModel.from_stored(item) async for item in self._kube.each(kinds.MODELS)]

    async def mandates(self) -> list[JudgeMandate]:
        # Where CRDs are installed apart from the chart, this one may come later than the operator that knows it.
        with tolerate(404):
            return [JudgeMandate.from_stored(item | {"status": {}}) async for item in self._kube.each(kinds.MANDATES)]
        return []

    async def may_require_binding(self, labels: dict[str, str]) -> bool:
        """Whether a mandate does for a pod with these labels, anywhere. It may have been deleted since."""
        mandates = await self._mandates.since(await self._selector_edits.settled_at() if self._selector_edits else inf)
        return any(mandate.requires_binding(labels) for mandate in mandates)

    async def policies(self, namespace: str, wanted: set[str]) -> list[JudgePolicy]:
        found = await asyncio.gather(*(self._kube.get(kinds.POLICIES, namespace, name) for name in wanted))
        return [JudgePolicy.from_stored(item) for item in found if item]

    async def namespace_metadata(self, namespace: str) -> Json:
        found = await self._kube.get(kinds.NAMESPACES, "", namespace)
        return dict(found["metadata"]) if found else {}

    async def namespace_labels(self, namespace: str) -> dict[str, str]:
        return dict((await self.namespace_metadata(namespace)).get("labels", {}))

    async def approvals(self, namespace: str) -> list[JudgeApproval]:
        return [JudgeApproval.from_stored(item) async for item in self._kube.each(kinds.APPROVALS, namespace)]

    async def revision(self, namespace: str, policy: str, digest: str) -> JudgeRevision | None:
        found = await self._kube.get(kinds.REVISIONS, namespace, names.revision_name(policy, digest))
        return JudgeRevision.from_stored(found) if found and found["spec"]["digest"] == digest else None

    async def may(self, user: Json, permission: Json) -> bool:
        who: Json = {
            "user": user["username"],
            **{key: user[key] for key in ("uid", "groups", "extra") if key in user},
        }
        review = await self._kube.create(
            kinds.ACCESS_REVIEWS, {"metadata": {}, "spec": who | {"resourceAttributes": permission}}
        )
        return bool(review["status"]["allowed"])

    def last_read(self, namespace: str) -> list[JudgeBinding]:
        """Of any age, so never a reason to refuse a pod or to let it start unguarded."""
        return self._reads(namespace).last

    def watched(self, namespace: str, labels: dict[str, str]) -> list[JudgeBinding] | None:
        """Those that select these labels, as of a moment ago. None while the watch is down."""
        return self._bindings.selecting(namespace, labels) if self._binding_watch.is_current else None

    async def bindings(self, namespace: str) -> list[JudgeBinding]:
        """As of a moment after the call."""
        return await self._reads(namespace).since(inf)

    async def bindings_for(
        self, namespace: str, labels: dict[str, str], *, all_announce: bool = True
    ) -> list[JudgeBinding]:
        """All that may select a pod with those labels. There is no read if the watch shows just one.

        The pod is then guarded, whatever a lagging watch hides, and the controller rolls it if its binding has changed.
        A pod that none selects has no such excuse. It takes an exact read, which stands until a replica announces a new
        selector.
        """
        selecting = self.watched(namespace, labels)
        if selecting == [] and self._selector_edits and all_announce:
            known = await self._reads(namespace).since(await self._selector_edits.settled_at())
            if not any(binding.spec.pod_selector.matches(labels) for binding in known):
                return []
        if selecting and len(selecting) == 1:
            if not self._is_in_doubt(namespace, name := selecting[0].name):
                return selecting
            found = await self._kube.get(kinds.BINDINGS, namespace, name, metadata_only=True)
            if found and _is_edition(selecting[0], found):
                return selecting
        return await self.bindings(namespace)

    def _is_in_doubt(self, namespace: str, name: str) -> bool:
        return time.monotonic() - self._edited.get((namespace, name), -DOUBT_SECONDS) < DOUBT_SECONDS

    async def _read_bindings(self, namespace: str) -> list[JudgeBinding]:
        # A status can be large and changes all the time, so first ask only whether a spec has changed.
        last = {binding.name: binding for binding in self.last_read(namespace)}
        listed = [raw async for raw in self._kube.each(kinds.BINDINGS, namespace, metadata_only=True)]
        known = [self._known(raw, last.get(raw["metadata"]["name"])) for raw in listed]
        if all(known):
            return list(filter(None, known))
        return [self._parse(raw) async for raw in self._kube.each(kinds.BINDINGS, namespace)]

    def _known(self, raw: Json, other: JudgeBinding | None = None) -> JudgeBinding | None:
        watched = self._bindings.get(raw["metadata"]["namespace"], raw["metadata"]["name"])
        return next((each for each in (watched, other) if each and _is_edition(each, raw)), None)

    def _parse(self, raw: Json) -> JudgeBinding:
        """Its spec alone."""
        metadata = {key: raw["metadata"][key] for key in ("namespace", "name", "uid", "generation")}
        return self._known(raw) or JudgeBinding.from_stored(raw | {"metadata": metadata, "status": {}})


def _is_edition(binding: JudgeBinding, raw: Json) -> bool:
    """Whether it has that object's spec."""
    return (binding.metadata.uid, binding.metadata.generation) == (
        raw["metadata"]["uid"],
        raw["metadata"]["generation"],
    )
