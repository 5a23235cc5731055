"""`judgeguard estimate`: the bill, before a policy is applied."""

import decimal
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

import click
from click.core import ParameterSource

from judgeguard.api.binding import JudgeBinding
from judgeguard.api.errors import InputError
from judgeguard.cli import options
from judgeguard.cli.render.estimate import Estimate, print_text, to_json
from judgeguard.cli.render.figures import grouped
from judgeguard.estimate.costs import DAYS_A_MONTH, PolicyEstimate, Volume, Workload, estimate_policies
from judgeguard.estimate.described import MAX_RUN_CHARACTERS, UNNAMED, Described
from judgeguard.estimate.measured import read_measured
from judgeguard.judge.units import BYTES_PER_TOKEN
from judgeguard.manifests import local, reading
from judgeguard.protocol.sidecar_config import SidecarConfig

RUNS_A_DAY = 1000
MAX_CALLS = 500
# Enough digits for the greatest rate, volume and size together.
PRECISION = 80


def _count(
    flag: str, default: int | None, text: str, low: int = 0, high: int = MAX_RUN_CHARACTERS
) -> Callable[..., Any]:
    kind = click.IntRange(low, high)
    return click.option(flag, type=kind, default=default, show_default=True, metavar="N", help=text)


@click.command()
@options.files
@click.option("--binding", "name", metavar="[NAMESPACE/]NAME", help="The JudgeBinding, if there are several.")
@_count("--runs-per-day", None, f"Runs of the agent in a day. Default: {RUNS_A_DAY}.", 1, 10**12)
@_count("--turns", 1, "Messages from the user in a run.", 1, MAX_CALLS)
@_count("--model-calls", None, "Model calls in a run. Default: one for each turn and tool call.", 1, 2 * MAX_CALLS)
@_count("--tool-calls", None, "Tool calls in a run. Default: those that --tool names.", 0, MAX_CALLS)
@click.option("--tool", multiple=True, metavar="NAME[=N]", help="A tool that a run calls, N times. May be repeated.")
@_count("--prompt-chars", 400, "Characters in a user's message.", 1)
@_count("--reply-chars", 800, "Characters in an answer.", 1)
@_count("--argument-chars", 100, "Characters in a tool call's arguments.", 1)
@_count("--result-chars", 2000, "Characters in a tool's result.", 1)
@_count("--verdict-tokens", 40, "Tokens that the judge writes for a score, with any reasoning.", 1, 10**6)
@click.option("--stream", is_flag=True, help="Replies are streamed, so releaseWindow applies.")
@click.option("--mcp", is_flag=True, help="Tools run through an MCP upstream, where they are checked again.")
@click.option("--measured", metavar="FILE", help="The JSON of `usage`, or decision records, in place of a description.")
@_count("--measured-runs", None, "How many runs the measured usage holds.", 1, 10**12)
@_count("--measured-days", None, "How many days it covers. Default: what its times say.", 1, 10**4)
@options.output
def command(
    files: tuple[str, ...],
    name: str | None,
    runs_per_day: int | None,
    measured: str | None,
    measured_runs: int | None,
    measured_days: int | None,
    output: str,
    **shape: Any,
) -> None:
    """Show the judge calls and units that a workload would cost, and what other placements would.

    No judge is called. Example: judgeguard estimate -f manifests/ --runs-per-day 5000 --tool search=2 --tool pay
    """
    if measured == "-" and "-" in files:
        raise InputError("only one of -f and --measured can read standard input")
    loaded = reading.load(files)
    binding = local.choose_binding(loaded, name)
    config = local.sidecar_config(loaded, binding)
    workload: Workload
    with decimal.localcontext(prec=PRECISION):
        if measured:
            _refuse(list(shape), "describes a workload, and --measured replaces that; remove one of them")
            workload = read_measured(measured, config)
            volume = _volume(workload.seconds, measured_runs, measured_days, runs_per_day)
            assumptions = list(_of_measured(volume))
        else:
            _refuse(["measured_runs", "measured_days"], "needs --measured FILE")
            workload = _described(**shape)
            volume = Volume(runs=Decimal(1), runs_a_day=Decimal(runs_per_day or RUNS_A_DAY))
            assumptions = list(_of_described(workload, volume, config))
        policies = estimate_policies(config, workload)
        assumptions += _of_policies(policies, binding)
        estimate = Estimate(policies, volume, binding.spec.budget if binding else None, assumptions)
        if output == "json":
            options.print_json(to_json(estimate))
        else:
            print_text(estimate)


def _refuse(parameters: list[str], reason: str) -> None:
    for parameter in parameters:
        if click.get_current_context().get_parameter_source(parameter) is ParameterSource.COMMANDLINE:
            raise InputError(f"--{parameter.replace('_', '-')} {reason}")


def _described(tool: tuple[str, ...], tool_calls: int | None, model_calls: int | None, **others: Any) -> Described:
    named = [name for given in tool for name in _calls_of(given)]
    count = len(named) if tool_calls is None else tool_calls
    if len(named) > min(count, MAX_CALLS):
        limit = f"--tool-calls is {count}" if len(named) > count else f"a run may have {MAX_CALLS}"
        raise InputError(f"--tool names {len(named)} calls, but {limit}; name fewer")
    calls = named + [UNNAMED] * (count - len(named))
    return Described(tool_calls=calls, model_calls=model_calls or others["turns"] + count, **others)


def _calls_of(given: str) -> list[str]:
    found = re.fullmatch(r"([^=,\s]{1,256})(?:=([1-9][0-9]{0,2}))?", given)
    if not (found and given.isprintable()):
        raise InputError(f"--tool: {given[:80]!r} is not NAME or NAME=N, as in --tool search=2 --tool pay")
    return [found[1]] * int(found[2] or 1)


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


def _of_described(run: Described, volume: Volume, config: SidecarConfig) -> Iterator[str]:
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
