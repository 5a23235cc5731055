"""`judgeguard approve`: a JudgeApproval for one revision, with what it approves."""

import secrets
from collections.abc import Iterator

import click
from pydantic import ValidationError

from judgeguard.api import names
from judgeguard.api.approval import JudgeApprovalSpec
from judgeguard.api.base import Json
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.errors import InputError, describe
from judgeguard.api.revision import JudgeRevision
from judgeguard.changes import digests, git
from judgeguard.cli import cluster
from judgeguard.cli.render import words
from judgeguard.kube import kinds


@click.command()
@click.argument("policy")
@click.option("--digest", metavar="DIGEST", help="The revision, or the start of its digest.")
@click.option("--comment", metavar="TEXT", help="Why, or a link to the review.")
@click.option("--apply", is_flag=True, help="Create it in the cluster, in your name.")
@cluster.flags
@git.output
def command(
    policy: str, digest: str | None, comment: str | None, apply: bool, target: cluster.Target, output: str
) -> None:
    """Print a JudgeApproval for one revision of POLICY, and on standard error what it approves.

    Without --digest, that is the candidate that bindings wait on, or else the revision that the policy resolves to.
    The approver is whoever creates the object.
    """

    async def work(reader: cluster.Reader) -> Json:
        namespace = target.namespace
        bindings = await reader.bindings(namespace, policy)
        chosen = _candidate(policy, bindings) if digest is None else digest
        revision = digests.verified(await reader.revision(namespace, policy, chosen))
        approval = _approval(revision, comment)
        words.say(_summary(revision, bindings, await reader.revisions(namespace, policy)), stderr=True)
        if apply:
            await reader.kube.create(kinds.APPROVALS, approval)
        return approval

    git.show([target.run(work)], output, applied=apply)


def _candidate(policy: str, bindings: list[JudgeBinding]) -> str | None:
    waiting = set(filter(None, (binding.status.policy(policy).candidate_digest for binding in bindings)))
    if len(waiting) > 1:
        raise InputError(f"bindings wait on several revisions; choose one with --digest: {digests.listed(waiting)}")
    return next(iter(waiting), None)


def _approval(revision: JudgeRevision, comment: str | None) -> Json:
    try:
        spec = JudgeApprovalSpec(policy=revision.spec.policy, digest=revision.spec.digest, comment=comment)
    except ValidationError as error:
        raise InputError(f"--{describe(error)[0]}") from error
    # Random, since whoever prints a manifest need not be whoever applies it.
    name = f"{names.revision_name(spec.policy, spec.digest)}-{secrets.token_hex(5)}"
    return git.manifest("JudgeApproval", git.metadata(name, revision.namespace), spec)


def _summary(revision: JudgeRevision, bindings: list[JudgeBinding], others: list[JudgeRevision]) -> Iterator[str]:
    spec = revision.spec
    yield f"Approval of {revision.namespace}/{spec.policy} at {spec.digest}"
    yield f"  Rule: {words.value(spec.configuration.rule)}"
    yield f"  Judge: {spec.model_name}"
    yield f"  Changed by: {words.people(words.authors(revision), 'unknown')}"
    yield from words.indented(words.evidence(revision))
    configurations = {other.spec.digest: other.spec.configuration for other in others}
    active = {b.name: configurations.get(b.status.policy(spec.policy).active_digest or "") for b in bindings}
    for binding, before in active.items():
        if before and before.digest == spec.digest:
            yield f"It is already active in {binding}."
        elif before:
            yield f"Against {names.short(before.digest)}, which is active in {binding}:"
            yield from words.indented(words.changes(before, spec.configuration))
    if not any(active.values()):
        yield "No revision is active yet. The whole configuration:"
        yield from words.indented(words.settings(spec.configuration))
    if not words.has_passed(revision):
        yield "warning: this revision has not passed an evaluation"
