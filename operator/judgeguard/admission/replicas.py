"""Whether an upgrade from 0.1.0 is still under way."""

from judgeguard import clock
from judgeguard.api import names
from judgeguard.kube import kinds
from judgeguard.kube.client import Kube

_OPERATOR = {"app.kubernetes.io/name": "judgeguard", "app.kubernetes.io/component": "operator"}


class Replicas:
    """Those of 0.1.0 refuse the probes that suit a mesh, announce no selector, and add reports to status."""

    def __init__(self, kube: Kube, namespace: str) -> None:
        self._kube, self._namespace = kube, namespace
        self._upgraded = False

    async def all_upgraded(self) -> bool:
        if not self._upgraded:
            self._upgraded = not [
                pod
                async for pod in self._kube.each(kinds.PODS, self._namespace)
                if _OPERATOR.items() <= (labels := pod["metadata"].get("labels", {})).items()
                and names.KNOWS_MESHES_LABEL not in labels
                and pod.get("status", {}).get("phase") == "Running"
                # One whose node is lost stays in this phase, long after its time to end.
                and pod["metadata"].get("deletionTimestamp", "9") > clock.stamp(clock.now())
            ]
        return self._upgraded
