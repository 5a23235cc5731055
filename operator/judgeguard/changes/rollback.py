"""A binding that pins an earlier revision, or that follows its policy again."""

from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.api.binding import JudgeBinding, PolicyEntry
from judgeguard.api.errors import InputError, RefusedError
from judgeguard.changes import words
from judgeguard.changes.proposals import Proposal, Write
from judgeguard.changes.revisions import (
    barred_judge,
    bindings_of,
    find_revision,
    has_passed,
    revisions_of,
    stand_ins,
    verified,
)
from judgeguard.kube import kinds
from judgeguard.kube.connection import Connection
from judgeguard.manifests import writing


def propose_pin(cluster: Connection, policy: str, name: str | None, to: str | None) -> Proposal:
    binding = _binding(cluster, policy, name)
    state = binding.status.policy(policy)
    if to is None:
        to = next((past.digest for past in state.history if past.digest != state.active_digest), None)
    if to is None:
        raise RefusedError(f"{binding.name} has had no earlier revision of {policy}; see: judgeguard history")
    revision = verified(find_revision(cluster, binding.namespace, policy, to))
    digest = revision.spec.digest
    was_active = digest in (state.active_digest, *(past.digest for past in state.history))
    if not was_active and not has_passed(revision):
        raise RefusedError(
            f"revision {names.short(digest)} was never active in {binding.name}, and has not passed an evaluation"
        )
    if barred := barred_judge(cluster, revision):
        raise RefusedError(f"{barred}; choose another with --to")
    notes = [f"{binding.name} pins {policy} to {digest}"]
    for active in (r for r in revisions_of(cluster, binding.namespace, policy) if r.spec.digest == state.active_digest):
        notes += words.indented(words.changes(active.spec.configuration, revision.spec.configuration))
    if not was_active:
        notes.append("note: it was not active here before, so it faces the gates as a new revision does")
    return Proposal([_with_entry(binding, PolicyEntry(name=policy, digest=digest))], notes)


def propose_unpin(cluster: Connection, policy: str, name: str | None) -> Proposal:
    binding = _binding(cluster, policy, name)
    note = f"{binding.name} follows {policy} again: its revision faces the gates."
    return Proposal([_with_entry(binding, PolicyEntry(name=policy))], [note])


def _binding(cluster: Connection, policy: str, name: str | None) -> JudgeBinding:
    namespace = cluster.namespace
    if not (bindings := bindings_of(cluster, namespace, policy)):
        if mandates := stand_ins(cluster, namespace, policy):
            where = f"spec.policies of {mandates[0].name}"
            raise InputError(f"{policy} is mandated: set or remove its digest in {where}; see: judgeguard history")
        raise InputError(f"no JudgeBinding in {namespace} lists {policy}; see: judgeguard status -n {namespace}")
    chosen = [binding for binding in bindings if name in (None, binding.name)]
    if len(chosen) != 1:
        raise InputError(f"--binding: name one that lists {policy}: {', '.join(b.name for b in bindings)}")
    return chosen[0]


def _with_entry(binding: JudgeBinding, pin: PolicyEntry) -> Write:
    def pinned(manifest: Json) -> Json:
        entries = [pin.to_json() if entry["name"] == pin.name else entry for entry in manifest["spec"]["policies"]]
        return manifest | {"spec": manifest["spec"] | {"policies": entries}}

    metadata = writing.metadata(binding.name, binding.namespace, binding.metadata.to_json())
    return Write(kinds.BINDINGS, pinned(writing.manifest("JudgeBinding", metadata, binding.spec)), pinned)
