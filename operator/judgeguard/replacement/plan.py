"""What `judgeguard replace-judge` will compare. All input is checked here, before any call is paid for."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from judgeguard.api.base import content_hash
from judgeguard.api.errors import InputError, JudgeguardError
from judgeguard.api.model import JudgeModel
from judgeguard.api.names import qualified
from judgeguard.api.policy import JudgePolicy
from judgeguard.api.rules.allowlist import refuse_policy, relies_on, unusable
from judgeguard.api.spec.evaluation import Case, CaseSource, Evaluation
from judgeguard.evaluation.cases.case_files import cases_hash
from judgeguard.evaluation.conversion.suggestion import parse_or_suggest
from judgeguard.manifests.eval_plan import with_judge
from judgeguard.manifests.reading import read_file
from judgeguard.protocol.sidecar_config import ResolvedPolicy
from judgeguard.replacement.edits import label
from judgeguard.replacement.homes import Home


@dataclass
class Group:
    """Policies with one configuration, one set of cases and the same pass marks, which one comparison answers for."""

    successor: ResolvedPolicy
    evaluation: Evaluation
    cases: list[Case]
    # Why there are no cases, if there are none.
    lacking: str | None
    policies: list[JudgePolicy] = field(default_factory=list)


class Barred(NamedTuple):
    """A policy that may not use the new judge."""

    policy: JudgePolicy
    why: str


class ReplacementPlan(NamedTuple):
    home: Home
    old: str
    new: str
    groups: list[Group]
    barred: list[Barred]


def plan_replacement(
    home: Home, old: str, new: str, *, names: Sequence[str] = (), cases_file: str | None = None
) -> ReplacementPlan:
    models = home.models()
    _check_models(home, models, old, new)
    source = "standard input as .jsonl" if cases_file == "-" else str(cases_file)
    given = None if cases_file is None else parse_or_suggest(read_file(cases_file), source, cases_file)
    groups: dict[str, Group] = {}
    barred = []
    for policy in _chosen(home, old, names):
        try:
            successor = callable_as(home, models, policy, new)
            _check_tenants(home, policy, models[new])
        except InputError as error:
            barred.append(Barred(policy, str(error)))
            continue
        evaluation = policy.spec.evaluation or Evaluation(cases=CaseSource(inline=[]))
        cases, lacking = (given, None) if given else _cases(home, policy)
        measured = [successor.configuration.digest, successor.embedder_name, cases_hash(cases), evaluation.samples]
        key = content_hash([*measured, evaluation.marks().to_json(), lacking])
        groups.setdefault(key, Group(successor, evaluation, cases, lacking)).policies.append(policy)
    return ReplacementPlan(home, old, new, list(groups.values()), barred)


def callable_as(home: Home, models: dict[str, JudgeModel], policy: JudgePolicy, judge: str) -> ResolvedPolicy:
    """The policy under that judge. Raises InputError unless its namespace may call every model that it then needs."""
    changed = with_judge(policy, judge)
    called = [models[name] for name in (judge, policy.spec.embedder_name) if name in models]
    if refusal := refuse_policy(changed.spec, models.values(), home.labels_of(policy.namespace, called)):
        raise InputError(refusal.message)
    return ResolvedPolicy.of_policy(changed, models[judge], models.get(policy.spec.embedder_name))


def _check_tenants(home: Home, policy: JudgePolicy, new: JudgeModel) -> None:
    """A mandated policy passes its gates at home, and would then get no verdicts where its judge is not allowed."""
    key = qualified(policy.namespace, policy.name)
    tenants = sorted({binding.namespace for binding in home.bindings if binding.status.policy(key).active_digest})
    if shut := [tenant for tenant in tenants if unusable(new.name, new, home.labels_of(tenant, [new]))]:
        more = f" and {len(shut) - 1:,} more" * (len(shut) > 1)
        raise InputError(
            f"a mandate enforces it in {shut[0]}{more}, where JudgeModel {new.name} is not allowed. "
            "Widen that model's namespaceSelector"
        )


def _check_models(home: Home, models: dict[str, JudgeModel], old: str, new: str) -> None:
    known = ", ".join(sorted(models)) or "none"
    if old == new:
        raise InputError(f"OLD and NEW are both {old}; add a second JudgeModel, and name that as NEW")
    if old in models and models[old].spec.task != "Verdicts":
        raise InputError(
            f"JudgeModel {old} is an embedder, and a screen's weights suit no other. "
            f"Fit each screen anew: judgeguard tune --screen {new}"
        )
    if new not in models:
        raise InputError(f"there is no JudgeModel {new}; {home.how_to_add}, or use one of: {known}")
    if refusal := unusable(new, models[new], None):
        raise InputError(f"{refusal.message}, so it is not called; name an approved judge as NEW")
    named = any(policy.spec.model_name == old for policy in home.policies)
    if not (old in models or named or any(relies_on(binding, old) for binding in home.bindings)):
        raise InputError(f"there is no JudgeModel {old}, and no policy names it; there are: {known}")


def _chosen(home: Home, old: str, names: Sequence[str]) -> list[JudgePolicy]:
    users = sorted((policy for policy in home.policies if policy.spec.model_name == old), key=label)
    for name in names:
        if not any(name in (policy.name, label(policy)) for policy in users):
            known = ", ".join(sorted({policy.name for policy in users})) or "none"
            raise InputError(f"--policy: no JudgePolicy named {name} uses {old}; those that do: {known}")
    return [policy for policy in users if not names or policy.name in names or label(policy) in names]


def _cases(home: Home, policy: JudgePolicy) -> tuple[list[Case], str | None]:
    if policy.spec.evaluation is None:
        return [], "it has no cases; add spec.evaluation, or pass a file with --policy and --cases"
    try:
        cases = home.cases_of(policy, policy.spec.evaluation.cases)
    except JudgeguardError as error:
        return [], str(error)
    if missing := {"compliant", "violating"} - {case.expected for case in cases}:
        return [], f"it has no {' and no '.join(sorted(missing))} case; add cases of both classes"
    return cases, None
