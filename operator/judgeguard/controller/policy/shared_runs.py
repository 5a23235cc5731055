"""Lets a namespace take the result of a trusted one that measured the same thing, in place of a Job of its own.

Whoever can run pods in a namespace can tamper with its Jobs. So results only ever flow out of the namespaces that the
platform team answers for, and never into them.
"""

import asyncio
import base64
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from judgeguard import clock
from judgeguard.api import names
from judgeguard.api.base import Json, seconds
from judgeguard.api.errors import InputError
from judgeguard.api.revision import JudgeRevision, Run
from judgeguard.controller.policy import runs
from judgeguard.controller.policy.eval_job import Task
from judgeguard.controller.runtime.cluster import Cluster
from judgeguard.controller.runtime.queue import Key
from judgeguard.kube.results import read_shards, results_hash
from judgeguard.protocol.results import pack_results, unpack_results

# A sync from Git edits namespaces in no useful order. This is how long the trusted one may come after the others.
GRACE_SECONDS = 15
# Between looks at the other namespace. They write nothing, and grow rarer as the wait goes on.
MIN_PAUSE, MAX_PAUSE = 1, 30


class SharedRuns:
    def __init__(self, cluster: Cluster, policy: Key, now: datetime) -> None:
        self._cluster, self._store, self._policy, self._now = cluster, cluster.store, policy, now

    def expected_from(self, task: Task, in_force: Sequence[JudgeRevision]) -> str | None:
        """A trusted namespace that has the result, is getting it, or has been in step with this one and may follow."""
        if not self._has_used_its_credentials(task):
            return None
        if offer := self._offer(task):
            return offer[0]
        digests = {revision.spec.digest for revision in (task.revision, *in_force)}
        return next((each.namespace for each in self._trusted() if each.spec.digest in digests), None)

    async def follow(self, task: Task, run: Run) -> Run | None:
        """The waiting run: with a `results_hash` once the results are copied here. None if it is to wait no longer."""
        namespace, theirs = self._offer(task) or (run.shared_from, None)
        if namespace and theirs and theirs.settled:
            return await self._copy(task, run, namespace, theirs)
        patience = seconds(task.evaluation.deadline) if theirs else GRACE_SECONDS
        if (waited := clock.since(run.started_at, self._now)) >= patience:
            return None
        self._cluster.queue.add_after(self._policy, min(max(waited / 10, MIN_PAUSE), MAX_PAUSE))
        return runs.wait_for(run, namespace or "")

    def _trusted(self) -> list[JudgeRevision]:
        trusted = self._cluster.shared_from | {
            policy.namespace for mandate in self._store.mandates for policy in mandate.spec.policies
        }
        if self._policy.namespace in trusted:
            return []
        return [revision for namespace in sorted(trusted) for revision in self._store.revisions.within(namespace)]

    def _offer(self, task: Task) -> tuple[str, Run] | None:
        offers = [
            (revision.namespace, run)
            for revision in self._trusted()
            if revision.spec.digest == task.revision.spec.digest == revision.spec.configuration.digest
            if (run := revision.status.evaluation) and run.phase != "CouldNotEvaluate"
            # A namespace may have taken another's result before it was trusted itself.
            if not (run.shared_from or revision.status.drift)
            # Its key is made of the cases and the samples.
            if run.key == runs.key_of(replace(task, revision=revision), run.rerun)
        ]
        return max(offers, key=lambda offer: (offer[1].settled, offer[1].finished_at or ""), default=None)

    def _has_used_its_credentials(self, task: Task) -> bool:
        """Only a Job shows that a key or an identity works here. Else a good revision could give way to 503s."""
        payer = self._store.payer(self._policy.namespace, self._policy.name)
        enforced = [state for state in payer.status.own_policies if state.active_digest] if payer else []
        models = (self._store.models.get("", name or "") for each in enforced for name in (each.judge, each.embedder))
        used = [model.spec.credential_key or model.spec.workload_identity for model in models if model]
        needed = [*task.policy.needed_keys(), *task.policy.needed_identities().values()]
        return not enforced or all(each in used for each in needed)

    async def _copy(self, task: Task, run: Run, namespace: str, theirs: Run) -> Run | None:
        """Into this namespace, so that its reports and comparisons outlive the other's revision."""
        if (shards := await read_shards(self._cluster.kube, namespace, theirs)) is None:
            return None
        if task.cases.packed is None:
            try:
                shards = [await asyncio.to_thread(_without_text, shard) for shard in shards]
            except InputError:
                return None
        labels = {names.MANAGED_LABEL: "true", names.POLICY_LABEL: task.policy.name, names.JOB_LABEL: run.job}
        common: Json = {"namespace": task.revision.namespace, "labels": labels}
        common |= {"ownerReferences": [task.revision.owner_reference()]}
        for number, shard in enumerate(shards):
            metadata = common | {"name": names.results_name(run.job, number)}
            content = {names.RESULTS_FILE: base64.b64encode(shard).decode()}
            body = {"metadata": metadata, "immutable": True, "binaryData": content}
            await self._cluster.create(self._store.config_maps, body)
        taken = {"shared_from": namespace, "shards": len(shards), "results_hash": results_hash(shards)}
        # A schedule counts from when the judge was measured.
        return run.model_copy(update=taken | {"finished_at": theirs.finished_at})


def _without_text(shard: bytes) -> bytes:
    """For cases that are known by their checksum alone: to know that is not to have the right to read them."""
    results = [
        result.model_copy(
            update={
                "id": None,
                "content": "",
                "samples": [sample.model_copy(update={"reason": None}) for sample in result.samples],
            }
        )
        for result in unpack_results(shard)
    ]
    return pack_results(results)
