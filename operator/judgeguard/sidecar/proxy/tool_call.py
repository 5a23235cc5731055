"""A call to an MCP server: judge the call before the tool runs, and what comes back before the agent reads it."""

from contextlib import nullcontext
from typing import Any

import aiohttp
from aiohttp import web

from judgeguard.api.base import Json
from judgeguard.guard import checks
from judgeguard.sidecar import limits
from judgeguard.sidecar.proxy.exchange import Exchange, json_response, refused
from judgeguard.wire import documents, footprint
from judgeguard.wire.conversation import Part, Turn, unreadable
from judgeguard.wire.formats import mcp
from judgeguard.wire.refusal import Refusal
from judgeguard.wire.statuses import headers_of


class ToolCall:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._policies = exchange.call.plan.tool_policies
        self._result_policies = [policy for policy in self._policies if ("Tool", "Post") in policy.places]
        self._masks = exchange.masks if ("Tool", "Post") in exchange.call.plan.masked_places else None
        self._id: Any = None
        self._tool = ""
        self._context = ""
        # The server's own stream carries a result only in a task's notice, or to replay one that a broken stream lost.
        self._listening = False
        # The task's notice that is being judged.
        self._notice: Json | None = None

    async def post(self, body: bytes) -> web.StreamResponse:
        message = documents.parse_request(body)
        self._id = _request_id(message)
        method = mcp.method_of(message)
        try:
            # A binding could otherwise call a model's URL an MCP server, and send it prompts beside a ping.
            if self._exchange.call.plan.config.mandates and not mcp.is_only_json_rpc(message):
                raise Refusal("invalid_request", "Under a JudgeMandate, an MCP message has only JSON-RPC's own fields.")
            if self._exchange.masks and method in (mcp.CALL, mcp.UPDATE):
                message.clear()
                read = mcp.read_update if method == mcp.UPDATE else lambda call: [mcp.read_call(call)]
                body = await self._exchange.masks.tool_call(body, read, self._exchange.request.headers)
                message = documents.parse_request(body)
            if method == mcp.CALL:
                await self._judge_call(message)
            elif method == mcp.UPDATE:
                await self._judge_update(message)
            elif method == mcp.LISTEN:
                self._listening = True
                message.clear()
            elif method not in mcp.RESULTS:
                self._admit(message, method)
                message.clear()
                return await self._exchange.pass_through(body, as_json=True)
            else:
                message.clear()
                await self._exchange.begin(self._result_policies, [])
            return await self._relay(body)
        except Refusal as refusal:
            self._exchange.metrics.refused(refusal)
            if method in (mcp.CALL, "tasks/result") and refusal.code in mcp.VERDICTS:
                return json_response(mcp.refused_call(refusal, self._id), headers=headers_of(refusal))
            return refused(mcp.error(refusal, self._id), refusal)

    async def listen(self) -> web.StreamResponse:
        self._listening = True
        return await self._relay(b"")

    def _admit(self, message: Json, method: str) -> None:
        if mcp.is_harmless(method, message):
            return
        if method not in mcp.OUT_OF_SCOPE and not self._exchange.upstream.leaves_unjudged(f"/{method}"):
            raise Refusal(
                "route_not_allowed",
                f"Judgeguard cannot judge the MCP method {method:.256}. To let it through unjudged, add "
                f"/{method:.256} to the unjudgedRoutes of the upstream {self._exchange.upstream.name}.",
            )
        policies = [policy for policy in self._exchange.call.plan.active if "Tool" in policy.settings.scopes]
        self._exchange.guard.observe(checks.of_route(policies, method), self._exchange.call)

    async def _judge_call(self, message: Json) -> None:
        try:
            call = mcp.read_call(message)
        except ValueError as error:
            raise Refusal("invalid_request", f"The request cannot be read: {error}.") from error
        self._tool = call.tool or ""
        self._result_policies = [policy for policy in self._result_policies if policy.settings.covers_tool(self._tool)]
        self._context = checks.context_of([Turn("assistant", [call])])
        policies = [policy for policy in self._policies if policy.settings.covers_tool(self._tool)]
        found = checks.of_tool_traffic(policies, "Pre", [call])
        # A parsed message takes many times its size, and only checks are counted while the call waits.
        message.clear()
        del call
        await self._exchange.begin(policies, found)

    async def _judge_update(self, message: Json) -> None:
        try:
            parts = mcp.read_update(message)
        except ValueError as error:
            raise Refusal("invalid_request", f"The request cannot be read: {error}.") from error
        found = checks.of_tool_traffic(self._policies, "Pre", parts)
        message.clear()
        del parts
        await self._exchange.begin(self._policies, found)

    async def _relay(self, body: bytes) -> web.StreamResponse:
        exchange = self._exchange
        async with exchange.send(body, as_json=bool(body)) as response:
            if not (self._result_policies or self._masks):
                return await exchange.pipe(response)
            if response.status < 300 and mcp.FRAMING.carries(response.headers.get("Content-Type", "")):
                return await self._relay_stream(response)
            reply = await exchange.read_reply(response)
        # A tool's own words can come in a JSON-RPC error under any status. Other errors are the transport's.
        if response.status < 300 or b'"jsonrpc"' in reply:
            reply = await self._masked(reply)
            await self._judge_answer(reply)
        return exchange.relayed(response, reply)

    async def _relay_stream(self, response: aiohttp.ClientResponse) -> web.StreamResponse:
        """Each message is judged on its own, since the server may wait for the answer to one before its result."""
        outlet = self._exchange.outlet(response)
        await outlet.write(b"")
        may_hold = any(policy.blocks for policy in self._result_policies)
        with outlet.kept_alive(mcp.FRAMING.keepalive) if may_hold else nullcontext():
            try:
                async for frames in self._exchange.frames(response, mcp.FRAMING):
                    for frame in frames:
                        await outlet.write(await self._judged_frame(frame))
            except Refusal as refusal:
                self._exchange.metrics.refused(refusal)
                if self._id is not None:
                    await outlet.write(mcp.refusal_frame(refusal, self._id))
        return outlet.response

    async def _judged_frame(self, frame: bytes) -> bytes:
        try:
            data = mcp.FRAMING.parse(frame)[1]
        except ValueError:
            await self._masked(frame)
            await self._judge_unreadable()
            return frame
        if (masked := await self._masked(data)) is not data:
            frame, data = mcp.FRAMING.with_data(frame, masked), masked
        try:
            await self._judge_answer(data)
        except Refusal as refusal:
            if self._notice is None:
                raise
            # The stream goes on, for the client's other tasks.
            self._exchange.metrics.refused(refusal)
            return mcp.refused_task_frame(refusal, self._notice)
        finally:
            self._notice = None
        return frame

    async def _masked(self, data: bytes) -> bytes:
        return await self._masks.tool_answer(data, self._read_answer) if self._masks and data else data

    def _read_answer(self, message: Any) -> list[Part]:
        return [] if self._listening and not mcp.is_tool_result(message) else mcp.read_answer(message, self._tool)

    async def _judge_answer(self, data: bytes) -> None:
        if not data:
            return
        try:
            message = documents.parse_reply(data)
            if self._listening and not mcp.is_tool_result(message):
                return
            parts = mcp.read_answer(message, self._tool)
        except ValueError:
            await self._judge_unreadable()
            return
        found = checks.of_tool_traffic(self._result_policies, "Post", parts, self._context)
        if self._listening:
            with self._exchange.lease.holding(footprint.of(data) if len(data) > limits.SMALL_EVENT_BYTES else 0):
                await self._judge_heard(message, found)
        else:
            del message, parts
            await self._exchange.enforce(found)

    async def _judge_heard(self, message: Json, found: list[checks.Check]) -> None:
        """The stream outlasts any one call, so each result on it is a call of its own."""
        own_id = self._id
        if mcp.is_task_notice(message):
            self._notice = message
        else:
            self._id = _request_id(message)
        if found:
            await self._exchange.begin(self._result_policies, found)
        self._id = own_id

    async def _judge_unreadable(self) -> None:
        await self._exchange.enforce(checks.of_reply(self._result_policies, unreadable(), ""))


def _request_id(message: Json) -> str | int | None:
    given = message.get("id")
    return given if isinstance(given, str) or (isinstance(given, int) and abs(given) < 2**63) else None
