"""Each check as an OpenTelemetry span, and its decision record as a log record."""

import asyncio
import random
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import aiohttp
import orjson
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest, ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, InstrumentationScope, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord, ResourceLogs, ScopeLogs, SeverityNumber
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans, ScopeSpans, Span, Status

from judgeguard import __version__
from judgeguard.guard.decision import Decision
from judgeguard.protocol.record import DecisionRecord
from judgeguard.sidecar.telemetry import otlp
from judgeguard.sidecar.telemetry.export import Exporter
from judgeguard.wire.content import names

_SCOPE = InstrumentationScope(name="judgeguard", version=__version__)
# The record's fields that become attributes. None of them holds content.
_FIELDS = names(
    "id policy digest namespace binding purpose scope stage tool outcome score threshold action blocked cached calls "
    "inputTokens outputTokens errorKind skipReason review safetyRefusal contextRefusal decidedBy suspension "
    "requestId userHash"
)
_LOG_FIELDS = names("id policy digest namespace binding purpose outcome requestId userHash")
_VALUES = {str: "string_value", bool: "bool_value", int: "int_value", float: "double_value"}
_SEVERITIES = {
    "Info": SeverityNumber.SEVERITY_NUMBER_INFO,
    "Warning": SeverityNumber.SEVERITY_NUMBER_WARN,
    "Error": SeverityNumber.SEVERITY_NUMBER_ERROR,
}


class Telemetry:
    def __init__(
        self,
        session: aiohttp.ClientSession,
        sinks: Mapping[otlp.Signal, otlp.Sink],
        resource: Mapping[str, str],
        on_drop: Callable[[otlp.Signal, int], None],
    ) -> None:
        described = Resource(attributes=_attributes(resource))
        self._exporters = {
            signal: Exporter(
                session,
                sink,
                wrap=partial(_wrap_spans if signal == "traces" else _wrap_logs, described),
                rejected=partial(_rejected, signal),
                on_drop=partial(on_drop, signal),
            )
            for signal, sink in sinks.items()
        }

    def export(self, decision: Decision, record: DecisionRecord) -> None:
        call, now = decision.call, time.time_ns()
        # A span under a trace that the caller does not record would be an orphan.
        spans = self._exporters.get("traces") if call.traced else None
        trace_id, span_id = bytes.fromhex(call.trace_id or ""), b""
        if spans:
            trace_id, span_id = trace_id or random.randbytes(16), random.randbytes(8)
            span = _span(decision, record, now)
            span.trace_id, span.span_id = trace_id, span_id
            spans.put(span.SerializeToString())
        if logs := self._exporters.get("logs"):
            entry = _log_record(record, now)
            entry.trace_id, entry.span_id = trace_id, span_id
            logs.put(entry.SerializeToString())

    async def close(self, timeout: float) -> None:
        await asyncio.gather(*(exporter.close(timeout) for exporter in self._exporters.values()))


def _span(decision: Decision, record: DecisionRecord, now: int) -> Span:
    fields = _named(record, _FIELDS) | {
        "judgeguard.units": float(decision.spend.units),
    }
    if record["judge"]:
        fields["judgeguard.judge"] = record["judge"]["name"]
    if record["score"] is not None:
        fields["judgeguard.score"] = float(record["score"])
    start = decision.started or now
    return Span(
        name=f"judge {record['policy']}",
        kind=Span.SPAN_KIND_INTERNAL,
        parent_span_id=bytes.fromhex(decision.call.parent_id),
        start_time_unix_nano=start,
        end_time_unix_nano=start + int(decision.seconds * 1e9),
        attributes=_attributes(fields),
        status=Status(code=Status.STATUS_CODE_ERROR, message=record["error"]) if "error" in record else None,
    )


def _log_record(record: DecisionRecord, now: int) -> LogRecord:
    severity = record.get("severity", "Warning" if record["blocked"] else "Info")
    return LogRecord(
        time_unix_nano=now,
        observed_time_unix_nano=now,
        event_name="judgeguard.decision",
        severity_number=_SEVERITIES[severity],
        severity_text=severity,
        # The same line as on standard output, so that `judgeguard replay` reads either.
        body=AnyValue(string_value=orjson.dumps(record).decode()),
        attributes=_attributes(_named(record, _LOG_FIELDS)),
    )


def _named(record: DecisionRecord, fields: frozenset[str]) -> dict[str, Any]:
    return {f"judgeguard.{key}": value for key, value in record.items() if key in fields and value is not None}


def _attributes(values: Mapping[str, Any]) -> list[KeyValue]:
    return [KeyValue(key=key, value=AnyValue(**{_VALUES[type(value)]: value})) for key, value in values.items()]


def _wrap_spans(resource: Resource, items: list[bytes]) -> bytes:
    scoped = ScopeSpans(scope=_SCOPE, spans=map(Span.FromString, items))
    request = ExportTraceServiceRequest(resource_spans=[ResourceSpans(resource=resource, scope_spans=[scoped])])
    return bytes(request.SerializeToString())


def _wrap_logs(resource: Resource, items: list[bytes]) -> bytes:
    scoped = ScopeLogs(scope=_SCOPE, log_records=map(LogRecord.FromString, items))
    request = ExportLogsServiceRequest(resource_logs=[ResourceLogs(resource=resource, scope_logs=[scoped])])
    return bytes(request.SerializeToString())


def _rejected(signal: otlp.Signal, answer: bytes) -> int:
    try:
        if signal == "traces":
            return int(ExportTraceServiceResponse.FromString(answer).partial_success.rejected_spans)
        return int(ExportLogsServiceResponse.FromString(answer).partial_success.rejected_log_records)
    except DecodeError:
        return 0
