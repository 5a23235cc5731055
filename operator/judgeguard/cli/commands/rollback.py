"""`judgeguard rollback`: a binding that pins an earlier revision."""

from collections.abc import Iterator

import click

from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.api.binding import JudgeBinding, PolicyEntry
from judgeguard.api.errors import InputError
from judgeguard.api.revision import JudgeRevision
from judgeguard.api.status.binding import PolicyState
from judgeguard.changes import digests, git, writes
from judgeguard.cli import cluster
from judgeguard.cli.render import words
from judgeguard.kube import kinds


@click.command()
@click.argument("policy")
@click.option("--binding", "name", metavar="NAME", help="The binding, where several list the policy.")
@click.option("--to", metavar="DIGEST", help="The revision. Unset, the one that was active before the present one.")
@click.option("--unpin", is_flag=True, help="Remove the pin, so that the binding follows the policy again.")
@click.option("--apply", is_flag=True, help="Change the binding in the cluster.")
@cluster.flags
@git.output
def command(
    policy: str, name: str | None, to: str | None, unpin: bool, apply: bool, target: cluster.Target, output: str
) -> None:
    """Print the JudgeBinding with POLICY pinned to an earlier revision.

    Exit status 1 if there is none to go back to, or its judge is withdrawn.
    """
    if unpin and to is not None:
        raise InputError("--unpin removes the pin and --to sets it; give one of them")

    async def work(reader: cluster.Reader) -> Json:
        binding = _binding(await reader.bindings(target.namespace, policy), policy, name, target.namespace)
        digest = None if unpin else await _pin(reader, binding, policy, to)
        if unpin:
            words.say([f"{binding.name} follows {policy} again: its revision faces the gates."], stderr=True)
        entries = [PolicyEntry(name=policy, digest=digest) if e.name == policy else e for e in binding.spec.policies]
        metadata = git.metadata(binding.name, binding.namespace, binding.metadata.to_json())
        manifest = git.manifest("JudgeBinding", metadata, binding.spec.model_copy(update={"policies": entries}))
        if apply:
            await writes.apply(reader.kube, kinds.BINDINGS, manifest, lambda stored: _pinned(stored, policy, digest))
            words.say(["note: if Git manages this binding, commit the change too, or it is undone"], stderr=True)
        return manifest

    git.show([target.run(work)], output, applied=apply)


def _binding(bindings: list[JudgeBinding], policy: str, name: str | None, namespace: str) -> JudgeBinding:
    if not bindings:
        raise InputError(f"no JudgeBinding in {namespace} lists {policy}; see: judgeguard status -n {namespace}")
    chosen = [binding for binding in bindings if name in (None, binding.name)]
    if len(chosen) != 1:
        raise InputError(f"--binding: name one that lists {policy}: {', '.join(b.name for b in bindings)}")
    return chosen[0]


async def _pin(reader: cluster.Reader, binding: JudgeBinding, policy: str, to: str | None) -> str:
    state = binding.status.policy(policy)
    if to is None:
        to = next((past.digest for past in state.history if past.digest != state.active_digest), None)
    if to is None:
        raise digests.Refused(f"{binding.name} has had no earlier revision of {policy}; see: judgeguard history")
    revision = digests.verified(await reader.revision(binding.namespace, policy, to))
    subject = f"revision {names.short(revision.spec.digest)}"
    if not _was_active(revision, state) and not words.has_passed(revision):
        raise digests.Refused(f"{subject} was never active in {binding.name}, and has not passed an evaluation")
    judge = revision.spec.configuration.judge
    if not any(model.spec.approved and model.spec.identity() == judge for model in await reader.models()):
        raise digests.Refused(
            f"{subject} uses JudgeModel {revision.spec.model_name}, which is withdrawn; choose another with --to"
        )
    words.say(_summary(revision, binding, await reader.revisions(binding.namespace, policy)), stderr=True)
    return revision.spec.digest


def _was_active(revision: JudgeRevision, state: PolicyState) -> bool:
    return revision.spec.digest in (state.active_digest, *(past.digest for past in state.history))


def _summary(revision: JudgeRevision, binding: JudgeBinding, others: list[JudgeRevision]) -> Iterator[str]:
    state = binding.status.policy(revision.spec.policy)
    yield f"{binding.name} pins {state.name} to {revision.spec.digest}"
    for active in (other for other in others if other.spec.digest == state.active_digest):
        yield from words.indented(words.changes(active.spec.configuration, revision.spec.configuration))
    if not _was_active(revision, state):
        yield "note: it was not active here before, so it faces the gates as a new revision does"


def _pinned(stored: Json, policy: str, digest: str | None) -> Json:
    pin = PolicyEntry(name=policy, digest=digest).to_json()
    entries = [pin if entry["name"] == policy else entry for entry in stored["spec"]["policies"]]
    return stored | {"spec": stored["spec"] | {"policies": entries}}
