"""The cluster as commands see it: each call blocks, and the first one connects."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import AbstractAsyncContextManager, ExitStack
from functools import cached_property
from typing import Any, TypeVar

from judgeguard.api.base import Json
from judgeguard.api.errors import InputError
from judgeguard.api.names import API_VERSION
from judgeguard.api.resource import Resource
from judgeguard.kube import kinds
from judgeguard.kube.client import Kube, connect, tolerate
from judgeguard.kube.kinds import Kind

R = TypeVar("R", bound=Resource)
T = TypeVar("T")


class Connection(ExitStack):
    """Takes kubectl's -n, and the fields of KubectlFlags."""

    def __init__(self, namespace: str | None = None, **flags: Any) -> None:
        super().__init__()
        self.given_namespace, self._flags = namespace, flags
        self.is_chosen = any((namespace, *flags.values()))
        self.wait = self.enter_context(asyncio.Runner()).run

    def keep_open(self, manager: AbstractAsyncContextManager[T]) -> T:
        opened = self.wait(manager.__aenter__())
        self.callback(lambda: self.wait(manager.__aexit__(None, None, None)))
        return opened

    @cached_property
    def _kube(self) -> Kube:
        return self.keep_open(connect(**self._flags))

    @property
    def namespace(self) -> str:
        return self.given_namespace or self._kube.namespace

    def run(self, work: Callable[[Kube], Coroutine[Any, Any, T]]) -> T:
        with tolerate(401):
            return self.wait(work(self._kube))
        # A followed log outlasts a token.
        del self._kube
        return self.wait(work(self._kube))

    def get(self, kind: Kind, namespace: str, name: str) -> Json | None:
        return self.run(lambda kube: kube.get(kind, namespace, name))

    def items(self, kind: Kind, namespace: str = "", *, labels: str = "", fields: str = "") -> list[Json]:
        async def collect(kube: Kube) -> list[Json]:
            return [item async for item in kube.each(kind, namespace, labels=labels, fields=fields)]

        return self.run(collect)

    def all(self, kind: type[R], namespace: str = "") -> list[R]:
        with tolerate(404):
            return list(map(kind.from_stored, self.items(Kind(API_VERSION, kind.plural), namespace)))
        raise InputError("Judgeguard is not installed in this cluster; install its Helm chart")

    def one(self, kind: type[R], namespace: str, name: str) -> R:
        if found := self.get(Kind(API_VERSION, kind.plural), namespace, name):
            return kind.from_stored(found)
        others = ", ".join(resource.name for resource in self.all(kind, namespace)) or "none"
        where = f" in namespace {namespace}" if namespace else ""
        raise InputError(f"there is no {kind.__name__} {name}{where}; there are: {others}")

    def labels_of(self, namespace: str) -> dict[str, str] | None:
        """None if the namespace is missing, or the user may not read it."""
        with tolerate(403):
            if found := self.get(kinds.NAMESPACES, "", namespace):
                return dict(found["metadata"]["labels"])
        return None
