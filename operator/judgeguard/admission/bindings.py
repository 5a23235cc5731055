"""Admission of an edit or a deletion that weakens a binding, and the Event that names who made it."""

import asyncio
import logging

from judgeguard.admission.lookup import Lookup
from judgeguard.admission.protection import BindingEdit, check_edit
from judgeguard.api.base import Json, content_hash
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.rules import floors
from judgeguard.kube import kinds
from judgeguard.kube.client import KubeError, tolerate
from judgeguard.kube.events import event_about

log = logging.getLogger(__name__)
# Before each look at whether an admitted request was stored. The API server gives up on one after 60 s.
PAUSES = (0.05, 0.2, 0.75, 2, 4, 8, 16, 32)


class BindingEdits:
    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup
        self._announcing: set[asyncio.Task[None]] = set()

    async def admit(self, request: Json) -> dict[str, str]:
        """Returns annotations for the API server's audit log, or raises Denied."""
        if (edit := _edit(request)) is None or not edit.weakens:
            return {}
        user, namespace = request["userInfo"]["username"], edit.old.namespace
        metadata = await self._lookup.namespace_metadata(namespace)
        # Its pods go too, and it takes no new approval or Event.
        if edit.new is None and (not metadata or "deletionTimestamp" in metadata):
            return {}
        approvers = []
        if floors.protects_bindings(labels := metadata.get("labels", {})):
            approvers = check_edit(edit, labels, await self._lookup.approvals(namespace), user=user)
        approved = f", approved by {', '.join(approvers)}" if approvers else ""
        message = f"{'Weakened' if edit.new else 'Deleted'} by {user}{approved}: {edit.summary}."
        if not request.get("dryRun"):
            task = asyncio.create_task(self._announce(edit, user, message))
            self._announcing.add(task)
            task.add_done_callback(self._announcing.discard)
        return {"weakening": message}

    async def _announce(self, edit: BindingEdit, user: str, message: str) -> None:
        """Another webhook or a conflict may still stop the request, so this waits for its effect."""
        old, reason = edit.old, "BindingWeakened" if edit.new else "BindingDeleted"
        # The API server may ask more than once about one request.
        name = f"{old.name}.{content_hash([edit.digest, user])[-16:]}"
        for pause in PAUSES:
            await asyncio.sleep(pause)
            try:
                if _took_effect(edit, await self._lookup.kube.get(kinds.BINDINGS, old.namespace, old.name)):
                    with tolerate(409):
                        event = event_about(old, reason, message, warning=True, name=name)
                        await self._lookup.kube.create(kinds.EVENTS, event)
                        log.warning("JudgeBinding %s/%s: %s: %s", old.namespace, old.name, reason, message)
                    return
            except KubeError as error:
                log.warning("could not post an Event on %s/%s: %s (%s)", old.namespace, old.name, error, message)


def _edit(request: Json) -> BindingEdit | None:
    old, new = request.get("oldObject"), request.get("object")
    if not old or old["kind"] != "JudgeBinding":
        return None
    # A deletion that waits on a finalizer has been let in already.
    if old["spec"] == new["spec"] if new else "deletionTimestamp" in old["metadata"]:
        return None
    return BindingEdit(JudgeBinding.from_stored(old), JudgeBinding.from_stored(new) if new else None)


def _took_effect(edit: BindingEdit, stored: Json | None) -> bool:
    """Where later changes hide the answer, yes: undoing an edit at once must not hide it."""
    if stored is None or stored["metadata"]["uid"] != edit.old.metadata.uid:
        return True
    if edit.new is None:
        return "deletionTimestamp" in stored["metadata"]
    edits_since = stored["metadata"]["generation"] - edit.old.metadata.generation
    return bool(edits_since > 1 or JudgeBinding.from_stored(stored).spec == edit.new.spec)
