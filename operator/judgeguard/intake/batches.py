"""Writes reports into bindings' status: many in one write, at a bounded rate, and acknowledged only once stored."""

import asyncio
from dataclasses import dataclass, field

from judgeguard import clock
from judgeguard.accounting import accounts
from judgeguard.api.binding import JudgeBinding
from judgeguard.kube import kinds
from judgeguard.kube.client import Kube, KubeError, tolerate
from judgeguard.protocol.reports import Receipt, Report, Sender

WRITE_INTERVAL = 1.0
CONFLICT_TRIES = 5


@dataclass
class _Batch:
    reports: list[tuple[Sender, Report]] = field(default_factory=list)
    stored: asyncio.Event = field(default_factory=asyncio.Event)
    error: KubeError | None = None
    receipt: Receipt | None = None


class Batches:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._open: dict[tuple[str, str], _Batch] = {}
        self._writers: dict[tuple[str, str], asyncio.Task[None]] = {}

    async def record(self, binding: str, caller: Sender, report: Report) -> Receipt | None:
        key = caller.namespace, binding
        batch = self._open.setdefault(key, _Batch())
        batch.reports.append((caller, report))
        if key not in self._writers:
            self._writers[key] = asyncio.create_task(self._drain(key))
        await batch.stored.wait()
        if batch.error:
            raise batch.error
        return batch.receipt

    async def _drain(self, key: tuple[str, str]) -> None:
        try:
            while batch := self._open.pop(key, None):
                batch.error = KubeError(0, "the report was not stored")
                try:
                    batch.receipt = await self._store(*key, batch.reports)
                    batch.error = None
                except KubeError as error:
                    batch.error = error
                finally:
                    batch.stored.set()
                await asyncio.sleep(WRITE_INTERVAL)
        finally:
            del self._writers[key]

    async def _store(self, namespace: str, name: str, reports: list[tuple[Sender, Report]]) -> Receipt | None:
        for _ in range(CONFLICT_TRIES):
            found = await self._kube.get(kinds.BINDINGS, namespace, name)
            if found is None:
                # The binding's account is closed. A refusal would only keep its last pods from exiting.
                return None
            binding = stored = JudgeBinding.from_stored(found)
            for caller, report in reports:
                binding = accounts.count(binding, caller, report, clock.now())
            with tolerate(409):
                if binding.status != stored.status:
                    await self._kube.write_status(kinds.BINDINGS, stored, binding.status)
                return accounts.receipt(binding, clock.now())
        raise KubeError(409, "the binding's status kept changing")
