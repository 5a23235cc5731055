"""Busy sidecars, played by a client that sends their reports with their pods' tokens, as they do."""

import asyncio
import base64
import contextlib
import random
import ssl
import time
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal

import aiohttp
import orjson

from benchmarks.operator_scale.client import OPERATOR, Audited, Write, creation
from benchmarks.operator_scale.fleet import USERS, Fleet, create_namespaces, pod
from benchmarks.operator_scale.plane import Operator, Plane, say, ticks
from benchmarks.table import Row
from judgeguard import __version__, clock
from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.ledger import JudgeLedger
from judgeguard.controller.runtime.triggers import POD_SETTLE
from judgeguard.kube import kinds
from judgeguard.sidecar.usage.reporter import USAGE_INTERVAL
from tests.support import manifests, objects

# Between the first reports and the first kill, and between the kills.
BUSY_SECONDS = 40
WINDOW_SECONDS = 10
CROWD = "crowd"


@dataclass
class Sidecar:
    place: tuple[str, str]
    token: str
    config_id: str
    sequence: int = 0
    sent: Decimal = Decimal(0)

    async def report(self, session: aiohttp.ClientSession) -> None:
        """The same report again, until it is answered."""
        self.sequence += 1
        row = objects.row(units=Decimal(random.randrange(1, 10**6)) / 10**6)
        fields = {"version": __version__, "config_id": self.config_id, "day": f"{clock.now():%Y-%m-%d}"}
        body = objects.report(self.sequence, instance=self.token[-32:], rows=[row], **fields).model_dump_json()
        headers = {"Authorization": f"Bearer {self.token}"}
        async for _ in ticks("a report to be answered", interval=USAGE_INTERVAL):
            with contextlib.suppress(aiohttp.ClientError):
                async with session.post(names.REPORTS_PATH, data=body, headers=headers) as reply:
                    if await reply.read() and reply.status == 200:
                        self.sent += row.units
                        return

    async def keep_busy(self, session: aiohttp.ClientSession, stop: asyncio.Event) -> None:
        await asyncio.sleep(random.uniform(0, 5 * USAGE_INTERVAL))
        while not stop.is_set():
            await self.report(session)
            await asyncio.sleep(USAGE_INTERVAL)


async def busy_bindings(plane: Plane, operator: Operator, fleet: Fleet) -> list[Row]:
    sidecars, stop = await _sidecars(plane, fleet.namespaces), asyncio.Event()
    say(f"{len(sidecars):,} busy sidecars, and two kills")
    async with await _session(plane, operator) as session, asyncio.TaskGroup() as tasks:
        # A pod's first report says that it has started, which is counted in its binding's status at once.
        await asyncio.gather(*(sidecar.report(session) for sidecar in sidecars))
        await asyncio.sleep(POD_SETTLE)
        await operator.idle()
        plane.audit.news()
        started = time.time()
        for sidecar in sidecars:
            tasks.create_task(sidecar.keep_busy(session, stop))
        for _ in range(2):
            await asyncio.sleep(BUSY_SECONDS)
            await operator.kill()
            await operator.start()
        await asyncio.sleep(2 * BUSY_SECONDS)
        stop.set()
    ended, entries = time.time(), plane.audit.news()
    await operator.idle()
    late = [entry.ended for entry in plane.audit.news() if entry.resource == "judgebindings"]
    writes = [entry for entry in entries if entry.user == OPERATOR and entry.resource != "tokenreviews"]
    in_ledgers, in_status = await _booked(plane)
    return [
        Row("Busy: reports a second", [sum(each.sequence - 1 for each in sidecars) / (ended - started)]),
        Row("Busy: writes a second", [len(writes) / (ended - started)], at_most=100),
        Row(f"Busy: writes a second, in the busiest {WINDOW_SECONDS} s", [_peak(writes)], at_most=100),
        Row("Busy: TokenReviews a sidecar and kill", [_reviews(entries) / len(sidecars) / 2]),
        Row("Busy: ledgers that differ from what was sent", [_wrong(sidecars, in_ledgers)], at_most=0),
        Row("Busy: summaries that differ from what was sent", [_wrong(sidecars, in_status)], at_most=0),
        Row("Busy: from the last report to the last summary", [max(late, default=ended) - ended], "s", 60),
        Row("Busy: peak memory", [operator.peak_mebibytes()], "MiB", 1024),
    ]


async def crowded_binding(plane: Plane, operator: Operator, count: int) -> list[Row]:
    say(f"one binding with {count:,} pods")
    await create_namespaces(plane.client, [CROWD], {names.INJECTION_LABEL: "enabled"})
    await plane.client.send(creation(kinds.POLICIES, CROWD, manifests.policy(evaluation=None)))
    await plane.client.send(creation(kinds.BINDINGS, CROWD, manifests.binding(rollout={"requireEvaluation": False})))
    await plane.client.send_all([[creation(kinds.PODS, CROWD, pod("agent"))]] * count, USERS)
    sidecars = await _sidecars(plane, [CROWD])
    async with await _session(plane, operator) as session:
        await asyncio.gather(*(sidecar.report(session) for sidecar in sidecars))
    async for _ in ticks("every pod to be counted", interval=1):
        (binding,) = await plane.client.items(kinds.BINDINGS, namespace=CROWD)
        if binding["status"]["pods"]["onActiveDigest"] == count:
            break
    await operator.idle()
    (binding,) = await plane.client.items(kinds.BINDINGS, namespace=CROWD)
    return [
        Row(f"The status of a binding with {count:,} pods", [len(orjson.dumps(binding["status"]))], "bytes", 16_000)
    ]


async def _sidecars(plane: Plane, namespaces: list[str]) -> list[Sidecar]:
    files = {
        (each["metadata"]["namespace"], each["metadata"]["labels"][names.BINDING_LABEL]): each["data"]
        for each in await plane.client.items(kinds.CONFIG_MAPS, names.BINDING_LABEL)
    }

    async def of(metadata: Json) -> Sidecar:
        place = metadata["namespace"], metadata["labels"][names.BINDING_LABEL]
        bound = {"apiVersion": "v1", "kind": "Pod", "name": metadata["name"]}
        spec = {"audiences": [names.TOKEN_AUDIENCE], "boundObjectRef": bound}
        path = f"/api/v1/namespaces/{place[0]}/serviceaccounts/default/token"
        token = orjson.loads(await plane.client.send(Write("POST", path, {"spec": spec})))["status"]["token"]
        return Sidecar(place, token, orjson.loads(files[place][names.CONFIG_FILE])["id"])

    pods = [each["metadata"] for each in await plane.client.items(kinds.PODS, names.BINDING_LABEL)]
    return await asyncio.gather(*(of(metadata) for metadata in pods if metadata["namespace"] in namespaces))


async def _session(plane: Plane, operator: Operator) -> aiohttp.ClientSession:
    (hooks,) = await plane.client.items(kinds.MUTATING_WEBHOOKS)
    trust = ssl.create_default_context(
        cadata=base64.b64decode(hooks["webhooks"][0]["clientConfig"]["caBundle"]).decode()
    )
    # Its certificate names the Service.
    trust.check_hostname = False
    return aiohttp.ClientSession(operator.url, connector=aiohttp.TCPConnector(ssl=trust, limit=0))


async def _booked(plane: Plane) -> tuple[dict[tuple[str, str], Decimal], ...]:
    ledgers = map(JudgeLedger.from_stored, await plane.client.items(kinds.LEDGERS, f"{names.LEDGER_LABEL}=binding"))
    bindings = map(JudgeBinding.from_stored, await plane.client.items(kinds.BINDINGS))
    return (
        {(e.spec.namespace, e.spec.binding): _units(e.spec.usage) for e in ledgers},
        {(b.namespace, b.name): _units([b.status.usage, *b.status.usage.history]) for b in bindings},
    )


def _units(periods: list) -> Decimal:
    return sum(row.units for period in periods for row in period.breakdown if row.source == "Pods")


def _wrong(sidecars: list[Sidecar], booked: dict[tuple[str, str], Decimal]) -> int:
    sent = Counter()
    for sidecar in sidecars:
        sent[sidecar.place] += sidecar.sent
    return sum(booked.get(place) != units for place, units in sent.items())


def _reviews(entries: list[Audited]) -> int:
    return sum(entry.resource == "tokenreviews" for entry in entries)


def _peak(writes: list[Audited]) -> float:
    by_second = Counter(int(entry.ended) for entry in writes)
    return max(sum(by_second[first + n] for n in range(WINDOW_SECONDS)) for first in list(by_second)) / WINDOW_SECONDS
