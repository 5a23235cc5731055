"""Tells a binding's sidecars what to enforce, while it lives and after it is deleted."""

from datetime import datetime

from judgeguard.api import names
from judgeguard.api.resource import Health
from judgeguard.api.status.binding import PolicyState
from judgeguard.controller import revisions
from judgeguard.controller.binding import sidecar_config, workloads
from judgeguard.controller.binding.census import carriers
from judgeguard.controller.binding.refresh import refresh
from judgeguard.controller.judges import callable_policy
from judgeguard.controller.runtime.cluster import Cluster
from judgeguard.controller.runtime.queue import Key
from judgeguard.controller.runtime.views import PodView
from judgeguard.protocol.sidecar_config import ResolvedPolicy, SidecarConfig


class Sidecars:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._store = cluster.store
        self._written: dict[Key, SidecarConfig] = {}

    async def enforced(self, key: Key, states: list[PolicyState]) -> tuple[list[ResolvedPolicy], list[Health]]:
        """The active revisions, and what is wrong with any of them."""
        policies, troubles = [], []
        for state in states:
            if not (state.active_digest and state.judge):
                continue
            revision = self._store.revision(key.namespace, state.name, state.active_digest)
            # A digest proves its content, so a deleted revision can be made again from any copy.
            last = None if revision else self._last_config(key)
            copies = (
                [p.configuration for p in last.policies if p.configuration.digest == state.active_digest]
                if last
                else []
            )
            configuration = revision.spec.configuration if revision else next(iter(copies), None)
            if configuration is None:
                message = (
                    f"{state.name}: its active revision is lost, so pods refuse all calls. Apply a policy that passes."
                )
                troubles.append(Health("Stalled", "RevisionLost", message))
                continue
            policy, refusal = callable_policy(self._store, key.namespace, state.name, configuration, judge=state.judge)
            if revision is None:
                await revisions.ensure(self._cluster, key.namespace, policy, author=self._author(key, state))
            if refusal:
                message = f"{state.name}: {refusal.message}, so every check follows onError: {configuration.on_error}."
                troubles.append(Health("Stalled", refusal.reason, message))
            policies.append(policy)
        return policies, troubles

    async def publish(
        self, key: Key, config: SidecarConfig, served: dict[str, str], *, restart_workloads: bool, now: datetime
    ) -> None:
        metadata = sidecar_config.metadata_of(key.namespace, key.name, restart_workloads=restart_workloads)
        await sidecar_config.write(self._cluster, metadata, config, now)
        self._written[key] = config
        if view := self._store.config_maps.get(key.namespace, metadata["name"]):
            await refresh(self._cluster, key, self._pods(key), config_map=view, config_id=config.id, served=served)

    async def wind_down(self, key: Key, now: datetime) -> None:
        """The binding is gone. Its pods go on enforcing until they are rolled, and its ConfigMap goes with the last."""
        store, name = self._store, names.config_map_name(key.name)
        view, config, pods = store.config_maps.get(key.namespace, name), self._last_config(key), self._pods(key)
        if pods and await self._cluster.kube.get(store.bindings.kind, key.namespace, key.name):
            # It exists, and this operator has not seen it yet or cannot read it.
            return
        if not pods:
            self._written.pop(key, None)
            if view:
                await self._cluster.delete(store.config_maps, key.namespace, name)
            return
        restart = view is None or view.annotations.get(names.RESTART_WORKLOADS_ANNOTATION) != "false"
        if config:
            policies = [
                callable_policy(store, key.namespace, p.name, p.configuration, judge=p.model_name)[0]
                for p in config.policies
            ]
            update = {"policies": policies, "shadows": [], "operator": self._cluster.link()}
            await self.publish(key, config.model_copy(update=update).stamped(), {}, restart_workloads=restart, now=now)
        if restart:
            await self.release(key, [pod for pod in pods if pod.live], now)

    async def release(self, key: Key, pods: list[PodView], now: datetime) -> list[str]:
        """Rolls pods out of the sidecar. One that another binding selects is left for that binding to roll."""
        selectors = [binding.spec.pod_selector for binding in self._store.bindings.within(key.namespace)]
        free = [pod for pod in pods if not any(selector.matches(pod.labels) for selector in selectors)]
        return await workloads.roll(self._cluster, key.namespace, free, purpose=f"out of {key.name}", now=now)

    def _author(self, key: Key, state: PolicyState) -> str | None:
        policy = self._store.policies.get(key.namespace, state.name)
        return revisions.last_editor(policy) if policy and policy.status.digest == state.active_digest else None

    def _pods(self, key: Key) -> list[PodView]:
        return [
            pod
            for pod in carriers(self._store.pods.within(key.namespace), key.name)
            if names.JOB_LABEL not in pod.labels
        ]

    def _last_config(self, key: Key) -> SidecarConfig | None:
        view = self._store.config_maps.get(key.namespace, names.config_map_name(key.name))
        return self._written.get(key) or sidecar_config.read(view)
