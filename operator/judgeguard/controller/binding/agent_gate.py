"""The last gate: the team's own agent evaluation, run with no judge and with exactly the candidate revisions."""

from datetime import datetime

from judgeguard import clock
from judgeguard.api import names
from judgeguard.api.base import Json, content_hash
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.resource import Health
from judgeguard.api.spec.agent_evaluation import AgentEvaluation
from judgeguard.api.status.agent_evaluation import AgentEvaluationStatus, AgentRun
from judgeguard.controller import attempts
from judgeguard.controller.binding import agent_job, sidecar_config
from judgeguard.controller.binding.activation import Ruling
from judgeguard.controller.binding.gates.candidate import Hold
from judgeguard.controller.judges import callable_policy
from judgeguard.controller.runtime.cluster import Cluster
from judgeguard.controller.runtime.queue import Key
from judgeguard.kube.client import KubeError
from judgeguard.protocol.sidecar_config import ResolvedPolicy

_HEALTH = {
    "Running": Health("Reconciling", "EvaluatingAgent", ""),
    "CouldNotEvaluate": Health("Reconciling", "CouldNotEvaluate", ""),
    "Failed": Health("Stalled", "AgentEvaluationFailed", ""),
}


class AgentGate:
    def __init__(self, cluster: Cluster, key: Key, binding: JudgeBinding, now: datetime) -> None:
        self._cluster = cluster
        self._store = cluster.store
        self._key = key
        self._binding = binding
        self._now = now
        self._pursued: set[str] = set()

    async def apply(self, decisions: list[Ruling]) -> tuple[list[Ruling], AgentEvaluationStatus | None]:
        """Adds this gate's hold to the candidates that have passed all the others."""
        gate, status, health = self._binding.spec.rollout.agent_evaluation, None, None
        if gate:
            status, health = await self._decide(gate, decisions)
        await self._delete_leftovers(status)
        if health is None:
            return decisions, status
        ours = Hold("AgentEvaluation", health)
        return [(c, hold or (None if c.is_new and c.is_rollback else ours)) for c, hold in decisions], status

    async def _decide(
        self, gate: AgentEvaluation, decisions: list[Ruling]
    ) -> tuple[AgentEvaluationStatus | None, Health | None]:
        binding, last = self._binding, self._binding.status.agent_evaluation
        template = self._store.job_templates.get(binding.namespace, gate.cron_job_ref.name)
        if template is None:
            message = (
                f"There is no CronJob {gate.cron_job_ref.name} labelled {names.AGENT_EVALUATION_LABEL}=true. Apply it."
            )
            return last, Health("Reconciling", "JobTemplateNotFound", message)
        rerun = binding.metadata.annotations.get(names.RERUN_ANNOTATION, "")
        upstreams = [upstream.model_dump(mode="json", exclude_defaults=True) for upstream in binding.spec.upstreams]
        template_key = content_hash([binding.metadata.uid, template, upstreams, rerun])[-16:]
        policies = self._would_be_enforced(decisions)
        digests = {policy.name: policy.configuration.digest for policy in policies or []}
        pending = any(hold is None and c.is_new and not c.is_rollback for c, hold in decisions)
        if last and last.passed_template == template_key and not pending and not self._speaks_of(last, digests):
            return last, None
        if policies is None:
            return last, Health("Reconciling", "EvaluatingAgent", "The agent is evaluated once every policy is ready.")

        judging = [policy for policy in policies if policy.configuration.enabled_for_evals]
        governed_key = content_hash([template_key, {policy.name: digests[policy.name] for policy in judging}])[-16:]
        earlier = (last.baseline_run, last.governed_run) if last else (None, None)
        baseline = await self._advance(gate, template, "baseline", [], template_key, earlier[0])
        governed = await self._advance(gate, template, "governed", judging, governed_key, earlier[1])
        status = _assess(gate, baseline, governed, left_out=[p.name for p in policies if p not in judging])
        passed = template_key if status.outcome == "Passed" else last and last.passed_template
        status = status.model_copy(
            update={"digests": {p.name: digests[p.name] for p in judging}, "passed_template": passed}
        )
        health = _HEALTH.get(status.outcome)
        return status, health and health._replace(message=status.message)

    @staticmethod
    def _speaks_of(last: AgentEvaluationStatus, digests: dict[str, str]) -> bool:
        """The last runs measured what is in force, so a change of marks can be held against them."""
        measured = {name: digest for name, digest in digests.items() if name not in last.left_out}
        return bool(digests) and last.digests == measured

    def _would_be_enforced(self, decisions: list[Ruling]) -> list[ResolvedPolicy] | None:
        """What production would run if this gate opened, or None while that cannot be run."""
        policies = []
        for candidate, hold in decisions:
            active, judge = candidate.active, candidate.state.judge
            if hold is None and candidate.resolved:
                policies.append(candidate.resolved)
            elif active and judge:
                name, configuration = candidate.entry.name, active.spec.configuration
                policies.append(callable_policy(self._store, self._key.namespace, name, configuration, judge=judge)[0])
            elif not self._binding.status.enforcing_since:
                return None
        return None if any(policy.withdrawn for policy in policies) else policies

    async def _advance(
        self,
        gate: AgentEvaluation,
        template: Json,
        view: str,
        policies: list[ResolvedPolicy],
        key: str,
        run: AgentRun | None,
    ) -> AgentRun:
        same = run is not None and run.key == key
        if run and same:
            run = run if run.finished_at else self._observe(run)
            wait = attempts.retry_in(run.attempt, run.finished_at, self._now) if run.error and run.finished_at else None
            if wait is None or wait > 0:
                self._pursued |= set() if run.error else {run.job}
                if wait:
                    self._cluster.queue.add_after(self._key, wait)
                return run
        attempt = run.attempt + 1 if run and same else 1
        name = names.job_name(self._binding.name, view, content_hash([key, run.job if run else ""])[-8:], attempt)
        return await self._start(gate, template, view, policies, AgentRun(key=key, job=name, attempt=attempt))

    async def _start(
        self, gate: AgentEvaluation, template: Json, view: str, policies: list[ResolvedPolicy], run: AgentRun
    ) -> AgentRun:
        cluster, binding = self._cluster, self._binding
        config = sidecar_config.build(binding, policies, cluster.link())
        config = config.model_copy(update={"traffic": "Evaluation", "budget": None}).stamped()
        manifest = agent_job.job(template, name=run.job, view=view, binding=binding, gate=gate, settings=cluster.pods)
        self._pursued.add(run.job)
        try:
            metadata = agent_job.metadata(binding, run.job, names.job_input_name(run.job))
            await sidecar_config.write(cluster, metadata, config, self._now)
            await cluster.create(self._store.jobs, manifest)
        except KubeError as error:
            # A bad template must not keep the binding from telling its pods of a withdrawn judge.
            if not error.refused:
                raise
            return run.model_copy(update={"finished_at": clock.stamp(self._now), "error": f"it was refused: {error}"})
        return run

    def _observe(self, run: AgentRun) -> AgentRun:
        job, pods = (
            self._store.jobs.get(self._key.namespace, run.job),
            self._store.pods_of_job(self._key.namespace, run.job),
        )
        # Pods and Jobs come through separate watches, so a complete Job's pod may not look finished yet.
        if job and job.complete and all(pod.finished for pod in pods):
            scores = agent_job.scores(pods)
            result = {"scores": scores} if scores else {"error": agent_job.NO_SCORES}
            return run.model_copy(update={"finished_at": clock.stamp(self._now), **result})
        why = attempts.failure(job, pods)
        return run.model_copy(update={"finished_at": clock.stamp(self._now), "error": why}) if why else run

    async def _delete_leftovers(self, status: AgentEvaluationStatus | None) -> None:
        store, namespace = self._store, self._key.namespace
        recorded = {run.job for run in (status.baseline_run, status.governed_run) if run} if status else set()
        kept = set(self._pursued)
        for job in store.jobs.within(namespace):
            if job.labels.get(names.BINDING_LABEL) != self._binding.name:
                continue
            if job.name in recorded and (job.complete or job.failure):
                kept.add(job.name)
            elif job.name not in kept:
                await self._cluster.delete(store.jobs, namespace, job.name)
        for config_map in store.config_maps.within(namespace):
            job_name = config_map.labels.get(names.JOB_LABEL)
            if config_map.labels.get(names.BINDING_LABEL) == self._binding.name and job_name and job_name not in kept:
                await self._cluster.delete(store.config_maps, namespace, config_map.name)


def _assess(
    gate: AgentEvaluation, baseline: AgentRun, governed: AgentRun, *, left_out: list[str]
) -> AgentEvaluationStatus:
    before, after = baseline.scores or {}, governed.scores or {}
    if failed := next((run for run in (baseline, governed) if run.error), None):
        delay = attempts.retry_delay(failed.attempt)
        outcome, message = (
            "CouldNotEvaluate",
            f"Job {failed.job} could not evaluate the agent: {failed.error}. It is tried again after {delay}s.",
        )
    elif not (before and after):
        outcome, message = "Running", f"Jobs {baseline.job} and {governed.job} are evaluating the agent."
    elif misses := agent_job.missed(gate.marks, before, after):
        outcome, message = "Failed", f"The agent missed its marks: {'; '.join(misses)}. Change the agent or the policy."
    else:
        outcome, message = "Passed", "The agent met its marks."
    if left_out:
        message += f" This is not the production configuration: {', '.join(left_out)} sets enabledForEvals to false."
    return AgentEvaluationStatus.model_validate(
        {
            "outcome": outcome,
            "message": message,
            "baseline": before,
            "governed": after,
            "difference": agent_job.difference(before, after),
            "left_out": left_out,
            "baseline_run": baseline,
            "governed_run": governed,
        }
    )
