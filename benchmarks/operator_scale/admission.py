"""How long a pod takes to create, with the webhooks and without."""

import asyncio
import statistics
from collections import defaultdict

import orjson

from benchmarks import process
from benchmarks.operator_scale.client import Write, creation
from benchmarks.operator_scale.fleet import BINDINGS_PER_NAMESPACE, Fleet, create_namespaces, pod
from benchmarks.operator_scale.plane import Operator, Plane
from benchmarks.table import Row
from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.controller.runtime.triggers import POD_SETTLE
from judgeguard.kube import kinds

CLIENTS = 50
ROUNDS = 3
PODS = 500
PODS_ALONE = 50
TARGET = 2
PLAIN, WRITTEN_OUT = "no webhook", "no webhook, sidecar written out"
GUARDED, UNSELECTED = "webhooks", "webhooks, no binding selects it"
P50, P99, ALONE = "Pod creation, p50", "Pod creation, p99", "Pod creation by one client, p50"


async def measure(plane: Plane, operator: Operator, fleet: Fleet) -> list[Row]:
    outside = [f"outside-{name}" for name in fleet.namespaces]
    await create_namespaces(plane.client, outside, {})
    plain = [pod(f"agent-{number}") for number in range(BINDINGS_PER_NAMESPACE)]
    injected = await _as_injected(plane, fleet.namespaces[0], plain[0])
    series = {
        PLAIN: _spread(outside, plain),
        UNSELECTED: _spread(fleet.namespaces, [pod("unrelated")]),
        WRITTEN_OUT: _spread(outside, [injected]),
        GUARDED: _spread(fleet.namespaces, plain),
    }
    samples = defaultdict(lambda: defaultdict(list))
    for _ in range(ROUNDS):
        for label, writes in series.items():
            for measure, value in (await _burst(plane, operator, writes)).items():
                samples[measure][label].append(value)
        # In turns, so that the machine's moods fall on all alike.
        turns = [each for turn in list(zip(*series.values(), strict=True))[:PODS_ALONE] for each in turn]
        seconds = await plane.client.send_all(turns, 1)
        for place, label in enumerate(series):
            samples[ALONE][label].append(1000 * statistics.median(seconds[place :: len(series)]))
    return [row for measure, by_label in samples.items() for row in _rows(measure, by_label)]


async def _burst(plane: Plane, operator: Operator, writes: list[list[Write]]) -> dict[str, float]:
    """In milliseconds. CPU is counted until the operator has written the status that counts the pods."""

    async def used_at_rest() -> dict[str, float]:
        await asyncio.sleep(POD_SETTLE)
        await operator.idle()
        servers = sum(process.cpu_seconds(server.pid) for server in plane.server.processes)
        return {"the API server and etcd": servers, "the operator": operator.cpu_seconds()}

    before = await used_at_rest()
    cuts = statistics.quantiles(await plane.client.send_all(writes, CLIENTS), n=100)
    after = await used_at_rest()
    cpu = {f"CPU a pod in {part}": 1000 * (after[part] - before[part]) / len(writes) for part in before}
    return {P50: 1000 * cuts[49], P99: 1000 * cuts[98]} | cpu


def _rows(measure: str, series: dict[str, list[float]]) -> list[Row]:
    rows = [Row(f"{measure}: {label}", samples, "ms") for label, samples in series.items()]
    if measure in (P50, P99, ALONE):
        for label, peer, target in ((GUARDED, WRITTEN_OUT, TARGET), (UNSELECTED, PLAIN, None)):
            ratios = [ours / theirs for ours, theirs in zip(series[label], series[peer], strict=True)]
            rows.append(Row(f"{measure}: {label}, over {peer}", ratios, "x", None if measure == P99 else target))
    return rows


def _spread(namespaces: list[str], pods: list[Json]) -> list[list[Write]]:
    """Neighbours are in different namespaces, so that they can share no read."""
    count = len(namespaces)
    return [[creation(kinds.PODS, namespaces[n % count], pods[n // count % len(pods)])] for n in range(PODS)]


async def _as_injected(plane: Plane, namespace: str, plain: Json) -> Json:
    """What the sidecar's share of the object costs the API server, whoever adds it."""
    stored = await plane.client.send(Write("POST", f"{kinds.PODS.path(namespace)}?dryRun=All", plain))
    spec = orjson.loads(stored)["spec"]
    if spec["initContainers"][0]["name"] != names.CONTAINER:
        raise RuntimeError("the webhook added no sidecar")
    return plain | {"spec": spec}
