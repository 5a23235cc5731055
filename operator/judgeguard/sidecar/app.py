"""Puts the sidecar together, starts it and stops it."""

import asyncio
import gc
import logging
import os
import resource
import signal
import socket
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import uvloop
from aiohttp import web
from aiohttp.http import HttpProcessingError

from judgeguard import clock
from judgeguard.api import names
from judgeguard.api.errors import InputError
from judgeguard.guard.guard import Guard, Observer
from judgeguard.guard.plan import Plan
from judgeguard.judge.client import JudgeClient
from judgeguard.judge.credentials import Credentials
from judgeguard.judge.http import new_session
from judgeguard.protocol.sidecar_config import SidecarConfig
from judgeguard.sidecar import health, limits
from judgeguard.sidecar.config_file import ConfigFile
from judgeguard.sidecar.proxy.handler import Proxy
from judgeguard.sidecar.proxy.upstream import ServedUpstream, UpstreamClient
from judgeguard.sidecar.review import ReviewWebhook
from judgeguard.sidecar.telemetry import otlp
from judgeguard.sidecar.telemetry.metrics import Metrics
from judgeguard.sidecar.telemetry.records import RecordWriter
from judgeguard.sidecar.usage.reporter import Reporter

# In seconds. Stopping fits in a pod's default grace period, as the last report and export go out side by side.
POLL_INTERVAL = 0.25
DRAIN_TIMEOUT = 20.0
UNWIND_TIMEOUT = 1.0
LAST_REPORT_TIMEOUT = 8.0
LAST_EXPORT_TIMEOUT = 5.0
FLUSH_TIMEOUT = 1.5
# In objects, net of those that were freed.
COLLECT_AFTER = 10_000
LOOPBACK = "127.0.0.1"
log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class SidecarSettings:
    config: SidecarConfig | ConfigFile
    credentials: Credentials
    proxy_socket: socket.socket
    health_socket: socket.socket
    pod: str = ""
    token_file: Path = Path(names.TOKEN_DIR, names.TOKEN_FILE)
    # The file descriptor that takes decision records.
    records: int = 1


def listen(host: str, port: int) -> socket.socket:
    """An empty host is every address, of both families where the machine has them."""
    try:
        if not host and socket.has_dualstack_ipv6():
            return socket.create_server(("::", port), family=socket.AF_INET6, dualstack_ipv6=True)
        return socket.create_server((host, port))
    except OSError as error:
        raise InputError(f"cannot listen on port {port}: {os.strerror(error.errno or 0)}") from error


class Sidecar:
    """Serves for as long as its `async with` block runs."""

    def __init__(self, settings: SidecarSettings) -> None:
        self._settings = settings

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            await self._start(stack)
            self._stack = stack.pop_all()
        return self

    async def _start(self, stack: AsyncExitStack) -> None:
        settings, load = self._settings, limits.Load()
        self._judge = await stack.enter_async_context(JudgeClient(settings.credentials))
        relaying = new_session(skip_auto_headers=("Accept", "Content-Type"), read_bufsize=limits.READ_AHEAD_BYTES)
        session = await stack.enter_async_context(relaying)
        reviewer = ReviewWebhook(await stack.enter_async_context(new_session()), settings.credentials)
        self._reporter = reporter = Reporter(self._config, settings.token_file)
        metrics = Metrics(lambda: load.calls, reporter.allowance.left)
        self._writer = writer = RecordWriter(settings.records, metrics.dropped.inc)
        observers: list[Observer] = [lambda _, record: writer.write(record), reporter.ledger.count, metrics.count]
        observers += await self._exporting(stack, metrics)
        guard = Guard(self._judge, reviewer, reporter.allowance, [*observers, reporter.problems.notice])
        client = UpstreamClient(session, settings.credentials)
        self._proxy = Proxy(
            guard, client, metrics, reporter.ledger.count_agent, load, settings.pod, settings.credentials
        )
        if isinstance(settings.config, SidecarConfig):
            self.apply(settings.config)
        self._refresh()
        self._watching = asyncio.create_task(self._watch())
        self._reporting = asyncio.create_task(reporter.run())
        self._front = await _serve(self._proxy.handle, settings.proxy_socket)
        self._probes = await _serve(partial(health.handle, self._proxy), settings.health_socket)

    async def _exporting(self, stack: AsyncExitStack, metrics: Metrics) -> list[Observer]:
        self._flush: list[Callable[[float], Awaitable[None]]] = []
        try:
            sinks = otlp.sinks(os.environ)
        except InputError as error:
            # A slip in optional telemetry must not keep every guarded pod from starting.
            log.error("nothing is exported over OTLP: %s", error)
            return []
        if not sinks:
            return []
        # Protobuf costs memory and time to start, which a sidecar that exports nothing is spared.
        from judgeguard.sidecar.telemetry.spans import Telemetry

        session = await stack.enter_async_context(new_session())
        telemetry = Telemetry(session, sinks, otlp.resource(os.environ, self._settings.pod), metrics.unexported)
        for name in sinks:
            metrics.unexported(name, 0)
        self._flush.append(telemetry.close)
        return [telemetry.export]

    async def __aexit__(self, *_: object) -> None:
        deadline = time.monotonic() + DRAIN_TIMEOUT
        for site in self._front.sites:
            await site.stop()
        assert self._front.server
        self._front.server.pre_shutdown()
        await self._calls_ended(deadline)
        await self._front.cleanup()
        # aiohttp cancels the calls that are left, but does not wait until they have counted what they spent.
        await self._calls_ended(time.monotonic() + UNWIND_TIMEOUT)
        await self._proxy.guard.drain(deadline - time.monotonic())
        self._watching.cancel()
        flushes = [flush(LAST_EXPORT_TIMEOUT) for flush in self._flush]
        await asyncio.gather(self._reporter.close(self._reporting, LAST_REPORT_TIMEOUT), *flushes)
        await self._probes.cleanup()
        await self._stack.aclose()
        self._writer.close(FLUSH_TIMEOUT)

    async def _calls_ended(self, deadline: float) -> None:
        while self._proxy.load.calls and time.monotonic() < deadline:  # noqa: ASYNC110 - spares every call an event
            await asyncio.sleep(0.02)

    def apply(self, config: SidecarConfig) -> None:
        """Calls in flight keep the plan that they started with, but not a judge that is now withdrawn."""
        self._serve_plan(config)
        self._reporter.problems.configuration(None)
        self._reporter.wake()

    def _serve_plan(self, config: SidecarConfig) -> None:
        plan, upstreams = Plan(config), {spec.name: ServedUpstream(spec) for spec in config.upstreams}
        self._judge.follow([*config.policies, *(trial.policy for trial in config.shadows)])
        self._reporter.allowance.configure(config)
        self._proxy.guard.serve(plan)
        self._proxy.plan, self._proxy.upstreams = plan, upstreams
        self._proxy.metrics.serve(plan)

    def _config(self) -> SidecarConfig | None:
        return self._proxy.plan.config if self._proxy.plan else None

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(POLL_INTERVAL)
            self._refresh()

    def _refresh(self) -> None:
        source, problems = self._settings.config, self._reporter.problems
        try:
            if isinstance(source, ConfigFile) and (changed := source.poll()):
                self.apply(changed)
                problems.configuration(source.shortfall)
                log.info("configuration %s: %s", changed.id, changed.waiting or _digests(changed))
        except InputError as error:
            problems.configuration(str(error))
        if (plan := self._proxy.plan) and plan.lapses and plan.lapses <= clock.now():
            # The file need not change for this, so a suspension ends while the operator is away too.
            self._serve_plan(plan.config)
            log.info("a suspension ended at %s", clock.stamp(plan.lapses))
        if config := self._config():
            problems.review(config, self._settings.credentials)


def _digests(config: SidecarConfig) -> str:
    return ", ".join(f"{policy.name} {policy.configuration.digest}" for policy in config.policies) or "no policies"


async def _serve(
    handler: Callable[[web.BaseRequest], Awaitable[web.StreamResponse]], listener: socket.socket
) -> web.ServerRunner:
    # A handler is cancelled when its client leaves, which stops the judge and the upstream too.
    server = web.Server(
        handler, handler_cancellation=True, access_log=None, logger=_http_log, read_bufsize=limits.READ_AHEAD_BYTES
    )
    # All that the kernel holds is read before any call can be refused. On loopback a small window costs no speed.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2 * limits.READ_AHEAD_BYTES)
    runner = web.ServerRunner(server, shutdown_timeout=0.2)
    await runner.setup()
    await web.SockSite(runner, listener, backlog=limits.CALLS).start()
    return runner


def _discreet(record: logging.LogRecord) -> bool:
    """aiohttp quotes the line that it could not parse, which may hold a key. A client that left is no fault."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, HttpProcessingError | ConnectionResetError)


_http_log = logging.getLogger(f"{__name__}.http")
_http_log.addFilter(_discreet)


def run(settings: SidecarSettings, on_ready: Callable[[], None] = lambda: None) -> None:
    """Serves until SIGTERM or SIGINT."""
    logging.basicConfig(stream=sys.stderr, level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    # Each call in flight holds up to three sockets, and the usual soft limit is 1,024.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 8 * limits.CALLS)), hard))
    uvloop.run(_until_signalled(settings, on_ready))


async def _until_signalled(settings: SidecarSettings, on_ready: Callable[[], None]) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with Sidecar(settings):
        # What was made at the start stays, and calls free their objects by themselves, so few collections are needed.
        gc.freeze()
        gc.set_threshold(COLLECT_AFTER)
        on_ready()
        await stop.wait()
        # A second Ctrl-C does not wait for calls to finish.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
