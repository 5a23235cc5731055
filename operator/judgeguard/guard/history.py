"""`judgeHistory`: checks for the earlier turns that a policy has not yet judged, so that cost follows what is new."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

from judgeguard.api.spec.guardrail import Scope, Stage
from judgeguard.guard import checks
from judgeguard.guard.checks import CHECKS_A_POLICY, Check
from judgeguard.guard.plan import ServedPolicy
from judgeguard.guard.sources import Sources
from judgeguard.judge.check import Subject
from judgeguard.wire.conversation import Conversation, Part, Turn

# History is judged in blocks of about this many characters. A full block never changes, so it is judged once.
HISTORY_BLOCK = 4_000
# Passages, for all policies together. As many again are kept until they are needed or pushed out.
REMEMBERED = 250_000
REVISIONS = 128
IsJudged = Callable[[int], bool]


class _Passage(NamedTuple):
    """A block of turns, or one tool's call or result."""

    # Python keys its hash of strings at random, so a caller cannot make two passages collide.
    key: int
    scope: Scope
    stage: Stage
    tool: str | None
    parts: list[Part]


class JudgedHistory:
    """It holds only hashes, and outlives a configuration."""

    def __init__(self) -> None:
        # For each passage, a bit for each revision that has judged it and let it stay.
        self._recent: dict[int, int] = {}
        self._older: dict[int, int] = {}
        self._bits: dict[str, int] = {}

    def checks(
        self, policies: list[ServedPolicy], conversation: Conversation, earlier: list[Turn]
    ) -> dict[ServedPolicy, list[Check]]:
        if not earlier or not (readers := [policy for policy in policies if policy.settings.judge_history]):
            return {}
        history = _History(earlier)
        # Other sources change with every turn, and all of the history would have to be judged anew.
        sources = Sources(readers, replace(conversation, turns=conversation.opening()))
        found = {}
        for policy in readers:
            groups, shown = _groups(list(self._unjudged(policy, readers, history, sources))), sources.of(policy)
            if len(groups) > CHECKS_A_POLICY:
                found[policy] = [Check(policy, Subject("", *policy.places[-1]), "TooManyChecks")]
            else:
                found[policy] = [shown.give(c) for group in groups for c in history.checks(policy, group, shown.texts)]
        return found

    def _unjudged(
        self, policy: ServedPolicy, readers: list[ServedPolicy], history: "_History", sources: Sources
    ) -> Iterator[_Passage]:
        # A candidate is given what the active revision is, or their verdicts could not be compared.
        active = next((other for other in readers if other.name == policy.name and not other.trial), policy)

        def is_judged(scope: Scope, stage: Stage, tool: str | None, key: int) -> bool:
            by = active if active is policy or active.settings.covers(scope, stage, tool) else policy
            return bool(self._revisions(hash((key, sources.of(by).texts))) & self._bits.get(by.digest, 0))

        for scope, stage in policy.places:
            if scope == "Tool":
                for each in history.of_tools(stage):
                    if policy.settings.covers_tool(each.tool) and not is_judged(scope, stage, each.tool, each.key):
                        yield each
            elif stage == "Pre" and scope != "Embedding":
                yield from history.blocks(scope).unjudged(partial(is_judged, scope, stage, None))

    def note(self, check: Check) -> None:
        """The check's text may stay, so it need not be judged again as history."""
        policy, subject, keys = check.policy, check.subject, check.passages
        if not policy.settings.judge_history or check.narrows:
            return
        if subject.scope == "Tool" and not check.is_history and not check.skip:
            keys = (hash((_tool_key(subject.stage, subject.tool, subject.content), subject.sources)),)
        if policy.digest not in self._bits and len(self._bits) >= REVISIONS:
            self._recent, self._older, self._bits = {}, {}, {}
        bit = self._bits.setdefault(policy.digest, 1 << len(self._bits))
        for key in keys:
            self._keep(key, self._revisions(key) | bit)

    def _revisions(self, key: int) -> int:
        if not (bits := self._recent.get(key, 0)) and (bits := self._older.pop(key, 0)):
            self._keep(key, bits)
        return bits

    def _keep(self, key: int, bits: int) -> None:
        # Two plain dictionaries take about half the memory of an ordered one.
        if len(self._recent) >= REMEMBERED and key not in self._recent:
            self._older, self._recent = self._recent, {}
        self._recent[key] = bits


class _Blocks:
    """The parts in one scope, with running sums that give the key of any stretch of them at once."""

    def __init__(self, scope: Scope, parts: list[Part]) -> None:
        self._scope: Scope = scope
        self._parts = parts
        self._sizes = [0, *accumulate(len(part.text) for part in parts)]
        self._hashes = [hash((part.kind, part.tool, part.text)) for part in parts]
        # Hashed as text, since the hashes of tuples are so nearly additive that parts could change places.
        self._links = [0, *accumulate(hash(f"{one} {other}") for one, other in pairwise(self._hashes))]

    def unjudged(self, is_judged: IsJudged) -> Iterator[_Passage]:
        for start, end in self._stretches(is_judged):
            if start < end and not is_judged(key := self._key(start, end)):
                yield _Passage(key, self._scope, "Pre", None, self._parts[start:end])

    def _stretches(self, is_judged: IsJudged) -> Iterator[tuple[int, int]]:
        """A known block is found wherever it stands, since clients drop or shorten the turns before it."""
        sizes, start, at = self._sizes, 0, 0
        while at < len(self._parts):
            end = bisect_left(sizes, sizes[at] + HISTORY_BLOCK, at)
            if end < len(sizes) and is_judged(self._key(at, end)):
                yield start, at
                start = at = end
            elif sizes[at := at + 1] - sizes[start] >= HISTORY_BLOCK:
                yield start, at
                start = at
        yield start, at

    def _key(self, start: int, end: int) -> int:
        return hash((self._scope, end - start, self._hashes[start], self._links[end - 1] - self._links[start]))


class _History:
    """One request's earlier turns. All policies share what is worked out from them, and the texts made of them."""

    def __init__(self, turns: list[Turn]) -> None:
        self._turns = turns
        self._blocks: dict[Scope, _Blocks] = {}
        self._tools: dict[Stage, list[_Passage]] = {}
        self._checks: dict[tuple[Scope | int, ...], list[Check]] = {}

    def blocks(self, scope: Scope) -> _Blocks:
        if scope not in self._blocks:
            self._blocks[scope] = _Blocks(scope, checks.in_scope(self._turns, scope))
        return self._blocks[scope]

    def of_tools(self, stage: Stage) -> list[_Passage]:
        if stage not in self._tools:
            parts = checks.tool_parts(checks.in_scope(self._turns, "Llm"), stage)
            self._tools[stage] = [_of_tool(stage, part) for part in parts]
        return self._tools[stage]

    def checks(self, policy: ServedPolicy, group: list[_Passage], sources: tuple[str, ...]) -> list[Check]:
        _, scope, stage, tool, _ = group[0]
        parts = [part for passage in group for part in passage.parts]
        if (same := (scope, *map(id, parts))) not in self._checks:
            self._checks[same] = list(checks.of_parts(policy, parts, scope, stage, "", tool))
        found = [replace(check, policy=policy, is_history=True) for check in self._checks[same]]
        # The last check is that of the text, which must not vouch for a picture that the policy refuses.
        if found and not (policy.blocks and policy.settings.on_media == "Block" and found[0].skip == "Media"):
            found[-1].passages = tuple(hash((passage.key, sources)) for passage in group)
        return found


def _of_tool(stage: Stage, part: Part) -> _Passage:
    tool = part.tool or None
    key = hash(("media", tool, part.text)) if part.kind == "media" else _tool_key(stage, tool, checks.render([part]))
    return _Passage(key, "Tool", stage, tool, [part])


def _tool_key(stage: Stage, tool: str | None, text: str) -> int:
    return hash((stage, tool, text))


def _groups(passages: list[_Passage]) -> list[list[_Passage]]:
    """A long history that is new to this sidecar, as after a restart, is not refused: its passages share checks."""
    if len(passages) <= CHECKS_A_POLICY:
        return [[passage] for passage in passages]
    size = -(-2 * len(passages) // CHECKS_A_POLICY)
    alike = defaultdict(list)
    for passage in passages:
        alike[passage.scope, passage.stage, passage.tool].append(passage)
    return [each[at : at + size] for each in alike.values() for at in range(0, len(each), size)]
