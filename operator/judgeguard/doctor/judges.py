"""Whether each judge and embedder in use answers, by what sidecars and evaluation Jobs have seen.

No key is read and no request is sent. This machine only tries to connect, which can show that a judge is down, but
never that it works.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from urllib.parse import urlsplit

from judgeguard import clock
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.model import JudgeModel, ModelTask
from judgeguard.api.revision import JudgeRevision, Run
from judgeguard.api.rules.allowlist import unusable
from judgeguard.api.status.binding import PolicyState
from judgeguard.doctor.diagnosis import Diagnosis, some
from judgeguard.kube.connection import Connection

CONNECT_SECONDS = 3
# An older evaluation says little about today.
FRESH = timedelta(days=1)
REPAIR = "Check its endpoint, key and quota."


@dataclass
class JudgeUse:
    """What the cluster knows of one judge or embedder."""

    task: ModelTask = "Verdicts"
    bindings: list[JudgeBinding] = field(default_factory=list)
    # Of the revisions that those bindings enforce or wait on.
    revisions: list[JudgeRevision] = field(default_factory=list)

    @property
    def role(self) -> str:
        return "judge" if self.task == "Verdicts" else "embedder"

    @property
    def answer(self) -> str:
        return "verdict" if self.task == "Verdicts" else "embedding"


def check_judges(cluster: Connection, bindings: list[JudgeBinding], namespace: str) -> Iterator[Diagnosis]:
    uses = _uses(bindings, cluster.all(JudgeRevision, namespace))
    models = {model.name: model for model in cluster.all(JudgeModel)}
    labels = {name: cluster.labels_of(name) for name in {binding.namespace for binding in bindings}}
    for name, use in sorted(uses.items()):
        model = models.get(name)
        objections = {b.namespace: unusable(name, model, labels[b.namespace], use.task) for b in use.bindings}
        if barred := {where: objection for where, objection in objections.items() if objection}:
            message = f"{min(barred.values()).message}, so it is not called from {some(barred)}."
            fix = f"Have the platform team allow it, or point the policies at another {use.role}."
            yield Diagnosis("judges", "problem", message, fix)
        else:
            yield _reported(name, use) or _answers(name, use, cluster.wait(_connects(models[name].spec.endpoint)))


def _uses(bindings: list[JudgeBinding], revisions: list[JudgeRevision]) -> dict[str, JudgeUse]:
    by_digest = {(r.namespace, r.spec.policy, r.spec.digest): r for r in revisions}
    uses: defaultdict[str, JudgeUse] = defaultdict(JudgeUse)
    for binding, state in ((each, state) for each in bindings for state in each.status.policies):
        for digest, known in ((state.active_digest, state), (state.candidate_digest, PolicyState(name=state.name))):
            revision = by_digest.get((binding.namespace, state.name, digest or ""))
            named: dict[ModelTask, str | None] = {
                "Verdicts": known.judge or (revision.spec.model_name if revision else None),
                "Embeddings": known.embedder or (revision.spec.embedder_name if revision else None),
            }
            for task, name in ((task, name) for task, name in named.items() if name):
                uses[name].task = task
                uses[name].bindings += [] if binding in uses[name].bindings else [binding]
                uses[name].revisions += [revision] if revision else []
    return uses


def _reported(name: str, use: JudgeUse) -> Diagnosis | None:
    reports = {
        f"{binding.namespace}/{sidecar.pod}": problem.message
        for binding in use.bindings
        for sidecar in {state.pod_uid: state for state in binding.status.sidecars}.values()
        for problem in sidecar.problems
        if f"JudgeModel {name} " in problem.message
    }
    if not reports:
        return None
    return Diagnosis("judges", "problem", f"From the sidecar of {some(reports)}: {min(reports.values())}", REPAIR)


def _answers(name: str, use: JudgeUse, connects: bool | None) -> Diagnosis:
    served = _served(name, use)
    runs = [(run, r.namespace) for r in use.revisions for run in r.status.runs() if _tells_of(name, use, run)]
    run, where = max(runs, key=lambda pair: pair[0].finished_at or "", default=(None, ""))
    job = f"an evaluation Job in {where} at {run.finished_at}" if run else ""
    doubt = None
    if run and not _had_verdicts(run):
        doubt = f"JudgeModel {name} failed {job}: {run.message}"
    elif connects is False:
        doubt = f"JudgeModel {name} refuses connections from this machine."
    if doubt:
        # Usage carries no time, so it cannot show which came last.
        return Diagnosis("judges", "warning" if served else "problem", f"{doubt} {served or ''}".strip(), REPAIR)
    if served:
        return Diagnosis("judges", "ok", served)
    if run and clock.now() - datetime.fromisoformat(run.finished_at or "") < FRESH:
        return Diagnosis("judges", "ok", f"JudgeModel {name} gave {use.answer}s to {job}.")
    never = f"has given no {use.answer} to a running sidecar or an evaluation"
    seen = f"last gave {use.answer}s to {job}" if run else never
    here = "It accepts connections from" if connects else "It cannot be reached from"
    fix = "Send a call through a guarded pod, or run the policy's evaluation again."
    return Diagnosis("judges", "unknown", f"JudgeModel {name} {seen}. {here} this machine.", fix)


def _tells_of(name: str, use: JudgeUse, run: Run) -> bool:
    if run.shared_from or not (run.summary and run.finished_at):
        return False
    if use.task == "Verdicts":
        return _had_verdicts(run) or "the screen's JudgeModel" not in run.message
    called = any(row.judge == name for row in run.usage)
    return called if _had_verdicts(run) else f"the screen's JudgeModel {name} " in run.message


def _served(name: str, use: JudgeUse) -> str | None:
    verdicts = {
        f"{binding.namespace}/{binding.name} in {usage.period}"
        for binding in use.bindings
        if binding.status.sidecars and (usage := binding.status.usage)
        for row in usage.breakdown
        if (row.judge, row.source) == (name, "Pods") and row.calls
        # An embedder's row has no checks.
        if (row.checks > row.errors + row.skipped if use.task == "Verdicts" else row.input_tokens)
    }
    if not verdicts:
        return None
    return f"JudgeModel {name} gave {use.answer}s to the sidecars of {some(verdicts)}, and none reports a failure."


def _had_verdicts(run: Run) -> bool:
    summary = run.summary
    return bool(summary and summary.outcome != "Inconclusive" and summary.cases > summary.errors + summary.skipped)


async def _connects(endpoint: str) -> bool | None:
    """None where this machine has no way there, as for a Service's name or a private network."""
    try:
        url = urlsplit(endpoint)
        async with asyncio.timeout(CONNECT_SECONDS):
            _, writer = await asyncio.open_connection(url.hostname, url.port or (443 if url.scheme == "https" else 80))
    except ConnectionRefusedError:
        return False
    except (OSError, ValueError):
        return None
    writer.close()
    return True
