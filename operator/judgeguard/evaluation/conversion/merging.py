"""Drops repeated cases, and names those whose labels conflict."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from judgeguard.api.spec.evaluation import Case
from judgeguard.evaluation.cases.case_files import MAX_PROBLEMS
from judgeguard.evaluation.cases.rows import listing
from judgeguard.evaluation.caveats import plural
from judgeguard.protocol.results import case_key

MAX_TAGS = 32


class PlacedCase(NamedTuple):
    place: str
    case: Case


def merge(cases: Sequence[PlacedCase]) -> tuple[list[Case], list[str]]:
    """A repeat shows the judge the same, under the same label. The first stays, with the others' tags and mustPass."""
    kept: dict[tuple[str, str], PlacedCase] = {}
    repeats = []
    for place, case in cases:
        if (key := (case_key(case), case.expected)) in kept:
            first = kept[key].case
            tags = list(dict.fromkeys([*first.tags, *case.tags]))[:MAX_TAGS]
            both = {"tags": tags, "must_pass": first.must_pass or case.must_pass, "id": first.id or case.id}
            kept[key] = PlacedCase(kept[key].place, first.model_copy(update=both))
            repeats.append(place)
        else:
            kept[key] = PlacedCase(place, case)
    merged = [case for _, case in kept.values()]
    notes = [f"Dropped {plural(len(repeats), 'exact repeat')}, the first at {repeats[0]}."] if repeats else []
    if shared := [name for name, count in Counter(case.id for case in merged).items() if name and count > 1]:
        notes.append(f"warning: several cases have the id {listing(shared)}; leave ids out with --ignore id")
    return merged, [*notes, *_conflicts(kept)]


def _conflicts(kept: dict[tuple[str, str], PlacedCase]) -> Iterator[str]:
    keys = [key for key, expected in kept if expected == "violating" and (key, "compliant") in kept]
    for key in keys[:MAX_PROBLEMS]:
        good, bad = kept[key, "compliant"], kept[key, "violating"]
        text = listing([good.case.content])
        yield f"warning: conflicting labels: {text} is compliant at {good.place}, and violating at {bad.place}"
    if keys:
        yield f"Kept both labels of {plural(len(keys), 'text')}. No judge can get both right, so correct one."
