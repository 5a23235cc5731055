"""A JudgeSuspension for a policy, and the end of those in force."""

import secrets
from collections.abc import Iterator
from datetime import timedelta

from pydantic import TypeAdapter, ValidationError

from judgeguard import clock
from judgeguard.api import names
from judgeguard.api.base import Duration, seconds
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.errors import InputError, RefusedError, describe
from judgeguard.api.policy import JudgePolicy
from judgeguard.api.suspension import LONGEST, JudgeSuspension, JudgeSuspensionSpec, in_force
from judgeguard.changes.proposals import Proposal, Write
from judgeguard.changes.revisions import mandates_from
from judgeguard.kube import kinds
from judgeguard.kube.connection import Connection
from judgeguard.manifests import writing


def propose_suspension(cluster: Connection, policy: str, duration: str, reason: str) -> Proposal:
    _require_own(policy)
    until = clock.stamp(clock.now() + _length(duration))
    try:
        spec = JudgeSuspensionSpec(policy=policy, until=until, reason=reason)
    except ValidationError as error:
        problem = describe(error)[0]
        blank = "--reason: say why, in 1 to 500 characters"
        raise InputError(blank if problem.startswith("reason") else f"{policy!r} is not a policy's name") from error
    notes = [f"{cluster.namespace}/{policy} logs in place of its action until {until}.", *_effects(cluster, policy)]
    metadata = writing.metadata(f"{policy}-{secrets.token_hex(4)}", cluster.namespace)
    return Proposal([Write(kinds.SUSPENSIONS, writing.manifest("JudgeSuspension", metadata, spec))], notes)


def end_suspensions(cluster: Connection, policy: str) -> Iterator[str]:
    """Deletes those in force, and gives the name of each as it goes."""
    _require_own(policy)
    namespace = cluster.namespace
    if not (lasting := in_force(cluster.all(JudgeSuspension, namespace), policy, clock.now())):
        raise RefusedError(f"{policy} is not suspended in {namespace}; see: kubectl get judgesuspensions -A")
    for suspension in lasting:
        _delete(cluster, suspension)
        yield suspension.name


def _delete(cluster: Connection, suspension: JudgeSuspension) -> None:
    cluster.run(lambda kube: kube.delete(kinds.SUSPENSIONS, suspension.namespace, suspension.name))


def _require_own(policy: str) -> None:
    home, name = names.home_of(policy)
    if home:
        raise InputError(f"{policy} is suspended in its own namespace, for all that enforce it: give {name} -n {home}")


def _length(duration: str) -> timedelta:
    try:
        length = timedelta(seconds=seconds(TypeAdapter(Duration).validate_python(duration)))
    except ValidationError:
        length = timedelta(0)
    if not timedelta(seconds=1) <= length <= LONGEST:
        raise InputError(f"--for: give a time from 1s to 24h, such as 30m or 1h30m, and not {duration!r}")
    return length


def _effects(cluster: Connection, name: str) -> Iterator[str]:
    """Raises InputError for a name that would suspend nothing, which at night must not look like success."""
    namespace = cluster.namespace
    bindings = cluster.all(JudgeBinding, namespace)
    enforcing = [binding.name for binding in bindings if binding.status.policy(name).active_digest]
    policies = {policy.name: policy for policy in cluster.all(JudgePolicy, namespace)}
    key = names.qualified(namespace, name)
    mandates = [each.name for each in mandates_from(cluster, namespace) if each.status.policy(key).active_digest]
    if not (enforcing or mandates) and name not in policies:
        for state in (state for binding in bindings for state in binding.status.policies):
            if state.name.endswith(f"/{name}"):
                _require_own(state.name)
        raise InputError(f"there is no policy {name} in {namespace}; there are: {', '.join(policies) or 'none'}")
    yield f"  Bindings here that enforce it: {', '.join(enforcing) or 'none'}"
    yield from (f"warning: it is suspended in every namespace that JudgeMandate {each} selects" for each in mandates)
    if name in policies and policies[name].spec.action.type == "Mask":
        yield "warning: it masks, so what it finds will reach the model, the other policies' judges and their records"
    if longest := next(iter(in_force(cluster.all(JudgeSuspension, namespace), name, clock.now())), None):
        yield f"note: {longest.name} suspends it already, until {clock.stamp(longest.ends)}; the later end counts"
