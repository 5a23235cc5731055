"""Runs the Jobs that the agent's gate asks for, and clears away the rest."""

from datetime import datetime

from judgeguard import clock
from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.spec.agent_evaluation import AgentEvaluation
from judgeguard.api.status.agent_evaluation import AgentEvaluationStatus, AgentRun
from judgeguard.controller import attempts
from judgeguard.controller.attempts import Setback
from judgeguard.controller.binding import agent_job, sidecar_config
from judgeguard.controller.binding.gates import agent
from judgeguard.controller.binding.gates.candidate import Ruling
from judgeguard.controller.runtime.cluster import Cluster
from judgeguard.controller.runtime.queue import Key
from judgeguard.kube.client import KubeError
from judgeguard.protocol.sidecar_config import ResolvedPolicy, SidecarConfig


class AgentRuns:
    def __init__(self, cluster: Cluster, key: Key, binding: JudgeBinding, now: datetime) -> None:
        self._cluster = cluster
        self._store = cluster.store
        self._key = key
        self._binding = binding
        self._now = now

    async def apply(self, rulings: list[Ruling]) -> tuple[list[Ruling], AgentEvaluationStatus | None]:
        binding, gate, status, hold = self._binding, self._binding.spec.rollout.agent_evaluation, None, None
        if gate:
            template = self._store.job_templates.get(binding.namespace, gate.cron_job_ref.name)
            plan, last = agent.plan(binding, gate, template, rulings), binding.status.agent_evaluation
            baseline, governed = (last.baseline_run, last.governed_run) if last else (None, None)
            if isinstance(plan, agent.AgentPlan):
                baseline = await self._advance(gate, plan.template, "baseline", [], plan.baseline_key, baseline)
                governed = await self._advance(
                    gate, plan.template, "governed", plan.judging, plan.governed_key, governed
                )
                status, hold = agent.assess(binding, gate, plan, baseline, governed)
            else:
                runs = {"baseline_run": self._cancel(baseline), "governed_run": self._cancel(governed)}
                status, hold = last and last.model_copy(update=runs), plan
        await self._delete_leftovers(status)
        return agent.holding(rulings, hold), status

    async def _advance(
        self,
        gate: AgentEvaluation,
        template: Json,
        view: str,
        policies: list[ResolvedPolicy],
        key: str,
        run: AgentRun | None,
    ) -> AgentRun:
        if run and run.key == key:
            run = self._observe(run)
            if not (run.error and self._cluster.queue.is_due(self._key, attempts.retry_in(run, self._now))):
                return run
        run = AgentRun(**attempts.following(run, key=key, owner=self._binding.name, purpose=view))
        cluster, binding = self._cluster, self._binding
        config = SidecarConfig.of(binding, policies, traffic="Evaluation", budget=None, operator=cluster.link())
        _, text = sidecar_config.render(cluster.store, binding.namespace, config)
        manifest = agent_job.job(template, name=run.job, view=view, binding=binding, gate=gate, settings=cluster.pods)
        try:
            metadata = agent_job.metadata(binding, run.job, names.job_input_name(run.job))
            await sidecar_config.write(cluster, metadata, text, self._now)
            await cluster.create(self._store.jobs, manifest)
        except KubeError as error:
            # A bad template must not keep the binding from telling its pods of a withdrawn judge.
            if not error.refused:
                raise
            return self._give_up(run, Setback(f"it was refused: {error}"))
        return run

    def _observe(self, run: AgentRun) -> AgentRun:
        if run.finished_at:
            return run
        namespace = self._key.namespace
        job, pods = self._store.jobs.get(namespace, run.job), self._store.pods_of_job(namespace, run.job)
        # Pods and Jobs come through separate watches, so a complete Job's pod may not look finished yet.
        if job and job.complete and all(pod.finished for pod in pods):
            if scores := agent_job.scores(pods):
                return run.model_copy(update={"finished_at": clock.stamp(self._now), "scores": scores})
            return self._give_up(run, Setback(agent_job.NO_SCORES))
        cause = attempts.setback(job, pods)
        return self._give_up(run, cause) if cause else run

    def _cancel(self, run: AgentRun | None) -> AgentRun | None:
        run = run and self._observe(run)
        return self._give_up(run, attempts.CANCELLED) if run and not run.finished_at else run

    def _give_up(self, run: AgentRun, cause: Setback) -> AgentRun:
        return attempts.ended(run, cause, self._now).model_copy(update={"error": cause.why})

    async def _delete_leftovers(self, status: AgentEvaluationStatus | None) -> None:
        store, namespace = self._store, self._key.namespace
        runs = {run.job: run for run in (status.baseline_run, status.governed_run) if run} if status else {}
        kept = {name for name, run in runs.items() if not run.error}
        ours = {names.BINDING_LABEL: self._binding.name}
        for job in store.jobs.having(namespace, ours):
            # A Job that has ended stays for its logs.
            if job.name in runs and (job.complete or job.failed):
                kept.add(job.name)
            elif job.name not in kept:
                await self._cluster.delete(store.jobs, namespace, job.name)
        for config_map in store.config_maps.having(namespace, ours):
            job_name = config_map.labels.get(names.JOB_LABEL)
            if job_name and job_name not in kept:
                await self._cluster.delete(store.config_maps, namespace, config_map.name)
