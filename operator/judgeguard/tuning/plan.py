"""What `judgeguard tune` will run. All input is checked here, before any call is paid for."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from judgeguard.api.base import Json, Reference
from judgeguard.api.configuration import Configuration
from judgeguard.api.errors import InputError
from judgeguard.api.model import JudgeModel
from judgeguard.api.policy import Judge, JudgePolicy
from judgeguard.api.spec.evaluation import Case, PassMarks
from judgeguard.api.spec.guardrail import Scoring
from judgeguard.evaluation.runner import subject_of
from judgeguard.judge.prompt import MAX_CONTENT
from judgeguard.manifests.eval_plan import make_plans
from judgeguard.manifests.reading import Manifests
from judgeguard.protocol.results import CaseResult, Sample
from judgeguard.protocol.sidecar_config import ResolvedPolicy
from judgeguard.tuning.bench import MIN_TIMEOUT
from judgeguard.tuning.screen.choice import chosen_embedder, with_screen
from judgeguard.tuning.split import Split, split_cases


class TuningPlan(NamedTuple):
    resource: JudgePolicy
    policy: ResolvedPolicy
    writer: ResolvedPolicy | None
    split: Split
    marks: PassMarks
    concurrency: int
    max_units: Decimal | None
    max_seconds: float
    # With one, a screen is fitted too. `resource` and `policy` never have one, whether or not the original had.
    embedder: JudgeModel | None = None
    had_screen: bool = False

    def manifest(self, configuration: Configuration) -> Json:
        """The policy as its author wrote it, with what differs in `configuration`."""
        spec = self.resource.spec.model_dump(mode="json", exclude_unset=True)
        tuned = configuration.model_dump(mode="json", exclude_defaults=True)
        for name, field in Scoring.model_fields.items():
            if getattr(configuration, name) != getattr(self.policy.configuration, name):
                spec["judge"][field.alias] = tuned.get(str(field.alias))
        # The examples are long, and would hide what came after them.
        judge = sorted(spec["judge"].items(), key=lambda item: (item[0] != "modelRef", item[0] == "examples"))
        spec["judge"] = {name: value for name, value in judge if value is not None}
        if configuration.screen and self.embedder:
            head = configuration.screen.model_dump(mode="json", exclude={"embedder"})
            spec["judge"]["screen"] = {"modelRef": {"name": self.embedder.name}, **head}
        fields = {"name", "namespace", "labels", "annotations"}
        metadata = self.resource.metadata.model_dump(include=fields, exclude_defaults=True)
        return {"apiVersion": self.resource.api_version, "kind": self.resource.kind, "metadata": metadata, "spec": spec}


def plan_tuning(
    manifests: Manifests,
    *,
    name: str | None,
    cases_file: str | None,
    writer: str | None,
    max_units: Decimal | None,
    max_seconds: float,
    screen: str | None = None,
) -> TuningPlan:
    resource = _chosen(manifests, name)
    if resource.spec.judge is None:
        raise InputError(
            f"{manifests.where(resource)}: has no judge to tune, as its detectors alone decide. "
            "Measure it with judgeguard eval, or add spec.judge"
        )
    embedder, had_screen = chosen_embedder(manifests, resource, screen), resource.spec.screen is not None
    resource = with_screen(resource, None)
    alone = Manifests([*manifests.models, resource], manifests.config_maps, manifests.namespaces, manifests.sources)
    (plan,) = make_plans(
        alone, names=[resource.name], judges=[], cases_file=cases_file, baseline=None, warn=lambda _: None
    )
    return TuningPlan(
        resource,
        plan.policy,
        _writer(manifests, resource, writer) if writer is not None else None,
        split_cases(_usable(plan.cases, plan.policy.configuration)),
        plan.evaluation.marks(),
        plan.evaluation.concurrency,
        max_units,
        max_seconds,
        embedder,
        had_screen,
    )


def _chosen(manifests: Manifests, name: str | None) -> JudgePolicy:
    if not manifests.policies:
        raise InputError("-f: found no JudgePolicy; check the path and each apiVersion")
    labelled = {f"{policy.namespace}/{policy.name}".lstrip("/"): policy for policy in manifests.policies}
    chosen = [policy for label, policy in labelled.items() if name in (None, label, policy.name)]
    if len(chosen) != 1:
        problem = f"no JudgePolicy is named {name}" if not chosen else "the files hold several JudgePolicies"
        raise InputError(f"--policy: {problem}; use one of: {', '.join(labelled)}")
    return chosen[0]


def _writer(manifests: Manifests, policy: JudgePolicy, name: str) -> ResolvedPolicy:
    """A writer is sent the cases, so it is held to all that a judge of this policy would be."""
    known = sorted(model.name for model in manifests.models)
    if name not in known:
        raise InputError(f"--writer: no JudgeModel is named {name}; pass it with -f, or use one of: {', '.join(known)}")
    spec = policy.spec.model_copy(update={"judge": Judge(model_ref=Reference(name=name), timeout=MIN_TIMEOUT)})
    try:
        return manifests.resolve(policy.model_copy(update={"spec": spec}))
    except InputError as error:
        raise InputError(f"--writer: {str(error).rpartition('modelRef.name: ')[2]}") from error


def _usable(cases: Sequence[Case], configuration: Configuration) -> list[Case]:
    """Not those that no judge would be asked about, nor those that the policy already shows with their answers."""
    return [
        case
        for case in cases
        if subject_of(case, configuration)
        and len(case.content) <= MAX_CONTENT
        and not CaseResult.of(0, case, configuration, [Sample(outcome="skipped")]).is_example
    ]
