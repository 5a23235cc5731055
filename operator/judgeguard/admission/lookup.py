"""Reads that admission decides on. A cache may lag behind the apply that made the pod, so none lets it go unguarded."""

import asyncio
import time
from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache

from judgeguard.api import names
from judgeguard.api.approval import JudgeApproval
from judgeguard.api.base import Json
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.mandate import JudgeMandate
from judgeguard.api.model import JudgeModel
from judgeguard.api.policy import JudgePolicy
from judgeguard.api.revision import JudgeRevision
from judgeguard.kube import kinds
from judgeguard.kube.client import Kube, tolerate

# Namespaces come and go. One that is forgotten only costs its next pod a read.
MAX_NAMESPACES = 2048


@dataclass
class _Read:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    started_at: int = 0
    bindings: list[JudgeBinding] = field(default_factory=list)


@dataclass
class _Memory:
    bindings: list[JudgeBinding] = field(default_factory=list)
    # By whether they ask the API server's cache.
    reads: defaultdict[bool, _Read] = field(default_factory=lambda: defaultdict(_Read))


class Lookup:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._memory = lru_cache(MAX_NAMESPACES)(lambda namespace: _Memory())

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
        return self._memory(namespace).bindings

    async def bindings(self, namespace: str) -> list[JudgeBinding]:
        """As of a moment after the call."""
        return await self._shared_read(namespace, cached=False)

    async def bindings_for(self, namespace: str, labels: dict[str, str]) -> list[JudgeBinding]:
        """The same for a pod with those labels, but cheaper when one binding selects it.

        An exact list costs the API server more than the pod does. Its cache only suggests a binding, which is then read
        exactly. All that a lagging cache can hide is a second binding, and the pod is guarded by the first.
        """
        suggested = await self._shared_read(namespace, cached=True)
        selecting = [binding for binding in suggested if binding.spec.pod_selector.matches(labels)]
        if len(selecting) == 1:
            found = await self._kube.get(kinds.BINDINGS, namespace, selecting[0].name, metadata_only=True)
            if found and _edition(found) in _by_edition(selecting):
                return selecting
        return await self.bindings(namespace)

    async def _shared_read(self, namespace: str, *, cached: bool) -> list[JudgeBinding]:
        """In a burst of pods, one read serves all that arrived before it began."""
        asked_at, memory = time.monotonic_ns(), self._memory(namespace)
        read = memory.reads[cached]
        async with read.lock:
            if read.started_at <= asked_at:
                started_at = time.monotonic_ns()
                read.bindings = memory.bindings = await self._read_bindings(namespace, cached=cached)
                read.started_at = started_at
            return read.bindings

    async def _read_bindings(self, namespace: str, *, cached: bool) -> list[JudgeBinding]:
        # A status can be large and changes all the time, so first ask only whether a spec has changed.
        known = _by_edition(self.last_read(namespace))
        listed = self._kube.each(kinds.BINDINGS, namespace, metadata_only=True, cached=cached)
        if {_edition(item) async for item in listed} == known.keys():
            return list(known.values())
        return [
            known.get(_edition(item)) or JudgeBinding.from_stored(item | {"status": {}})
            async for item in self._kube.each(kinds.BINDINGS, namespace, cached=cached)
        ]


def _edition(raw: Json) -> tuple[str, int]:
    """Names a spec."""
    return raw["metadata"]["uid"], raw["metadata"]["generation"]


def _by_edition(bindings: list[JudgeBinding]) -> dict[tuple[str, int], JudgeBinding]:
    return {(binding.metadata.uid, binding.metadata.generation): binding for binding in bindings}
