"""What is wrong that only a sidecar can see. Each problem keeps its words for as long as it lasts."""

import logging
from collections.abc import Callable

from judgeguard.api.spec.identity import WorkloadIdentity
from judgeguard.api.status.usage import Problem
from judgeguard.guard.decision import Decision
from judgeguard.judge.credentials import Credentials, usable
from judgeguard.judge.identity.signer import Signer
from judgeguard.protocol.record import DecisionRecord, ScreenRecord
from judgeguard.protocol.sidecar_config import SidecarConfig

MAX_REPORTED = 20
log = logging.getLogger(__name__)


def missing_keys(config: SidecarConfig, credentials: Credentials) -> dict[str, str]:
    """Each key that is needed and not there, with what needs it."""
    needed = {upstream.credential_key: f"the upstream {upstream.name}" for upstream in config.upstreams}
    needed |= {key: f"JudgeModel {name}" for policy in config.policies for key, name in policy.needed_keys().items()}
    needed |= {config.audit.user_hash_key: "audit.userHashKey"}
    return {key: user for key, user in needed.items() if key and not usable(credentials(key))}


def tend_identities(config: SidecarConfig) -> dict[str, Problem]:
    """Has each token that is needed fetched or renewed ahead of the calls. Says why for each that there is none of."""
    needed: list[tuple[str, str | None, WorkloadIdentity | None]] = [
        (f"The upstream {each.name}", None, each.workload_identity) for each in config.upstreams
    ]
    for policy in config.policies:
        needed += [(f"JudgeModel {name}", name, identity) for name, identity in policy.needed_identities().items()]
    return {
        user: Problem(reason="MissingCredential", message=f"{fault}.", about=model)
        for user, model, identity in needed
        if identity and (fault := Signer(identity, user).tend())
    }


class Problems:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._current: dict[tuple[str, str], Problem] = {}
        # The keys and judges of mandated policies. Other problems must not crowd theirs out of a report.
        self._mandated: set[str] = set()

    def current(self) -> list[Problem]:
        keys = sorted(self._current, key=lambda key: (self._current[key].about not in self._mandated, key))
        return [self._current[key] for key in keys[:MAX_REPORTED]]

    def configuration(self, fault: str | None) -> None:
        message = f"The sidecar keeps its last good configuration, if it has one: {fault}"[:1000]
        self._set(("configuration", ""), Problem(reason="InvalidConfiguration", message=message) if fault else None)

    def review(self, config: SidecarConfig, credentials: Credentials) -> None:
        """Looks for missing keys and tokens, and forgets the judges that are no longer called."""
        missing, tokenless = missing_keys(config, credentials), tend_identities(config)
        mandated = [policy for policy in config.policies if policy.name in config.mandates]
        self._mandated = {name for policy in mandated for name in (policy.credential_key, policy.model_name) if name}
        live = {"key": set(missing), "judge": {policy.model_name for policy in config.policies if not policy.withdrawn}}
        live["embedder"] = {embedder.name for policy in config.policies if (embedder := policy.live_embedder)}
        live["identity"] = set(tokenless)
        for kind, name in list(self._current):
            if kind in live and name not in live[kind]:
                self._set((kind, name), None)
        for key, user in missing.items():
            message = (
                f"The key {key}, which {user} needs, is missing or is not one line of ASCII: "
                "set it in the Secret that the binding's credentialsSecretRef names."
            )
            self._set(("key", key), Problem(reason="MissingCredential", message=message, about=key))
        for user, problem in tokenless.items():
            self._set(("identity", user), problem)

    def notice(self, decision: Decision, record: DecisionRecord) -> None:
        # A candidate's errors count against its trial, and are no fault of what is enforced.
        if decision.check.policy.trial:
            return
        if "screen" in record:
            self._notice_screen(record["screen"])
        # What a detector or a screen decides says nothing of the judge's health.
        if record.get("decidedBy") in ("detector", "screen"):
            return
        policy, kind = decision.check.policy.resolved, record.get("errorKind")
        key = "judge", policy.model_name
        if kind == "UnexpectedModel":
            message = (
                f"JudgeModel {policy.model_name} replies as another model than its expectedModel, "
                f"{policy.configuration.asked_judge.expected_model}: restore the deployment, or add a JudgeModel for "
                "the new model and point the policy at it."
            )
            self._set(key, Problem(reason="UnexpectedModel", message=message, about=policy.model_name))
        elif kind in ("Unavailable", "Timeout", "Refused"):
            message = (
                f"JudgeModel {policy.model_name} gives no verdicts: check its endpoint, key and quota. "
                "The `error` of the decision records says more."
            )
            self._set(key, Problem(reason="JudgeUnavailable", message=message, about=policy.model_name))
        elif self._current and record["outcome"] in ("passed", "violated") and not record["cached"]:
            self._set(key, None)

    def _notice_screen(self, screen: ScreenRecord) -> None:
        key = "embedder", screen["name"]
        if "error" in screen:
            message = (
                f"JudgeModel {screen['name']} gives no usable embeddings, so the judge gets every text: check its "
                "endpoint, key and quota. The `screen.error` of the decision records says more."
            )
            self._set(key, Problem(reason="JudgeUnavailable", message=message))
        elif screen["calls"] and "chance" in screen:
            self._set(key, None)

    def _set(self, key: tuple[str, str], problem: Problem | None) -> None:
        known = self._current.get(key)
        if problem == known:
            return
        if problem:
            self._current[key] = problem
            log.warning("%s: %s", problem.reason, problem.message)
        else:
            log.info("resolved: %s %s", self._current.pop(key).reason, key[1])
        self._on_change()
