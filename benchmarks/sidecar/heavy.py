"""Traffic that is within the limits but far from usual: huge messages, many conversations, and a long run."""

from collections.abc import Iterator

from benchmarks.sidecar import peers
from benchmarks.sidecar.backends import Call, Shape
from benchmarks.sidecar.load import Load, in_parallel
from benchmarks.sidecar.peers import Peer
from benchmarks.table import Row
from judgeguard.api.base import Json

HUGE = Shape(prompt_size=3_900_000, emoji=True, delay=0.02)
AT_ONCE = 5
POLICIES = 3
TURNS = 50
RUN_TURNS = 2000
A_REQUEST = 20
# The timeout is long, so that a slow machine still judges every part.
_PATIENT: Json = {"timeout": "5m"}
_HISTORY: Json = {**_PATIENT, "judgeHistory": True}


async def messages(load: Load) -> list[Row]:
    rows = []
    for policies in (6, 32):
        async with peers.sidecar(policies=policies, stage="Pre", fields=_PATIENT) as ours:
            await load.run(ours, HUGE, calls=AT_ONCE, connections=AT_ONCE)
            title = f"{AT_ONCE} messages of 3.9M characters with emoji, {policies} policies: peak memory"
            rows.append(Row(title, [ours.mebibytes("VmHWM")], "MiB", at_most=400))
    return rows


async def history(load: Load) -> list[Row]:
    return [
        *await _taking_turns(load, 12, Shape(prompt_size=4000), first=1),
        # All 50,000 requests would take many minutes, so these join with their history, as after a restart.
        *await _taking_turns(load, 1000, Shape(prompt_size=400), first=TURNS - 1),
        *await _long_run(load),
    ]


class _Conversation:
    """Every text is unique, and names the call that stands for the whole conversation."""

    def __init__(self, load: Load, call: Call) -> None:
        self._load = load
        self._call = call
        self._messages: list[Json] = []

    def _text(self) -> str:
        return f"{len(self._messages)}. {self._call.prompt()}"

    def say(self, role: str) -> None:
        self._messages.append({"role": role, "content": self._text()})

    def use_tool(self) -> None:
        call_id = f"call_{len(self._messages)}"
        function = {"name": "lookup", "arguments": f'{{"about": "question-{self._call.number:09} {call_id}"}}'}
        calls = [{"id": call_id, "type": "function", "function": function}]
        self._messages.append({"role": "assistant", "tool_calls": calls})
        self._messages.append({"role": "tool", "tool_call_id": call_id, "content": self._text()})

    def add_turn(self) -> None:
        if self._messages:
            self.use_tool()
            self.say("assistant")
        self.say("user")

    async def send(self, peer: Peer) -> int:
        """The judge calls that the request caused."""
        call = self._call
        call.pre_checks = call.post_checks = 0
        await self._load.send(peer, call, self._messages)
        return call.pre_checks + call.post_checks


async def _taking_turns(load: Load, count: int, shape: Shape, *, first: int) -> list[Row]:
    """Each conversation's first request, at the turn `first`, is not counted."""
    calls = [load.backends.open(shape) for _ in range(count)]
    conversations, costs = [_Conversation(load, call) for call in calls], []

    async def work(waiting: Iterator[_Conversation]) -> None:
        for conversation in waiting:
            costs.append(await conversation.send(ours))

    async with peers.sidecar(policies=POLICIES, stage="Pre", fields=_HISTORY) as ours:
        for turn in range(1, TURNS + 1):
            for conversation in conversations:
                conversation.add_turn()
            if turn >= first:
                await in_parallel(work, conversations, 4)
        peak = ours.mebibytes("VmHWM")
    for call in calls:
        load.backends.close(call)
    title = f"{count:,} conversations of {TURNS} turns"
    return [
        Row(f"{title}: judge calls a request, at most", [max(costs[count:])], at_most=A_REQUEST),
        Row(f"{title}: peak memory", [peak], "MiB", at_most=400),
    ]


async def _long_run(load: Load) -> list[Row]:
    call = load.backends.open(Shape())
    run, costs = _Conversation(load, call), []
    run.say("user")
    async with peers.sidecar(policies=POLICIES, fields=_HISTORY | {"scopes": ["Llm", "Tool"]}) as ours:
        for _ in range(RUN_TURNS):
            run.use_tool()
            costs.append(await run.send(ours))
    load.backends.close(call)
    title = f"A run of {RUN_TURNS:,} tool calls"
    return [
        Row(f"{title}: judge calls a request, at most", [max(costs)], at_most=A_REQUEST),
        Row(f"{title}: records", [ours.output_lines], at_most=A_REQUEST * RUN_TURNS),
    ]
