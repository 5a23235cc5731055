"""Cases as examples for the judge. Every check pays for them, so they are few and short."""

from collections.abc import Iterable, Sequence

from pydantic import ValidationError

from judgeguard.api.base import content_hash
from judgeguard.api.spec.evaluation import Case
from judgeguard.api.spec.guardrail import ExampleCase
from judgeguard.judge.prompt import last_turns

# An example keeps this many earlier turns, however many a check is shown.
MAX_TURNS = 2


def as_example(case: Case) -> ExampleCase | None:
    """None if it is too long to be one."""
    fields = case.model_dump(include=set(ExampleCase.model_fields), exclude_defaults=True)
    try:
        return ExampleCase.from_json(fields | {"context": last_turns(case.context or "", MAX_TURNS) or None})
    except ValidationError:
        return None


def choose(cases: Iterable[Case], count: int, characters: int) -> list[Case]:
    """The first that fit, with half of the places and of the characters for each class."""
    chosen: dict[str, list[Case]] = {"compliant": [], "violating": []}
    # Those longer than their share wait, or the first few would leave no room for the rest.
    for case in sorted(cases, key=lambda case: max(_size(case) * count, characters)):
        alike = chosen[case.expected]
        if len(alike) < count // 2 and as_example(case) and sum(map(_size, [*alike, case])) <= characters / 2:
            alike.append(case)
    # A small judge favours the answer that it has seen more often.
    most = min(map(len, chosen.values())) + 1
    return _shuffled([case for alike in chosen.values() for case in alike[:most]])


def _size(case: Case) -> int:
    return len(case.content) + len(last_turns(case.context or "", MAX_TURNS)) + sum(map(len, case.sources))


def _shuffled(cases: Sequence[Case]) -> list[Case]:
    """In pairs of unlike cases, each in either order: a small judge continues a run, and strict turns too."""
    compliant, violating = ([case for case in cases if case.expected == each] for each in ("compliant", "violating"))
    pairs = [compliant[index : index + 1] + violating[index : index + 1] for index in range(len(cases))]
    return [case for pair in pairs for case in sorted(pair, key=lambda case: content_hash(case.content))]
