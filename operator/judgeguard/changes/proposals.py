"""What a command would change in the cluster, to be printed for Git or applied."""

from collections.abc import Callable
from typing import NamedTuple

from judgeguard.api.base import Json
from judgeguard.kube.client import Kube, tolerate
from judgeguard.kube.connection import Connection
from judgeguard.kube.kinds import Kind

RETRIES = 5


class Write(NamedTuple):
    kind: Kind
    manifest: Json
    # What becomes of an object of that name that is there already. With none, the object must be new.
    merge: Callable[[Json], Json] | None = None

    def apply(self, cluster: Connection) -> Json:
        # The operator's status writes move the resourceVersion too.
        for _ in range(RETRIES):
            with tolerate(409):
                return cluster.run(self._attempt)
        return cluster.run(self._attempt)

    async def _attempt(self, kube: Kube) -> Json:
        metadata = self.manifest["metadata"]
        if self.merge and (stored := await kube.get(self.kind, metadata["namespace"], metadata["name"])):
            return await kube.replace(self.kind, self.merge(stored))
        return await kube.create(self.kind, self.manifest)


class Proposal(NamedTuple):
    writes: list[Write]
    # What it means, for whoever reviews it.
    notes: list[str]
