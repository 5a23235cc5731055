"""The two routes that pods call. What a pod may write follows from its labels, which admission guards."""

import base64

from aiohttp import web
from pydantic import ValidationError

from judgeguard.api import names
from judgeguard.api.errors import describe
from judgeguard.api.revision import JudgeRevision
from judgeguard.intake.batches import Batches
from judgeguard.intake.senders import Senders
from judgeguard.kube import kinds
from judgeguard.kube.client import Kube, tolerate
from judgeguard.protocol.packing import MAX_PACKED_BYTES
from judgeguard.protocol.reports import Report


class Intake:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._callers = Senders(kube)
        self._ledger = Batches(kube)

    def routes(self) -> list[web.RouteDef]:
        return [web.post(names.REPORTS_PATH, self.take_report), web.post(names.RESULTS_PATH, self.take_results)]

    async def take_report(self, request: web.Request) -> web.Response:
        caller = await self._callers.identify(request)
        binding = caller.labels.get(names.BINDING_LABEL)
        if binding is None:
            raise web.HTTPForbidden(text="only a guarded pod can report usage")
        try:
            report = Report.model_validate_json(await request.read())
        except ValidationError as error:
            raise web.HTTPBadRequest(text="; ".join(describe(error)[:5])) from error
        receipt = await self._ledger.record(binding, caller, report)
        return web.json_response(receipt.to_json()) if receipt else web.Response(status=204)

    async def take_results(self, request: web.Request) -> web.Response:
        caller = await self._callers.identify(request)
        job, policy, digest = map(caller.labels.get, (names.JOB_LABEL, names.POLICY_LABEL, names.DIGEST_LABEL))
        if not (job and policy and digest and caller.shard and caller.shard.isdecimal()):
            raise web.HTTPForbidden(text="only an evaluation Job can hand in results")
        revision_name = names.revision_name(policy, digest)
        found = await self._kube.get(kinds.REVISIONS, caller.namespace, revision_name)
        if found is None:
            raise web.HTTPGone(text=f"JudgeRevision {revision_name} is gone")
        revision, data = JudgeRevision.from_stored(found), await request.read()
        if len(data) > MAX_PACKED_BYTES:
            raise web.HTTPRequestEntityTooLarge(MAX_PACKED_BYTES, len(data))
        metadata = {
            "name": names.results_name(job, int(caller.shard)),
            "namespace": caller.namespace,
            "labels": {names.MANAGED_LABEL: "true", names.POLICY_LABEL: revision.spec.policy, names.JOB_LABEL: job},
            "ownerReferences": [revision.owner_reference()],
        }
        content = {names.RESULTS_FILE: base64.b64encode(data).decode()}
        # The first result stands; a second is the same one, sent again.
        with tolerate(409):
            await self._kube.create(kinds.CONFIG_MAPS, {"metadata": metadata, "immutable": True, "binaryData": content})
        return web.Response(status=204)
