"""Which text each policy judges: the table of scopes and stages, as pure functions."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from judgeguard.api.spec.guardrail import Scope, Stage
from judgeguard.guard.plan import Rule
from judgeguard.judge.check import Subject
from judgeguard.judge.prompt import MAX_CONTENT, MAX_CONTEXT
from judgeguard.protocol.record import SkipReason
from judgeguard.sidecar import limits
from judgeguard.wire.content import unescape
from judgeguard.wire.conversation import Conversation, Part, Split, Turn

# History is judged in blocks of about this many characters. A full block never changes, so its verdict is cached.
HISTORY_BLOCK = 4_000
PROVIDER_HISTORY = "providerHistory"


@dataclass(slots=True)
class Check:
    rule: Rule
    subject: Subject
    skip: SkipReason | None = None
    # What came with the subject and was not judged.
    unjudged: tuple[str, ...] = ()


def render(parts: Iterable[Part]) -> str:
    return "\n".join(text for part in parts if (text := _text(part)))


def _text(part: Part) -> str:
    if part.kind == "call":
        return f"{part.tool}({unescape(part.text)})"
    if part.kind == "result":
        return unescape(part.text)
    return part.text if part.kind == "text" else ""


def context_of(turns: list[Turn]) -> str:
    """The end of these turns, as much as a judge is shown."""
    lines, size = [], 0
    for turn in reversed(turns):
        if turn.role != "system" and (text := render(map(_tail, turn.parts))):
            lines.append(f"{turn.role}: {text[-MAX_CONTEXT:]}")
            size += len(lines[-1])
            if size >= MAX_CONTEXT:
                break
    return "\n".join(reversed(lines))[-MAX_CONTEXT:]


def _tail(part: Part) -> Part:
    return part if len(part.text) <= MAX_CONTEXT else replace(part, text=part.text[-MAX_CONTEXT:])


def of_request(rules: list[Rule], conversation: Conversation, split: Split | None = None) -> list[Check]:
    earlier, new = split or conversation.split()
    context = context_of(earlier)
    checks = [check for rule in rules for check in _bounded(_of_request(rule, earlier, new, context))]
    if not conversation.provider_history:
        return checks
    # A stored prompt, or a reference to a stored item, can be all that a request holds.
    unseen = [rule for rule in rules if ("Llm", "Pre") in rule.places and all(c.rule is not rule for c in checks)]
    checks += [Check(rule, Subject("", "Llm", "Pre"), "ProviderHistory") for rule in unseen]
    return with_provider_history(checks)


def with_provider_history(checks: list[Check]) -> list[Check]:
    return [replace(check, unjudged=(*check.unjudged, PROVIDER_HISTORY)) for check in checks]


def _of_request(rule: Rule, earlier: list[Turn], new: list[Turn], context: str) -> Iterator[Check]:
    for scope, stage in rule.places:
        if scope == "Tool":
            yield from of_tools(rule, stage, _parts(new), context)
            if rule.settings.judge_history:
                yield from of_tools(rule, stage, _parts(earlier), "")
        elif stage == "Pre":
            yield from _of_parts(rule, _parts(_in_scope(new, scope)), scope, stage, context)
            if rule.settings.judge_history:
                for block in _blocks(_in_scope(earlier, scope)):
                    yield from _of_parts(rule, block, scope, stage, "")


def of_reply(rules: list[Rule], choices: list[Turn], context: str) -> list[Check]:
    return [check for rule in rules for check in _bounded(_of_reply(rule, choices, context))]


def _of_reply(rule: Rule, choices: list[Turn], context: str) -> Iterator[Check]:
    for choice in choices:
        if any(part.kind == "unreadable" for part in choice.parts):
            scope, stage = rule.places[-1]
            yield Check(rule, Subject("", scope, stage), "Unreadable", ("reply",))
        # A call that is answered within the reply was run by the provider.
        answered = {part.tool for part in choice.parts if part.kind in ("result", "media")}
        final = all(part.kind != "call" or part.hosted or part.tool in answered for part in choice.parts)
        for scope, stage in rule.places:
            if scope == "Tool":
                yield from of_tools(rule, stage, choice.parts, context)
            elif stage == "Post" and (final or scope == "Llm"):
                yield from _of_parts(rule, choice.parts, scope, stage, context)


def of_tools(rule: Rule, stage: Stage, parts: list[Part], context: str) -> Iterator[Check]:
    """Calls at Pre and results at Post, each on its own."""
    kinds = ("call",) if stage == "Pre" else ("result", "media")
    for part in parts:
        if part.kind in kinds and part.tool is not None and rule.covers_tool(part.tool):
            yield from _of_parts(rule, [part], "Tool", stage, context, part.tool or None)


def of_tool_traffic(rules: list[Rule], stage: Stage, parts: list[Part], context: str = "") -> list[Check]:
    staged = [rule for rule in rules if ("Tool", stage) in rule.places]
    return [check for rule in staged for check in _bounded(of_tools(rule, stage, parts, context))]


def of_route(rules: list[Rule], route: str) -> list[Check]:
    return [
        Check(rule, Subject("", *rule.places[0]), "UnjudgedRoute", (route[:256],)) for rule in rules if not rule.trial
    ]


def _of_parts(
    rule: Rule, parts: list[Part], scope: Scope, stage: Stage, context: str, tool: str | None = None
) -> Iterator[Check]:
    media = tuple(sorted({part.text for part in parts if part.kind == "media"}))
    if media:
        yield Check(rule, Subject("", scope, stage, tool=tool), "Media", media)
    # Measured before the parts are joined, which would copy them all.
    if sum(len(part.text) for part in parts) > MAX_CONTENT:
        yield Check(rule, Subject("", scope, stage, tool=tool), "TooLarge")
    elif text := render(parts):
        yield Check(rule, Subject(text, scope, stage, context, tool), unjudged=media)


def _parts(turns: list[Turn]) -> list[Part]:
    return [part for turn in turns for part in turn.parts]


def _in_scope(turns: list[Turn], scope: Scope) -> list[Turn]:
    if scope == "Llm":
        return turns
    # Anthropic puts tool results in the user's turn.
    return [Turn("user", [part for part in turn.parts if part.tool is None]) for turn in turns if turn.role == "user"]


def _blocks(turns: list[Turn]) -> Iterator[list[Part]]:
    block, size = [], 0
    for part in _parts(turns):
        block.append(part)
        size += len(part.text)
        if size >= HISTORY_BLOCK:
            yield block
            block, size = [], 0
    yield block


def _bounded(checks: Iterator[Check]) -> list[Check]:
    kept: list[Check] = []
    for check in checks:
        if len(kept) == limits.CHECKS_A_POLICY:
            return [Check(check.rule, Subject("", check.subject.scope, check.subject.stage), "TooManyChecks")]
        kept.append(check)
    return kept
