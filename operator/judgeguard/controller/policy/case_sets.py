"""Finds a policy's cases, and names them by their content."""

import asyncio

from judgeguard.api.base import Json
from judgeguard.api.errors import InputError, JudgeguardError
from judgeguard.api.spec.evaluation import CaseSource, ConfigMapCases
from judgeguard.api.status.reasons import Reason
from judgeguard.controller.policy.eval_job import CaseSet
from judgeguard.controller.runtime.cluster import Cluster
from judgeguard.controller.runtime.queue import Key
from judgeguard.evaluation.cases.case_files import pack_cases
from judgeguard.evaluation.cases.sources import identify_cases
from judgeguard.kube import kinds
from judgeguard.protocol.packing import MAX_PACKED_BYTES


class Awaited(JudgeguardError):
    """Something that the evaluation needs has not arrived yet."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class CaseSets:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._known: dict[Key, tuple[tuple[CaseSource, str], CaseSet]] = {}

    def forget(self, policy: Key) -> None:
        self._known.pop(policy, None)

    async def find(self, policy: Key, source: CaseSource) -> CaseSet:
        reference = source.config_map_ref
        view = self._cluster.store.config_maps.get(policy.namespace, reference.name) if reference else None
        version = source, view.version if view else ""
        if policy not in self._known or self._known[policy][0] != version:
            config_map = await self._read(policy.namespace, reference) if reference else None
            self._known[policy] = version, await asyncio.to_thread(_pack, source, config_map)
        return self._known[policy][1]

    async def _read(self, namespace: str, reference: ConfigMapCases) -> Json:
        config_map = await self._cluster.kube.get(kinds.CONFIG_MAPS, namespace, reference.name)
        if config_map is None:
            command = f"kubectl -n {namespace} create configmap {reference.name} --from-file={reference.key}"
            message = f"ConfigMap {reference.name}, with the cases, does not exist. Create it: {command}"
            raise Awaited(Reason.CASES_NOT_FOUND, message)
        return config_map


def _pack(source: CaseSource, config_map: Json | None) -> CaseSet:
    hash, cases = identify_cases(source, config_map)
    if cases is None:
        return CaseSet(hash)
    if missing := {"compliant", "violating"} - {case.expected for case in cases}:
        raise InputError(f"There is no {' and no '.join(sorted(missing))} case. Add cases of both classes.")
    packed = pack_cases(cases)
    if len(packed) > MAX_PACKED_BYTES:
        raise InputError("The cases are too large to hand to a Job. Put them on a volume or at a URL.")
    return CaseSet(hash, len(cases), packed)
