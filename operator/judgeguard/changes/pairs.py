"""Which policy of one side is compared with which of the other."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from judgeguard.api.errors import InputError
from judgeguard.changes.sides import Revision, RevisionSources, Side
from judgeguard.kube.connection import Connection


class RevisionPair(NamedTuple):
    a: Revision | None
    b: Revision | None

    @property
    def same(self) -> bool:
        return self.a is not None and self.b is not None and self.a.digest == self.b.digest

    @property
    def name(self) -> str:
        return next(revision.policy for revision in (self.b, self.a) if revision)

    def recall(self, revision: Revision) -> float | None:
        """Its own, or else the other side's if that judges each text alike."""
        alike = (other for other in (revision, *self) if other and _judges_alike(other, revision))
        return next((other.recall for other in alike if other.recall is not None), None)


def _judges_alike(a: Revision, b: Revision) -> bool:
    aside = {"sample_rate", "action"}
    return a.configuration.model_dump(exclude=aside) == b.configuration.model_dump(exclude=aside)


def compare(
    cluster: Connection, sides: tuple[Side, Side], files: Sequence[str], policy: str | None
) -> list[RevisionPair]:
    if [*(side.name for side in sides), *files].count("-") > 1:
        raise InputError("standard input can be read once; put one of them in a file")
    sources = RevisionSources(files, cluster, online=any(side.kind == "namespace" for side in sides))
    pairs = _pair_up(*map(sources.read, sides))
    if any(side.kind == "digest" for side in sides):
        # A digest names one configuration, so it says nothing of other policies.
        pairs = [pair for pair in pairs if pair.a and pair.b] or pairs
    chosen = [pair for pair in pairs if any(revision and policy in (None, revision.policy) for revision in pair)]
    if policy and not chosen:
        known = ", ".join(sorted({pair.name for pair in pairs})) or "none"
        raise InputError(f"--policy: neither side has {policy}; they have: {known}")
    return chosen


def _pair_up(a: list[Revision], b: list[Revision]) -> list[RevisionPair]:
    """By name, then by rule, since a digest ignores names. Two sides of one policy each are always compared."""
    left, right = _by_name(a), _by_name(b)
    partners = {name: name for name in left if name in right}
    for name, other in product(left, right):
        unpaired = name not in partners and other not in partners.values()
        same_rule = left[name][0].configuration.rule == right[other][0].configuration.rule
        if unpaired and (same_rule or len(left) == len(right) == 1):
            partners[name] = other
    pairs = [pair for name, other in partners.items() for pair in _of_one_policy(left[name], right[other])]
    pairs += [RevisionPair(revision, None) for name in left if name not in partners for revision in left[name]]
    pairs += [
        RevisionPair(None, revision) for name in right if name not in partners.values() for revision in right[name]
    ]
    return sorted(pairs, key=lambda pair: pair.name)


def _by_name(revisions: list[Revision]) -> dict[str, list[Revision]]:
    grouped: dict[str, list[Revision]] = {}
    for revision in {(revision.policy, revision.digest): revision for revision in revisions}.values():
        grouped.setdefault(revision.policy, []).append(revision)
    return grouped


def _of_one_policy(a: list[Revision], b: list[Revision]) -> list[RevisionPair]:
    """Bindings may enforce several revisions of it. Each is compared with the same binding's, or else with all."""
    pairs = [RevisionPair(x, y) for x, y in product(a, b) if set(x.bindings) & set(y.bindings)]
    for revision in (x for x in a if all(pair.a is not x for pair in pairs)):
        pairs += [RevisionPair(revision, other) for other in _counterparts(revision, b)]
    for revision in (y for y in b if all(pair.b is not y for pair in pairs)):
        pairs += [RevisionPair(other, revision) for other in _counterparts(revision, a)]
    return pairs


def _counterparts(revision: Revision, others: list[Revision]) -> list[Revision]:
    return [other for other in others if other.digest == revision.digest] or others
