"""The real reconcilers on the real API server, stepped by hand. The test plays the users and the Jobs' pods."""

import base64
import contextlib

from judgeguard.api import names
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.ledger import JudgeLedger
from judgeguard.api.policy import JudgePolicy
from judgeguard.api.spec.evaluation import Case
from judgeguard.controller.binding.reconciler import BindingReconciler
from judgeguard.controller.books.books import Books
from judgeguard.controller.model import reconcile_model
from judgeguard.controller.policy.reconciler import PolicyReconciler
from judgeguard.controller.runtime.cluster import Cluster
from judgeguard.controller.runtime.queue import Key, Queue
from judgeguard.controller.runtime.store import Store
from judgeguard.kube import kinds
from judgeguard.kube.client import Kube, KubeError
from judgeguard.protocol.job_input import JobInput
from judgeguard.protocol.results import CaseResult, Sample, pack_results
from judgeguard.protocol.sidecar_config import OperatorLink, SidecarConfig
from tests.support import manifests, objects
from tests.support.books import take

LINK = OperatorLink(url="https://127.0.0.1:9", ca="authority")
MAX_ROUNDS = 6


class NarrowKube(Kube):
    """Lists only what belongs to one test, and notes each write that was stored."""

    def __init__(self, space):
        super().__init__(space.kube._api)
        self._namespace = space.name
        self.writes = []
        # The next write whose path has these words fails; if the flag is set, after it has taken effect.
        self.failure: tuple[str, bool] | None = None

    def each(self, kind, namespace="", *, labels="", **options):
        if kind in (kinds.MODELS, kinds.MANDATES, kinds.NAMESPACES):
            return super().each(kind, labels=f"kubernetes.io/metadata.name={self._namespace}", **options)
        if kind == kinds.LEDGERS:
            return super().each(kind, labels=f"{labels},{names.NAMESPACE_LABEL}={self._namespace}", **options)
        return super().each(kind, self._namespace, labels=labels, **options)

    async def _call(self, method, path, *arguments, **options):
        if method != "GET" and self.failure and self.failure[0] in path:
            (_, takes_effect), self.failure = self.failure, None
            if takes_effect:
                await self._call(method, path, *arguments, **options)
            raise KubeError(0, "refused by the test")
        reply = await super()._call(method, path, *arguments, **options)
        if method != "GET":
            self.writes.append(f"{method} {path}")
        return reply


class Operator:
    """For one policy, `banking`, and one binding, `agent`."""

    def __init__(self, space):
        self.space, self.kube = space, NarrowKube(space)
        self.restart()

    def restart(self):
        self.store = Store()
        self.cluster = Cluster(
            kube=self.kube, store=self.store, queue=Queue(), pods=objects.SETTINGS, link=lambda: LINK
        )
        self.books = Books(self.cluster, self.space.name)
        bindings = BindingReconciler(self.cluster, self.books)
        self.reconcilers = {"policy": PolicyReconciler(self.cluster), "binding": bindings}

    def judge_name(self, short="judge"):
        """JudgeModels have no namespace, so each test's carry its name."""
        return f"{self.space.name}-{short}"

    async def apply_model(self, short="judge", **spec):
        manifest = manifests.model(self.judge_name(short), **spec)
        manifest["metadata"]["labels"] = {"kubernetes.io/metadata.name": self.space.name}
        await self.space.apply(manifest)

    async def apply_policy(self, model="judge", annotations=None, **spec):
        manifest = manifests.policy(model=self.judge_name(model), **spec)
        manifest["metadata"]["annotations"] = annotations or {}
        await self.space.apply(manifest)

    async def apply_binding(self, **spec):
        await self.space.apply(manifests.binding(**spec))

    async def relist(self, *kinds_changed):
        for table in self.store.tables():
            if not kinds_changed or table.kind in kinds_changed:
                await table.relist(self.kube)

    async def reconcile(self, kind):
        """Returns the writes that it made. A refusal is one for the queue to try again."""
        self.kube.writes.clear()
        with self._retried():
            await self.reconcilers[kind].reconcile(
                Key(kind, self.space.name, {"policy": "banking", "binding": "agent"}[kind])
            )
        return list(self.kube.writes)

    @contextlib.contextmanager
    def _retried(self):
        try:
            yield
        except KubeError as error:
            if error.status != 403 and "refused by the test" not in str(error):
                raise

    async def reconcile_model(self, short="judge"):
        await reconcile_model(self.cluster, Key("model", "", self.judge_name(short)))

    async def settle(self, *kinds_changed):
        """Reconciles until a whole round writes nothing, which must come soon."""
        await self.relist(*kinds_changed)
        for _ in range(MAX_ROUNDS):
            if not (writes := await self.reconcile("policy") + await self.reconcile("binding")):
                return
        raise AssertionError(f"still writing at rest: {writes}")

    async def activate(self, marks=None, **binding):
        """A first revision, passed and in force. Returns its digest."""
        await self.apply_model()
        await self.apply_policy(marks=marks)
        await self.apply_binding(**binding)
        await self.settle()
        await self.finish(await self.running_job())
        await self.settle()
        return (await self.state()).active_digest

    async def policy(self):
        return JudgePolicy.from_stored(await self.space.get(kinds.POLICIES, "banking"))

    async def binding(self):
        return JudgeBinding.from_stored(await self.space.get(kinds.BINDINGS, "agent"))

    async def ledger(self):
        found = await self.space.kube.get(kinds.LEDGERS, "", f"binding.{self.space.name}.agent")
        return found and JudgeLedger.from_stored(found).spec

    async def take(self, *reports):
        return await take(self.books, *reports)

    async def write_books(self):
        await self.books.write((self.space.name, "agent"))
        await self.books.trim()

    async def state(self):
        return (await self.binding()).status.policy("banking")

    async def config(self):
        found = await self.space.get(kinds.CONFIG_MAPS, names.config_map_name("agent"))
        return found and SidecarConfig.model_validate_json(found["data"][names.CONFIG_FILE])

    async def enforced(self):
        return [policy.configuration.digest for policy in (await self.config()).policies]

    async def unfinished_jobs(self):
        """The input of each evaluation Job that has yet to hand in results, by the Job's name."""
        maps = {item["metadata"]["name"]: item for item in await self.space.all(kinds.CONFIG_MAPS)}
        jobs = [job["metadata"] for job in await self.space.all(kinds.JOBS)]
        return {
            name: JobInput.model_validate_json(maps[names.job_input_name(name)]["data"][names.CONFIG_FILE])
            for name in (job["name"] for job in jobs if names.POLICY_LABEL in job["labels"])
            if names.results_name(name, 0) not in maps
        }

    async def running_job(self):
        (job,) = (await self.unfinished_jobs()).items()
        return job

    async def finish(self, job, wrong=(), cases=manifests.CASES):
        """Stores a Job's results as the intake does. The cases whose ids are in `wrong` get the wrong verdict."""
        name, job_input = job
        results = []
        for index, case in enumerate(map(Case.from_json, cases)):
            flagged = (case.expected == "violating") != (case.id in wrong)
            sample = Sample(outcome="violated" if flagged else "passed", score=6 * flagged, units="0.2", calls=1)
            results.append(CaseResult.of(index, case, job_input.policy.configuration, [sample]))
        labels = {names.MANAGED_LABEL: "true", names.POLICY_LABEL: "banking", names.JOB_LABEL: name}
        metadata = {"name": names.results_name(name, 0), "namespace": self.space.name, "labels": labels}
        content = {names.RESULTS_FILE: base64.b64encode(pack_results(results)).decode()}
        await self.space.kube.create(kinds.CONFIG_MAPS, {"metadata": metadata, "binaryData": content})
