"""Which policy of one side is compared with which of the other."""

from itertools import product
from typing import NamedTuple

from judgeguard.changes.sides import Version


class Pair(NamedTuple):
    a: Version | None
    b: Version | None

    @property
    def same(self) -> bool:
        return self.a is not None and self.b is not None and self.a.digest == self.b.digest

    @property
    def name(self) -> str:
        return next(version.policy for version in (self.b, self.a) if version)


def pair_up(a: list[Version], b: list[Version]) -> list[Pair]:
    """By name, then by rule, since a digest ignores names. Two sides of one policy each are always compared."""
    left, right = _by_name(a), _by_name(b)
    partners = {name: name for name in left if name in right}
    for name, other in product(left, right):
        unpaired = name not in partners and other not in partners.values()
        same_rule = left[name][0].configuration.rule == right[other][0].configuration.rule
        if unpaired and (same_rule or len(left) == len(right) == 1):
            partners[name] = other
    pairs = [pair for name, other in partners.items() for pair in _of_one_policy(left[name], right[other])]
    pairs += [Pair(version, None) for name in left if name not in partners for version in left[name]]
    pairs += [Pair(None, version) for name in right if name not in partners.values() for version in right[name]]
    return sorted(pairs, key=lambda pair: pair.name)


def _by_name(versions: list[Version]) -> dict[str, list[Version]]:
    grouped: dict[str, list[Version]] = {}
    for version in {(version.policy, version.digest): version for version in versions}.values():
        grouped.setdefault(version.policy, []).append(version)
    return grouped


def _of_one_policy(a: list[Version], b: list[Version]) -> list[Pair]:
    """Bindings may enforce several revisions of it. Each is compared with the same binding's, or else with all."""
    pairs = [Pair(x, y) for x, y in product(a, b) if set(x.bindings) & set(y.bindings)]
    for version in (x for x in a if all(pair.a is not x for pair in pairs)):
        pairs += [Pair(version, other) for other in _counterparts(version, b)]
    for version in (y for y in b if all(pair.b is not y for pair in pairs)):
        pairs += [Pair(other, version) for other in _counterparts(version, a)]
    return pairs


def _counterparts(version: Version, others: list[Version]) -> list[Version]:
    return [other for other in others if other.digest == version.digest] or others
