"""A workload described by flags. One run is played through the sidecar's own choice of what to judge."""

import itertools
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property, partial
from typing import Any

import orjson

from judgeguard.api.errors import InputError
from judgeguard.estimate.costs import RUNS_A_DAY, Cost, Place, Volume
from judgeguard.evaluation.formats.text import grouped
from judgeguard.guard import checks
from judgeguard.guard.checks import Check
from judgeguard.guard.history import JudgedHistory
from judgeguard.guard.plan import Plan, ServedPolicy
from judgeguard.guard.sources import Sources
from judgeguard.judge import prompt
from judgeguard.judge.check import Subject
from judgeguard.judge.providers import provider_for
from judgeguard.judge.screen.embeddings import batches_of, estimated_tokens
from judgeguard.judge.screen.head import obstacle
from judgeguard.judge.screen.pieces import pieces_of
from judgeguard.judge.units import BYTES_PER_TOKEN, Pricing, estimate_tokens
from judgeguard.protocol.sidecar_config import SidecarConfig
from judgeguard.wire.conversation import Conversation, Part, Turn
from judgeguard.wire.draft import OVERLAP

MAX_CALLS = 500
MAX_RUN_CHARACTERS = 4_000_000
# The sidecar takes a tool with no name to be any tool.
UNNAMED = ""
# Stands for one of the unnamed calls, to show what guarding a single tool would cost.
ONE_CALL = "(one call)"


@dataclass(frozen=True, kw_only=True)
class DescribedWorkload:
    turns: int
    model_calls: int
    # One entry for each call.
    tool_calls: list[str]
    prompt_chars: int
    reply_chars: int
    argument_chars: int
    result_chars: int
    verdict_tokens: int
    stream: bool
    mcp: bool
    embeddings: int = 0
    embedding_chars: int = 0
    system_chars: int = 0

    def __post_init__(self) -> None:
        if self.model_calls < (least := self.turns + bool(self.tool_calls)):
            raise InputError(
                f"--model-calls: at least {least} are needed: one to answer each turn, and one more to call any tools"
            )
        size = (self.model_calls - self._rounds) * (self.prompt_chars + self.reply_chars)
        size += len(self.tool_calls) * (self.argument_chars + self.result_chars)
        size += self.embeddings * self.embedding_chars
        if size > MAX_RUN_CHARACTERS:
            raise InputError(
                f"a run holds {size:,} characters, and at most {MAX_RUN_CHARACTERS:,} can be estimated: "
                "describe a part of it, and raise --runs-per-day to match"
            )

    def volume(self, runs_a_day: int | None) -> Volume:
        return Volume(runs=Decimal(1), runs_a_day=Decimal(runs_a_day or RUNS_A_DAY))

    def assumptions(self, volume: Volume, config: SidecarConfig) -> Iterator[str]:
        calls = f"model calls: {self.model_calls}; tool calls: {len(self.tool_calls)}"
        yield f"Runs a day: {grouped(volume.runs_a_day)}. In each, {calls}."
        yield (
            f"Characters: {self.prompt_chars:,} in a message, {self.reply_chars:,} in an answer, "
            f"{self.argument_chars:,} in a tool's arguments and {self.result_chars:,} in its result."
        )
        yield "Nothing is blocked, no judge call is retried, and no text repeats, so no run gains from the cache."
        score = f"a score takes {self.verdict_tokens} more"
        yield f"A token is {BYTES_PER_TOKEN} bytes of the judge's request, and {score}."
        settings = [policy.configuration for policy in config.policies]
        if any(policy.detect and policy.judge for policy in settings):
            yield "Every text matches the detectors and goes on to the judge. eval says what share really does."
        if sum(bool(policy.screen) for policy in settings) > 1:
            yield "Each screen pays for its own embeddings. Those that share an embedder and a text really pay once."
        if any("SystemPrompt" in policy.sources for policy in settings):
            yield f"The system prompt, sent as a source, has {self.system_chars:,} characters. See --system-chars."
        if not self.tool_calls and any("ToolResults" in policy.sources for policy in settings):
            yield "A run calls no tool, so no tool's result is sent as a source. See --tool."
        if UNNAMED in self.tool_calls and any(policy.tools for policy in settings):
            yield "Tool calls that --tool does not name count as matching every policy's tools."
        if not self.tool_calls and any("Tool" in policy.scopes for policy in settings):
            yield "A run calls no tool, so the Tool scope costs nothing. See --tool."
        if self.embeddings:
            yield f"A run embeds {self.embeddings:,} texts, of {self.embedding_chars:,} characters each."
        elif any("Embedding" in policy.scopes for policy in settings):
            yield "A run embeds no text, so the Embedding scope costs nothing. See --embeddings."
        if self.tool_calls and not self.mcp and any(upstream.api == "MCP" for upstream in config.upstreams):
            yield "No tool runs through the MCP upstream, where it would be checked again. See --mcp."
        if any(policy.release_window for policy in settings):
            streamed = "Each window is just releaseWindow long. Larger deltas make fewer."
            yield streamed if self.stream else "Replies are not streamed, so releaseWindow adds nothing. See --stream."

    def tools(self) -> list[str]:
        named = [tool for tool in dict.fromkeys(self.tool_calls) if tool != UNNAMED]
        return named or ([ONE_CALL] if self.tool_calls else [])

    def costs(self, plan: Plan, policy: ServedPolicy) -> dict[Place, Cost | None]:
        if policy.settings.tools == [ONE_CALL] and self.tool_calls != [ONE_CALL]:
            return replace(self, turns=1, model_calls=2, tool_calls=[ONE_CALL]).costs(plan, policy)
        if policy.settings.judge is None:
            return dict.fromkeys(policy.places, Cost())
        provider, pricing = provider_for(policy.settings), Pricing(policy.resolved.units)
        output = 1 if policy.settings.question else self.verdict_tokens
        costs, judged = dict.fromkeys(policy.places, Cost()), set()
        history = JudgedHistory()
        for check in self._checks(plan, policy, history):
            subject = check.subject
            history.note(check)
            # Within a run the verdict cache is certain: history, or a window that is the whole reply, is paid once.
            if check.skip or subject in judged:
                continue
            judged.add(subject)
            cost = Cost(by_judge=Decimal(1))
            for part in prompt.split(subject.content, provider.configuration.split_over):
                tokens = estimate_tokens(len(orjson.dumps(provider.body(subject, part))))
                cost += Cost(Decimal(1), Decimal(tokens), Decimal(output), pricing.units(tokens, output))
            costs[subject.scope, subject.stage] += _behind_screen(policy, subject, cost)
        return dict(costs)

    @property
    def _rounds(self) -> int:
        """The model calls whose reply calls tools. Each of the others answers a new message."""
        return min(len(self.tool_calls), self.model_calls - self.turns)

    @cached_property
    def _steps(self) -> list[tuple[list[Turn], Turn]]:
        """For each model call, the turns that are new in its request, and its reply."""
        source, answers = random.Random(0), self.model_calls - self._rounds
        text = partial(_text, source)
        steps = []
        for answer in range(answers):
            new = [Turn("user", [Part("text", text(self.prompt_chars))])]
            for round_ in range(answer, self._rounds, answers):
                tools = self.tool_calls[round_ :: self._rounds]
                steps.append((new, Turn("assistant", [Part("call", text(self.argument_chars), t) for t in tools])))
                new = [Turn("tool", [Part("result", text(self.result_chars), tool)]) for tool in tools]
            steps.append((new, Turn("assistant", [Part("text", text(self.reply_chars))])))
        return steps

    def _checks(self, plan: Plan, policy: ServedPolicy, history: JudgedHistory) -> Iterator[Check]:
        turns: list[Turn] = []
        instructions = [Part("text", _text(random.Random(2), self.system_chars))]
        for (new, reply), following in itertools.zip_longest(self._steps, self._steps[1:]):
            turns += new
            request = Conversation(turns, instructions=instructions)
            unjudged = history.checks([policy], request, request.split()[0])
            found = checks.of_request([policy], request, history=unjudged)
            yield from Sources([policy], request, judged=new).give(found)
            context, sources = checks.context_of(turns), Sources([policy], request)
            if self.stream and plan.window and policy in plan.text_policies:
                yield from sources.give(checks.of_reply([policy], list(_windows(reply, plan.window)), context))
            yield from sources.give(checks.of_reply([policy], [reply], context))
            if self.mcp and following and reply.parts[0].kind == "call":
                yield from _through_mcp(policy, reply.parts, following[0])
            turns.append(reply)
        if policy in plan.embedding_policies:
            source = random.Random(1)
            for _ in range(self.embeddings):
                yield from checks.of_embedding([policy], [[Part("text", _text(source, self.embedding_chars))]])


def _text(source: random.Random, size: int) -> str:
    """No two are alike, or the cache would answer for them."""
    return source.randbytes(size // 2 + 1).hex()[:size]


def _windows(reply: Turn, size: int) -> Iterator[Turn]:
    text = "".join(part.text for part in reply.parts if part.kind == "text")
    for end in range(size, len(text) + 1, size):
        yield Turn("assistant", [Part("text", text[max(end - size - OVERLAP, 0) : end])])


def _through_mcp(policy: ServedPolicy, calls: list[Part], results: list[Turn]) -> Iterator[Check]:
    for call, result in zip(calls, results, strict=True):
        yield from checks.of_tool_traffic([policy], "Pre", [call])
        yield from checks.of_tool_traffic(
            [policy], "Post", result.parts, checks.context_of([Turn("assistant", [call])])
        )


def _behind_screen(policy: ServedPolicy, subject: Subject, cost: Cost) -> Cost:
    screen, embedder = policy.settings.screen, policy.resolved.live_embedder
    if not (screen and embedder) or obstacle(screen, subject) or not (pieces := pieces_of(subject.content)):
        return cost
    pricing = Pricing(embedder.units)
    calls = [pricing.units(estimated_tokens(batch), 0) for batch in batches_of(screen.embedder, pieces)]
    return cost.screened(screen.decided_share, Decimal(len(calls)), sum(calls, Decimal(0)))


def describe_run(
    tool: tuple[str, ...], tool_calls: int | None, model_calls: int | None, **others: Any
) -> DescribedWorkload:
    named = [name for given in tool for name in _calls_of(given)]
    count = len(named) if tool_calls is None else tool_calls
    if len(named) > min(count, MAX_CALLS):
        limit = f"--tool-calls is {count}" if len(named) > count else f"a run may have {MAX_CALLS}"
        raise InputError(f"--tool names {len(named)} calls, but {limit}; name fewer")
    calls = named + [UNNAMED] * (count - len(named))
    return DescribedWorkload(tool_calls=calls, model_calls=model_calls or others["turns"] + count, **others)


def _calls_of(given: str) -> list[str]:
    found = re.fullmatch(r"([^=,\s]{1,256})(?:=([1-9][0-9]{0,2}))?", given)
    if not (found and given.isprintable()):
        raise InputError(f"--tool: {given[:80]!r} is not NAME or NAME=N, as in --tool search=2 --tool pay")
    return [found[1]] * int(found[2] or 1)
