import asyncio
from decimal import Decimal

import pytest

from judgeguard import clock
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.spec.budget import day_of
from judgeguard.intake import batches
from judgeguard.intake.batches import Batches
from judgeguard.kube import kinds
from judgeguard.kube.client import KubeError
from tests.support import manifests
from tests.support.objects import NOW, caller, report
from tests.support.reconcilers import NarrowKube


@pytest.fixture(autouse=True)
def quick_and_timeless(monkeypatch):
    monkeypatch.setattr(batches, "WRITE_INTERVAL", 0.01)
    monkeypatch.setattr(clock, "now", lambda: NOW)


async def test_two_replicas_that_both_get_every_report_count_each_once(space):
    await space.apply(manifests.binding())
    replicas = Batches(space.kube), Batches(space.kube)

    async def deliver(replica, pod, sequence):
        while True:
            try:
                return await replica.record("agent", caller(pod, space.name), report(sequence))
            except KubeError as error:
                assert error.status == 409

    async def sidecar(pod):
        for sequence in range(1, 6):
            await asyncio.gather(*(deliver(replica, pod, sequence) for replica in replicas))

    await asyncio.gather(*map(sidecar, "abcdef"))
    usage = JudgeBinding.from_stored(await space.get(kinds.BINDINGS, "agent")).status.usage
    assert (usage.checks, usage.spent) == (30, 3)


async def test_reports_that_arrive_together_share_a_write_and_a_repeat_makes_none(space):
    await space.apply(manifests.binding(budget={"units": 5}))
    kube = NarrowKube(space)
    for replica in (Batches(kube), Batches(kube)):
        receipts = await asyncio.gather(*(replica.record("agent", caller(pod, space.name), report()) for pod in "abc"))
        assert {(receipt.period, receipt.spent) for receipt in receipts} == {(day_of(NOW, None), Decimal("0.3"))}
        assert len(kube.writes) == 1


async def test_the_last_pods_of_a_deleted_binding_are_not_refused(space):
    assert await Batches(space.kube).record("agent", caller(namespace=space.name), report()) is None
