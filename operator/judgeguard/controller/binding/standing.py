"""Whether a binding's pods enforce each mandate that selects its namespace, and if not, why."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from judgeguard.api import names
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.mandate import JudgeMandate
from judgeguard.api.resource import Finding
from judgeguard.api.status.binding import Coverage, MandateStanding
from judgeguard.controller.binding.census import Census, list_pods
from judgeguard.protocol.sidecar_config import ResolvedPolicy, SidecarConfig


class _Answer(NamedTuple):
    state: Coverage
    reason: str
    message: str


def standings(
    mandates: list[JudgeMandate], labels: dict[str, str], census: Census, config: SidecarConfig, now: datetime
) -> list[MandateStanding]:
    """`config` is what was published."""
    found = []
    for mandate in mandates:
        if exemption := mandate.exemption(census.binding.namespace, now):
            answer = _Answer("Exempt", "Exempt", f"Exempt until {exemption.until}: {exemption.reason}")
        else:
            answers = [*_of_namespace(labels, census), *_of_file(mandate, census, config), *_of_pods(census, config)]
            covered = _Answer(
                "Covered", "Enforced", " ".join(["It is enforced.", *_overridden(census.binding, config)])
            )
            answer = min(answers, key=lambda answer: answer.state != "Uncovered", default=covered)
        found.append(MandateStanding(name=mandate.name, **answer._asdict()))
    return found


def findings(found: list[MandateStanding]) -> list[Finding]:
    if not (uncovered := [each for each in found if each.state == "Uncovered"]):
        return []
    message = " ".join(f"JudgeMandate {each.name}: {each.message}" for each in uncovered)
    return [Finding("MandatesMet", False, uncovered[0].reason, message)]


def _of_namespace(labels: dict[str, str], census: Census) -> Iterator[_Answer]:
    if labels.get(names.INJECTION_LABEL) != "enabled":
        command = names.opt_in_command(census.binding.namespace)
        yield _Answer("Uncovered", "NamespaceNotEnabled", f"Pods in this namespace get no sidecar. Run: {command}")


def _of_file(mandate: JudgeMandate, census: Census, config: SidecarConfig) -> Iterator[_Answer]:
    if config.waiting:
        state: Coverage = "Uncovered" if census.binding.status.enforcing_since else "Pending"
        yield _Answer(state, "BindingNotServed", f"Its pods refuse all calls: {config.waiting}.")
        return
    served = {policy.name: policy for policy in config.policies}
    for active in (state for state in mandate.status.policies if state.active_digest):
        policy, source = served.get(active.name), config.mandates.get(active.name)
        if policy is None:
            yield _Answer("Pending", "Publishing", f"{active.name} is on its way to the pods.")
        elif source != mandate.name and policy.configuration.digest != active.active_digest:
            message = f"JudgeMandate {source} is older, and enforces another revision of {active.name}. Align the two."
            yield _Answer("Uncovered", "OtherRevision", message)
        else:
            yield from _of_judge(policy, census)
    if waiting := [entry.key for entry in mandate.spec.policies if not mandate.status.policy(entry.key).active_digest]:
        yield _Answer("Pending", "NoActiveRevision", f"{', '.join(waiting)} has not passed its gates yet.")


def _of_judge(policy: ResolvedPolicy, census: Census) -> Iterator[_Answer]:
    if policy.withdrawn:
        message = (
            f"JudgeModel {policy.model_name} is withdrawn, or not allowed here, so {policy.name} gets no verdicts."
        )
        yield _Answer("Uncovered", "JudgeNotAllowed", message)
        return
    reported = {(problem.reason, problem.about) for problem in census.problems()}
    key, secret = policy.credential_key, census.binding.spec.credentials_secret_ref
    if key and (secret is None or ("MissingCredential", key) in reported):
        place = f"Secret {secret.name}" if secret else "a Secret, and name that in the binding's credentialsSecretRef"
        message = f"{policy.name} needs the key {key}, and reaches no verdict without it. Put it in {place}."
        yield _Answer("Uncovered", "MissingCredential", message)
    if (identity := policy.workload_identity) and ("MissingCredential", policy.model_name) in reported:
        message = f"{policy.name} needs the pods' identity at {identity.provider}. See the binding's conditions."
        yield _Answer("Uncovered", "MissingCredential", message)
    for reason in ("JudgeUnavailable", "UnexpectedModel"):
        if (reason, policy.model_name) in reported:
            message = f"JudgeModel {policy.model_name} gives {policy.name} no verdicts. See the binding's conditions."
            yield _Answer("Uncovered", reason, message)


def _of_pods(census: Census, config: SidecarConfig) -> Iterator[_Answer]:
    if unguarded := census.unguarded:
        message = f"Calls from {list_pods(unguarded)} do not pass a sidecar. Recreate pods that no workload rolls."
        yield _Answer("Uncovered", "UnguardedPods", message)
    if too_old := census.too_old(config):
        message = f"The sidecar in {list_pods(too_old)} is too old. Recreate pods that no workload rolls."
        yield _Answer("Uncovered", "SidecarTooOld", message)
    serving = {uid for uid, report in census.reports.items() if report.config_id == config.id}
    if any(pod.sidecar_running and pod.uid not in serving for pod in census.guarded):
        yield _Answer("Pending", "Publishing", "Some pods have not yet reported the present configuration.")


def _overridden(binding: JudgeBinding, config: SidecarConfig) -> Iterator[str]:
    served = {upstream.name: upstream for upstream in config.upstreams}
    for asked in binding.spec.upstreams:
        given = served.get(asked.name, asked)
        if closed := [route for route in asked.unjudged_routes if route not in given.unjudged_routes]:
            yield f"The upstream {asked.name} keeps {len(closed)} of its unjudgedRoutes closed, such as {closed[0]}."
        if given.pre_check != asked.pre_check:
            yield f"The upstream {asked.name} is checked before the call."
    if config.blocked_turns != binding.spec.blocked_turns:
        yield "Blocked turns are replaced."
