"""Who made a change, and who approved it. Both come from the request's authenticated user, never from the object."""

from datetime import datetime

from judgeguard.admission.denial import Denied
from judgeguard.api import names
from judgeguard.api.approval import JudgeApproval
from judgeguard.api.base import Json
from judgeguard.api.revision import JudgeRevision
from judgeguard.api.status.authors import Change, merge_changes, parse_changes, render_changes


def stamp_policy(new: Json, old: Json | None, *, user: str, now: datetime) -> Json:
    annotations = new["metadata"].get("annotations", {})
    changes = parse_changes((old or {}).get("metadata", {}).get("annotations", {}).get(names.CHANGED_BY_ANNOTATION, ""))
    if old is None or old["spec"] != new.get("spec"):
        changes = merge_changes(changes, [Change(user=user, time=now.strftime("%Y-%m-%dT%H:%M:%S.%fZ"))])
    annotations = annotations | {names.CHANGED_BY_ANNOTATION: render_changes(changes)}
    return new | {"metadata": new["metadata"] | {"annotations": annotations}}


def stamp_approval(new: Json, old: Json | None, *, user: str) -> Json:
    """An approver that is given is left for `check_approval` and the CRD to refuse."""
    approver = old["spec"].get("approver") if old else user
    return (
        new | {"spec": {"approver": approver} | new["spec"]} if approver and isinstance(new.get("spec"), dict) else new
    )


def check_approval(approval: JudgeApproval, revision: JudgeRevision | None, *, user: str) -> None:
    if approval.spec.approver != user:
        raise Denied(f"spec.approver: you are {user}, and cannot approve in another's name. Leave the field out.")
    if revision and user == revision.spec.author:
        raise Denied(
            f"{user} made revision {names.short(approval.spec.digest)} of {approval.spec.policy}, so someone else must "
            "approve it. A GitOps controller is the author of all that it applies: approve under your own identity."
        )
