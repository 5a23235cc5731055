"""`judgeguard tune`: from a rule and labelled cases to a policy that works with its judge."""

import asyncio
import contextlib
import math
import re
import signal
import sys
from decimal import Decimal

import click

from judgeguard.api.base import seconds
from judgeguard.api.errors import InputError
from judgeguard.cli import options
from judgeguard.cli.render import tune as render
from judgeguard.cli.render.output import console, print_json, print_manifests, warn
from judgeguard.manifests import reading
from judgeguard.tuning.bench import JudgeDownError
from judgeguard.tuning.journal import Journal, open_journal
from judgeguard.tuning.plan import TuningPlan, plan_tuning
from judgeguard.tuning.run import Tuned, run_tuning
from judgeguard.tuning.screen.run import EmbedderDownError, run_with_screen

_RESUME = "Run the same command again to go on; answers that are paid for are kept for a day."


@click.command("tune")
@options.manifests
@click.option("--policy", "name", metavar="NAME", help="The policy to tune, if the files hold several.")
@click.option("--cases", metavar="FILE", help="Labelled cases, in place of the policy's own.")
@click.option("--writer", metavar="MODEL", help="An approved JudgeModel to propose wordings, in place of the judge.")
@click.option("--screen", metavar="MODEL", help="An approved embedding model: fit a screen that spares the judge.")
@click.option("--max-units", type=click.FloatRange(min=0), metavar="N", help="Spend no more than this.")
@click.option("--max-time", default="10m", show_default=True, metavar="TIME", help="Start no candidate after this.")
@click.option("--fresh", is_flag=True, help="Ask again what an earlier run has paid for.")
@options.output("yaml", "json")
def tune(
    files: tuple[str, ...],
    name: str | None,
    cases: str | None,
    writer: str | None,
    screen: str | None,
    max_units: float | None,
    max_time: str,
    fresh: bool,
    output: str,
) -> None:
    """Search for the way of asking, the examples and the threshold that suit a policy's judge, and print the policy.

    A third of the cases are held out, to measure before and after. Keys come from the variables named by
    credentialKey. Exit status: 0 a policy is printed, even the original; 1 the judge gave no verdicts; 2 bad input.
    """
    if cases == "-" and "-" in files:
        raise InputError("--cases and -f cannot both be standard input; put one of them in a file")
    if not re.fullmatch(r"([0-9]+[smh])+", max_time):
        raise InputError(f"--max-time: {max_time!r} is not a length of time; write it as 90s, 10m or 1h30m")
    if max_units is not None and not math.isfinite(max_units):
        raise InputError("--max-units: give a number, or leave the flag out for no limit")
    limit = None if max_units is None else Decimal(f"{max_units:.12g}")
    plan = plan_tuning(
        reading.load(files),
        name=name,
        cases_file=cases,
        writer=writer,
        screen=screen,
        max_units=limit,
        max_seconds=seconds(max_time),
    )
    with contextlib.closing(open_journal(fresh=fresh, warn=warn)) as journal:
        try:
            tuned = asyncio.run(_run(plan, journal))
        except (KeyboardInterrupt, asyncio.CancelledError):
            warn(f"Interrupted. {_RESUME}")
            sys.exit(130)
        except JudgeDownError as error:
            warn(f"error: JudgeModel {plan.policy.model_name}: {error}. {_RESUME}")
            sys.exit(1)
        except EmbedderDownError as error:
            warn(f"error: {error}. Correct that, or tune without a screen.")
            sys.exit(1)
    console(stderr=True).print(render.summary(plan, tuned))
    if output == "json":
        print_json(render.to_json(plan, tuned))
    else:
        print_manifests([plan.manifest(tuned.configuration)], output)


async def _run(plan: TuningPlan, journal: Journal) -> Tuned:
    task = asyncio.current_task()
    # Windows has no such handlers, and nor has any thread but the main one.
    with contextlib.suppress(NotImplementedError, RuntimeError, ValueError):
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, lambda: task and task.cancel())
    with render.progress(console(stderr=True)) as watcher:
        if plan.embedder:
            return await run_with_screen(plan, plan.embedder, journal, watcher)
        return await run_tuning(plan, journal, watcher)
