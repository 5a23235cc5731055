"""An estimate: each policy's cost at a volume of traffic, beside the budget, and all that it assumes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal

from judgeguard.api.binding import JudgeBinding
from judgeguard.api.errors import InputError
from judgeguard.api.spec.budget import Budget
from judgeguard.estimate.costs import DAYS_A_MONTH, Cost, PolicyEstimate, Volume, Workload, estimate_policies, total
from judgeguard.estimate.described import UNNAMED, DescribedWorkload
from judgeguard.estimate.measured import read_measured
from judgeguard.evaluation.formats.text import grouped
from judgeguard.judge.units import BYTES_PER_TOKEN
from judgeguard.protocol.sidecar_config import SidecarConfig

RUNS_A_DAY = 1000
# Enough digits for the greatest rate, volume and size together. Make and read an estimate in such a decimal context.
PRECISION = 80


@dataclass(frozen=True)
class Estimate:
    policies: list[PolicyEstimate]
    volume: Volume
    budget: Budget | None
    assumptions: list[str]

    @property
    def cost(self) -> Cost:
        return total(policy.written.cost for policy in self.policies)

    def needed(self, budget: Budget) -> Decimal:
        bill = self.volume.bill(self.cost)
        return (bill.day if budget.period == "Daily" else bill.month).units


def estimate_described(
    config: SidecarConfig, binding: JudgeBinding | None, run: DescribedWorkload, runs_a_day: int | None
) -> Estimate:
    volume = Volume(runs=Decimal(1), runs_a_day=Decimal(runs_a_day or RUNS_A_DAY))
    return _estimate(config, binding, run, volume, _of_described(run, volume, config))


def estimate_measured(
    config: SidecarConfig,
    binding: JudgeBinding | None,
    path: str,
    runs: int | None,
    days: int | None,
    runs_a_day: int | None,
) -> Estimate:
    workload = read_measured(path, config)
    volume = _volume(workload.seconds, runs, days, runs_a_day)
    return _estimate(config, binding, workload, volume, _of_measured(volume))


def _estimate(
    config: SidecarConfig, binding: JudgeBinding | None, workload: Workload, volume: Volume, assumed: Iterable[str]
) -> Estimate:
    policies = estimate_policies(config, workload)
    return Estimate(policies, volume, config.budget, [*assumed, *_of_policies(policies, binding)])


def _volume(seconds: float, runs: int | None, days: int | None, runs_a_day: int | None) -> Volume:
    if runs and not days:
        return Volume(runs=Decimal(runs), runs_a_day=Decimal(runs_a_day or RUNS_A_DAY))
    if runs and runs_a_day:
        raise InputError(
            "--measured-runs and --measured-days fix the runs in a day; remove --runs-per-day, or the days"
        )
    if not days and seconds < 1:
        raise InputError("--measured: it covers less than a second; say what it holds with --measured-runs")
    return Volume(
        runs=Decimal(runs) if runs else None,
        days=Decimal(days or Decimal(str(seconds)) / 86400),
        runs_a_day=Decimal(runs_a_day) if runs_a_day else None,
    )


def _of_described(run: DescribedWorkload, volume: Volume, config: SidecarConfig) -> Iterator[str]:
    calls = f"model calls: {run.model_calls}; tool calls: {len(run.tool_calls)}"
    yield f"Runs a day: {grouped(volume.runs_a_day)}. In each, {calls}."
    yield (
        f"Characters: {run.prompt_chars:,} in a message, {run.reply_chars:,} in an answer, "
        f"{run.argument_chars:,} in a tool's arguments and {run.result_chars:,} in its result."
    )
    yield "Nothing is blocked, no judge call is retried, and no text repeats, so no run gains from the cache."
    yield f"A token is {BYTES_PER_TOKEN} bytes of the judge's request, and a score takes {run.verdict_tokens} more."
    settings = [policy.configuration for policy in config.policies]
    if UNNAMED in run.tool_calls and any(policy.tools for policy in settings):
        yield "Tool calls that --tool does not name count as matching every policy's tools."
    if not run.tool_calls and any("Tool" in policy.scopes for policy in settings):
        yield "A run calls no tool, so the Tool scope costs nothing. See --tool."
    if run.tool_calls and not run.mcp and any(upstream.api == "MCP" for upstream in config.upstreams):
        yield "No tool runs through the MCP upstream, where it would be checked again. See --mcp."
    if any(policy.release_window for policy in settings):
        streamed = "Each window is just releaseWindow long. Larger deltas make fewer."
        yield streamed if run.stream else "Replies are not streamed, so releaseWindow adds nothing. See --stream."


def _of_measured(volume: Volume) -> Iterator[str]:
    if volume.runs and volume.runs_a_day:
        yield f"Runs measured: {grouped(volume.runs)}. Runs a day: {grouped(volume.runs_a_day)}."
    else:
        yield f"Traffic goes on as in the {grouped(round(volume.days * 24, 4))} hours that were measured."
    yield "Blocks, cache hits, retries and tokens stay as measured, and are priced at the manifests' rates."
    yield "A stage that was not measured is like the other one, and only tools that a policy judged are known."


def _of_policies(policies: list[PolicyEstimate], binding: JudgeBinding | None) -> Iterator[str]:
    for written, _ in policies:
        if unknown := sorted({scope for (scope, _), cost in written.places.items() if cost is None}):
            yield f"{written.name}: nothing was measured at the {' or '.join(unknown)} scope, so that cost is missing."
        if (rate := written.policy.configuration.sample_rate) < 1:
            yield f"{written.name} samples {rate:g} of the traffic, so its figures are averages."
    shadow = " and shadow trials" if binding and binding.spec.rollout.shadow else ""
    yield f"A month is {DAYS_A_MONTH} days. Evaluation Jobs{shadow} cost extra."
