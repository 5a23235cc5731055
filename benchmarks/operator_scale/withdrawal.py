"""How long a withdrawal takes to reach its ConfigMaps while the operator looks at everything."""

import asyncio
import time

from benchmarks.operator_scale.client import Write, creation
from benchmarks.operator_scale.fleet import RARE_JUDGE, Fleet
from benchmarks.operator_scale.plane import Operator, Plane, say, ticks
from benchmarks.table import Row
from judgeguard.api import names
from judgeguard.kube import kinds
from judgeguard.protocol import compatibility
from tests.support import manifests

ROUNDS = 3


async def measure(plane: Plane, operator: Operator, fleet: Fleet) -> list[Row]:
    say("withdrawing a judge during a resync")
    seconds = []
    for number in range(ROUNDS):
        plane.audit.news()
        # A new JudgeModel has every policy and binding reconciled.
        await plane.client.send(creation(kinds.MODELS, "", manifests.model(f"new-{number}", model=f"new-{number}")))
        await asyncio.sleep(0.3)
        started, reached = time.time(), {}
        await _approve(plane, approved=False)
        async for _ in ticks("the withdrawal to reach its ConfigMaps"):
            for entry in (e for e in plane.audit.news() if e.stored and e.resource == "configmaps"):
                config, _ = compatibility.read(entry.write.body["data"][names.CONFIG_FILE])
                if config.policies[0].withdrawn:
                    reached.setdefault(entry.target, entry.ended)
            if len(reached) == fleet.with_rare_judge:
                break
        seconds.append(max(reached.values()) - started)
        await operator.idle()
        await _approve(plane, approved=True)
        await operator.idle()
    return [Row(f"A withdrawal during a resync, to the last of {fleet.with_rare_judge} ConfigMaps", seconds, "s", 5)]


async def _approve(plane: Plane, *, approved: bool) -> None:
    await plane.client.send(Write("PATCH", kinds.MODELS.path("", RARE_JUDGE), {"spec": {"approved": approved}}))
