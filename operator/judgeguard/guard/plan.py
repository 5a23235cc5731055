"""A configuration, with all that a call needs from it worked out once."""

import fnmatch
import json
import re
from collections.abc import Iterable

import orjson
from yarl import URL

from judgeguard.api.errors import InputError
from judgeguard.api.spec.guardrail import Scope, Stage
from judgeguard.api.spec.upstream import Upstream
from judgeguard.api.status.usage import Purpose
from judgeguard.guard.results import SeenResults
from judgeguard.protocol.sidecar_config import ResolvedPolicy, ShadowTrial, SidecarConfig
from judgeguard.wire.conversation import Kind


class Globs:
    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = [re.compile(fnmatch.translate(pattern)) for pattern in patterns]

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and any(pattern.match(name) for pattern in self._patterns)


class Rule:
    """One policy, as it is enforced or, with a `trial`, as it runs in shadow."""

    def __init__(self, policy: ResolvedPolicy, config: SidecarConfig, trial: ShadowTrial | None = None) -> None:
        self.policy = policy
        self.trial = trial
        self.name = policy.name
        self.settings = settings = policy.configuration
        self.digest = settings.digest
        self.purpose: Purpose = "evaluation" if config.traffic == "Evaluation" else "enforcement"
        if trial:
            self.purpose = "shadow"
        self.enabled = settings.enabled_for_evals or config.traffic != "Evaluation"
        # Only such a rule may delay or change traffic.
        self.blocks = self.enabled and settings.action.type != "Log" and not trial
        self.places: list[tuple[Scope, Stage]] = [
            (scope, stage) for scope in settings.scopes for stage in settings.stages()
        ]
        self.judge = {"name": policy.model_name, **settings.judge.to_json()}
        # Parameters may hold numbers that the records' encoder refuses.
        self.judge["parameters"] = orjson.Fragment(json.dumps(settings.judge.parameters))
        self._tools = Globs(settings.tools)

    def covers_tool(self, name: str | None) -> bool:
        """A tool whose name is not known may be any."""
        return not self._tools or not name or name in self._tools


class Target:
    def __init__(self, upstream: Upstream) -> None:
        self.name = upstream.name
        self.api = upstream.api
        try:
            self.url = str(URL(upstream.url))
        except ValueError as error:
            raise InputError(f"the url of the upstream {upstream.name} is not valid: {error}") from error
        self.credential_key = upstream.credential_key
        self.overlaps = upstream.pre_check == "DuringCall"
        self.models = Globs(upstream.allowed_models)
        self.unjudged = Globs("/" + route.lstrip("/") for route in upstream.unjudged_routes)


class Plan:
    def __init__(self, config: SidecarConfig) -> None:
        self.config = config
        self.full_audit = config.audit.content == "Full"
        self.active = [Rule(policy, config) for policy in config.policies]
        self.shadows = [Rule(trial.policy, config, trial) for trial in config.shadows if not trial.policy.withdrawn]
        self.rules = self.active + self.shadows
        self.sampled = [rule for rule in self.active if rule.settings.sample_rate < 1]
        self.targets = {upstream.name: Target(upstream) for upstream in config.upstreams}
        self.tool_rules = [rule for rule in self.rules if "Tool" in rule.settings.scopes]
        # An Agent or Llm rule at Pre is the only kind with nothing to judge in a reply.
        self.reply_rules = [rule for rule in self.rules if rule in self.tool_rules or rule.settings.stage != "Pre"]
        self.text_rules = [
            rule for rule in self.rules if rule.blocks and {("Llm", "Post"), ("Agent", "Post")} & set(rule.places)
        ]
        # Kept with the plan, as another plan's policies have seen none of them.
        self.results = SeenResults()
        self.window = _window(self.text_rules)
        self.held_kinds = self._held_kinds()

    def with_shadows(self, rules: list[Rule]) -> list[Rule]:
        """These active rules, and the candidates that are compared with them."""
        return rules + [shadow for shadow in self.shadows if any(rule.name == shadow.name for rule in rules)]

    def _held_kinds(self) -> set[Kind]:
        """From the first part of such a kind, a stream is held to its end."""
        if self.text_rules:
            return {"call", "result", "media", "unreadable"}
        stages = {stage for rule in self.tool_rules if rule.blocks for stage in rule.settings.stages()}
        kinds: dict[Stage, Kind] = {"Pre": "call", "Post": "result"}
        return {"unreadable", *(kinds[stage] for stage in stages)} if stages else set()


def _window(rules: list[Rule]) -> int | None:
    """Text goes out early only if every rule that could block it agrees. A reviewer must see a reply whole."""
    windows = [rule.settings.release_window or 0 if rule.settings.action.type == "Block" else 0 for rule in rules]
    return min(windows, default=0) or None
