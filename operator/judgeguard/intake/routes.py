"""The routes that pods call. What a pod may write follows from its labels, which admission guards."""

import base64
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Protocol, TypeVar

from aiohttp import web
from pydantic import ValidationError

from judgeguard import clock
from judgeguard.api import names
from judgeguard.api.base import Json, Model
from judgeguard.api.errors import describe
from judgeguard.api.revision import JudgeRevision
from judgeguard.api.status.usage import UsageRow
from judgeguard.intake.parking import Parking
from judgeguard.intake.senders import Senders
from judgeguard.kube import kinds
from judgeguard.kube.client import Kube, KubeError, tolerate
from judgeguard.protocol.packing import MAX_PACKED_BYTES
from judgeguard.protocol.reports import EMBEDDER_SPEND_PATH, JobSpend, Receipt, Report, Sender, SignedReport

M = TypeVar("M", bound=Model)


class Bookkeeper(Protocol):
    def labels_of(self, namespace: str, pod: str, uid: str) -> dict[str, str] | None: ...

    async def take(self, name: str, sender: Sender, report: Report) -> Receipt | None: ...


class Intake:
    def __init__(
        self, kube: Kube, relay: Callable[[web.Request], Awaitable[web.Response]], parking: Parking | None = None
    ) -> None:
        self._kube, self._relay, self._parking = kube, relay, parking
        self._books: Bookkeeper | None = None
        self._callers = Senders(kube, lambda *pod: self._books.labels_of(*pod) if self._books else None)

    @contextmanager
    def keeping(self, books: Bookkeeper) -> Iterator[None]:
        """For as long as this replica leads."""
        self._books = books
        try:
            yield
        finally:
            self._books = None

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post(names.REPORTS_PATH, self.take_report),
            web.post(names.SPEND_PATH, self.take_spend),
            web.post(EMBEDDER_SPEND_PATH, self.take_spend),
            web.post(names.RESULTS_PATH, self.take_results),
        ]

    async def take_report(self, request: web.Request) -> web.Response:
        try:
            response = await (self._book(self._books, request) if self._books else self._relay(request))
        except KubeError as error:
            response = web.Response(status=503, text=str(error))
        if response.status == 503 and (parking := self._parking) and not parking.room.locked():
            async with parking.room:
                if await parking.park(await self._report_in(request)):
                    return web.Response(status=204)
        return response

    async def _book(self, books: Bookkeeper, request: web.Request) -> web.Response:
        sent = await self._report_in(request)
        receipt = await books.take(sent.binding, sent.sender, sent.report)
        response = web.json_response(receipt.to_json()) if receipt else web.Response(status=204)
        if not sent.report.rows:
            # An idle sidecar comes back in a minute, and its connection would take memory meanwhile.
            response.force_close()
        return response

    async def _report_in(self, request: web.Request) -> SignedReport:
        caller = await self._callers.identify(request)
        if (binding := caller.labels.get(names.BINDING_LABEL)) is None:
            raise web.HTTPForbidden(text="only a guarded pod can report usage")
        return SignedReport(binding=binding, sender=caller, report=await _read(Report, request))

    async def take_spend(self, request: web.Request) -> web.Response:
        """Kept for each pod, and with no owner: a cancelled Job's last report comes after the Job has gone."""
        caller = await self._callers.identify(request)
        job, policy, _, _ = _place(caller)
        ours = {"policy": policy, "purpose": "evaluation", "source": "Jobs"}
        row = (await _read(UsageRow, request)).model_copy(update=ours)
        of_embedder = request.path == EMBEDDER_SPEND_PATH
        metadata = _metadata(caller, f"{names.RUN_PREFIX}{job}-spend-{caller.uid[:8]}{'-embedder' * of_embedder}")
        if found := await self._kube.get(kinds.CONFIG_MAPS, caller.namespace, metadata["name"]):
            # A report that was held up must not undo a later one.
            row = row.plus(JobSpend.model_validate_json(found["data"][names.SPEND_FILE]).row.beyond(row))
        spend = JobSpend(job=job, at=clock.stamp(clock.now()), row=row, of_embedder=of_embedder)
        data = {names.SPEND_FILE: spend.model_dump_json()}
        write = self._kube.replace if found else self._kube.create
        await write(kinds.CONFIG_MAPS, (found or {"metadata": metadata}) | {"data": data})
        return web.Response(status=204)

    async def take_results(self, request: web.Request) -> web.Response:
        caller = await self._callers.identify(request)
        job, policy, digest, shard = _place(caller)
        revision_name = names.revision_name(policy, digest)
        found = await self._kube.get(kinds.REVISIONS, caller.namespace, revision_name)
        if found is None:
            raise web.HTTPGone(text=f"JudgeRevision {revision_name} is gone")
        revision, data = JudgeRevision.from_stored(found), await request.read()
        if len(data) > MAX_PACKED_BYTES:
            raise web.HTTPRequestEntityTooLarge(MAX_PACKED_BYTES, len(data))
        metadata = _metadata(caller, names.results_name(job, shard)) | {"ownerReferences": [revision.owner_reference()]}
        content = {names.RESULTS_FILE: base64.b64encode(data).decode()}
        # The first result stands; a second is the same one, sent again.
        with tolerate(409):
            await self._kube.create(kinds.CONFIG_MAPS, {"metadata": metadata, "immutable": True, "binaryData": content})
        return web.Response(status=204)


async def _read(model: type[M], request: web.Request) -> M:
    try:
        return model.model_validate_json(await request.read())
    except ValidationError as error:
        raise web.HTTPBadRequest(text="; ".join(describe(error)[:5])) from error


def _place(caller: Sender) -> tuple[str, str, str, int]:
    job, policy, digest = map(caller.labels.get, (names.JOB_LABEL, names.POLICY_LABEL, names.DIGEST_LABEL))
    if not (job and policy and digest and caller.shard and caller.shard.isdecimal()):
        raise web.HTTPForbidden(text="only an evaluation Job can hand in results or spend")
    return job, policy, digest, int(caller.shard)


def _metadata(caller: Sender, name: str) -> Json:
    labels = {label: caller.labels[label] for label in (names.POLICY_LABEL, names.JOB_LABEL)}
    return {"name": name, "namespace": caller.namespace, "labels": labels | {names.MANAGED_LABEL: "true"}}
