"""Tells a binding's sidecars what to enforce, while it lives and after it is deleted."""

from datetime import datetime

from judgeguard.accounting import budgets
from judgeguard.api import names
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.configuration import Configuration
from judgeguard.api.resource import Health
from judgeguard.api.status.binding import JudgeBindingStatus, PolicyState
from judgeguard.controller import revisions
from judgeguard.controller.binding import agent_job, sidecar_config, workloads
from judgeguard.controller.binding.census import carriers
from judgeguard.controller.binding.refresh import refresh
from judgeguard.controller.judges import callable_policy
from judgeguard.controller.runtime.cluster import Cluster
from judgeguard.controller.runtime.queue import Key
from judgeguard.controller.runtime.views import ConfigMapView, PodView
from judgeguard.protocol.sidecar_config import ResolvedPolicy, SidecarConfig


class Sidecars:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._store = cluster.store
        # The last file of each binding, which outlives damage to its ConfigMap.
        self._files: dict[Key, str] = {}

    async def withdraw(self, key: Key, binding: JudgeBinding | None, now: datetime) -> None:
        """Publishes again what was published last, with the judges and mandates as they stand now. It opens no gate."""
        config = sidecar_config.read(self._last_file(key))
        if config is None and binding and binding.status.enforcing_since:
            config = self.configuration(binding, binding.status)
        try:
            if config:
                # Nobody counts the trials of a binding that is gone.
                await self.publish(key, binding, config if binding else config.model_copy(update={"shadows": []}), now)
        finally:
            if binding:
                await self._withdraw_from_jobs(binding, now)

    async def _withdraw_from_jobs(self, binding: JudgeBinding, now: datetime) -> None:
        """The pods of an agent's evaluation have sidecars too. They go with their binding."""
        for view in self._store.config_maps.having(binding.namespace, {names.BINDING_LABEL: binding.name}):
            job, last = view.labels.get(names.JOB_LABEL), sidecar_config.text_of(view)
            if job and (config := sidecar_config.read(last)):
                _, text = sidecar_config.render(self._store, binding.namespace, config, last)
                if text != last:
                    await sidecar_config.write(self._cluster, agent_job.metadata(binding, job, view.name), text, now)

    def enforced(self, binding: JudgeBinding, states: list[PolicyState]) -> tuple[list[ResolvedPolicy], list[Health]]:
        """The active revisions, and what is wrong with any of them."""
        policies, troubles = [], []
        for state in states:
            if not state.active_digest:
                continue
            configuration = self._content(binding, state.name, state.active_digest)
            if configuration is None:
                message = (
                    f"{state.name}: its active revision is lost, so pods refuse all calls. Apply a policy that passes."
                )
                troubles.append(Health("Stalled", "RevisionLost", message))
                continue
            policy, refusal = callable_policy(
                self._store, binding.namespace, state.name, configuration, judge=state.judge, embedder=state.embedder
            )
            if refusal:
                on_error = f"every check follows onError: {configuration.on_error}"
                effect = on_error if policy.withdrawn else "the judge gets every text, at its full cost"
                troubles.append(Health("Stalled", refusal.reason, f"{state.name}: {refusal.message}, so {effect}."))
            policies.append(policy)
        return policies, troubles

    def configuration(self, binding: JudgeBinding, status: JudgeBindingStatus, **fields: object) -> SidecarConfig:
        """What that status says is enforced."""
        policies, _ = self.enforced(binding, status.policies)
        spent = status.usage.period if status.usage and budgets.is_spent(binding.spec.budget, status.usage) else None
        config = SidecarConfig.of(binding, policies, spent_period=spent, **fields)
        if status.enforcing_since and len(policies) == sum(bool(state.active_digest) for state in status.policies):
            return config
        return config.refusing(f"JudgeBinding {binding.name} has no active revision yet; see: judgeguard status")

    async def restore_revisions(self, namespace: str, policies: list[ResolvedPolicy]) -> None:
        for enforced in (each for each in policies if not names.is_mandated(each.name)):
            policy = self._store.policies.get(namespace, enforced.name)
            current = policy and policy.status.digest == enforced.configuration.digest
            author = revisions.last_editor(policy) if policy and current else None
            await revisions.ensure(self._cluster, namespace, enforced, author=author)

    async def publish(
        self, key: Key, binding: JudgeBinding | None, config: SidecarConfig, now: datetime
    ) -> SidecarConfig:
        """Returns what was published, which is less than `config` if that cannot be served."""
        config = config.model_copy(update={"operator": self._cluster.link()})
        config, text = sidecar_config.render(self._store, key.namespace, config, self._last_file(key), suspends=True)
        # Before the write, which may take effect though it fails: `withdraw` must never go back to an earlier file.
        self._files[key] = text
        metadata = sidecar_config.metadata_of(key.namespace, key.name, restart_workloads=self._restarts(key, binding))
        await sidecar_config.write(self._cluster, metadata, text, now)
        served = {state.pod_uid: state.config_id for state in binding.status.sidecars} if binding else {}
        if view := self._view(key):
            await refresh(self._cluster, key, self._pods(key), config_map=view, config_id=config.id, served=served)
        return config

    async def wind_down(self, key: Key, now: datetime) -> None:
        """The binding is gone. Its pods go on enforcing until they are rolled, and its ConfigMap goes with the last."""
        if not (pods := self._pods(key)):
            self._files.pop(key, None)
            if view := self._view(key):
                await self._cluster.delete(self._store.config_maps, key.namespace, view.name)
            return
        await self.withdraw(key, None, now)
        if await self._cluster.kube.get(self._store.bindings.kind, key.namespace, key.name):
            # It exists, and this operator has not seen it yet or cannot read it.
            return
        if sidecar_config.read(self._last_file(key)) is None:
            # Nothing says any longer which judges these pods call, so no withdrawal could reach them.
            why = f"JudgeBinding {key.name} is deleted, and so is its configuration: restart the pod"
            await self.publish(key, None, SidecarConfig(binding=key.name, namespace=key.namespace, waiting=why), now)
        if self._restarts(key, None):
            await self.release(key, [pod for pod in pods if pod.live], now)

    async def release(self, key: Key, pods: list[PodView], now: datetime) -> list[str]:
        """Rolls pods out of the sidecar. One that another binding selects is left for that binding to roll."""
        free = [pod for pod in pods if not self._store.bindings.selecting(key.namespace, pod.labels)]
        return await workloads.roll(self._cluster, key.namespace, free, purpose=f"out of {key.name}", now=now)

    def _content(self, binding: JudgeBinding, policy: str, digest: str) -> Configuration | None:
        if revision := self._store.revision(*names.home_of(policy, binding.namespace), digest):
            return revision.spec.configuration
        last = sidecar_config.read(self._last_file(Key("binding", binding.namespace, binding.name)))
        return last.copy_of(digest) if last else None

    def _restarts(self, key: Key, binding: JudgeBinding | None) -> bool:
        if binding:
            return binding.spec.rollout.restart_workloads
        view = self._view(key)
        return view is None or view.annotations.get(names.RESTART_WORKLOADS_ANNOTATION) != "false"

    def _pods(self, key: Key) -> list[PodView]:
        labelled = self._store.pods.having(key.namespace, {names.BINDING_LABEL: key.name})
        return [pod for pod in carriers(labelled, key.name) if names.JOB_LABEL not in pod.labels]

    def _view(self, key: Key) -> ConfigMapView | None:
        return self._store.config_maps.get(key.namespace, names.config_map_name(key.name))

    def _last_file(self, key: Key) -> str:
        return self._files.get(key) or sidecar_config.text_of(self._view(key))
