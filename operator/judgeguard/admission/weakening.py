"""Which edits weaken a binding. Where that cannot be told from the binding alone, the edit counts as one that does."""

import json
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from judgeguard.api import names
from judgeguard.api.base import Model, seconds
from judgeguard.api.binding import JudgeBinding, PolicyEntry
from judgeguard.api.spec.agent_evaluation import AgentMark
from judgeguard.api.spec.budget import Budget
from judgeguard.api.spec.selector import Selector
from judgeguard.api.spec.upstream import Upstream
from judgeguard.injection.variables import PLACEHOLDER_KEY, sdk_variables

MAX_SHOWN = 200
# From the least that a record keeps to the most.
_AUDIT = ("Hash", "Violations", "Full")


class Weakening(NamedTuple):
    field: str
    effect: str

    def __str__(self) -> str:
        return f"{self.field} {self.effect}"


# Given a field's path and two different values of it.
Rule = Callable[[str, Any, Any], Iterator[Weakening]]


def weakenings(old: JudgeBinding, new: JudgeBinding) -> list[Weakening]:
    return [*_pins(old, new), *_starved(old, new), *_fields("spec", old.spec, new.spec), *_redirected(old, new)]


def _fields(path: str, old: Model, new: Model, shown: str = "") -> Iterator[Weakening]:
    for name, field in type(old).model_fields.items():
        before, after = getattr(old, name), getattr(new, name)
        if before != after:
            yield from RULES.get(f"{path}.{field.alias}", _changed)(f"{shown or path}.{field.alias}", before, after)


def _shown(value: Any) -> str:
    plain = value.model_dump(mode="json", exclude_defaults=True) if isinstance(value, Model) else value
    text = "none" if value is None else json.dumps(plain, separators=(",", ":"))
    return text if len(text) <= MAX_SHOWN else f"{text[:MAX_SHOWN]}..."


def _when(weaker: Callable[[Any, Any], bool], effect: str) -> Rule:
    def rule(path: str, before: Any, after: Any) -> Iterator[Weakening]:
        if weaker(before, after):
            yield Weakening(path, f"{effect} ({_shown(before)} to {_shown(after)})")

    return rule


def _always(effect: str) -> Rule:
    return _when(lambda before, after: True, effect)


_changed = _always("changes")
_harmless = _when(lambda before, after: False, "")
_lowered = _when(lambda before, after: after < before, "lowers a gate")


def _gate(path: str, before: Model | None, after: Model | None) -> Iterator[Weakening]:
    if before and after:
        yield from _fields(path, before, after)
    elif before:
        yield Weakening(path, "removes a gate")


def _policies(path: str, before: list[PolicyEntry], after: list[PolicyEntry]) -> Iterator[Weakening]:
    kept = {entry.name: entry for entry in after}
    for entry in before:
        if entry.name in kept:
            yield from _fields(f"{path}[]", entry, kept[entry.name], f"{path}[{entry.name}]")
        else:
            yield Weakening(path, f"drops the policy {entry.name}")


def _pins(old: JudgeBinding, new: JudgeBinding) -> Iterator[Weakening]:
    """A revision that was once enforced keeps its approvals and skips the soak, however lax it was."""
    before = {entry.name: entry.digest for entry in old.spec.policies}
    for entry in new.spec.policies:
        active = old.status.policy(entry.name).active_digest
        # One that is no longer listed may still be enforced.
        if entry.digest and (active or entry.name in before) and entry.digest not in (before.get(entry.name), active):
            effect = f"pins revision {names.short(entry.digest)}, which is not the active one"
            yield Weakening(f"spec.policies[{entry.name}].digest", effect)


def _upstreams(path: str, before: list[Upstream], after: list[Upstream]) -> Iterator[Weakening]:
    known = {upstream.name: upstream for upstream in before}
    for upstream in after:
        if upstream.name in known:
            yield from _fields(f"{path}[]", known[upstream.name], upstream, f"{path}[{upstream.name}]")
        else:
            yield Weakening(path, f"opens a route to {_shown(upstream.url)}, as the new upstream {upstream.name}")


def _redirected(old: JudgeBinding, new: JudgeBinding) -> Iterator[Weakening]:
    """Pods' SDKs follow their variables, and with none they call the provider itself."""
    now = sdk_variables(new.spec.model_copy(update={"sidecar": old.spec.sidecar}))
    for name, url in sdk_variables(old.spec).items():
        if url != PLACEHOLDER_KEY and now.get(name) != url:
            effect = (
                f"repoints {name} to another upstream" if name in now else f"no longer points {name} at the sidecar"
            )
            yield Weakening("spec.upstreams", effect)


def _beyond(before: list[str], after: list[str]) -> list[str]:
    """The globs that may match something new. Only a plain name is known to lie within another glob."""
    return [
        glob
        for glob in after
        if glob not in before and (set(glob) & set("*?[") or not any(fnmatchcase(glob, old) for old in before))
    ]


def _models(path: str, before: list[str], after: list[str]) -> Iterator[Weakening]:
    if before and not after:
        yield Weakening(path, "allows any model")
    elif before and (added := _beyond(before, after)):
        yield Weakening(path, f"allows more models: {_shown(added)}")


def _routes(path: str, before: list[str], after: list[str]) -> Iterator[Weakening]:
    if added := _beyond(*(["/" + route.lstrip("/") for route in routes] for routes in (before, after))):
        yield Weakening(path, f"opens a route that is not judged: {_shown(added)}")


def _narrows(before: Selector, after: Selector) -> bool:
    """Whether some pod is selected before and not after. Labels are independent, so each key is tried alone."""
    old, new = _by_key(before), _by_key(after)
    lost = False
    for key in old.keys() | new.keys():
        was, now = old.get(key, Selector()), new.get(key, Selector())
        named = {value for each in (was, now) for r in each.match_expressions for value in r.values}
        named |= {*was.match_labels.values(), *now.match_labels.values()}
        # No selector can name so long a value, which therefore stands for all that these do not.
        tried = [{}, *({key: value} for value in (*named, "x" * 64))]
        if not (selected := list(filter(was.matches, tried))):
            return False
        lost = lost or not all(map(now.matches, selected))
    return lost


def _by_key(selector: Selector) -> dict[str, Selector]:
    return {
        key: Selector(
            match_labels={key: selector.match_labels[key]} if key in selector.match_labels else {},
            match_expressions=[requirement for requirement in selector.match_expressions if requirement.key == key],
        )
        for key in {*selector.match_labels, *(requirement.key for requirement in selector.match_expressions)}
    }


def _budget(path: str, before: Budget | None, after: Budget | None) -> Iterator[Weakening]:
    """A budget that blocks lets nothing through that would have been stopped. See `_starved` for the rest."""
    if after is None or after.on_exhausted == "Block":
        return
    if before is None or before.on_exhausted == "Block":
        yield Weakening(path, f"fails open once {after.units:g} units are spent")
    else:
        yield from _fields(path, before, after)


def _starved(old: JudgeBinding, new: JudgeBinding) -> Iterator[Weakening]:
    """Once a budget that blocks is spent, a policy that only logs is skipped, and the call goes on."""
    before, after = old.spec.budget, new.spec.budget
    logging = [state.name for state in old.status.own_policies if state.stopped_share == 0]
    if not (logging and after and after.on_exhausted == "Block"):
        return
    if before is None or any(_fields("spec.budget", before.model_copy(update={"on_exhausted": "Block"}), after)):
        yield Weakening(
            "spec.budget", f"stops the records of {', '.join(logging)} once {after.units:g} units are spent"
        )


def _marks(path: str, before: list[AgentMark], after: list[AgentMark]) -> Iterator[Weakening]:
    for mark in before:
        same = [other for other in after if (other.score, other.view) == (mark.score, mark.view)]
        floor = mark.min is None or any(other.min is not None and other.min >= mark.min for other in same)
        ceiling = mark.max is None or any(other.max is not None and other.max <= mark.max for other in same)
        if not (floor and ceiling):
            yield Weakening(path, f"lowers or removes the mark {_shown(mark)}")


# Every field of a binding's spec. One that is missing here weakens whenever it changes, and fails a test.
RULES: dict[str, Rule] = {
    "spec.podSelector": _when(_narrows, "narrows the selector"),
    "spec.policies": _policies,
    "spec.policies[].name": _changed,
    # See `_pins`, which needs the status too.
    "spec.policies[].digest": _harmless,
    "spec.upstreams": _upstreams,
    "spec.upstreams[].name": _changed,
    "spec.upstreams[].api": _always("changes which routes are judged"),
    "spec.upstreams[].url": _always("repoints the upstream"),
    "spec.upstreams[].credentialKey": _always("changes whose key is sent"),
    "spec.upstreams[].identity": _always("changes whose token is sent"),
    "spec.upstreams[].allowedModels": _models,
    "spec.upstreams[].unjudgedRoutes": _routes,
    "spec.upstreams[].preCheck": _when(lambda _, after: after != "BeforeCall", "sends prompts before their verdict"),
    # Without the judge's key, a policy with `onError: Allow` passes everything.
    "spec.credentialsSecretRef": _when(lambda before, _: before is not None, "takes away the judge's key"),
    "spec.evaluationServiceAccountName": _when(lambda before, _: before is not None, "may stop scheduled evaluations"),
    "spec.rollout": _fields,
    "spec.rollout.requireEvaluation": _lowered,
    "spec.rollout.requiredApprovals": _lowered,
    "spec.rollout.promotedFrom": _gate,
    "spec.rollout.promotedFrom.namespace": _always("replaces a gate"),
    "spec.rollout.promotedFrom.soak": _when(lambda before, after: seconds(after) < seconds(before), "lowers a gate"),
    "spec.rollout.shadow": _gate,
    "spec.rollout.shadow.minChecks": _lowered,
    "spec.rollout.shadow.maxDisagreementRate": _when(lambda before, after: after > before, "lowers a gate"),
    "spec.rollout.shadow.sampleRate": _harmless,
    "spec.rollout.agentEvaluation": _gate,
    "spec.rollout.agentEvaluation.cronJobRef": _always("replaces a gate"),
    "spec.rollout.agentEvaluation.marks": _marks,
    "spec.rollout.agentEvaluation.deadline": _harmless,
    "spec.rollout.restartWorkloads": _when(lambda _, after: not after, "leaves pods without the sidecar running"),
    "spec.budget": _budget,
    "spec.budget.units": _when(lambda before, after: after < before, "fails open sooner"),
    "spec.budget.period": _when(lambda _, after: after == "Monthly", "fails open sooner"),
    "spec.budget.startsAt": _always("may go back to a period that is spent"),
    "spec.budget.onExhausted": _changed,
    "spec.audit": _fields,
    "spec.audit.content": _when(
        lambda before, after: _AUDIT.index(after) < _AUDIT.index(before), "keeps less evidence"
    ),
    "spec.audit.userHashKey": _when(lambda before, _: before is not None, "loses track of end users"),
    "spec.traffic": _when(lambda _, after: after != "Production", "skips policies"),
    "spec.blockedTurns": _when(lambda _, after: after == "Keep", "lets blocked turns reach the provider"),
    "spec.sidecar": _fields,
    "spec.sidecar.port": _harmless,
}
