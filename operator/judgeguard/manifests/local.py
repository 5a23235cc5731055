"""What admission would say of manifests, and what a sidecar would get from them, with no cluster and no gates."""

from collections.abc import Sequence
from contextlib import suppress

from judgeguard.api.binding import JudgeBinding, PolicyEntry
from judgeguard.api.errors import InputError
from judgeguard.evaluation.cases.sources import cases_in_manifests
from judgeguard.manifests.reading import Manifests, load
from judgeguard.protocol.sidecar_config import ResolvedPolicy, SidecarConfig, too_large


def validate(files: Sequence[str]) -> Manifests:
    """Raises one InputError that lists all that admission would deny."""
    loaded, problems = load(files), []
    if not loaded.resources:
        raise InputError(f"{', '.join(files)}: found no Judgeguard resource; check the path and each apiVersion")
    for policy in loaded.policies:
        try:
            loaded.resolve(policy)
            cases_in_manifests(policy, loaded.config_maps)
        except InputError as error:
            problems.append(str(error))
    for each in (*loaded.models, *loaded.bindings, *loaded.suspensions):
        problems += [f"{loaded.where(each)}: {problem}" for problem in each.problems()]
    problems += [f"{loaded.where(each)}: {size}" for each in loaded.bindings if (size := _too_large(loaded, each))]
    if problems:
        raise InputError("\n".join(problems))
    return loaded


def _choose_binding(loaded: Manifests, name: str | None) -> JudgeBinding | None:
    labelled = {f"{binding.namespace}/{binding.name}".lstrip("/"): binding for binding in loaded.bindings}
    chosen = [binding for label, binding in labelled.items() if name in (None, label, binding.name)]
    if len(chosen) > 1:
        raise InputError(f"the files hold several JudgeBindings: choose with --binding from {', '.join(labelled)}")
    if name and not chosen:
        raise InputError(f"--binding: the files hold no JudgeBinding {name}; they hold {', '.join(labelled) or 'none'}")
    return chosen[0] if chosen else None


def read_sidecar_config(files: Sequence[str], name: str | None) -> tuple[JudgeBinding | None, SidecarConfig]:
    """With no binding, every policy applies."""
    loaded = load(files)
    if binding := _choose_binding(loaded, name):
        return binding, _bound(loaded, binding)
    if not loaded.policies:
        raise InputError("found no JudgePolicy or JudgeBinding: check the paths given to -f, and each apiVersion")
    return None, SidecarConfig(binding="", policies=[loaded.resolve(policy) for policy in loaded.policies])


def _bound(loaded: Manifests, binding: JudgeBinding) -> SidecarConfig:
    if found := binding.problems():
        raise InputError(f"{loaded.where(binding)}: {' '.join(found)}")
    return SidecarConfig.of(binding, [_policy(loaded, binding, entry) for entry in binding.spec.policies])


def _too_large(loaded: Manifests, binding: JudgeBinding) -> str | None:
    policies = []
    for entry in binding.spec.policies:
        # A binding's policies may be kept elsewhere.
        with suppress(InputError):
            policies.append(_policy(loaded, binding, entry))
    return too_large(binding, policies)


def _policy(loaded: Manifests, binding: JudgeBinding, entry: PolicyEntry) -> ResolvedPolicy:
    # A manifest with no namespace takes the one that it is applied in, which may be any.
    named = [policy for policy in loaded.policies if policy.name == entry.name]
    found = [policy for policy in named if policy.namespace == binding.namespace] or [
        policy for policy in named if not policy.namespace or not binding.namespace
    ]
    if len(found) != 1:
        raise InputError(
            f"{loaded.where(binding)}: spec.policies: the files must hold one JudgePolicy {entry.name} in its "
            "namespace; pass its manifest with -f"
        )
    resolved = loaded.resolve(found[0])
    if entry.digest not in (None, digest := resolved.configuration.digest):
        raise InputError(
            f"{loaded.where(binding)}: spec.policies: {entry.name} is pinned to {entry.digest}, but the files give "
            f"{digest}; remove the pin, or pass that revision's manifests"
        )
    return resolved
