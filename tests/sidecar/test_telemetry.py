import asyncio
import os
import sys
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest, ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from judgeguard.api.errors import InputError
from judgeguard.api.spec.upstream import Audit
from judgeguard.sidecar import app, limits
from judgeguard.sidecar.telemetry import export, otlp
from tests.support.sidecar_rig import CHAT, eventually, read_records, running, user

TRACE, PARENT = "ab" * 16, "cd" * 8
ENDPOINT = "OTEL_EXPORTER_OTLP_ENDPOINT"


class Sink:
    def __init__(self):
        self.spans, self.logs, self.requests, self.resources = [], [], [], []
        self.status, self.answer, self.hang = 200, b"", False

    async def handle(self, request):
        self.requests.append((request.path, request.headers, body := await request.read()))
        if self.hang:
            await asyncio.Event().wait()
        if self.status == 200 and request.path.endswith("traces"):
            [group] = ExportTraceServiceRequest.FromString(body).resource_spans
            self.spans += group.scope_spans[0].spans
            self.resources.append(attributes(group.resource))
        elif self.status == 200:
            self.logs += ExportLogsServiceRequest.FromString(body).resource_logs[0].scope_logs[0].log_records
        return web.Response(status=self.status, body=self.answer)


def attributes(item):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in item.attributes}


@pytest.fixture
async def sink(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)
    for name in ("INTERVAL", "FIRST_RETRY", "LAST_RETRY"):
        monkeypatch.setattr(export, name, 0.01)
    sink = Sink()
    async with RawTestServer(sink.handle) as server:
        monkeypatch.setenv(ENDPOINT, str(server.make_url("/otlp/")))
        yield sink


@pytest.fixture
def start(tmp_path, monkeypatch):
    @asynccontextmanager
    async def started(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        async with running(tmp_path) as rig:
            yield rig

    return started


async def traced(rig, text, flags="01"):
    headers = {"traceparent": f"00-{TRACE}-{PARENT}-{flags}"}
    return await rig.send(CHAT, {"model": "m", "messages": [user(text)]}, headers=headers)


async def dropped(rig, signal, count):
    line = f'judgeguard_otlp_dropped_total{{signal="{signal}"}} {count}.0'
    async with asyncio.timeout(30):
        while line not in (await rig.probe("/metrics"))[1]:  # noqa: ASYNC110 - a metric has no event
            await asyncio.sleep(0.01)


async def test_each_check_is_a_span_under_the_callers_and_a_log_record(sink, start, monkeypatch):
    # So that only stopping can send them.
    monkeypatch.setattr(export, "INTERVAL", 3600)
    variables = {"OTEL_EXPORTER_OTLP_HEADERS": "x-key=a%20b=,x-team=c", "OTEL_RESOURCE_ATTRIBUTES": "region=eu"}
    async with start(**variables, OTEL_EXPORTER_OTLP_COMPRESSION="gzip") as rig:
        await traced(rig, "my secret")
        await traced(rig, "JUDGE_ERROR")
    assert [(s.trace_id.hex(), s.parent_span_id.hex(), s.name) for s in sink.spans] == [
        (TRACE, PARENT, "judge banking")
    ] * 3
    assert [(attributes(s)["judgeguard.outcome"], s.status.code) for s in sink.spans] == [
        ("passed", 0),
        ("passed", 0),
        ("error", 2),
    ]
    assert all(span.start_time_unix_nano < span.end_time_unix_nano for span in sink.spans)
    assert read_records("\n".join(entry.body.string_value for entry in sink.logs)) == rig.records
    assert [entry.span_id for entry in sink.logs] == [span.span_id for span in sink.spans]
    assert sink.resources[0].items() >= {"region": "eu", "k8s.pod.name": "agent-0"}.items()
    assert {(path, headers["x-key"], headers["Content-Type"]) for path, headers, _ in sink.requests} == {
        (f"/otlp/v1/{signal}", "a b=", "application/x-protobuf") for signal in ("traces", "logs")
    }
    assert not any(b"secret" in body or b"scripted reason" in body for *_, body in sink.requests)


async def test_content_is_in_the_log_record_only_with_a_full_audit(sink, start):
    async with start() as rig:
        rig.serve(rig.policy(stage="Pre"), audit=Audit(content="Full"))
        await rig.chat("my secret")
    [span], [entry] = sink.spans, sink.logs
    assert "my secret" in entry.body.string_value
    assert b"secret" not in span.SerializeToString()
    assert (len(span.trace_id), span.parent_span_id) == (16, b"")


async def test_a_trace_that_is_not_sampled_gets_records_but_no_spans(sink, start):
    async with start() as rig:
        await traced(rig, "FORBIDDEN", flags="00")
    assert (sink.spans, [entry.trace_id.hex() for entry in sink.logs]) == ([], [TRACE])


async def test_a_sink_that_hangs_holds_up_neither_traffic_nor_stopping(sink, start, monkeypatch):
    monkeypatch.setattr(app, "LAST_EXPORT_TIMEOUT", 0.01)
    sink.hang = True
    async with start(OTEL_EXPORTER_OTLP_TIMEOUT="3600000") as rig:
        await rig.chat("first")
        await eventually(lambda: len(sink.requests) == 2)
        monkeypatch.setattr(limits, "EXPORT_BACKLOG_BYTES", 500)
        assert [(await rig.chat("FORBIDDEN")).status, (await rig.chat("hello")).status] == [400, 200]
        await dropped(rig, "logs", 3)
    assert sink.logs == []


async def test_a_busy_sink_is_tried_again_and_what_it_refuses_is_counted(sink, start):
    sink.status = 503
    async with start(OTEL_TRACES_EXPORTER="none") as rig:
        await rig.chat("FORBIDDEN")
        await eventually(lambda: len(sink.requests) > 1)
        sink.status = 200
        await eventually(lambda: sink.logs)
        await dropped(rig, "logs", 0)
        sink.answer = ExportLogsServiceResponse(partial_success={"rejected_log_records": 1}).SerializeToString()
        await rig.chat("FORBIDDEN")
        await dropped(rig, "logs", 1)
        sink.status = 401
        await rig.chat("FORBIDDEN")
        await dropped(rig, "logs", 2)
    assert sink.spans == []


def test_a_signals_own_variables_come_first():
    variables = {"OTEL_EXPORTER_OTLP_LOGS_ENDPOINT": "http://logs/in", "OTEL_EXPORTER_OTLP_LOGS_HEADERS": "a=1"}
    assert list(otlp.sinks(variables)) == ["logs"]
    sinks = otlp.sinks(variables | {ENDPOINT: "http://all", "OTEL_EXPORTER_OTLP_HEADERS": "a=2"})
    assert [(sink.url, sink.headers["a"]) for sink in sinks.values()] == [
        ("http://all/v1/traces", "2"),
        ("http://logs/in", "1"),
    ]
    assert otlp.sinks(variables | {"OTEL_SDK_DISABLED": "TRUE"}) == {}


@pytest.mark.parametrize(("name", "value"), [("ENDPOINT", "collector:4318"), ("PROTOCOL", "grpc"), ("TIMEOUT", "5s")])
async def test_a_bad_variable_is_named_and_the_sidecar_still_guards(sink, start, caplog, name, value):
    async with start(**{f"OTEL_EXPORTER_OTLP_{name}": value}) as rig:
        assert (await rig.chat("FORBIDDEN")).status == 400
    with pytest.raises(InputError):
        otlp.sinks(os.environ)
    assert f"OTEL_EXPORTER_OTLP_{name} must" in caplog.text
    assert sink.requests == []


async def test_protobuf_is_not_loaded_with_the_sidecar():
    code = "import sys, judgeguard.sidecar.app; sys.exit('google.protobuf' in sys.modules)"
    assert await (await asyncio.create_subprocess_exec(sys.executable, "-c", code)).wait() == 0
