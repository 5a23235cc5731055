"""Measures the operator at scale, and exits 1 if a target is missed. Linux only; the activation row needs root."""

import argparse
import asyncio
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace

import uvloop

from benchmarks.operator_scale import admission, bystanders, usage, withdrawal
from benchmarks.operator_scale.client import OPERATOR, Audited, replayable
from benchmarks.operator_scale.fleet import CONCURRENCY, Fleet
from benchmarks.operator_scale.plane import ROOT, Operator, Plane, control_plane, say
from benchmarks.table import Row, show
from judgeguard.kube import kinds

OF_THE_FLEET = ("converge", "rest", "withdrawal", "restart", "admission", "bystanders")
ROWS = (*OF_THE_FLEET, "crowded", "usage", "activation")
REST_SECONDS = 15
# Bindings with one busy pod each, and pods of one binding.
BUSY = 2000


def memory_target(fleet: Fleet) -> int:
    return 300 if fleet.size <= 1000 else 1024


async def on_api_server(path: str, fleet: Fleet, wanted: list[str]) -> list[Row]:
    rows = []
    async with control_plane(path) as plane:
        operator = Operator(plane)
        async with operator.running():
            await fleet.prepare(plane)
            say(f"applying {fleet.size:,} bindings")
            before = operator.cpu_seconds()
            seconds, entries = await fleet.converge(plane, operator)
            say(f"converged in {seconds:.0f} s, within {operator.peak_mebibytes():.0f} MiB")
            rows.append(Row("Converge: the operator's CPU", [operator.cpu_seconds() - before], "s"))
            rows.append(Row("Converge: peak memory", [operator.peak_mebibytes()], "MiB", memory_target(fleet)))
            if "rest" in wanted:
                rows += await at_rest(plane, operator)
            if "withdrawal" in wanted:
                rows += await withdrawal.measure(plane, operator, fleet)
        if "restart" in wanted or "admission" in wanted:
            rows += await after_restart(plane, operator, fleet, wanted)
        if "bystanders" in wanted:
            rows += await bystanders.measure(plane, operator, fleet)
    if "crowded" in wanted:
        say("the same bindings in one namespace")
        crowded = await converge(path, replace(fleet, per_namespace=fleet.size))
        rows.append(Row("Converge in one namespace, over ten bindings in each", [crowded / seconds], "x", 1.5))
    return (await compared(path, fleet, seconds, entries) if "converge" in wanted else []) + rows


async def converge(path: str, fleet: Fleet) -> float:
    async with control_plane(path) as plane:
        operator = Operator(plane)
        async with operator.running():
            await fleet.prepare(plane)
            return (await fleet.converge(plane, operator))[0]


async def when_busy(path: str) -> list[Row]:
    fleet = Fleet(BUSY, pods=1)
    async with control_plane(path) as plane:
        operator = Operator(plane)
        async with operator.running():
            await fleet.prepare(plane)
            say(f"applying {fleet.size:,} bindings")
            await fleet.converge(plane, operator)
            return await usage.busy_bindings(plane, operator, fleet) + await usage.crowded_binding(
                plane, operator, BUSY
            )


async def compared(path: str, fleet: Fleet, seconds: float, entries: list[Audited]) -> list[Row]:
    say("the same writes by a bare client, then a tenth of the size")
    sequences = replayable(entries)
    async with control_plane(path) as plane:
        await fleet.prepare(plane)
        started = time.monotonic()
        await plane.client.send_all(sequences, CONCURRENCY)
        bare = time.monotonic() - started
    small = await converge(path, replace(fleet, size=fleet.size // 10))
    own = Counter(entry.resource if entry.stored else "refused" for entry in entries if entry.user == OPERATOR)
    return [
        Row("Converge", [seconds], "s"),
        Row(f"The same {sum(map(len, sequences)):,} writes by a bare client", [bare], "s"),
        Row("Converge, a tenth of the size", [small], "s"),
        Row("Converge over the bare client", [seconds / bare], "x", 3),
        Row("Converge over a tenth of the size", [seconds / small], "x", 12),
        *(Row(f"Converge: the operator's writes, {resource}", [count]) for resource, count in own.most_common()),
    ]


async def at_rest(plane: Plane, operator: Operator) -> list[Row]:
    before = operator.cpu_seconds()
    await asyncio.sleep(REST_SECONDS)
    return [
        Row(f"At rest for {REST_SECONDS} s: writes but the Lease", [len(plane.audit.news())], at_most=0),
        Row("At rest: CPU", [1000 * (operator.cpu_seconds() - before) / REST_SECONDS], "millicores"),
    ]


async def after_restart(plane: Plane, operator: Operator, fleet: Fleet, wanted: list[str]) -> list[Row]:
    say("restarting the operator")
    jobs = await job_uids(plane)
    plane.audit.news()
    async with operator.running():
        await operator.reconciled(fleet.size)
        rows = [
            Row("Restart: writes but the Lease", [len(plane.audit.news())], at_most=0),
            Row(f"Restart: Jobs run again, of {len(jobs)}", [len(await job_uids(plane) - jobs)], at_most=0),
            Row("Restart: the operator's CPU", [operator.cpu_seconds()], "s"),
            Row("Restart: peak memory", [operator.peak_mebibytes()], "MiB", memory_target(fleet)),
        ]
        if "admission" in wanted:
            say("creating pods with the webhooks and without")
            rows += await admission.measure(plane, operator, fleet)
    return rows


async def job_uids(plane: Plane) -> set[str]:
    return {job["metadata"]["uid"] for job in await plane.client.items(kinds.JOBS)}


def on_cluster(pods: int) -> bool:
    cluster = ROOT / "hack/cluster"
    borrowed = subprocess.run([cluster, "image"], capture_output=True).returncode == 0
    try:
        if not borrowed:
            subprocess.run([cluster, "up"], check=True)
        command = [sys.executable, "-m", f"{__package__}.activation", str(pods)]
        return subprocess.run([cluster, "exec", "--", *command], cwd=ROOT).returncode == 0
    finally:
        if not borrowed:
            subprocess.run([cluster, "down"], check=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog=f"python -m {__package__}", description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--size", type=int, default=1000, help="bindings, a multiple of 100 (default 1000)")
    parser.add_argument("--pods-each", type=int, default=5, help="pods of each binding (default 5)")
    parser.add_argument("--pods", type=int, default=20, help="real pods, for the activation row (default 20)")
    options = parser.parse_args()
    if options.size < 100 or options.size % 100 or min(options.pods, options.pods_each) < 1:
        parser.error("--size must be a multiple of 100, and it, --pods and --pods-each above 0")
    # So that the servers are stopped and their files removed.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    tools = subprocess.run([ROOT / "hack/tools", "path"], check=True, stdout=subprocess.PIPE, text=True).stdout
    met, path = True, os.pathsep.join([tools.strip(), os.environ["PATH"]])
    if set(options.rows) & {*OF_THE_FLEET, "crowded"}:
        fleet = Fleet(options.size, options.pods_each)
        rows = uvloop.run(on_api_server(path, fleet, options.rows))
        scale = f"{len(fleet.namespaces)} namespaces, {fleet.size * fleet.pods:,} pods"
        met = show(f"Operator: {fleet.size:,} bindings and policies, {scale}", rows)
    if "usage" in options.rows:
        met &= show(f"Operator: {BUSY:,} busy bindings", uvloop.run(when_busy(path)))
    if "activation" in options.rows:
        met &= on_cluster(options.pods)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
