"""What `judgeguard eval` runs and saves. All input is checked first, before any call is paid for."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from judgeguard.api.base import Reference
from judgeguard.api.errors import InputError
from judgeguard.api.policy import JudgePolicy
from judgeguard.api.spec.evaluation import Case, CaseSource, Evaluation
from judgeguard.evaluation.cases.download import cases_at_url
from judgeguard.evaluation.cases.sources import cases_in_manifests
from judgeguard.evaluation.conversion.suggestion import parse_or_suggest
from judgeguard.evaluation.report import PolicyReport, build_report
from judgeguard.evaluation.runner import Patience, judge_cases
from judgeguard.evaluation.saved import MAX_SAVED_BYTES, SavedRun, dump_runs, load_runs
from judgeguard.judge.client import JudgeClient
from judgeguard.judge.credentials import from_environment
from judgeguard.manifests.reading import Manifests, read_file
from judgeguard.protocol.sidecar_config import ResolvedPolicy

# Someone is waiting, and a judge that has never answered is most likely misconfigured.
PATIENCE = Patience(at_start=0, later=90)


class PlannedRun(NamedTuple):
    policy: ResolvedPolicy
    namespace: str
    evaluation: Evaluation
    cases: list[Case]
    baseline: SavedRun | None


def make_plans(
    manifests: Manifests,
    *,
    names: Sequence[str],
    judges: Sequence[str],
    cases_file: str | None,
    baseline: Path | None,
    warn: Callable[[str], None],
) -> list[PlannedRun]:
    """One for each policy and judge."""
    policies = _chosen(manifests, names, warn, has_cases=cases_file is not None)
    source = "standard input as .jsonl" if cases_file == "-" else str(cases_file)
    given = None if cases_file is None else parse_or_suggest(read_file(cases_file), source, cases_file)
    saved = _read_baseline(baseline) if baseline else []
    if baseline and not any(_earlier(policy, saved) for policy in policies):
        held = ", ".join(run.name for run in saved)
        raise InputError(f"{baseline}: holds no run of {policies[0].name}, only of: {held}; write one with --save")
    plans = []
    for policy in policies:
        resolved = [manifests.resolve(_judged_by(policy, judge, manifests)) for judge in dict.fromkeys(judges)]
        if judges and policy.spec.judge is None:
            warn(f"warning: {manifests.where(policy)}: has no spec.judge, so --judge does not apply to it")
            resolved = []
        resolved = resolved or [manifests.resolve(policy)]
        evaluation = policy.spec.evaluation or Evaluation(cases=CaseSource(inline=[]))
        cases = own_cases(policy, evaluation.cases, manifests) if given is None else given
        plans += [PlannedRun(each, policy.namespace, evaluation, cases, _earlier(policy, saved)) for each in resolved]
    return plans


def _chosen(
    manifests: Manifests, names: Sequence[str], warn: Callable[[str], None], *, has_cases: bool
) -> list[JudgePolicy]:
    if not manifests.policies:
        raise InputError("-f: found no JudgePolicy; check the path and each apiVersion")
    known = sorted({policy.name for policy in manifests.policies})
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"--policy: no JudgePolicy is named {unknown[0]}; use one of: {', '.join(known)}")
    policies = [policy for policy in manifests.policies if not names or policy.name in names]
    without = [] if has_cases else [policy for policy in policies if policy.spec.evaluation is None]
    if without and (names or len(without) == len(policies)):
        raise InputError(f"{manifests.where(without[0])}: has no cases; add spec.evaluation, or pass --cases FILE")
    for policy in without:
        warn(f"warning: {manifests.where(policy)}: not evaluated, as it has no spec.evaluation")
    return [policy for policy in policies if policy not in without]


def _judged_by(policy: JudgePolicy, judge: str, manifests: Manifests) -> JudgePolicy:
    known = sorted(model.name for model in manifests.models)
    if judge not in known:
        raise InputError(f"--judge: no JudgeModel is named {judge}; pass it with -f, or use one of: {', '.join(known)}")
    return with_judge(policy, judge)


def with_judge(policy: JudgePolicy, judge: str) -> JudgePolicy:
    if policy.spec.judge is None:
        return policy
    replaced = policy.spec.judge.model_copy(update={"model_ref": Reference(name=judge)})
    return policy.model_copy(update={"spec": policy.spec.model_copy(update={"judge": replaced})})


def own_cases(policy: JudgePolicy, source: CaseSource, manifests: Manifests) -> list[Case]:
    def parse(data: bytes, name: str) -> list[Case]:
        # The key, or the end of the address, is most likely the name of the user's own copy.
        return parse_or_suggest(data, name, source.config_map_ref.key if source.config_map_ref else Path(name).name)

    if source.url:
        return cases_at_url(source.url, parse)
    if (cases := cases_in_manifests(policy, manifests.config_maps, parse)) is not None:
        return cases
    if source.config_map_ref:
        fix = (
            f"its cases are in ConfigMap {source.config_map_ref.name}; pass that with -f too, or the file with --cases"
        )
    else:
        fix = "its cases are on a volume, which only the cluster can read; pass a copy of the file with --cases"
    raise InputError(f"{manifests.where(policy)}: {fix}")


def _read_baseline(path: Path) -> list[SavedRun]:
    return load_runs(read_file(str(path), MAX_SAVED_BYTES), str(path))


def _earlier(policy: JudgePolicy, saved: Sequence[SavedRun]) -> SavedRun | None:
    named = [run for run in saved if run.name == policy.name]
    return min(named, key=lambda run: run.namespace != policy.namespace, default=None)


async def run_plan(plan: PlannedRun, on_progress: Callable[[int, int], None]) -> tuple[SavedRun, PolicyReport]:
    policy, evaluation = plan.policy, plan.evaluation
    async with JudgeClient(from_environment, cache_size=0) as client:
        run = await judge_cases(
            client.check,
            policy,
            list(enumerate(plan.cases)),
            samples=evaluation.samples,
            concurrency=evaluation.concurrency,
            patience=PATIENCE,
            on_progress=on_progress,
        )
    saved = SavedRun(
        name=policy.name, namespace=plan.namespace, digest=policy.configuration.digest, results=run.results
    )
    return saved, build_report(
        name=policy.name,
        namespace=plan.namespace,
        judge_name=policy.model_name,
        configuration=policy.configuration,
        results=run.results,
        marks=evaluation.marks(),
        baseline=(plan.baseline.digest, plan.baseline.results) if plan.baseline else None,
    )


def to_save(runs: Sequence[SavedRun], reports: Sequence[PolicyReport], path: Path, baseline: Path | None) -> str | None:
    """None for a run that is unfit: a baseline that a dead judge or a regression replaced would let the next one by."""
    is_baseline = baseline and baseline.resolve() == path.resolve()
    if any(report.summary.outcome == "Inconclusive" or (is_baseline and not report.passed) for report in reports):
        return None
    # After --policy, the others would otherwise lose their earlier runs, and maxRegressions with them.
    replaced = {(run.namespace, run.name) for run in runs}
    kept = [run for run in _read_baseline(path) if (run.namespace, run.name) not in replaced] if is_baseline else []
    return dump_runs([*runs, *kept])
