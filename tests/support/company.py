"""The controller on the real API server, over several namespaces. Only what its triggers wake is reconciled."""

import asyncio
import secrets

import pytest

from judgeguard.api import names
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.mandate import JudgeMandate
from judgeguard.controller.binding.reconciler import BindingReconciler
from judgeguard.controller.books.books import Books
from judgeguard.controller.mandate.reconciler import reconcile_mandate
from judgeguard.controller.policy.reconciler import PolicyReconciler
from judgeguard.controller.runtime.cluster import Cluster
from judgeguard.controller.runtime.queue import Queue
from judgeguard.controller.runtime.store import Store
from judgeguard.controller.runtime.triggers import Triggers
from judgeguard.injection.pod import inject
from judgeguard.kube import kinds
from judgeguard.kube.client import Kube
from judgeguard.protocol import compatibility
from tests.support import manifests, objects
from tests.support.control_plane import ENABLED, Space
from tests.support.reconcilers import LINK, Operator

OWNER = "company"
SOON = 5
MAX_RECONCILES = 200


@pytest.fixture(name="company")
async def company_fixture(kube):
    yield (company := Company(kube))
    # They have no namespace, and other tests' admission would see them.
    async for mandate in kube.each(kinds.MANDATES, labels=f"{OWNER}={company.name}"):
        await kube.delete(kinds.MANDATES, "", mandate["metadata"]["name"])


class SteppedQueue(Queue):
    """What is due soon is due now. `later` has the wait of the rest."""

    def __init__(self):
        self.due, self.later, self.urgent = {}, {}, set()

    def add(self, key, *, urgent=False):
        self.due[key] = None
        self.urgent |= {key} if urgent else set()

    def add_after(self, key, seconds):
        if seconds <= SOON:
            self.add(key)
        else:
            self.later[key] = min(seconds, self.later.get(key, seconds))


class CompanyKube(Kube):
    """Lists only what belongs to one test, and notes each write."""

    def __init__(self, company):
        super().__init__(company.kube._api)
        self._company, self.writes = company, []

    async def each(self, kind, namespace="", *, labels="", **options):
        if kind == kinds.LEDGERS:
            ours = f"{labels},{names.NAMESPACE_LABEL} in ({','.join(self._company.namespaces)})"
            async for item in super().each(kind, labels=ours, **options):
                yield item
            return
        cluster_wide = kind in (kinds.MODELS, kinds.MANDATES, kinds.NAMESPACES)
        labels = f"{OWNER}={self._company.name}" if cluster_wide else labels
        for name in [""] if cluster_wide else self._company.namespaces:
            async for item in super().each(kind, name, labels=labels, **options):
                yield item

    async def _call(self, method, path, *arguments, **options):
        reply = await super()._call(method, path, *arguments, **options)
        self.writes += [path] if method != "GET" else []
        return reply


class Company:
    """One mandate and one judge, both named `name`, with the policy `banking` in the namespace `security`."""

    def __init__(self, kube):
        self.kube, self.name, self.namespaces = kube, f"company-{secrets.token_hex(4)}", []
        self.restart()

    def restart(self):
        self.store, self.queue, self.narrow = Store(), SteppedQueue(), CompanyKube(self)
        Triggers(self.store, self.queue)
        parts = {"kube": self.narrow, "store": self.store, "queue": self.queue}
        self.cluster = Cluster(**parts, pods=objects.SETTINGS, link=lambda: LINK)
        self.books = Books(self.cluster, "default")
        self._reconcilers = {
            "namespace": lambda _: asyncio.sleep(0),
            "policy": PolicyReconciler(self.cluster).reconcile,
            "binding": BindingReconciler(self.cluster, self.books).reconcile,
            "mandate": lambda key: reconcile_mandate(self.cluster, key),
        }

    async def found(self, model=None, policy=None, **mandate):
        self.security = await self.namespace({})
        # For its hand on the evaluation Jobs there.
        self.jobs, self.policy = Operator(self.security), f"{self.security.name}/banking"
        await self.apply(manifests.model(self.name, **model or {}))
        await self.apply_policy(**policy or {})
        await self.apply_mandate(**mandate)

    async def namespace(self, labels):
        space = await Space.create(self.kube, labels | {OWNER: self.name})
        self.namespaces.append(space.name)
        return space

    async def tenant(self, **binding):
        """A selected namespace, whose binding has a policy that finds nothing."""
        space = await self.namespace(ENABLED | {"tier": self.name})
        await space.apply(manifests.detecting(detect={"words": ["zebra"]}, evaluation=None))
        await self.apply_binding(space, **binding)
        return space

    async def apply(self, manifest):
        await self.security.apply(manifest | {"metadata": manifest["metadata"] | {"labels": {OWNER: self.name}}})

    async def apply_policy(self, **spec):
        await self.security.apply(manifests.policy(model=self.name, **spec))

    async def apply_mandate(self, suffix="", **spec):
        selector = {"namespaceSelector": {"matchLabels": {"tier": self.name}}}
        await self.apply(manifests.mandate(self.name + suffix, self.policy, **selector | spec))

    async def apply_binding(self, space, **spec):
        await space.apply(manifests.binding(**{"rollout": {"requireEvaluation": False}} | spec))

    async def start_pod(self, space, manifest=None):
        """With its sidecar running."""
        pod = await space.apply(inject(manifest or objects.pod(), await self.binding(space), objects.SETTINGS))
        sidecar = {"name": names.CONTAINER, "state": {"running": {}}, "image": "i", "imageID": "i"}
        await space.set_status(kinds.PODS, pod["metadata"]["name"], {"initContainerStatuses": [sidecar]})
        return pod

    async def settle(self):
        """Returns the writes that it took."""
        self.narrow.writes.clear()
        for table in self.store.tables():
            await table.relist(self.narrow)
        seen = {}
        for _ in range(MAX_RECONCILES):
            if not self.queue.due:
                return list(self.narrow.writes)
            del self.queue.due[key := next(iter(self.queue.due))]
            # A key that only waits for time to pass asks for itself again and again.
            if key.kind != "model" and seen.get(key) != len(self.narrow.writes):
                seen[key] = len(self.narrow.writes)
                await self._reconcilers[key.kind](key)
        raise AssertionError(f"still writing at rest: {self.narrow.writes[-6:]}")

    async def evaluate(self, wrong=()):
        """Plays the one Job that the policy's present revision needs."""
        await self.settle()
        await self.jobs.finish(await self.jobs.running_job(), wrong)
        return await self.settle()

    async def status(self, suffix=""):
        return JudgeMandate.from_stored(await self.kube.get(kinds.MANDATES, "", self.name + suffix)).status

    async def counts(self):
        status = await self.status()
        return {name: n for name in ("covered", "pending", "uncovered", "exempt") if (n := getattr(status, name))}

    async def binding(self, space):
        return JudgeBinding.from_stored(await space.get(kinds.BINDINGS, "agent"))

    async def file(self, space, name=None):
        return (await space.get(kinds.CONFIG_MAPS, name or names.config_map_name("agent")))["data"][names.CONFIG_FILE]

    async def config(self, space, name=None):
        return compatibility.read(await self.file(space, name))[0]

    async def enforced(self, space):
        """The digest of the mandated policy, as that namespace's sidecars have it."""
        policies = (await self.config(space)).policies
        return next((policy.configuration.digest for policy in policies if policy.name == self.policy), None)
