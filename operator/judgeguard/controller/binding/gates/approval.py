"""Enough people, other than its authors, have approved this very digest."""

from judgeguard.api import names
from judgeguard.api.rules import floors
from judgeguard.controller.binding.gates.candidate import Candidate, Cause, Hold

INVALID_FLOOR = Cause("Approval", "Stalled", "InvalidFloor")
AWAITING_APPROVAL = Cause("Approval", "Reconciling", "AwaitingApproval")


def authors(candidate: Candidate) -> set[str]:
    """Whoever made the revision, and everyone whose edits it carries that the active one does not."""
    if candidate.revision is None:
        return set()
    active = candidate.active.status.changes if candidate.active else []
    since = max((change.time for change in active), default="")
    edited = {change.user for change in candidate.revision.status.changes if change.time > since}
    return edited | ({candidate.revision.spec.author} if candidate.revision.spec.author else set())


def approvers(candidate: Candidate) -> list[str]:
    given = {a.spec.approver for a in candidate.approvals if a.spec.approver and a.spec.digest == candidate.digest}
    return sorted(given - authors(candidate))


def approval(candidate: Candidate) -> Hold | None:
    floor = floors.min_approvals(candidate.namespace_labels)
    if floor is None:
        message = f"The namespace's label {names.MIN_APPROVALS_LABEL} is not a number. Correct it."
        return INVALID_FLOOR.hold(message)
    needed, given = max(floor, candidate.binding.spec.rollout.required_approvals), approvers(candidate)
    if len(given) >= needed:
        return None
    digest, namespace = names.short(candidate.digest or ""), candidate.binding.namespace
    others = f" other than {', '.join(sorted(made))}" if (made := authors(candidate)) else ""
    message = (
        f"Revision {digest} has {len(given)} of {needed} approvals. Someone{others} must run: "
        f"judgeguard approve {candidate.entry.name} -n {namespace} --digest {digest} --apply"
    )
    return AWAITING_APPROVAL.hold(message)
