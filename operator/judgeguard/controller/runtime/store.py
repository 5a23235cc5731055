"""The controller's view of the cluster: fed by watches, by its own writes, and by a full list now and then."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from judgeguard.accounting.shelf import Shelf
from judgeguard.api import names
from judgeguard.api.approval import JudgeApproval
from judgeguard.api.base import Json
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.errors import describe
from judgeguard.api.mandate import JudgeMandate
from judgeguard.api.model import JudgeModel
from judgeguard.api.policy import JudgePolicy
from judgeguard.api.revision import JudgeRevision
from judgeguard.api.suspension import JudgeSuspension
from judgeguard.controller.runtime import views
from judgeguard.kube import kinds
from judgeguard.kube.client import Kube
from judgeguard.kube.kinds import Kind

log = logging.getLogger(__name__)
T = TypeVar("T")
# Longer than a watch can lag before it times out.
BURIED_SECONDS = 600


class Table(Generic[T]):
    def __init__(
        self,
        kind: Kind,
        parse: Callable[[Json], T],
        *,
        labels: str = "",
        relist_seconds: float = 120,
        tag: Callable[[T], str | None] = lambda _: None,
    ) -> None:
        self.kind = kind
        self.labels = labels
        self.relist_seconds = relist_seconds
        self.on_change: Callable[[str, str, T | None, T | None], None] = lambda *_: None
        self._parse = parse
        self._objects: dict[str, dict[str, T]] = {}
        self._tag = tag
        self._tagged: defaultdict[str, dict[tuple[str, str], T]] = defaultdict(dict)
        self._versions: dict[tuple[str, str], int] = {}
        self._uids: dict[tuple[str, str], str] = {}
        # The last version of each object that went, and when, by UID.
        self._buried: dict[str, tuple[int, float]] = {}
        self._touched: set[tuple[str, str]] | None = None

    def get(self, namespace: str, name: str) -> T | None:
        return self._objects.get(namespace, {}).get(name)

    def within(self, namespace: str) -> list[T]:
        return list(self._objects.get(namespace, {}).values())

    def tagged(self, tag: str) -> list[T]:
        """Across namespaces, without a look at the others."""
        return list(self._tagged.get(tag, {}).values())

    def __iter__(self) -> Iterator[T]:
        return iter([item for objects in self._objects.values() for item in objects.values()])

    def put(self, raw: Json) -> None:
        # The watch may deliver an older version after a list or one of our own writes has shown a newer one.
        if _version(raw) > self._versions.get(_key(raw), -1) and not self._is_buried(raw):
            self._set(_key(raw), raw)

    def deleted(self, raw: Json) -> None:
        if _version(raw) >= self._versions.get(_key(raw), -1):
            self.remove(*_key(raw))

    def remove(self, namespace: str, name: str) -> None:
        if uid := self._uids.pop((namespace, name), None):
            self._buried[uid] = self._versions[namespace, name], time.monotonic()
        self._set((namespace, name), None)

    def _is_buried(self, raw: Json) -> bool:
        grave = self._buried.get(raw["metadata"].get("uid", ""))
        # An object that only lost the label that we select by can come back.
        return grave is not None and (not self.labels or _version(raw) <= grave[0])

    async def relist(self, kube: Kube) -> None:
        """Catches what a watch missed: kopf reports no deletion that happened during a gap."""
        # What changes while the list is read is newer than the list.
        touched: set[tuple[str, str]] = set()
        self._touched = touched
        self._buried = {
            uid: grave for uid, grave in self._buried.items() if time.monotonic() - grave[1] < BURIED_SECONDS
        }
        unseen = set(self._versions)
        try:
            async for raw in kube.each(self.kind, labels=self.labels):
                unseen.discard(_key(raw))
                if _key(raw) not in touched and _version(raw) != self._versions.get(_key(raw)):
                    self._set(_key(raw), raw)
            for key in unseen - touched:
                self.remove(*key)
        finally:
            self._touched = None

    def _set(self, key: tuple[str, str], raw: Json | None) -> None:
        if self._touched is not None:
            self._touched.add(key)
        namespace, name = key
        try:
            new = None if raw is None else self._parse(raw)
        except ValidationError as error:
            log.error("%s %s/%s is unreadable: %s", self.kind.plural, namespace, name, "; ".join(describe(error)))
            # Taking it for deleted would roll a binding's pods out of their sidecar. Only a judge is safer gone.
            new = None if self.kind == kinds.MODELS else self.get(namespace, name)
        objects = self._objects.setdefault(namespace, {})
        old = objects.pop(name, None)
        self._versions.pop(key, None)
        self._uids.pop(key, None)
        if raw is not None and new is not None:
            objects[name], self._versions[key], self._uids[key] = new, _version(raw), raw["metadata"].get("uid", "")
        if not objects:
            del self._objects[namespace]
        self._retag(key, old, new)
        if new != old:
            self.on_change(namespace, name, old, new)

    def _retag(self, key: tuple[str, str], old: T | None, new: T | None) -> None:
        if old is not None and (tag := self._tag(old)):
            del self._tagged[tag][key]
        if new is not None and (tag := self._tag(new)):
            self._tagged[tag][key] = new


def _key(raw: Json) -> tuple[str, str]:
    return raw["metadata"].get("namespace", ""), raw["metadata"]["name"]


def _version(raw: Json) -> int:
    return int(raw["metadata"]["resourceVersion"])


class Store:
    def __init__(self) -> None:
        # Listed often, so that even a dead watch cannot keep a withdrawn judge approved.
        self.models = Table(kinds.MODELS, JudgeModel.from_stored, relist_seconds=4)
        self.mandates = Table(kinds.MANDATES, JudgeMandate.from_stored, relist_seconds=30)
        self.policies = Table(kinds.POLICIES, JudgePolicy.from_stored)
        self.bindings = Table(kinds.BINDINGS, _binding, tag=_promotion_source)
        self.revisions = Table(kinds.REVISIONS, JudgeRevision.from_stored)
        self.approvals = Table(kinds.APPROVALS, JudgeApproval.from_stored, relist_seconds=30)
        # Listed often too: one must be in force within seconds.
        self.suspensions = Table(kinds.SUSPENSIONS, JudgeSuspension.from_stored, relist_seconds=4)
        self.namespaces = Table(kinds.NAMESPACES, views.NamespaceView.of, relist_seconds=60)
        self.pods = Table(kinds.PODS, views.PodView.of, relist_seconds=300)
        self.config_maps = Table(kinds.CONFIG_MAPS, views.ConfigMapView.of, relist_seconds=300)
        self.jobs = Table(kinds.JOBS, views.JobView.of, labels=names.JOB_LABEL)
        self.job_templates = Table(kinds.CRON_JOBS, views.job_template, labels=f"{names.AGENT_EVALUATION_LABEL}=true")
        # No watch feeds these: the leader alone writes ledgers, and reads them once.
        self.books = Shelf()

    def tables(self) -> list[Table[Any]]:
        return [table for table in vars(self).values() if isinstance(table, Table)]

    def labels_of(self, namespace: str) -> dict[str, str]:
        view = self.namespaces.get("", namespace)
        return view.labels if view else {}

    def revision(self, namespace: str, policy: str, digest: str) -> JudgeRevision | None:
        """Only one whose content is what its digest says."""
        found = self.revisions.get(namespace, names.revision_name(policy, digest))
        return found if found and found.spec.digest == digest == found.spec.configuration.digest else None

    def bindings_of(self, namespace: str, policy: str) -> list[JudgeBinding]:
        """Those that list the policy, or still enforce it."""
        bindings = [b for b in self.bindings.within(namespace) if policy in policy_names(b)]
        return sorted(bindings, key=lambda binding: binding.name)

    def mandates_of(self, namespace: str) -> list[JudgeMandate]:
        """Those that select it, exempt or not, oldest first."""
        labels = self.labels_of(namespace)
        selecting = [mandate for mandate in self.mandates if mandate.spec.namespace_selector.matches(labels)]
        return sorted(selecting, key=lambda mandate: (mandate.metadata.creation_timestamp or "", mandate.name))

    def mandating(self, namespace: str, policy: str) -> list[JudgeMandate]:
        """Those that list the policy, or still enforce it."""
        return [mandate for mandate in self.mandates if names.qualified(namespace, policy) in mandate.policy_names()]

    def enforcers(self, namespace: str, policy: str) -> list[JudgeBinding]:
        """The policy's bindings, and a stand-in for each of its mandates."""
        mandates = sorted(self.mandating(namespace, policy), key=lambda mandate: mandate.name)
        return self.bindings_of(namespace, policy) + [mandate.stand_in(namespace) for mandate in mandates]

    def payer(self, namespace: str, policy: str) -> JudgeBinding | None:
        """The binding whose Secret a policy's evaluation uses, and whose usage shows its cost."""
        return min(self.bindings_of(namespace, policy), key=lambda b: not b.spec.credentials_secret_ref, default=None)

    def promoting_from(self, namespace: str) -> list[JudgeBinding]:
        return self.bindings.tagged(namespace)

    def pods_of_job(self, namespace: str, job: str) -> list[views.PodView]:
        return [pod for pod in self.pods.within(namespace) if pod.labels.get(names.JOB_LABEL) == job]


def _binding(raw: Json) -> JudgeBinding:
    """Without the earlier periods of a summary, which its book has, and which would be most of its size."""
    usage = raw.get("status", {}).get("usage") or {}
    if usage.get("asOf") and usage.get("history"):
        raw = raw | {"status": raw["status"] | {"usage": usage | {"history": []}}}
    return JudgeBinding.from_stored(raw)


def _promotion_source(binding: JudgeBinding) -> str | None:
    return source.namespace if (source := binding.spec.rollout.promoted_from) else None


def policy_names(binding: JudgeBinding) -> set[str]:
    return {entry.name for entry in binding.spec.policies} | {state.name for state in binding.status.own_policies}
