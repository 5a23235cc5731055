"""Moves a revision's evaluation one step on: starts a Job, reads its results, holds them against the marks."""

import asyncio
from datetime import datetime

from judgeguard import clock
from judgeguard.api import names
from judgeguard.api.base import seconds
from judgeguard.api.errors import InputError
from judgeguard.api.revision import JudgeRevision, JudgeRevisionStatus, Run
from judgeguard.api.status.evidence import Comparison
from judgeguard.controller import attempts
from judgeguard.controller.attempts import Setback
from judgeguard.controller.policy import eval_job, runs
from judgeguard.controller.policy.eval_job import Task
from judgeguard.controller.policy.shared_runs import SharedRuns
from judgeguard.controller.runtime.cluster import Cluster
from judgeguard.controller.runtime.queue import Key
from judgeguard.evaluation.assessment import compare, summarize
from judgeguard.kube.results import read_shards, results_hash
from judgeguard.protocol.results import CaseResult, merge_shards


class Evaluator:
    def __init__(self, cluster: Cluster, policy: Key, now: datetime) -> None:
        self._cluster = cluster
        self._policy = policy
        self._namespace = policy.namespace
        self._now = now

    async def gate(self, task: Task, *, rerun: str, in_force: list[JudgeRevision]) -> JudgeRevisionStatus:
        """The evaluation that decides whether the revision may be activated."""
        status = task.revision.status
        # Taking the annotation away is no request to run again.
        rerun = rerun or (status.evaluation.rerun if status.evaluation else "")
        last, key = status.evaluation, runs.key_of(task, rerun)
        run = await self._share(task, last, key=key, rerun=rerun, in_force=in_force)
        run = run or await self._advance(task, last, key=key, rerun=rerun)
        if run.settled:
            known = {comparison.digest: comparison for comparison in run.comparisons if comparison.compared}
            comparisons = [known.get(other.spec.digest) or await self._compare(run, other) for other in in_force]
            run = run.model_copy(update={"comparisons": comparisons or run.comparisons})
            if run.phase == "Passed" and any(runs.spoiled_by_outage(each, task.evaluation) for each in comparisons):
                cause = Setback("the judge did not answer enough cases to rule out regressions")
                run = runs.give_up(run, cause, self._now)
        update = {"evaluation": run, "previous": None if run.settled else status.settled()}
        # A result that is newer than the last scheduled one answers it.
        fresh = run.settled and run.job != getattr(status.settled(), "job", None)
        return status.model_copy(update=update | ({"drift": None, "recheck": None} if fresh else {}))

    async def recheck(self, task: Task, every: str, *, rerun: str) -> JudgeRevisionStatus:
        """The scheduled evaluation of an active revision. It raises a condition, and never deactivates anything."""
        status = task.revision.status
        first, last = status.settled(), status.recheck
        if first is None:
            return status
        ended = (last or first).finished_at or ""
        wait = None if last and not (last.settled or last.stalled) else seconds(every) - clock.since(ended, self._now)
        if self._cluster.queue.is_due(self._policy, wait):
            occasion = ended
        elif last and not last.settled:
            occasion = last.rerun
        else:
            return status
        run = await self._advance(task, last, key=runs.key_of(task, occasion + rerun), rerun=occasion)
        if not run.settled:
            return status.model_copy(update={"recheck": run})
        comparison = await self._compare(run, task.revision)
        run = run.model_copy(update={"comparisons": [comparison]})
        return status.model_copy(update={"recheck": run, "drift": runs.drift(run, comparison, task.evaluation)})

    async def _share(
        self, task: Task, last: Run | None, *, key: str, rerun: str, in_force: list[JudgeRevision]
    ) -> Run | None:
        """A run that waits for another namespace's result, or has just taken it. None leaves it to `_advance`."""
        shared = SharedRuns(self._cluster, self._policy, self._now)
        if last and last.key == key:
            run = await shared.follow(task, last) if last.shared_from and last.phase == "Running" else None
            return await self._assess(task, run) if run and run.results_hash else run
        # Whoever sets the annotation wants the judge asked again.
        if (last and last.rerun != rerun) or not (namespace := shared.expected_from(task, in_force)):
            return None
        # Stored before anything is copied under its name, so that no Job of that name can meet the copies.
        return runs.wait_for(runs.begin(task, key=key, rerun=rerun, last=last, now=self._now), namespace)

    async def _advance(self, task: Task, run: Run | None, *, key: str, rerun: str) -> Run:
        if run and run.shared_from and run.phase == "Running":
            run = run.model_copy(update={"message": f"Namespace {run.shared_from} had no result to share."})
        elif run and run.key == key:
            if run.phase == "Running":
                run = await self._observe(task, run)
            elif run.settled and run.marks != task.evaluation.marks():
                run = await self._assess(task, run)
            if run.phase != "CouldNotEvaluate":
                return run
            if not self._cluster.queue.is_due(self._policy, attempts.retry_in(run, self._now)):
                return run
        cluster, run = self._cluster, runs.begin(task, key=key, rerun=rerun, last=run, now=self._now)
        await cluster.create(cluster.store.config_maps, eval_job.input_config_map(task, run, cluster.link()))
        await cluster.create(cluster.store.jobs, eval_job.job(task, run, cluster.pods))
        return run

    async def _observe(self, task: Task, run: Run) -> Run:
        store, namespace = self._cluster.store, self._namespace
        job = store.jobs.get(namespace, run.job)
        handed_in = all(store.config_maps.get(namespace, names.results_name(run.job, n)) for n in range(run.shards))
        if handed_in or (job and job.complete):
            return await self._assess(task, run)
        cause = attempts.setback(job, store.pods_of_job(namespace, run.job))
        return runs.give_up(run, cause, self._now) if cause else run

    async def _assess(self, task: Task, run: Run) -> Run:
        shards, marks = await read_shards(self._cluster.kube, self._namespace, run), task.evaluation.marks()
        try:
            if shards is None:
                raise InputError("its results are missing or were altered")
            results = await asyncio.to_thread(merge_shards, shards)
            if task.cases.count not in (None, len(results)):
                raise InputError(f"it judged {len(results)} of {task.cases.count} cases")
        except InputError as error:
            return runs.give_up(run, Setback(str(error)), self._now)
        summary = await asyncio.to_thread(summarize, results, marks, task.policy.configuration)
        # A shared result was paid for where it was measured.
        usage = [] if run.shared_from else runs.cost_of(results, task.policy)
        found = {"marks": marks, "results_hash": results_hash(shards), "usage": usage}
        return runs.conclude(run.model_copy(update=found), summary, self._now)

    async def _compare(self, run: Run, other: JudgeRevision) -> Comparison:
        results, earlier = await self._results(run), await self._results(other.status.settled())
        return await asyncio.to_thread(compare, results, earlier, digest=other.spec.digest)

    async def _results(self, run: Run | None) -> list[CaseResult]:
        shards = await read_shards(self._cluster.kube, self._namespace, run) if run else None
        return await asyncio.to_thread(merge_shards, shards) if shards else []
