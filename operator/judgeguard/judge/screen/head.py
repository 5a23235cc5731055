"""From a text's embeddings to a verdict, or to the reason why the judge must give one. Pure, and without numpy."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from judgeguard.api.spec.screen import Head, Neighbourhood, unpack_direction
from judgeguard.judge.check import JudgeError, Screening, Subject, Verdict
from judgeguard.judge.screen.pieces import is_read_whole
from judgeguard.judge.verdict import MAX_SCORE
from judgeguard.protocol.record import HandOnReason

Vector = Sequence[float]


class Appraisal(NamedTuple):
    """What the cut-offs are held against."""

    # The highest chance of a violation in any piece, and the lowest similarity of any to the compliant cases.
    worst_chance: float
    like_compliant: float
    # Of the whole text: one odd sentence, such as a greeting, is for the judge to weigh. 0 if it was not read whole.
    whole_chance: float
    like_violating: float


def handed_on(reason: HandOnReason, chance: float | None = None) -> Verdict:
    return Verdict("skipped", decided_by="screen", screening=Screening(chance, reason))


def obstacle(head: Head, subject: Subject) -> HandOnReason | None:
    """Why the screen may not decide, whatever the text says."""
    if not head.weights:
        return "NotFitted"
    if subject.stage not in head.stages:
        return "Stage"
    return "Context" if subject.context and not head.with_context else None


class Reader:
    """A head, unpacked once. Raises ValueError for one that admission would have refused."""

    def __init__(self, head: Head) -> None:
        if problems := head.problems():
            raise ValueError(problems[0])
        self._head = head
        self._weights = unpack_direction(head.weights or "")
        self._compliant, self._violating = _centres(head.compliant), _centres(head.violating)

    def read(self, text: str, vectors: Sequence[Vector]) -> Appraisal:
        """`vectors` are those of the text's pieces, each of length 1."""
        if any(len(vector) != len(self._weights) for vector in vectors):
            raise JudgeError(
                "BadVerdict",
                f"the embedder gives {len(vectors[0])} dimensions, and the screen has {len(self._weights)}: "
                "run judgeguard tune --screen again",
            )
        pieces = [tuple(vector) for vector in vectors]
        chances = [self._chance(piece) for piece in pieces]
        return Appraisal(
            max(chances),
            min(_likeness(piece, self._compliant) for piece in pieces),
            chances[0] if is_read_whole(text) else 0,
            _likeness(pieces[0], self._violating),
        )

    def _chance(self, vector: Vector) -> float:
        # The logistic function, in the form that cannot overflow.
        return (1 + math.tanh((self._head.bias + self._head.scale * _cosine(self._weights, vector)) / 2)) / 2


def decide(head: Head, reading: Appraisal) -> Verdict:
    """Its scores are the ends of the scale, so that they mean the same at any threshold."""
    chance = round(reading.worst_chance, 4)
    violated = reading.whole_chance > head.flag_above
    if not violated and reading.worst_chance >= head.pass_below:
        return handed_on("Unsure", chance)
    cases, likeness = (head.violating, reading.like_violating) if violated else (head.compliant, reading.like_compliant)
    if cases and likeness < cases.min_similarity:
        return handed_on("Unfamiliar", chance)
    return Verdict(
        "violated" if violated else "passed",
        float(MAX_SCORE if violated else 0),
        f"The screen found it like the {'violating' if violated else 'compliant'} cases.",
        decided_by="screen",
        screening=Screening(chance),
    )


def _centres(cases: Neighbourhood | None) -> list[Vector]:
    return [unpack_direction(centre) for centre in cases.centres] if cases else []


def _likeness(vector: Vector, centres: Sequence[Vector]) -> float:
    return max((_cosine(centre, vector) for centre in centres), default=1)


def _cosine(one: Vector, other: Vector) -> float:
    # For vectors of length 1. math.dist runs in C, and Python 3.11 has no dot product that does.
    return 1 - math.dist(one, other) ** 2 / 2
