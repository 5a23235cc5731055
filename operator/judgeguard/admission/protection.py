"""In a protected namespace, a binding is weakened or deleted only with approvals of that very edit."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from judgeguard.admission.denial import Denied
from judgeguard.admission.weakening import Weakening, weakenings
from judgeguard.api import names
from judgeguard.api.approval import JudgeApproval
from judgeguard.api.base import content_hash
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.rules import floors

MAX_LISTED = 10


@dataclass(frozen=True)
class BindingEdit:
    old: JudgeBinding
    # None if it is deleted.
    new: JudgeBinding | None

    @cached_property
    def weakenings(self) -> list[Weakening]:
        return weakenings(self.old, self.new) if self.new else []

    @property
    def weakens(self) -> bool:
        return self.new is None or bool(self.weakenings)

    @property
    def digest(self) -> str:
        """Of the whole new spec, so that half an edit is not approved, and of the generation, so it is used once."""
        spec = self.new and self.new.spec.model_dump(mode="json", exclude_defaults=True)
        if spec and "policies" in spec:
            # Server-side apply may keep them in another order than the file's.
            spec["policies"].sort(key=lambda entry: entry["name"])
        return content_hash({"uid": self.old.metadata.uid, "generation": self.old.metadata.generation, "spec": spec})

    @property
    def summary(self) -> str:
        if self.new is None:
            return f"its pods lose {', '.join(entry.name for entry in self.old.spec.policies) or 'their sidecar'}"
        more = len(self.weakenings) - MAX_LISTED
        return "; ".join(map(str, self.weakenings[:MAX_LISTED])) + (f"; and {more} more" if more > 0 else "")

    def approvers(self, approvals: Iterable[JudgeApproval]) -> set[str]:
        wanted = self.old.name, self.digest
        return {a.spec.approver for a in approvals if a.spec.approver and (a.spec.binding, a.spec.digest) == wanted}


def needed_approvals(binding: JudgeBinding, labels: Mapping[str, str]) -> int | None:
    """By the binding as it stands, since the edit may lower its own number. None if the floor is not a number."""
    floor = floors.min_approvals(labels)
    return None if floor is None else max(1, floor, binding.spec.rollout.required_approvals)


def check_edit(
    edit: BindingEdit, labels: Mapping[str, str], approvals: Iterable[JudgeApproval], *, user: str
) -> list[str]:
    """Returns who approved it, or raises Denied."""
    name, namespace = edit.old.name, edit.old.namespace
    act = f"this edit weakens JudgeBinding {name}" if edit.new else f"deleting JudgeBinding {name} takes its guard off"
    cause = f"namespace {namespace} is protected, and {act}: {edit.summary}."
    if (needed := needed_approvals(edit.old, labels)) is None:
        raise Denied(f"{cause} The namespace's label {names.MIN_APPROVALS_LABEL} is not a number. Correct it.")
    given = sorted(edit.approvers(approvals) - {user})
    if len(given) >= needed:
        return given
    which = f"--digest {edit.digest}" if edit.new else "--delete"
    raise Denied(
        f"{cause} It has {len(given)} of {needed} approvals. Try again once someone other than "
        f"{', '.join([user, *given])} has run: judgeguard approve binding/{name} -n {namespace} {which} --apply"
    )
