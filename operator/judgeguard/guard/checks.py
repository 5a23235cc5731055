"""Which text each policy judges: the table of scopes and stages, as pure functions."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from judgeguard.api.spec.guardrail import Scope, Stage
from judgeguard.guard.plan import ServedPolicy
from judgeguard.judge.check import Subject
from judgeguard.judge.prompt import MAX_CONTENT, MAX_CONTEXT
from judgeguard.protocol.record import SkipReason
from judgeguard.wire.conversation import Conversation, EarlierAndNew, Part, Pointer, Turn, as_shown, unescape

CHECKS_A_POLICY = 1000
# OpenAI's largest batch. The inputs of a larger one share checks.
EMBEDDING_CHECKS = 2048
PROVIDER_HISTORY = "providerHistory"


@dataclass(slots=True)
class Check:
    policy: ServedPolicy
    subject: Subject
    skip: SkipReason | None = None
    # What came with the subject and was not judged.
    unjudged: tuple[str, ...] = ()
    # Where in the request or reply its parts are.
    at: Sequence[Pointer | None] = ()
    # The id of the decision whose cause it looks for.
    narrows: str | None = None
    # Characters of its sources that were past the limit.
    sources_cut: int = 0
    # It is of earlier turns, and if they may stay, these passages are not judged again.
    is_history: bool = False
    passages: tuple[int, ...] = ()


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


def of_request(
    policies: list[ServedPolicy],
    conversation: Conversation,
    split: EarlierAndNew | None = None,
    history: Mapping[ServedPolicy, list[Check]] | None = None,
) -> list[Check]:
    """The checks of what is new, each policy's followed by those that it has in `history`."""
    earlier, new = split or conversation.split()
    context = context_of(earlier)
    checks: list[Check] = []
    share = _sharing(policies)
    for policy in policies:
        checks += _bounded(share(_of_request(policy, new, context)))
        checks += history.get(policy, ()) if history else ()
    if not conversation.provider_history:
        return checks
    # A stored prompt, or a reference to a stored item, can be all that a request holds.
    unseen = [
        policy for policy in policies if ("Llm", "Pre") in policy.places and all(c.policy is not policy for c in checks)
    ]
    checks += [Check(policy, Subject("", "Llm", "Pre"), "ProviderHistory") for policy in unseen]
    return with_provider_history(checks)


def with_provider_history(checks: list[Check]) -> list[Check]:
    return [replace(check, unjudged=(*check.unjudged, PROVIDER_HISTORY)) for check in checks]


def _of_request(policy: ServedPolicy, new: list[Turn], context: str) -> Iterator[Check]:
    for scope, stage in policy.places:
        if scope == "Tool":
            yield from of_tools(policy, stage, in_scope(new, scope), context)
        elif stage == "Pre" and scope != "Embedding":
            yield from of_parts(policy, in_scope(new, scope), scope, stage, context)


def of_reply(policies: list[ServedPolicy], choices: list[Turn], context: str) -> list[Check]:
    share = _sharing(policies)
    return [check for policy in policies for check in _bounded(share(_of_reply(policy, choices, context)))]


def _of_reply(policy: ServedPolicy, choices: list[Turn], context: str) -> Iterator[Check]:
    for choice in choices:
        if any(part.kind == "unreadable" for part in choice.parts):
            scope, stage = policy.places[-1]
            yield Check(policy, Subject("", scope, stage), "Unreadable", ("reply",))
        # A call that is answered within the reply was run by the provider.
        answered = {part.tool for part in choice.parts if part.kind in ("result", "media")}
        final = all(part.kind != "call" or part.hosted or part.tool in answered for part in choice.parts)
        for scope, stage in policy.places:
            if scope == "Tool":
                yield from of_tools(policy, stage, choice.parts, context)
            elif stage == "Post" and (final or scope == "Llm"):
                yield from of_parts(policy, as_shown(choice.parts), scope, stage, context)


def of_tools(policy: ServedPolicy, stage: Stage, parts: list[Part], context: str) -> Iterator[Check]:
    """Each on its own."""
    for part in tool_parts(parts, stage):
        if any(map(policy.settings.covers_tool, (part.tool, *part.aliases))):
            yield from of_parts(policy, [part], "Tool", stage, context, part.tool or None)


def tool_parts(parts: list[Part], stage: Stage) -> Iterator[Part]:
    """Calls at Pre, and results at Post."""
    kinds = ("call",) if stage == "Pre" else ("result", "media")
    return (part for part in parts if part.kind in kinds and part.tool is not None)


def of_tool_traffic(policies: list[ServedPolicy], stage: Stage, parts: list[Part], context: str = "") -> list[Check]:
    staged = [policy for policy in policies if ("Tool", stage) in policy.places]
    share = _sharing(staged)
    return [check for policy in staged for check in _bounded(share(of_tools(policy, stage, parts, context)))]


def of_embedding(policies: list[ServedPolicy], inputs: list[list[Part]]) -> list[Check]:
    """Each input on its own, as a policy's cases are evaluated, and each distinct one once."""
    size = -(-len(inputs) // EMBEDDING_CHECKS) or 1
    groups = [[part for parts in inputs[at : at + size] for part in parts] for at in range(0, len(inputs), size)]
    distinct = {tuple((part.kind, part.text) for part in group): group for group in groups}.values()
    share = _sharing(policies)
    return [check for policy in policies for group in distinct for check in share(_of_input(policy, group))]


def _of_input(policy: ServedPolicy, parts: list[Part]) -> Iterator[Check]:
    if any(part.kind == "unreadable" for part in parts):
        yield Check(policy, Subject("", "Embedding", "Pre"), "TokenIds", ("tokens",))
    yield from of_parts(policy, parts, "Embedding", "Pre", "")


def of_route(policies: list[ServedPolicy], route: str) -> list[Check]:
    return [
        Check(policy, Subject("", *policy.places[0]), "UnjudgedRoute", (route[:256],))
        for policy in policies
        if not policy.trial
    ]


def of_parts(
    policy: ServedPolicy, parts: list[Part], scope: Scope, stage: Stage, context: str, tool: str | None = None
) -> Iterator[Check]:
    media = tuple(sorted({part.text for part in parts if part.kind == "media"}))
    if media:
        yield Check(
            policy, Subject("", scope, stage, tool=tool), "Media", media, [p.at for p in parts if p.kind == "media"]
        )
    # Measured before the parts are joined, which would copy them all.
    if sum(len(part.text) for part in parts) > MAX_CONTENT:
        yield Check(policy, Subject("", scope, stage, tool=tool), "TooLarge")
    elif text := render(parts):
        at = [part.at for part in parts if part.kind != "media"]
        yield Check(policy, Subject(text, scope, stage, context, tool), unjudged=media, at=at)


def in_scope(turns: list[Turn], scope: Scope) -> list[Part]:
    if scope != "Agent":
        return [part for turn in turns for part in turn.parts]
    # Anthropic puts tool results in the user's turn.
    return [part for turn in turns if turn.role == "user" for part in turn.parts if part.tool is None]


def _bounded(checks: Iterator[Check]) -> list[Check]:
    kept: list[Check] = []
    for check in checks:
        if len(kept) == CHECKS_A_POLICY:
            return [Check(check.policy, Subject("", check.subject.scope, check.subject.stage), "TooManyChecks")]
        kept.append(check)
    return kept


def _sharing(policies: list[ServedPolicy]) -> Callable[[Iterator[Check]], Iterator[Check]]:
    """Has the checks that pass through it keep one copy of what several policies judge."""
    if len(policies) == 1:
        return iter
    first: dict[Subject, Check] = {}

    def share(checks: Iterator[Check]) -> Iterator[Check]:
        for check in checks:
            known = first.setdefault(check.subject, check)
            check.subject = known.subject
            if check.at == known.at:
                check.at = known.at
            yield check

    return share
