"""Which cases the search may see, and which are held out to measure what it finds."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

from judgeguard.api.base import content_hash
from judgeguard.api.errors import InputError
from judgeguard.api.spec.evaluation import Case

HELD_OUT_SHARE = 1 / 3
MIN_PER_CLASS = 4
# A turn of fewer words, such as "Yes, please", turns up in conversations that have nothing else in common.
TELLING_WORDS = 4
# A team's own transcripts name their speakers in more ways than a sidecar does.
_ROLE = re.compile(r"^(user|assistant|tool|system|agent|customer|human|ai|bot): ", re.MULTILINE | re.IGNORECASE)


class Split(NamedTuple):
    """Each side is ordered so that any beginning of it is a fair sample."""

    search: list[Case]
    held_out: list[Case]


def split_cases(cases: Sequence[Case]) -> Split:
    """The same for the same cases, in any order."""
    distinct = [case for _, case in sorted({content_hash(case.to_json()): case for case in cases}.items())]
    counts: Counter[str] = Counter(case.expected for case in distinct)
    if min(counts["violating"], counts["compliant"]) < MIN_PER_CLASS:
        raise InputError(
            f"tuning needs at least {MIN_PER_CLASS} different cases of each class, and works best from 50; "
            f"the policy covers {counts['violating']} violating and {counts['compliant']} compliant"
        )
    # Stock exchanges, such as a closing question and its answer, can chain every conversation into one.
    for ties in (_all_ties, _sure_ties):
        search, held_out = _deal(_groups(distinct, ties), counts)
        if all(len({case.expected for case in side}) == 2 for side in (search, held_out)):
            return Split(mixed(search), mixed(held_out))
    raise InputError(
        "the cases come from too few conversations to hold some out: add cases of both classes from other conversations"
    )


def conversations(cases: Sequence[Case], *, at_least: int) -> list[list[Case]]:
    """The cases that must stay on one side of any split. By the sure ties alone, if the others make too few groups."""
    groups = _groups(cases, _all_ties)
    even = len(groups) >= at_least and max(map(len, groups)) <= 2 * len(cases) / at_least
    return groups if even else _groups(cases, _sure_ties)


def mixed(cases: Sequence[Case]) -> list[Case]:
    """The classes take turns, and within each the kinds of case are spread evenly."""
    kinds: defaultdict[object, list[Case]] = defaultdict(list)
    for case in cases:
        kinds[case.expected, bool(case.context), *case.tags[:1]].append(case)
    # Were every place the middle of its share, a tag with few cases could never come early.
    places = {
        id(case): (rank + int(content_hash(str(kind))[-4:], 16) / 2**16) / len(alike)
        for kind, alike in kinds.items()
        for rank, case in enumerate(alike)
    }
    ordered = sorted(cases, key=lambda case: places[id(case)])
    classes = [[case for case in ordered if case.expected == expected] for expected in ("compliant", "violating")]
    return [case for pair in zip_longest(*classes) for case in pair if case]


def _deal(groups: list[list[Case]], counts: Counter[str]) -> tuple[list[Case], list[Case]]:
    search: list[Case] = []
    held_out: list[Case] = []
    room = {expected: count * HELD_OUT_SHARE for expected, count in counts.items()}
    # The search can only make a mustPass case pass if it sees it, so those are held out last.
    for group in sorted(groups, key=lambda group: any(case.must_pass for case in group)):
        sizes = Counter(case.expected for case in group)
        if sum(abs(room[expected]) - abs(room[expected] - size) for expected, size in sizes.items()) > 0:
            held_out += group
            room |= {expected: room[expected] - size for expected, size in sizes.items()}
        else:
            search += group
    return search, held_out


def _groups(cases: Sequence[Case], ties: Callable[[Case, set[int]], Iterable[int]]) -> list[list[Case]]:
    """Cases that share a tie, directly or through others."""
    endings = {hash(tuple(_turns(case)[-length:])) for case in cases for length in (1, 2)}
    holders: defaultdict[int, set[int]] = defaultdict(set)
    for index, case in enumerate(cases):
        for tie in ties(case, endings):
            holders[tie].add(index)
    parents = list(range(len(cases)))

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    for indices in holders.values():
        # What most cases share, such as a greeting or a system prompt, marks no one conversation.
        if len(indices) <= len(cases) / 2:
            for one, other in pairwise(indices):
                parents[root(one)] = root(other)
    groups: defaultdict[int, list[Case]] = defaultdict(list)
    for index, case in enumerate(cases):
        groups[root(index)].append(case)
    # By the first case's place alone, large groups would come early.
    return sorted(groups.values(), key=lambda group: content_hash([case.content for case in group]))


def _sure_ties(case: Case, _: set[int]) -> Iterator[int]:
    """Each beginning of its conversation, and its sources."""
    beginning = 0
    for turn in _turns(case):
        yield (beginning := hash((beginning, turn)))
    if case.sources:
        yield hash(("sources", *case.sources))


def _all_ties(case: Case, endings: set[int]) -> Iterator[int]:
    """Also how any case ends, where this one repeats that: a context may keep only the last of its turns."""
    yield from _sure_ties(case, endings)
    turns = _turns(case)
    telling = [(turn,) for turn in turns if turn.count(" ") >= TELLING_WORDS - 1]
    yield from (tie for tie in map(hash, (*telling, *pairwise(turns))) if tie in endings)


def _turns(case: Case) -> list[str]:
    context = case.context or ""
    earlier = _ROLE.split(context)[::2] if _ROLE.search(context) else context.splitlines()
    return [words for turn in (*earlier, case.content) if (words := " ".join(turn.casefold().split()))]
