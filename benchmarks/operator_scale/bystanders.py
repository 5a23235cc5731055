"""What the rest of a cluster costs the operator."""

from benchmarks.operator_scale.client import creation
from benchmarks.operator_scale.fleet import USERS, Fleet, create_namespaces, pod
from benchmarks.operator_scale.plane import Operator, Plane, say
from benchmarks.table import Row
from judgeguard.kube import kinds

# Of each kind.
COUNT = 20_000
NAMESPACES = [f"unrelated-{number}" for number in range(100)]


async def measure(plane: Plane, operator: Operator, fleet: Fleet) -> list[Row]:
    """The namespaces are new to the running operator, and are there when it next starts."""
    async with operator.running():
        await operator.reconciled(fleet.size)
        before = operator.peak_mebibytes()
        say(f"creating {COUNT:,} unrelated pods, and as many ConfigMaps")
        await create_namespaces(plane.client, NAMESPACES, {})
        settings = {"metadata": {"generateName": "settings-"}, "data": {"file": "key: value\n" * 100}}
        both = [[creation(kinds.PODS, n, pod("web")), creation(kinds.CONFIG_MAPS, n, settings)] for n in NAMESPACES]
        await plane.client.send_all(both * (COUNT // len(NAMESPACES)), USERS)
        await operator.idle()
        peaks = {"as they are made": operator.peak_mebibytes()}
    async with operator.running():
        await operator.reconciled(fleet.size)
        peaks["after a restart"] = operator.peak_mebibytes()
    title = f"Memory that {COUNT:,} unrelated pods and {COUNT:,} ConfigMaps add"
    return [Row(f"{title}, {when}", [100 * (peak / before - 1)], "%", 10) for when, peak in peaks.items()]
