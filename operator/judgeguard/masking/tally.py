"""What the Mask policies cover in one request or reply, what they found there, and the decisions that follow."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from judgeguard.api.base import seconds
from judgeguard.api.spec.guardrail import Scope, Stage
from judgeguard.guard.checks import Check
from judgeguard.guard.decision import Decision, GuardedCall
from judgeguard.guard.plan import ServedPolicy
from judgeguard.judge import searches
from judgeguard.judge.check import Subject, Verdict
from judgeguard.judge.detection import found, gave_up, not_valid
from judgeguard.judge.prompt import MAX_CONTENT
from judgeguard.protocol.record import SkipReason
from judgeguard.wire.conversation import Part

if TYPE_CHECKING:
    from judgeguard.detect.detector import Detector
    from judgeguard.detect.masking import Masker

# After this many characters, other searches get their turn and the clock is read.
_STRETCH = 4096
_UNREAD: dict[SkipReason, str] = {"Unreadable": "reply", "TokenIds": "tokens"}
Where = tuple[Scope, Stage]


class MaskPlace(NamedTuple):
    """What one record is about."""

    policy: ServedPolicy
    scope: Scope
    stage: Stage
    tool: str | None


# The places that one text belongs to, those of active policies first.
Cover = tuple[MaskPlace, ...]


class UnmaskableError(Exception):
    """The call cannot go on. The tally's decisions say why."""


@dataclass(slots=True)
class _Findings:
    matches: Counter[str] = field(default_factory=Counter)
    # Masked, as a record may show them.
    texts: list[str] = field(default_factory=list)
    media: set[str] = field(default_factory=set)
    skip: SkipReason | None = None
    error: Verdict | None = None
    uneditable: bool = False


class Tally:
    def __init__(self, policies: Sequence[ServedPolicy], call: GuardedCall) -> None:
        self.policies = policies
        self._call = call
        self._findings: defaultdict[MaskPlace, _Findings] = defaultdict(_Findings)
        timeouts = (policy.settings.timeout for policy in policies if not policy.trial)
        self._timeout = min(timeouts, key=seconds, default="30s")
        self._started, self._seconds, self._deadline = time.time_ns(), 0.0, 0.0
        self._failed = False

    def start_clock(self) -> None:
        self._deadline = time.monotonic() + seconds(self._timeout)

    def stop_clock(self) -> None:
        self._seconds += time.monotonic() - (self._deadline - seconds(self._timeout))

    def cover(self, part: Part, places: Iterable[Where]) -> Cover:
        """Where the policies meet a part that belongs to these places, and to its tool's if it has one."""
        wanted: list[tuple[Scope, Stage, str | None]] = [(scope, stage, None) for scope, stage in places]
        if part.tool is not None:
            wanted.append(("Tool", "Pre" if part.kind == "call" else "Post", part.tool or None))
        return tuple(
            MaskPlace(each, *place) for each in self.policies for place in wanted if each.settings.covers(*place)
        )

    def everywhere(self) -> Cover:
        return tuple(MaskPlace(policy, *policy.places[-1], None) for policy in self.policies)

    def masker(self, cover: Cover, *, in_blocks: bool = False) -> "Masker":
        # Here, so that a sidecar without detectors loads none of their libraries.
        from judgeguard.detect.masking import Masker

        editing: list[Detector] = []
        watching: list[Detector] = []
        for policy in _policies(cover):
            if isinstance(detector := self._call.plan.detectors[policy], ValueError):
                place = next(place for place in cover if place.policy is policy)
                self._findings[place].error = not_valid(detector)
                raise self._failure()
            (watching if policy.trial else editing).append(detector)
        wholes = self._call.plan.kept_whole
        if wholes and all(place.policy.mandate or place.policy.trial for place in cover):
            wholes = []
        return Masker(*editing, wholes=wholes, watchers=watching, in_blocks=in_blocks)

    def add(
        self, cover: Cover, masker: "Masker", text: str, *, last: bool, each: Callable[[], None] | None = None
    ) -> None:
        """`each` is called after every stretch."""
        for start in range(0, len(text) or 1, _STRETCH):
            searches.give_way()
            if time.monotonic() > self._deadline:
                for place in cover:
                    self._findings[place].error = gave_up(len(text), self._timeout)
                raise self._failure()
            ends = start + _STRETCH >= len(text)
            masker.add(text[start : start + _STRETCH], last=last and ends, eager=ends)
            if each:
                each()

    def count(self, cover: Cover, masker: "Masker") -> None:
        """Takes over the matches that the masker has found so far."""
        matches = dict(zip(_policies(cover), masker.matches, strict=True))
        for place in cover:
            if matches[place.policy]:
                self._findings[place].matches += matches[place.policy]
        for counted in masker.matches:
            counted.clear()

    def show(self, cover: Cover, masked: str) -> None:
        for place in cover:
            self._findings[place].texts.append(masked)

    def media(self, cover: Cover, sort: str, *, is_new: bool = True) -> None:
        for place in cover:
            if place.policy.settings.on_media == "Block" and place.policy.blocks:
                self._findings[place].media.add(sort)
                self._findings[place].skip = "Media"
                raise self._failure()
            if is_new:
                self._findings[place].media.add(sort)

    def unreadable(self, cover: Cover, reason: SkipReason = "Unreadable") -> UnmaskableError:
        for place in cover:
            self._findings[place].skip = reason
        return self._failure()

    def uneditable(self, cover: Cover) -> UnmaskableError:
        """For a match that has been counted."""
        for place in cover:
            self._findings[place].uneditable = True
        return self._failure()

    def _failure(self) -> UnmaskableError:
        self._failed = True
        return UnmaskableError()

    def decisions(self) -> list[Decision]:
        made = [self._decision(place, findings) for place, findings in self._findings.items()]
        # What was read only in part has not passed.
        return [decision for decision in made if not self._failed or decision.outcome != "passed"]

    def _decision(self, place: MaskPlace, findings: _Findings) -> Decision:
        subject = Subject("\n".join(findings.texts)[:MAX_CONTENT], place.scope, place.stage, tool=place.tool)
        skip = findings.skip or (None if findings.texts or findings.matches or findings.error else "Media")
        unjudged = (*sorted(findings.media), *([_UNREAD[skip]] if skip in _UNREAD else []))
        decision = Decision(Check(place.policy, subject, skip, unjudged), self._call)
        decision.started, decision.seconds = self._started, self._seconds
        if not skip:
            decision.verdict = findings.error or found(findings.matches)
            decision.masked = not (findings.error or findings.uneditable or place.policy.trial)
        return decision


def _policies(cover: Cover) -> list[ServedPolicy]:
    return list(dict.fromkeys(place.policy for place in cover))
