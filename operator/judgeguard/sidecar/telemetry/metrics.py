"""Prometheus metrics. Every label's values come from the configuration or from a fixed list, never from traffic."""

from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from judgeguard.guard.decision import Decision
from judgeguard.guard.plan import Plan
from judgeguard.judge.units import Tokens
from judgeguard.protocol.record import DecisionRecord
from judgeguard.wire.refusal import Refusal

_BUCKETS = (0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class _BudgetLeft(Collector):
    """Absent with no budget, so that an alert on it stays quiet."""

    def __init__(self, left: Callable[[], Decimal | None]) -> None:
        self._left = left

    def collect(self) -> Iterator[GaugeMetricFamily]:
        if (left := self._left()) is not None:
            yield GaugeMetricFamily("judgeguard_budget_left_units", "What this sidecar may still spend.", float(left))


class Metrics:
    def __init__(self, calls_in_flight: Callable[[], float], budget_left: Callable[[], Decimal | None]) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._checks = self._counter("checks", "Checks, by outcome.", "policy", "scope", "stage", "outcome")
        self._units = self._counter("units", "Units spent.", "policy", "scope", "stage")
        self._cache_hits = self._counter("cache_hits", "Checks answered with no call of their own.", "policy")
        self._calls = self._counter("judge_calls", "Calls to the judge, retries included.", "policy")
        self._tokens = self._counter("judge_tokens", "Tokens to and from the judge.", "policy", "direction")
        self._errors = self._counter("judge_errors", "Checks that reached no verdict.", "policy", "kind")
        self._decided = self._counter("decided", "Verdicts, by the layer that gave them.", "policy", "layer")
        self._handed_on = self._counter(
            "screen_handed_on", "Texts that a screen left to the judge.", "policy", "reason"
        )
        self._screen_calls = self._counter("screen_calls", "Calls to a screen's embedder.", "policy")
        self._screen_units = self._counter("screen_units", "The part of the units that embedders cost.", "policy")
        self._masked = self._counter("masked", "Matches that were replaced.", "policy", "scope", "stage", "name")
        self._blocks = self._counter("blocks", "Checks that refused a call for its text.", "policy")
        self._refusals = self._counter("refusals", "Calls that the sidecar refused.", "code")
        self._shadow_checks = self._counter("shadow_checks", "Candidates' checks, by outcome.", "policy", "outcome")
        self._shadow_units = self._counter("shadow_units", "Units that candidates spent.", "policy")
        self._agent_calls = self._counter("agent_calls", "The agent's own model calls.", "upstream", "usage")
        self._agent_tokens = self._counter("agent_tokens", "Their tokens.", "upstream", "usage", "direction")
        self._unexported = self._counter("otlp_dropped", "Spans and records that the OTLP sink did not get.", "signal")
        self.registry.register(_BudgetLeft(budget_left))
        self.dropped = Counter(
            "judgeguard_records_dropped", "Decision records that standard output did not take.", registry=self.registry
        )
        latency = Histogram(
            "judgeguard_judge_duration_seconds",
            "Time to a verdict, for checks that called the judge.",
            ["policy"],
            buckets=_BUCKETS,
            registry=self.registry,
        )
        self._latency = cache(latency.labels)
        self._served = Gauge(
            "judgeguard_policy_info", "The revisions being served.", ["policy", "digest"], registry=self.registry
        )
        self._suspended = Gauge(
            "judgeguard_policy_suspended", "1 while a suspension makes it only log.", ["policy"], registry=self.registry
        )
        in_flight = Gauge("judgeguard_calls_in_flight", "Calls being relayed or judged.", registry=self.registry)
        in_flight.set_function(calls_in_flight)

    def _counter(self, name: str, description: str, *labels: str) -> Callable[..., Counter]:
        """Gives the series for some labels. Looking one up anew costs several times as much as counting in it."""
        return cache(Counter(f"judgeguard_{name}", description, labels, registry=self.registry).labels)

    def serve(self, plan: Plan) -> None:
        self._served.clear()
        self._suspended.clear()
        for policy in plan.active:
            self._suspended.labels(policy.name).set(policy.suspension is not None)
            # A series that begins with its first block would show no increase.
            self._blocks(policy.name)
            self._served.labels(policy.name, policy.digest).set(1)

    def refused(self, refusal: Refusal) -> None:
        """Every refusal ends here."""
        self._refusals(refusal.code).inc()
        # The frames that raised it refer to it, and so would keep the call's body until the next collection.
        refusal.__traceback__ = None

    def unexported(self, signal: str, count: int) -> None:
        self._unexported(signal).inc(count)

    def count_agent(self, upstream: str, tokens: Tokens) -> None:
        usage = "estimated" if tokens.estimated else "reported"
        self._agent_calls(upstream, usage).inc()
        self._agent_tokens(upstream, usage, "input").inc(tokens.input)
        self._agent_tokens(upstream, usage, "output").inc(tokens.output)

    def count(self, decision: Decision, record: DecisionRecord) -> None:
        policy, spend = record["policy"], decision.spend
        if decision.check.policy.trial:
            self._shadow_checks(policy, record["outcome"]).inc()
            self._shadow_units(policy).inc(float(spend.units))
            return
        self._checks(policy, record["scope"], record["stage"], record["outcome"]).inc()
        if record["blocked"] and decision.is_block:
            self._blocks(policy).inc()
        if decision.masked:
            for name, count in record.get("matches", {}).items():
                self._masked(policy, record["scope"], record["stage"], name).inc(count)
        if record["cached"]:
            self._cache_hits(policy).inc()
        if "errorKind" in record:
            self._errors(policy, record["errorKind"]).inc()
        elif "decidedBy" in record:
            self._decided(policy, record["decidedBy"]).inc()
        if "screen" in record and "handedOn" in record["screen"]:
            self._handed_on(policy, record["screen"]["handedOn"]).inc()
        if spend.screen_calls:
            self._screen_calls(policy).inc(spend.screen_calls)
            self._screen_units(policy).inc(float(spend.screen_units))
        if spend.calls or spend.screen_calls:
            self._units(policy, record["scope"], record["stage"]).inc(float(spend.units))
        if spend.calls:
            self._calls(policy).inc(spend.calls)
            self._tokens(policy, "input").inc(spend.input_tokens)
            self._tokens(policy, "output").inc(spend.output_tokens)
            self._latency(policy).observe(decision.seconds)
