"""Prometheus metrics. Every label's values come from the configuration or from a fixed list, never from traffic."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from functools import lru_cache, partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from judgeguard.guard.decision import Decision
from judgeguard.guard.plan import Plan
from judgeguard.judge.units import Tokens
from judgeguard.protocol.record import DecisionRecord
from judgeguard.wire.refusal import Refusal

_BUCKETS = (0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
# By the value of the label, or the values of several.
Sums = defaultdict[str | tuple[str, ...], float]


class _BudgetLeft(Collector):
    """Absent with no budget, so that an alert on it stays quiet."""

    def __init__(self, left: Callable[[], Decimal | None]) -> None:
        self._left = left

    def collect(self) -> Iterator[GaugeMetricFamily]:
        if (left := self._left()) is not None:
            yield GaugeMetricFamily("judgeguard_budget_left_units", "What this sidecar may still spend.", float(left))


class _Counter(Collector):
    """A call adds to a dozen series, and plain sums cost a fraction of the library's locked ones."""

    def __init__(self, name: str, description: str, labels: Sequence[str]) -> None:
        self._family = partial(CounterMetricFamily, name, description, labels=labels)
        self.sums: Sums = defaultdict(float)

    def collect(self) -> Iterator[CounterMetricFamily]:
        family = self._family()
        for key, value in self.sums.items():
            family.add_metric([key] if isinstance(key, str) else key, value)
        yield family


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
        self._latency = lru_cache(maxsize=4096)(latency.labels)
        self._served = Gauge(
            "judgeguard_policy_info", "The revisions being served.", ["policy", "digest"], registry=self.registry
        )
        in_flight = Gauge("judgeguard_calls_in_flight", "Calls being relayed or judged.", registry=self.registry)
        in_flight.set_function(calls_in_flight)

    def _counter(self, name: str, description: str, *labels: str) -> Sums:
        counter = _Counter(f"judgeguard_{name}", description, labels)
        self.registry.register(counter)
        return counter.sums

    def serve(self, plan: Plan) -> None:
        self._served.clear()
        for rule in plan.active:
            self._served.labels(rule.name, rule.digest).set(1)

    def refused(self, refusal: Refusal) -> None:
        """Every refusal ends here."""
        self._refusals[refusal.code] += 1
        # The frames that raised it refer to it, and so would keep the call's body until the next collection.
        refusal.__traceback__ = None

    def unexported(self, signal: str, count: int) -> None:
        self._unexported[signal] += count

    def count_agent(self, upstream: str, tokens: Tokens) -> None:
        usage = "estimated" if tokens.estimated else "reported"
        self._agent_calls[upstream, usage] += 1
        self._agent_tokens[upstream, usage, "input"] += tokens.input
        self._agent_tokens[upstream, usage, "output"] += tokens.output

    def count(self, decision: Decision, record: DecisionRecord) -> None:
        policy, spend = record["policy"], decision.spend
        if decision.check.rule.trial:
            self._shadow_checks[policy, record["outcome"]] += 1
            self._shadow_units[policy] += float(spend.units)
            return
        self._checks[policy, record["scope"], record["stage"], record["outcome"]] += 1
        if record["cached"]:
            self._cache_hits[policy] += 1
        if "errorKind" in record:
            self._errors[policy, record["errorKind"]] += 1
        if spend.calls:
            self._calls[policy] += spend.calls
            self._units[policy, record["scope"], record["stage"]] += float(spend.units)
            self._tokens[policy, "input"] += spend.input_tokens
            self._tokens[policy, "output"] += spend.output_tokens
            self._latency(policy).observe(decision.seconds)
