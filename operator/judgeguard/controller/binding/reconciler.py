"""Reconciles a JudgeBinding: puts candidates through the gates, tells the sidecars, and reports."""

from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from judgeguard import __version__, clock
from judgeguard.accounting import budgets
from judgeguard.api import names
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.resource import Finding, Health
from judgeguard.api.spec.budget import next_day_at
from judgeguard.api.status.binding import JudgeBindingStatus, PolicyState
from judgeguard.api.status.suspension import SuspensionSpan
from judgeguard.controller.binding import activation, capacity, gates, mandated, standing, suspensions, workloads
from judgeguard.controller.binding.agent_runs import AgentRuns
from judgeguard.controller.binding.census import Census
from judgeguard.controller.binding.gates.candidate import Ruling
from judgeguard.controller.binding.sidecars import Sidecars
from judgeguard.controller.books import summaries
from judgeguard.controller.books.books import Books
from judgeguard.controller.runtime.cluster import Cluster
from judgeguard.controller.runtime.conditions import conditions, worst
from judgeguard.controller.runtime.queue import Key
from judgeguard.injection.pod import fingerprint
from judgeguard.kube.client import KubeError
from judgeguard.protocol.sidecar_config import ShadowTrial, SidecarConfig


class _Decision(NamedTuple):
    rulings: list[Ruling]
    # The binding's status with what follows from them, but for its pods and conditions.
    status: JudgeBindingStatus
    shadows: list[ShadowTrial]


class BindingReconciler:
    def __init__(self, cluster: Cluster, books: Books) -> None:
        self._cluster = cluster
        self._store = cluster.store
        self._sidecars = Sidecars(cluster)
        self._books = books

    async def reconcile(self, key: Key) -> None:
        if self._books.defer(key):
            await self._sidecars.withdraw(key, self._store.bindings.get(key.namespace, key.name), clock.now())
            return
        # Books that cannot be read hold up no withdrawal. Their failure shows right after it.
        with suppress(KubeError):
            await self._books.open()
        async with self._books.status_lock(key):
            now = clock.now()
            if binding := self._store.bindings.get(key.namespace, key.name):
                await self._reconcile(key, binding, now)
                return
        try:
            await self._sidecars.wind_down(key, now)
        finally:
            await self._books.close(key, now)

    async def _reconcile(self, key: Key, binding: JudgeBinding, now: datetime) -> None:
        store, books = self._store, self._books
        try:
            # First, so that nothing that goes wrong below can keep a withdrawn judge in use, or a mandate out.
            await self._sidecars.withdraw(key, books.shown(binding, now), now)
            await books.tend(binding, now)
            binding = books.shown(binding, now)
            decision = await self._decide(key, binding, now)
            binding = await self._record(binding, decision.status, now)
            config = self._sidecars.configuration(binding, decision.status, shadows=decision.shadows)
            config = await self._sidecars.publish(key, binding, config, now)
            await self._sidecars.restore_revisions(key.namespace, config.policies)
            census = Census.take(binding, store.pods_around(binding), store.bindings_around(binding))
            await self._report(key, census, decision, config, now)
            await books.record(store.bindings.get(key.namespace, key.name) or binding, now)
        except KubeError as error:
            if error.refused:
                health = Health("Reconciling", "RequestRefused", f"The API server said: {error}")
                binding = books.shown(binding, now)
                await self._write_status(binding, binding.status, health, [], now)
            raise
        self._requeue(key, binding, decision.rulings, now)
        await self._roll(key, census, config, now)

    async def _decide(self, key: Key, binding: JudgeBinding, now: datetime) -> _Decision:
        candidates = [activation.gather(self._store, binding, entry, now) for entry in binding.spec.policies]
        rulings = [(candidate, gates.first_hold(candidate)) for candidate in candidates]
        imposed = mandated.states(mandated.applying(self._store, key.namespace, now), binding.status, now)
        active, _ = self._sidecars.enforced(binding, binding.status.own_policies + imposed)
        rulings = capacity.hold_unservable(binding, rulings, active)
        rulings, agent = await AgentRuns(self._cluster, key, binding, now).apply(rulings)
        states = activation.next_states(binding, rulings, now)
        since = binding.status.enforcing_since or (clock.stamp(now) if all(s.active_digest for s in states) else None)
        trials, shadows = activation.shadow_trials(rulings)
        fields = {"policies": states + imposed, "enforcing_since": since, "agent_evaluation": agent, "shadows": trials}
        return _Decision(rulings, binding.status.model_copy(update=fields), shadows)

    async def _record(self, binding: JudgeBinding, status: JudgeBindingStatus, now: datetime) -> JudgeBinding:
        """Stores a change in what is enforced before any pod can learn of it. Returns the binding as it then is."""
        if _in_force(status) == _in_force(binding.status):
            return binding
        pods = status.pods and status.pods.model_copy(update={"on_active_digest": 0})
        table = self._store.bindings
        written = summaries.shortened(status.model_copy(update={"pods": pods}))
        stored = await self._cluster.kube.write_status(table.kind, binding, written)
        table.put(stored)
        recorded = JudgeBinding.from_stored(stored)
        await self._books.record(recorded, now)
        for state in status.own_policies:
            if state.active_digest and state.active_digest != binding.status.policy(state.name).active_digest:
                message = f"{state.name} is now at {state.active_digest}."
                await self._cluster.event(binding, "RevisionActivated", message)
        return self._books.shown(recorded, now)

    async def _report(
        self, key: Key, census: Census, decision: _Decision, config: SidecarConfig, now: datetime
    ) -> None:
        binding, status = census.binding, decision.status
        assert status.usage
        policies, troubles = self._sidecars.enforced(binding, status.policies)
        skew = census.skew(config)
        healths = [*self._obstacles(census), *troubles, *map(activation.health, decision.rulings)]
        healths += [*capacity.troubles(binding, policies), *filter(None, [skew])]
        findings = [census.guarded_finding(), census.sidecar_finding(skew), *self._drift(binding, status.policies)]
        findings += budgets.budget_findings(binding.spec.budget, status.usage)
        mandates, labels = self._store.mandates_of(key.namespace), self._store.labels_of(key.namespace)
        standings = standing.standings(mandates, labels, census, config, now)
        findings += standing.findings(standings)
        pods = {"mandates": standings or None, "pods": census.counts(None if config.waiting else config.id)}
        await self._write_status(binding, status.model_copy(update=pods), worst(healths), findings, now)

    def _requeue(self, key: Key, binding: JudgeBinding, rulings: list[Ruling], now: datetime) -> None:
        waits = [hold.wait for _, hold in rulings if hold and hold.wait]
        exemptions = (mandate.exemption(key.namespace, now) for mandate in self._store.mandates_of(key.namespace))
        waits += [exemption.seconds_left(now) for exemption in exemptions if exemption]
        self._cluster.queue.add_after(key, min([(next_day_at(now, binding.spec.budget) - now).total_seconds(), *waits]))

    async def _roll(self, key: Key, census: Census, config: SidecarConfig, now: datetime) -> None:
        binding, restarts = census.binding, census.binding.spec.rollout.restart_workloads
        # A binding cannot keep pods out of a mandate by keeping them running.
        if not (restarts or config.mandates) or self._obstacles(census):
            return
        purpose = f"into {fingerprint(binding)}-{binding.metadata.uid[:8]}-{__version__}"
        pods = [] if config.waiting else (census.misfits() if restarts else census.unguarded) + census.too_old(config)
        rolled = await workloads.roll(self._cluster, key.namespace, pods, purpose=purpose, now=now)
        for workload in rolled + await self._sidecars.release(key, census.strays() if restarts else [], now):
            await self._cluster.event(binding, "WorkloadRestarted", f"Rolling {workload} to update its sidecar.")

    def _obstacles(self, census: Census) -> list[Health]:
        return list(filter(None, (self._opt_in(census.binding), census.conflict())))

    def _opt_in(self, binding: JudgeBinding) -> Health | None:
        if self._store.labels_of(binding.namespace).get(names.INJECTION_LABEL) == "enabled":
            return None
        command = names.opt_in_command(binding.namespace)
        return Health("Stalled", "NamespaceNotEnabled", f"Pods in this namespace get no sidecar. Run: {command}")

    def _drift(self, binding: JudgeBinding, states: list[PolicyState]) -> list[Finding]:
        active = [self._store.revision(binding.namespace, s.name, s.active_digest) for s in states if s.active_digest]
        if drifts := [f"{r.spec.policy}: {r.status.drift}" for r in active if r and r.status.drift]:
            return [Finding("Drifted", True, "JudgeDrifted", " ".join(drifts))]
        return []

    async def _write_status(
        self, binding: JudgeBinding, status: JudgeBindingStatus, health: Health, findings: list[Finding], now: datetime
    ) -> None:
        generation, before = binding.metadata.generation, binding.status.suspensions
        spans = self._suspensions(binding, status, now)
        findings = [*findings, *suspensions.findings(spans)]
        fields = {
            "suspensions": spans,
            "observed_generation": generation,
            "conditions": conditions(status, health, findings, generation=generation, now=now),
        }
        await self._books.set_status(binding, status.model_copy(update=fields))
        for reason, message in suspensions.news(before, spans):
            await self._cluster.event(binding, reason, message, warning=reason == "PolicySuspended")

    def _suspensions(self, binding: JudgeBinding, status: JudgeBindingStatus, now: datetime) -> list[SuspensionSpan]:
        enforced = [state.name for state in status.policies if state.active_digest]
        found = suspensions.of_policies(self._store, binding.namespace, enforced, now)
        for suspension in found.values():
            key = Key("binding", binding.namespace, binding.name)
            self._cluster.queue.add_after(key, (suspension.ends - now).total_seconds())
        return suspensions.next_spans(status.suspensions, found, now)


def _in_force(status: JudgeBindingStatus) -> object:
    """A mandate's revisions are left out, as its own status holds them before any pod can learn of them."""
    active = {state.name: (state.active_digest, state.judge) for state in status.own_policies if state.active_digest}
    return active, status.enforcing_since, {trial.id for trial in status.shadows}
