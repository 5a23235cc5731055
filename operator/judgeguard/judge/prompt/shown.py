"""How much of a subject a judge is shown. The limits are in characters, and digests stand for them."""

import re
from collections.abc import Sequence

from judgeguard.api.spec.guardrail import Scoring
from judgeguard.judge.check import JudgeError, Subject

MAX_CONTEXT = 4_000
MAX_SOURCES = 50_000
MAX_CONTENT = 4_000_000
MAX_TOOL_NAME = 1_000

_TURN = re.compile(r"^(?:user|assistant|tool): ", re.MULTILINE | re.IGNORECASE)
_LINE = re.compile(r"^(?=.)", re.MULTILINE)


def check_size(subject: Subject) -> None:
    for what, text, limit in (("text", subject.content, MAX_CONTENT), ("tool name", subject.tool or "", MAX_TOOL_NAME)):
        if len(text) > limit:
            raise JudgeError("TooLarge", f"the {what} has {len(text):,} characters; at most {limit:,} can be judged")


def shown_context(scoring: Scoring, context: str) -> str:
    context = context[-MAX_CONTEXT:]
    return context if scoring.context_turns is None else last_turns(context, scoring.context_turns)


def last_turns(context: str, turns: int) -> str:
    """Where the turns do not start with their roles, as a sidecar writes them, each line counts as one."""
    starts = [match.start() for match in (_TURN if _TURN.search(context) else _LINE).finditer(context)]
    if turns > len(starts):
        return context
    return context[starts[-turns] :] if turns else ""


def sources_are_cut(scoring: Scoring, sources: Sequence[str]) -> bool:
    return bool(scoring.sources) and sum(map(len, sources)) > MAX_SOURCES


def shown_sources(scoring: Scoring, sources: Sequence[str]) -> list[str]:
    """Past the limit the longest lose their ends, so that one large tool result cannot push the others out."""
    if not scoring.sources:
        return []
    kept, room = list(sources), MAX_SOURCES
    for done, index in enumerate(sorted(range(len(kept)), key=lambda index: len(kept[index]))):
        kept[index] = kept[index][: room // (len(kept) - done)]
        room -= len(kept[index])
    return [source for source in kept if source]
