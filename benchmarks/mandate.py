"""A mandate's change on its way to every binding, against a bare client. Exits 1 if a target is missed. Linux only."""

import argparse
import os
import signal
import subprocess
import sys
import time
from collections import Counter

import orjson
import uvloop

from benchmarks.operator_scale.client import OPERATOR, Audited, Write, creation, replayable
from benchmarks.operator_scale.fleet import BINDINGS_PER_NAMESPACE, USERS, Fleet, create_namespaces, job_results
from benchmarks.operator_scale.plane import ROOT, Operator, Plane, control_plane, say, ticks
from benchmarks.table import Row, show
from judgeguard.api import names
from judgeguard.controller.runtime.loop import WORKERS
from judgeguard.kube import kinds
from tests.support import manifests

HOME, POLICY, MANDATE = "security", "no-cards", "company"
ROUNDS = 3


async def prepare(plane: Plane, fleet: Fleet) -> None:
    """Each binding has a policy of its own, and no pods: no kubelet is here to run them."""
    await fleet.prepare(plane)
    await create_namespaces(plane.client, [HOME], {})
    own = manifests.policy(evaluation=None)
    bindings = [
        manifests.binding(f"agent-{number}", rollout={"requireEvaluation": False})
        for number in range(BINDINGS_PER_NAMESPACE)
    ]
    teams = (
        [creation(kinds.POLICIES, namespace, own), *(creation(kinds.BINDINGS, namespace, each) for each in bindings)]
        for namespace in fleet.namespaces
    )
    await plane.client.send_all(teams, USERS)
    await plane.client.send(creation(kinds.POLICIES, HOME, manifests.policy(POLICY)))
    selector = {"matchLabels": {names.INJECTION_LABEL: "enabled"}}
    mandate = manifests.mandate(MANDATE, names.qualified(HOME, POLICY), namespaceSelector=selector)
    await plane.client.send(creation(kinds.MANDATES, "", mandate))


async def follow(plane: Plane, operator: Operator, fleet: Fleet, before: str | None) -> tuple[str, list[Audited]]:
    """Plays the evaluation Jobs until the mandate has another revision in every binding. Gives that, and the writes."""
    entries, inputs, digest = [], {}, None
    async for _ in ticks("the mandate to cover every binding"):
        news = plane.audit.news()
        entries += news
        for entry in (entry for entry in news if entry.stored and entry.user == OPERATOR):
            name, body = entry.target[1], entry.write.body
            if entry.resource == "configmaps" and name.startswith(names.RUN_PREFIX):
                inputs[name] = body
            elif entry.resource == "jobs" and entry.write.method == "POST":
                await plane.client.send(job_results(name, inputs[names.job_input_name(name)]))
            elif entry.resource == "judgemandates" and (status := body[-1]["value"])["covered"] == fleet.size:
                digest = status["policies"][0]["activeDigest"]
        if digest not in (None, before):
            break
    await operator.idle()
    return digest, entries + plane.audit.news()


async def require_enforced(plane: Plane, fleet: Fleet, rule: str) -> None:
    files = await plane.client.items(kinds.CONFIG_MAPS, names.BINDING_LABEL)
    if (reached := sum(rule in each["data"][names.CONFIG_FILE] for each in files)) != fleet.size:
        raise RuntimeError(f"only {reached} of {fleet.size} bindings give their sidecars the new rule")


async def measure(path: str, fleet: Fleet) -> list[Row]:
    seconds, cpu, changes = [], [], []
    async with control_plane(path) as plane:
        operator = Operator(plane)
        async with operator.running():
            say(f"applying {fleet.size:,} bindings and a mandate")
            plane.audit.news()
            await prepare(plane, fleet)
            digest, setup = await follow(plane, operator, fleet, None)
            for number in range(ROUNDS):
                say(f"change {number + 1} of {ROUNDS}")
                rule, started, used = f"No card numbers, in wording {number}.", time.time(), operator.cpu_seconds()
                await plane.client.send(Write("PATCH", kinds.POLICIES.path(HOME, POLICY), {"spec": {"rule": rule}}))
                digest, entries = await follow(plane, operator, fleet, digest)
                seconds.append(max(entry.ended for entry in entries if entry.resource == "judgebindings") - started)
                cpu.append(operator.cpu_seconds() - used)
                changes.append(entries)
                await require_enforced(plane, fleet, rule)
            memory, (mandate,) = operator.peak_mebibytes(), await plane.client.items(kinds.MANDATES)
    bare = await replay(path, setup, changes)
    jobs = [sum(e.resource == "jobs" and e.stored and e.write.method == "POST" for e in each) for each in changes]
    own = Counter(entry.resource if entry.stored else "refused" for entry in changes[-1] if entry.user == OPERATOR)
    return [
        Row("From the edit to the last binding", seconds, "s"),
        Row("The same writes by a bare client", bare, "s"),
        Row("A mandate's change over the bare client", [a / b for a, b in zip(seconds, bare, strict=True)], "x", 3),
        Row("Evaluation Jobs for a change, at the most", [max(jobs)], at_most=1),
        Row("The operator's CPU for a change", cpu, "s"),
        Row("The operator's peak memory", [memory], "MiB"),
        Row("The mandate's status", [len(orjson.dumps(mandate["status"]))], "bytes"),
        *(Row(f"The operator's writes for a change, {resource}", [count]) for resource, count in own.most_common()),
    ]


async def replay(path: str, setup: list[Audited], changes: list[list[Audited]]) -> list[float]:
    """On a new API server, brought to the same state, with as many requests in flight as the operator has workers."""
    say("the same writes by a bare client")
    seconds = []
    async with control_plane(path) as plane:
        for first in (True, False):
            entries = [entry for entry in setup if (entry.resource == "namespaces") == first]
            await plane.client.send_all(replayable(entries), WORKERS)
        for entries in changes:
            sequences, started = replayable(entries), time.monotonic()
            await plane.client.send_all(sequences, WORKERS)
            seconds.append(time.monotonic() - started)
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.mandate", description=__doc__)
    parser.add_argument("--size", type=int, default=1000, help="bindings, a multiple of 10 (default 1000)")
    size = parser.parse_args().size
    if size < BINDINGS_PER_NAMESPACE or size % BINDINGS_PER_NAMESPACE:
        parser.error("--size must be a multiple of 10, above 0")
    # So that the servers are stopped and their files removed.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    path = subprocess.run([ROOT / "hack/tools", "path"], check=True, stdout=subprocess.PIPE, text=True).stdout
    fleet = Fleet(size)
    rows = uvloop.run(measure(os.pathsep.join([path.strip(), os.environ["PATH"]]), fleet))
    return 0 if show(f"A mandate: {size:,} bindings, {len(fleet.namespaces)} namespaces, {ROUNDS} changes", rows) else 1


if __name__ == "__main__":
    sys.exit(main())
