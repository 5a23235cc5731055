"""Reconciles a JudgeBinding: puts candidates through the gates, tells the sidecars, and reports."""

from datetime import datetime

from judgeguard import clock
from judgeguard.accounting import budgets, evaluations
from judgeguard.api import names
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.resource import Finding, Health
from judgeguard.api.spec.budget import next_day_at
from judgeguard.api.status.binding import PolicyState, SidecarState
from judgeguard.controller.binding import activation, gates, sidecar_config, workloads
from judgeguard.controller.binding.agent_runs import AgentRuns
from judgeguard.controller.binding.census import Census, carriers
from judgeguard.controller.binding.sidecars import Sidecars
from judgeguard.controller.runtime.cluster import Cluster
from judgeguard.controller.runtime.conditions import conditions, worst
from judgeguard.controller.runtime.queue import Key
from judgeguard.injection.pod import fingerprint
from judgeguard.kube.client import KubeError

# How long status remembers the reports of a pod that is gone, since one may still be on its way.
REMEMBER_SECONDS = 60


class BindingReconciler:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._store = cluster.store
        self._sidecars = Sidecars(cluster)
        self._gone_since: dict[Key, dict[str, datetime]] = {}

    async def reconcile(self, key: Key) -> None:
        binding, now = self._store.bindings.get(key.namespace, key.name), clock.now()
        if binding is None:
            self._gone_since.pop(key, None)
            await self._sidecars.wind_down(key, now)
            return
        try:
            await self._reconcile(key, binding, now)
        except KubeError as error:
            if error.refused and self._store.bindings.get(key.namespace, key.name) is binding:
                await self._report(
                    binding, Health("Reconciling", "RequestRefused", f"The API server said: {error}"), [], now=now
                )
            raise

    async def _reconcile(self, key: Key, binding: JudgeBinding, now: datetime) -> None:
        store, budget = self._store, binding.spec.budget
        usage, counted = evaluations.charge(binding, store.spends(key.namespace, binding), now)
        candidates = [activation.gather(store, binding, entry, now) for entry in binding.spec.policies]
        decisions = [(candidate, gates.first_hold(candidate)) for candidate in candidates]
        decisions, agent = await AgentRuns(self._cluster, key, binding, now).apply(decisions)
        states = activation.next_states(binding, decisions, now)
        since = binding.status.enforcing_since or (clock.stamp(now) if all(s.active_digest for s in states) else None)
        trials, shadows = activation.shadow_trials(decisions)

        policies, troubles = await self._sidecars.enforced(key, states)
        whole = since and len(policies) == sum(bool(state.active_digest) for state in states)
        waiting = None if whole else f"JudgeBinding {binding.name} has no active revision yet; see: judgeguard status"
        spent = usage.period if budgets.is_spent(budget, usage) else None
        config = sidecar_config.build(
            binding, policies, self._cluster.link(), waiting=waiting, shadows=shadows, spent_period=spent
        )
        census = Census.take(binding, store.pods.within(key.namespace), store.bindings.within(key.namespace))
        served = {uid: state.config_id for uid, state in census.reports.items()}
        await self._sidecars.publish(
            key, config, served, restart_workloads=binding.spec.rollout.restart_workloads, now=now
        )

        obstacles = list(filter(None, (self._opt_in(binding), census.conflict())))
        findings = [census.guarded_finding(), census.sidecar_finding(), *self._drift(binding, states)]
        await self._report(
            binding,
            worst([*obstacles, *troubles, *map(activation.health, decisions)]),
            findings + budgets.budget_findings(budget, usage),
            now=now,
            policies=states,
            enforcing_since=since,
            agent_evaluation=agent,
            shadows=trials,
            pods=census.counts(None if waiting else config.id),
            sidecars=self._remembered(key, binding, now),
            usage=usage,
            counted_jobs=sorted(counted),
            counted_spend=counted,
        )
        await self._announce(binding, states)
        waits = [hold.wait for _, hold in decisions if hold and hold.wait]
        self._cluster.queue.add_after(key, min([(next_day_at(now, budget) - now).total_seconds(), *waits]))
        if binding.spec.rollout.restart_workloads and not obstacles:
            await self._roll(key, census, ready=not waiting, now=now)

    def _opt_in(self, binding: JudgeBinding) -> Health | None:
        if self._store.labels_of(binding.namespace).get(names.INJECTION_LABEL) == "enabled":
            return None
        command = f"kubectl label namespace {binding.namespace} {names.INJECTION_LABEL}=enabled"
        return Health("Stalled", "NamespaceNotEnabled", f"Pods in this namespace get no sidecar. Run: {command}")

    def _drift(self, binding: JudgeBinding, states: list[PolicyState]) -> list[Finding]:
        active = [self._store.revision(binding.namespace, s.name, s.active_digest) for s in states if s.active_digest]
        if drifts := [f"{r.spec.policy}: {r.status.drift}" for r in active if r and r.status.drift]:
            return [Finding("Drifted", True, "JudgeDrifted", " ".join(drifts))]
        return []

    def _remembered(self, key: Key, binding: JudgeBinding, now: datetime) -> list[SidecarState]:
        running = {pod.uid for pod in carriers(self._store.pods.within(key.namespace), key.name)}
        known = self._gone_since.get(key, {})
        gone = {s.pod_uid: known.get(s.pod_uid, now) for s in binding.status.sidecars if s.pod_uid not in running}
        self._gone_since[key] = gone
        if gone:
            self._cluster.queue.add_after(key, REMEMBER_SECONDS / 2)
        return [
            s for s in binding.status.sidecars if (now - gone.get(s.pod_uid, now)).total_seconds() < REMEMBER_SECONDS
        ]

    async def _report(
        self, binding: JudgeBinding, health: Health, findings: list[Finding], *, now: datetime, **fields: object
    ) -> None:
        generation = binding.metadata.generation
        fields["observed_generation"] = generation
        fields["conditions"] = conditions(binding.status, health, findings, generation=generation, now=now)
        await self._cluster.set_status(self._store.bindings, binding, binding.status.model_copy(update=fields))

    async def _announce(self, binding: JudgeBinding, states: list[PolicyState]) -> None:
        for state in states:
            if state.active_digest and state.active_digest != binding.status.policy(state.name).active_digest:
                await self._cluster.event(
                    binding, "RevisionActivated", f"{state.name} is now at {state.active_digest}."
                )

    async def _roll(self, key: Key, census: Census, *, ready: bool, now: datetime) -> None:
        binding = census.binding
        purpose = f"into {fingerprint(binding)}-{binding.metadata.uid[:8]}"
        rolled = await workloads.roll(
            self._cluster, key.namespace, census.misfits() if ready else [], purpose=purpose, now=now
        )
        for workload in rolled + await self._sidecars.release(key, census.strays(), now):
            await self._cluster.event(binding, "WorkloadRestarted", f"Rolling {workload} to update its sidecar.")
