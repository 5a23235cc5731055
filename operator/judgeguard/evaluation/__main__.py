"""The evaluation Job's process: judges one shard of the cases, and hands the results to the operator."""

import asyncio
import contextlib
import logging
import os
import signal
import sys
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import NoReturn

import click
from pydantic import ValidationError

from judgeguard.api import names
from judgeguard.api.errors import InputError, JudgeguardError, describe
from judgeguard.api.spec.evaluation import Case
from judgeguard.api.status.usage import Counts
from judgeguard.evaluation.assessment import outage_message
from judgeguard.evaluation.cases.case_files import unpack_cases
from judgeguard.evaluation.cases.download import cases_at_url, cases_on_volume
from judgeguard.evaluation.delivery import Delivery
from judgeguard.evaluation.runner import Measurement, Patience, judge_cases
from judgeguard.judge.check import Spend, Subject, Verdict
from judgeguard.judge.client import JudgeClient
from judgeguard.judge.credentials import from_directory
from judgeguard.protocol.job_input import BAD_INPUT, CASES_FILE, JobInput, evaluation_rows
from judgeguard.protocol.results import pack_results
from judgeguard.protocol.sidecar_config import ResolvedPolicy

# This many verdicts fit in MAX_PACKED_BYTES, with UUIDs for ids. A larger shard is refused before it is paid for.
MAX_CHECKS = 10_000
# Kubernetes keeps the last 4,096 bytes of a termination message.
MAX_MESSAGE = 1000
# A pod that is killed outright takes at most this much of its spend with it.
REPORT_SECONDS = 2

log = logging.getLogger(__name__)
_path = click.Path(path_type=Path)


@click.command()
@click.option("--config-dir", type=_path, default=names.CONFIG_DIR)
@click.option("--cases-dir", type=_path, default=names.CASES_DIR)
@click.option("--credentials-dir", type=_path, default=names.CREDENTIALS_DIR)
@click.option("--token-dir", type=_path, default=names.TOKEN_DIR)
@click.option("--termination-log", type=_path, default="/dev/termination-log")
@click.option("--shard", default=0, envvar="JOB_COMPLETION_INDEX")
@click.option("--judge-patience", default=10.0, help="Seconds to wait for a first answer; 9 times that for later ones.")
@click.option("--operator-patience", default=600.0, help="Seconds to keep offering the results.")
def main(
    config_dir: Path,
    cases_dir: Path,
    credentials_dir: Path,
    token_dir: Path,
    termination_log: Path,
    shard: int,
    judge_patience: float,
    operator_patience: float,
) -> None:
    """Exit status: 0 the results were delivered, whatever they are; 2 bad cases, so a retry is no use; 1 otherwise."""
    logging.basicConfig(format="%(asctime)s %(message)s")
    for logger in (log, logging.getLogger("judgeguard")):
        logger.setLevel(logging.INFO)
    stop = partial(_fail, termination_log, "Stopped before it had finished.", 1)
    # As PID 1, the process would otherwise ignore the signal.
    signal.signal(signal.SIGTERM, lambda *_: stop())
    try:
        job = _read_input(config_dir / names.CONFIG_FILE)
        cases = _share(_read_cases(job, config_dir, cases_dir), job, shard)
        delivery = Delivery(job.operator, token_dir / names.TOKEN_FILE, operator_patience)
        patience = Patience(judge_patience, 9 * judge_patience)
        run = asyncio.run(_judge(job, cases, credentials_dir, patience, delivery, stop))
        if run.gave_up:
            raise JudgeguardError(outage_message(run.results, job.policy.configuration))
        delivery.results(pack_results(run.results))
    except JudgeguardError as error:
        _fail(termination_log, str(error), BAD_INPUT if isinstance(error, InputError) else 1)
    except OSError as error:
        _fail(termination_log, f"Could not read the Job's own files ({error}); check the pod's volumes.", 1)
    except Exception as error:
        log.exception("Unexpected failure")
        _fail(termination_log, f"Unexpected {type(error).__name__}; see the pod's log, and report it as a bug.", 1)
    log.info("Delivered the results of %d cases", len(run.results))


def _read_input(path: Path) -> JobInput:
    try:
        return JobInput.model_validate_json(path.read_bytes())
    except ValidationError as error:
        problem = describe(error)[0]
        raise JudgeguardError(f"{path}: {problem}; run the operator and its Jobs from the same image.") from error


def _read_cases(job: JobInput, config_dir: Path, cases_dir: Path) -> list[Case]:
    if job.volume:
        return cases_on_volume(job.volume, cases_dir)
    return cases_at_url(job.url) if job.url else unpack_cases((config_dir / CASES_FILE).read_bytes())


def _share(cases: list[Case], job: JobInput, shard: int) -> list[tuple[int, Case]]:
    needed = -(-len(cases) // (MAX_CHECKS // job.samples))
    if needed > job.shards:
        raise InputError(f"One shard makes at most {MAX_CHECKS:,} checks; set evaluation.shards to {needed} or more.")
    share = list(enumerate(cases))[shard :: job.shards]
    log.info("Judging %d of %d cases, as shard %d of %d", len(share), len(cases), shard + 1, job.shards)
    return share


async def _judge(
    job: JobInput,
    cases: list[tuple[int, Case]],
    credentials_dir: Path,
    patience: Patience,
    delivery: Delivery,
    stop: Callable[[], NoReturn],
) -> Measurement:
    spent, checks = Spend(), 0

    async def check(policy: ResolvedPolicy, subject: Subject, spend: Spend) -> Verdict:
        own = Spend()
        try:
            return await client.check(policy, subject, own)
        finally:
            spend.add(own)
            spent.add(own)

    def progress(done: int, total: int) -> None:
        nonlocal checks
        checks = done
        if done * 20 // total > (done - 1) * 20 // total:
            log.info("%d of %d checks done", done, total)

    async with JudgeClient(from_directory(credentials_dir), cache_size=0, needs_screen=True) as client:
        how = {"samples": job.samples, "concurrency": job.concurrency}
        judging = asyncio.create_task(
            judge_cases(check, job.policy, cases, **how, patience=patience, on_progress=progress)
        )
        # The calls stop at once, and what they cost is reported before the process ends.
        before = signal.signal(signal.SIGTERM, lambda *_: judging.get_loop().call_soon_threadsafe(judging.cancel))
        ended = False
        while not ended:
            await asyncio.wait([judging], timeout=REPORT_SECONDS)
            ended, counts = judging.done(), Counts(checks=checks, **asdict(spent))
            of_embedder = Counts(calls=spent.screen_calls, input_tokens=spent.screen_tokens, units=spent.screen_units)
            await asyncio.to_thread(delivery.spend, evaluation_rows(job.policy, counts, of_embedder), last=ended)
        signal.signal(signal.SIGTERM, before)
        return stop() if judging.cancelled() else judging.result()


def _fail(termination_log: Path, message: str, status: int) -> NoReturn:
    print(message, file=sys.stderr, flush=True)
    with contextlib.suppress(OSError):
        termination_log.write_text("; ".join(message.splitlines())[:MAX_MESSAGE], encoding="utf-8")
    # Not sys.exit, which from a signal handler would wait for calls and name lookups in flight.
    os._exit(status)


if __name__ == "__main__":
    main()
