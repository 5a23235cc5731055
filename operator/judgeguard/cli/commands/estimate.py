"""`judgeguard estimate`: the bill, before a policy is applied."""

import decimal
from collections.abc import Callable
from typing import Any

import click
from click.core import ParameterSource

from judgeguard.api.errors import InputError
from judgeguard.cli import options
from judgeguard.cli.render.estimate import print_estimate
from judgeguard.estimate.costs import PRECISION, RUNS_A_DAY, estimate_bill
from judgeguard.estimate.described import MAX_CALLS, MAX_RUN_CHARACTERS, describe_run
from judgeguard.estimate.measured import read_measured
from judgeguard.manifests import local


def _count(
    flag: str, default: int | None, text: str, low: int = 0, high: int = MAX_RUN_CHARACTERS
) -> Callable[..., Any]:
    kind = click.IntRange(low, high)
    return click.option(flag, type=kind, default=default, show_default=True, metavar="N", help=text)


@click.command()
@options.manifests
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
@_count("--system-chars", 2000, "Characters in the system prompt, for a policy that has it as a source.")
@_count("--embeddings", 0, "Texts that a run embeds.", 0, 10_000)
@_count("--embedding-chars", 1000, "Characters in a text that is embedded.", 1)
@_count("--verdict-tokens", 40, "Tokens that the judge writes for a score, with any reasoning.", 1, 10**6)
@click.option("--stream", is_flag=True, help="Replies are streamed, so releaseWindow applies.")
@click.option("--mcp", is_flag=True, help="Tools run through an MCP upstream, where they are checked again.")
@click.option("--measured", metavar="FILE", help="The JSON of `usage`, or decision records, in place of a description.")
@_count("--measured-runs", None, "How many runs the measured usage holds.", 1, 10**12)
@_count("--measured-days", None, "How many days it covers. Default: what its times say.", 1, 10**4)
@options.output("text", "json")
def estimate(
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
    binding, config = local.read_sidecar_config(files, name)
    with decimal.localcontext(prec=PRECISION):
        if measured:
            _refuse(list(shape), "describes a workload, and --measured replaces that; remove one of them")
            past = read_measured(measured, config)
            result = estimate_bill(config, binding, past, past.volume(measured_runs, measured_days, runs_per_day))
        else:
            _refuse(["measured_runs", "measured_days"], "needs --measured FILE")
            run = describe_run(**shape)
            result = estimate_bill(config, binding, run, run.volume(runs_per_day))
        print_estimate(result, output)


def _refuse(parameters: list[str], reason: str) -> None:
    for parameter in parameters:
        if click.get_current_context().get_parameter_source(parameter) is ParameterSource.COMMANDLINE:
            raise InputError(f"--{parameter.replace('_', '-')} {reason}")
