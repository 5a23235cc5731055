"""A JudgeApproval for one edit that weakens a binding, or for its deletion, with what it approves."""

import difflib
import re
from collections.abc import Iterator, Sequence

from judgeguard.admission.protection import BindingEdit, needed_approvals
from judgeguard.api import names
from judgeguard.api.approval import JudgeApproval
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.errors import InputError, RefusedError
from judgeguard.api.rules import floors
from judgeguard.changes import words
from judgeguard.changes.approval import approval_manifest
from judgeguard.changes.proposals import Proposal, Write
from judgeguard.evaluation.formats.text import one_line
from judgeguard.kube import kinds
from judgeguard.kube.connection import Connection
from judgeguard.manifests import reading, writing


def propose_edit_approval(
    cluster: Connection, name: str, *, files: Sequence[str], delete: bool, digest: str | None, comment: str | None
) -> Proposal:
    if not re.fullmatch(r"[a-z0-9][-a-z0-9.]{0,62}", name):
        raise InputError(f"binding/{name[:80]} names no JudgeBinding; write binding/NAME")
    if files and delete:
        raise InputError("-f approves an edit and --delete a deletion; give one of them")
    if not (files or delete or digest):
        raise InputError("say what is approved: -f with the edited binding, --delete, or --digest from the refusal")
    new = _edited(cluster, name, files) if files else None
    old = cluster.one(JudgeBinding, (new and new.namespace) or cluster.namespace, name)
    if digest and not (files or delete):
        notes = list(_unseen(old, digest))
    else:
        edit = _checked(BindingEdit(old, new), digest)
        digest, notes = edit.digest, [*_summary(edit), *_standing(cluster, edit)]
    manifest = approval_manifest(old.namespace, binding=name, digest=digest, comment=comment)
    return Proposal([Write(kinds.APPROVALS, manifest)], notes)


def _edited(cluster: Connection, name: str, files: Sequence[str]) -> JudgeBinding:
    given = cluster.given_namespace
    found = [b for b in reading.load(files).bindings if b.name == name and (not given or b.namespace in ("", given))]
    if not found:
        where = f" for the namespace {given}" if given else ""
        raise InputError(f"-f holds no JudgeBinding {name}{where}; to approve its deletion, use --delete")
    if len(found) > 1:
        raise InputError(f"-f holds {len(found)} JudgeBindings named {name}; choose a namespace with -n, or give one")
    return found[0]


def _checked(edit: BindingEdit, digest: str | None) -> BindingEdit:
    if digest and not edit.digest.removeprefix("sha256:").startswith(digest.removeprefix("sha256:")):
        raise RefusedError(
            f"this edit's digest is {edit.digest}, not the one given. Either another edit was refused, or "
            f"{edit.old.name} has changed since, or the cluster adds fields to it that the file leaves out"
        )
    if not edit.weakens:
        raise RefusedError(f"this edit does not weaken {edit.old.name}, so it needs no approval")
    return edit


def _unseen(binding: JudgeBinding, digest: str) -> Iterator[str]:
    if not re.fullmatch(r"sha256:[0-9a-f]{64}", digest):
        raise InputError("--digest: give the whole digest, as the refusal shows it, or the edited binding with -f")
    if digest == BindingEdit(binding, None).digest:
        raise RefusedError(f"that digest stands for deleting {binding.name}; if you mean that, use --delete")
    yield f"Approval of the edit {digest} of {binding.namespace}/{binding.name}"
    yield "warning: a digest does not show what the edit does. To see that, add -f with the edited binding"


def _summary(edit: BindingEdit) -> Iterator[str]:
    target = f"{edit.old.namespace}/{edit.old.name}"
    if edit.new is None:
        yield f"Approval of deleting {target}: {edit.summary}."
        return
    yield f"Approval of the edit {edit.digest} of {target}, which weakens it:"
    yield from words.indented(one_line(str(weakening)) for weakening in edit.weakenings)
    yield "The whole edit:"
    before, after = (
        writing.to_yaml(each.spec.model_dump(mode="json", exclude_defaults=True)).splitlines()
        for each in (edit.old, edit.new)
    )
    yield from words.indented(list(difflib.unified_diff(before, after, lineterm="", n=2))[2:])


def _standing(cluster: Connection, edit: BindingEdit) -> Iterator[str]:
    namespace = edit.old.namespace
    given = edit.approvers(cluster.all(JudgeApproval, namespace))
    yield f"Approved so far by: {words.people(sorted(given), 'nobody')}"
    if (labels := cluster.labels_of(namespace)) is None:
        return
    if not floors.protects_bindings(labels):
        yield f"note: {namespace} lacks the label {names.PROTECT_BINDINGS_LABEL}=true, so no approval is needed"
    elif needed := needed_approvals(edit.old, labels):
        yield f"Approvals needed: {needed}, besides any by whoever applies it"
