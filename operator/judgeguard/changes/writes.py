"""What --apply does to the cluster."""

from collections.abc import Callable

from judgeguard.api.base import Json
from judgeguard.kube.client import Kube, tolerate
from judgeguard.kube.kinds import Kind

RETRIES = 5


async def apply(kube: Kube, kind: Kind, manifest: Json, change: Callable[[Json], Json]) -> None:
    """Creates the object, or replaces it with what `change` makes of it."""

    async def attempt() -> None:
        stored = await kube.get(kind, manifest["metadata"]["namespace"], manifest["metadata"]["name"])
        await (kube.replace(kind, change(stored)) if stored else kube.create(kind, manifest))

    # The operator's status writes move the resourceVersion too.
    for _ in range(RETRIES):
        with tolerate(409):
            return await attempt()
    return await attempt()
