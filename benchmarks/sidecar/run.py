"""The measurements, in order. `python -m benchmarks.sidecar` runs this on a network of its own."""

import argparse
import resource
import sys
from functools import partial
from pathlib import Path

import aiohttp
import uvloop

from benchmarks import table
from benchmarks.sidecar import backends, cpu, footprint, heavy, latency
from benchmarks.sidecar.load import TIMEOUT, Load
from benchmarks.sidecar.peers import BenchmarkError

TITLES = {
    "cpu": "The sidecar's CPU time",
    "large": "Large calls",
    "growth": "Ten times the size",
    "memory": "The sidecar's memory",
    "start": "The sidecar's start",
    "streams": "Slow streams",
    "huge": "Huge messages",
    "history": "Three policies with judgeHistory",
    "latency": "Latency, with a judge and an upstream that each take 300 ms",
}


async def measure(chosen: list[str], litellm: Path) -> bool:
    # A connection is dropped before any peer would drop it, which could fail the call that reuses it.
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=2)
    timeout = aiohttp.ClientTimeout(total=TIMEOUT)
    async with backends.serving() as served, aiohttp.ClientSession(connector=connector, timeout=timeout) as session:
        load = Load(served, session)
        parts = {
            "cpu": partial(cpu.small, load, litellm),
            "large": partial(cpu.large, load, litellm),
            "growth": partial(cpu.growth, load),
            "memory": partial(footprint.memory, load),
            "start": footprint.start,
            "streams": partial(footprint.slow_streams, load),
            "huge": partial(heavy.messages, load),
            "history": partial(heavy.history, load),
            "latency": partial(latency.measure, load),
        }
        met = [table.show(TITLES[name], await parts[name]()) for name in chosen]
    if served.strays:
        raise BenchmarkError(f"the back ends got {served.strays} requests that belong to no call")
    return all(met)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sidecar")
    parser.add_argument("--litellm", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(TITLES)}; by default, all")
    options = parser.parse_args()
    if unknown := set(options.parts) - TITLES.keys():
        parser.error(f"there is no part {unknown.pop()}: choose from {', '.join(TITLES)}")
    # Each slow stream holds three sockets here, and the usual soft limit is 1,024.
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    sys.exit(not uvloop.run(measure(options.parts or list(TITLES), options.litellm)))


if __name__ == "__main__":
    main()
