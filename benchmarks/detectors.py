"""The detectors' CPU beside Presidio's, their growth on hostile input, and a sidecar's memory with them.

With CASES naming a folder that holds personal-data.jsonl, it measures on those texts, and gives the accuracy too.
"""

import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

import aiohttp
import phonenumbers

from benchmarks.process import mebibytes
from benchmarks.table import Row, show
from hack.devenv import tools
from judgeguard.api import names
from judgeguard.api.configuration import Configuration
from judgeguard.detect.detector import Detector
from judgeguard.detect.masking import Masker
from judgeguard.detect.names import Entity
from judgeguard.protocol.sidecar_config import ResolvedPolicy, SidecarConfig

ENTITIES = get_args(Entity)
ROUNDS = 3
PROSE = "Your transfer of 250 euros should arrive in 2 days. If it does not, call us, and we will look into it. "
SAMPLES = [PROSE, "My card is 4111 1111 1111 1111.", "Write to ada@example.org, or call +44 20 7946 0958.", "Thanks!"]
# What is repeated to fill the text, and the pattern that is searched for in place of the entities.
GROWTH = {
    "prose": (PROSE, None),
    "Japanese": ("お振込みは二営業日以内に完了します。", None),
    "single digits": ("1 ", None),
    "groups of four digits": ("4111 1112 ", None),
    r"`a*b\|a`": ("a", "a*b|a"),
    "`(a+)+b`": ("a", "(a+)+b"),
}
Spans = Sequence[Sequence[Any]]


def beside_presidio(texts: list[str]) -> tuple[list[Row], list[Spans], list[Spans]]:
    """The two take turns, after a round that warms each up."""
    detector, ours, theirs = Detector(ENTITIES), [], []
    command = [tools.presidio(), "-I", Path(__file__).with_name("presidio_peer.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:
        assert peer.stdin and peer.stdout
        for _ in range(ROUNDS + 1):
            print(json.dumps(texts), file=peer.stdin, flush=True)
            answer = json.loads(peer.stdout.readline() or sys.exit("Presidio gave no answer."))
            theirs.append(answer["seconds"] * 1e6 / len(texts))
            started = time.process_time()
            found: list[Spans] = [detector.find(text) for text in texts]
            ours.append((time.process_time() - started) * 1e6 / len(texts))
    ratios = [own / other for own, other in zip(ours, theirs, strict=True)]
    rows = [
        Row("CPU a text: Judgeguard, 7 entities", ours[1:], "µs"),
        Row("CPU a text: Presidio, 6 entities", theirs[1:], "µs"),
        Row("CPU a text: Judgeguard over Presidio", ratios[1:], "x", at_most=1),
    ]
    return rows, found, answer["spans"]


def accuracy(title: str, cases: list[Any], found: list[Spans], *, targets: bool) -> Iterator[Row]:
    """A value counts as found if one span of its own entity covers all of it."""
    for entity in ENTITIES:
        hits = [
            any(start <= span["start"] and span["end"] <= end and name == entity for start, end, name in spans)
            for case, spans in zip(cases, found, strict=True)
            for span in case["spans"]
            if span["entity"] == entity
        ]
        if hits:
            least = (70 if entity == "Phone" else 95) if targets else None
            measure = f"{title}: {entity} found, {sum(hits)} of {len(hits)}"
            yield Row(measure, [100 * sum(hits) / len(hits)], "%", at_least=least)
    if changed := [bool(spans) for case, spans in zip(cases, found, strict=True) if not case["spans"]]:
        measure = f"{title}: clean texts changed, {sum(changed)} of {len(changed)}"
        yield Row(measure, [100 * sum(changed) / len(changed)], "%", at_most=1 if targets else None)


def growth() -> Iterator[Row]:
    for title, (unit, regex) in GROWTH.items():
        detector = Detector(patterns=[("Hostile", regex)]) if regex else Detector(ENTITIES)
        taken = []
        for size in (1000, 100_000, 1_000_000):
            text, started = unit * (size // len(unit.encode())), time.process_time()
            detector.find(text)
            taken.append(time.process_time() - started)
        yield Row(f"1 MB of {title}: CPU", [taken[2]], "s")
        yield Row(f"1 MB of {title}: over 100 KB", [taken[2] / taken[1]], "x", at_most=15)


def held_back() -> Row:
    masker, held = Masker(Detector(ENTITIES)), []
    for character in PROSE * 3:
        masker.feed(character)
        held.append(masker.held)
    return Row("Prose held back from a stream", held, "characters")


async def memory(texts: list[str]) -> Row:
    """After a number of every country, as each loads its own rules, and a text of 1 MB."""
    numbers = " or ".join(f"+{code} 2079460958" for code in phonenumbers.COUNTRY_CODE_TO_REGION_CODE)
    configuration = Configuration.from_json({"rule": "No personal data.", "detect": {"entities": list(ENTITIES)}})
    config = SidecarConfig(binding="bench", policies=[ResolvedPolicy.of("personal-data", configuration, None)])
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, names.CONFIG_FILE).write_text(config.stamped().render())  # noqa: ASYNC240 - nothing else runs yet
        options = [f"--port={port}", "--health-host=127.0.0.1"]
        options += [f"--{kind}-dir={folder}" for kind in ("config", "credentials", "token")]
        sidecar = await asyncio.create_subprocess_exec(
            sys.executable, "-m", "judgeguard.sidecar", *options, env={}, stdout=subprocess.DEVNULL
        )
        try:
            async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as http, asyncio.timeout(600):
                for text in (*texts, numbers, PROSE * (1_000_000 // len(PROSE))):
                    await _check(http, sidecar, text)
            return Row("A sidecar's peak memory, all entities", [mebibytes(sidecar.pid, "VmHWM")], "MiB", at_most=100)
        finally:
            if sidecar.returncode is None:
                sidecar.kill()
            await sidecar.wait()


async def _check(http: aiohttp.ClientSession, sidecar: asyncio.subprocess.Process, text: str) -> None:
    while sidecar.returncode is None:
        try:
            async with http.post("/v1/check", json={"scope": "Llm", "stage": "Pre", "content": text}) as response:
                (decision,) = (await response.json())["decisions"]
        except aiohttp.ClientConnectorError:
            await asyncio.sleep(0.1)
            continue
        if decision["outcome"] in ("passed", "violated"):
            return
        sys.exit(f"The sidecar gave no verdict: {decision}")
    sys.exit(f"The sidecar exited with {sidecar.returncode}.")


def read_cases(folder: str) -> list[Any]:
    if not (file := Path(folder, "personal-data.jsonl")).is_file():
        sys.exit(f"CASES: {file} does not exist. docs/reference/figures.md says what it holds.")
    return [json.loads(line) for line in file.read_bytes().splitlines() if line.strip()]


def main() -> None:
    cases = read_cases(folder) if (folder := os.environ.get("CASES")) else []
    texts = [case["content"] for case in cases] or SAMPLES * 100
    rows, ours, theirs = beside_presidio(texts)
    if cases:
        rows += accuracy("All rows", cases, ours, targets=True)
        rows += accuracy("Every second row", cases[1::2], ours[1::2], targets=False)
        rows += accuracy("Presidio", cases, theirs, targets=False)
    met = show("Detectors" if cases else "Detectors, on sample texts. CASES=folder adds the accuracy", rows)
    met &= show("Detectors: memory and streams", [asyncio.run(memory(texts)), held_back()])
    met &= show("Detectors: growth", growth())
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
