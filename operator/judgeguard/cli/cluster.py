"""What the commands that talk to a cluster share: kubectl's flags, and reading resources."""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import click
from kubernetes.aio.config import kube_config

from judgeguard.api import names
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.errors import InputError
from judgeguard.api.model import JudgeModel
from judgeguard.api.policy import JudgePolicy
from judgeguard.api.resource import Resource
from judgeguard.api.revision import JudgeRevision
from judgeguard.changes import digests
from judgeguard.kube.client import Kube, KubeError, connect, in_cluster
from judgeguard.kube.kinds import Kind

R = TypeVar("R", bound=Resource)
T = TypeVar("T")


@dataclass(frozen=True)
class Target:
    """The cluster and namespace that the flags choose."""

    given_namespace: str | None
    kubeconfig: str | None
    context: str | None

    @property
    def namespace(self) -> str:
        if self.given_namespace or (in_cluster() and not self.kubeconfig):
            return self.given_namespace or "default"
        # list_kube_config_contexts takes no context, and fails on a file that has no current one.
        merged = kube_config.KubeConfigMerger(self.kubeconfig or kube_config.KUBE_CONFIG_DEFAULT_LOCATION)  # type: ignore[no-untyped-call]
        loader = kube_config.KubeConfigLoader(merged.config, active_context=self.context)  # type: ignore[no-untyped-call]
        return str(loader.current_context["context"].get("namespace") or "default")

    def run(self, work: Callable[["Reader"], Awaitable[T]]) -> T:
        async def connected() -> T:
            async with connect(kubeconfig=self.kubeconfig, context=self.context) as kube:
                return await work(Reader(kube))

        return asyncio.run(connected())


def flags(command: Callable[..., None]) -> Callable[..., None]:
    """Passes the command a `target`."""

    @click.option("-n", "--namespace", metavar="NAME", help="The namespace. Unset, the context's.")
    @click.option("--kubeconfig", metavar="FILE", help="Unset, $KUBECONFIG or ~/.kube/config.")
    @click.option("--context", metavar="NAME", help="The kubeconfig's context.")
    @functools.wraps(command)
    def wrapper(namespace: str | None, kubeconfig: str | None, context: str | None, **others: Any) -> None:
        command(target=Target(namespace, kubeconfig, context), **others)

    return wrapper


all_namespaces = click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace.")


class Reader:
    def __init__(self, kube: Kube) -> None:
        self.kube = kube

    async def all(self, kind: type[R], namespace: str = "") -> list[R]:
        try:
            return [kind.from_stored(item) async for item in self.kube.each(_kind(kind), namespace)]
        except KubeError as error:
            if error.status == 404:
                raise InputError("Judgeguard is not installed in this cluster; install its Helm chart") from error
            raise

    async def one(self, kind: type[R], namespace: str, name: str) -> R:
        if found := await self.kube.get(_kind(kind), namespace, name):
            return kind.from_stored(found)
        others = ", ".join(resource.name for resource in await self.all(kind, namespace)) or "none"
        where = f" in namespace {namespace}" if namespace else ""
        raise InputError(f"there is no {kind.__name__} {name}{where}; there are: {others}")

    async def models(self) -> list[JudgeModel]:
        return await self.all(JudgeModel)

    async def revisions(self, namespace: str, policy: str) -> list[JudgeRevision]:
        """Newest first."""
        found = [r for r in await self.all(JudgeRevision, namespace) if r.spec.policy == policy]
        return sorted(found, key=lambda revision: revision.metadata.creation_timestamp or "", reverse=True)

    async def revision(self, namespace: str, policy: str, digest: str | None) -> JudgeRevision:
        """By the start of its digest, or with none, the one that the policy resolves to."""
        if digest is None:
            digest = (await self.one(JudgePolicy, namespace, policy)).status.digest
            if digest is None:
                raise InputError(f"JudgePolicy {policy} has no revision yet; see: judgeguard status")
        revisions = await self.revisions(namespace, policy)
        matching = [revision for revision in revisions if digests.starts_with(revision.spec.digest, digest)]
        if len(matching) != 1:
            known = ", ".join(names.short(revision.spec.digest) for revision in revisions) or "none"
            raise InputError(f"{digest} names {len(matching)} revisions of {policy} in {namespace}; there are: {known}")
        return matching[0]

    async def bindings(self, namespace: str, policy: str) -> list[JudgeBinding]:
        bindings = await self.all(JudgeBinding, namespace)
        return [binding for binding in bindings if any(entry.name == policy for entry in binding.spec.policies)]


def _kind(kind: type[Resource]) -> Kind:
    return Kind(names.API_VERSION, kind.plural)
