"""The AdmissionReview endpoints. None has a side effect on a dry run."""

import base64
import functools
from collections.abc import Awaitable, Callable

import orjson
from aiohttp import web

from judgeguard.admission import mandates, pods, withdrawals
from judgeguard.admission.bindings import BindingEdits
from judgeguard.admission.denial import Denied
from judgeguard.admission.lookup import Lookup
from judgeguard.admission.replicas import Replicas
from judgeguard.admission.resources import Resources
from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.api.errors import JudgeguardError
from judgeguard.injection.pod import inject, strip
from judgeguard.kube.pods import PodSettings


class Webhooks:
    def __init__(
        self, lookup: Lookup, settings: PodSettings, trusted_writers: list[str], replicas: Replicas | None = None
    ) -> None:
        self._replicas = replicas
        self._lookup = lookup
        self._settings = settings
        self._resources = Resources(lookup, trusted_writers)
        self._binding_edits = BindingEdits(lookup)

    def routes(self) -> list[web.RouteDef]:
        handlers = {
            "mutate-pod": self.mutate_pod,
            "validate-pod": self.validate_pod,
            "stamp": self.stamp_resource,
            "validate": self.validate_resource,
            "withdrawal": self.warn_of_withdrawal,
        }
        return [web.post(f"/admission/{path}", functools.partial(_review, decide)) for path, decide in handlers.items()]

    async def mutate_pod(self, request: Json) -> Json:
        pod = request["object"]
        upgraded, labels = not self._replicas or await self._replicas.all_upgraded(), pod["metadata"].get("labels", {})
        bindings = await self._lookup.bindings_for(request["namespace"], labels, all_announce=upgraded)
        if binding := pods.binding_for(pod, bindings):
            pods.check_injectable(pod, binding)
            return _patch(pod, inject(pod, binding, self._settings, suit_mesh=upgraded))
        return _patch(pod, strip(pod))

    async def validate_pod(self, request: Json) -> Json:
        pod, namespace, lookup = request["object"], request["namespace"], self._lookup
        labels = pod["metadata"].get("labels", {})
        watched = lookup.watched(namespace, labels)
        # Injection has just decided. If its sidecar is still whole, or none is wanted, a read has nothing to add.
        if pods.is_guarded(pod, watched or lookup.last_read(namespace), self._settings):
            return {}
        is_plain = watched == [] and not labels.keys() & {names.BINDING_LABEL, names.REQUIRED_LABEL}
        if not is_plain and (binding := pods.binding_for(pod, await lookup.bindings(namespace))):
            pods.check_final(pod, binding, self._settings)
        elif names.BINDING_LABEL in labels:
            raise Denied(f"the label {names.BINDING_LABEL} is set by Judgeguard alone. Remove it.")
        else:
            await mandates.check_unbound(lookup, namespace, pod)
        return {}

    async def stamp_resource(self, request: Json) -> Json:
        return _patch(request["object"], self._resources.stamp(request))

    async def warn_of_withdrawal(self, request: Json) -> Json:
        return {"warnings": await withdrawals.warnings_for(self._lookup.kube, request)}

    async def validate_resource(self, request: Json) -> Json:
        warnings = await self._resources.validate(request) if request.get("object") else []
        # Last, so that nobody is sent for approvals of an edit that would be refused anyway.
        annotations = await self._binding_edits.admit(request)
        resource = request.get("object") or request["oldObject"]
        if resource["kind"] == "JudgeBinding":
            self._lookup.expect_edit(resource["metadata"]["namespace"], resource["metadata"].get("name", ""))
        if _selector(request.get("object")) not in (None, _selector(request.get("oldObject"))) and not request.get(
            "dryRun"
        ):
            await self._lookup.expect_selector()
        return {"warnings": warnings, "auditAnnotations": annotations}


def _selector(resource: Json | None) -> Json | None:
    """Bindings and mandates have one."""
    return resource and resource["spec"].get("podSelector", {} if resource["kind"] == "JudgeBinding" else None)


def _patch(original: Json, changed: Json) -> Json:
    operations = [
        {"op": "add", "path": f"/{part}/{field}", "value": value}
        for part in ("metadata", "spec")
        for field, value in changed.get(part, {}).items()
        if value != original[part].get(field)
    ]
    return (
        {"patchType": "JSONPatch", "patch": base64.b64encode(orjson.dumps(operations)).decode()} if operations else {}
    )


async def _review(decide: Callable[[Json], Awaitable[Json]], request: web.Request) -> web.Response:
    try:
        review = orjson.loads(await request.read())["request"]
    except (ValueError, KeyError, TypeError) as error:
        raise web.HTTPBadRequest(text="expected an AdmissionReview") from error
    try:
        response = {"allowed": True} | await decide(review)
    except JudgeguardError as error:
        response = {
            "allowed": False,
            "status": {"code": 403 if isinstance(error, Denied) else 503, "message": str(error)},
        }
    body = {
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "response": response | {"uid": review["uid"]},
    }
    return web.Response(body=orjson.dumps(body), content_type="application/json")
