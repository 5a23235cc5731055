"""A configuration, with all that a call needs from it worked out once."""

import json

import orjson

from judgeguard import clock
from judgeguard.api.spec.guardrail import Stage
from judgeguard.api.status.usage import Purpose
from judgeguard.guard.refusal_texts import RefusalTexts
from judgeguard.guard.tool_results import JudgedToolResults
from judgeguard.judge.detection import Detection
from judgeguard.protocol.sidecar_config import ResolvedPolicy, ShadowTrial, SidecarConfig, Suspension
from judgeguard.wire.conversation import PartKind


class ServedPolicy:
    """One policy, as it is enforced or, with a `trial`, as it runs in shadow."""

    def __init__(
        self,
        resolved: ResolvedPolicy,
        config: SidecarConfig,
        trial: ShadowTrial | None = None,
        suspension: Suspension | None = None,
    ) -> None:
        self.resolved = resolved
        self.suspension = suspension
        self.trial = trial
        self.name = resolved.name
        self.settings = settings = resolved.configuration
        self.digest = settings.digest
        self.mandate = config.mandates.get(self.name)
        # It is the binding that calls its traffic an evaluation, so a mandate takes no notice.
        evaluating = config.traffic == "Evaluation" and not self.mandate
        self.purpose: Purpose = "evaluation" if evaluating else "enforcement"
        if trial:
            self.purpose = "shadow"
        self.enabled = settings.enabled_for_evals or not evaluating
        # Only such a policy may delay or change traffic.
        self.blocks = self.enabled and settings.action.type != "Log" and not trial and not suspension
        # A spent budget may refuse a call in a mandated policy's place, but never lets one past it.
        refuses = self.blocks and config.budget is not None and config.budget.on_exhausted == "Block"
        self.budgeted = refuses or not self.mandate
        # Embedding comes first, since the last place stands for the policy in a reply.
        self.places = sorted(settings.places(), key=lambda place: place[0] != "Embedding")
        # An Agent or Llm policy at Pre is the only kind with nothing to judge in a model's reply.
        self.reads_replies = any(scope == "Tool" or stage == "Post" for scope, stage in self.places)
        # What each of its judge's requests repeats: the rule, the examples and the parameters.
        self.prompt_bytes = len(json.dumps(settings.model_copy(update={"screen": None}).to_json()))
        self.judge = settings.judge and {"name": resolved.model_name, **settings.judge.to_json()}
        if self.judge and settings.judge:
            # Parameters may hold numbers that the records' encoder refuses.
            self.judge["parameters"] = orjson.Fragment(json.dumps(settings.judge.parameters))


class Plan:
    def __init__(self, config: SidecarConfig) -> None:
        self.config = config
        self.full_audit = config.audit.content == "Full"
        # Whether any record holds its text.
        self.keeps_texts = config.audit.content != "Hash"
        suspended = {each.policy: each for each in config.suspensions if each.until > clock.now()}
        # When a suspension ends, and this plan must be made anew.
        self.lapses = min((each.until for each in suspended.values()), default=None)
        self.active = [ServedPolicy(policy, config, None, suspended.get(policy.name)) for policy in config.policies]
        self.shadows = [
            ServedPolicy(trial.policy, config, trial) for trial in config.shadows if not trial.policy.withdrawn
        ]
        self.policies = self.active + self.shadows
        self.masks = [policy for policy in self.active if policy.blocks and policy.settings.action.type == "Mask"]
        self.mask_trials = [shadow for shadow in self.shadows if any(_stands_in(shadow, mask) for mask in self.masks)]
        self.detectors = {
            policy: Detection().load(detect)
            for policy in self.masks + self.mask_trials
            if (detect := policy.settings.detect)
        }
        self.mask_trials = [trial for trial in self.mask_trials if not isinstance(self.detectors[trial], ValueError)]
        # A binding's own mask could otherwise break up a match, and so get the rest of it past a mandated policy.
        mandated = (policy.settings.detect for policy in self.active if policy.mandate and policy not in self.masks)
        loaded = (Detection().load(detect) for detect in mandated if detect and self.masks)
        self.kept_whole = [detector for detector in loaded if not isinstance(detector, ValueError)]
        self.masked_places = {place for policy in self.masks for place in policy.places}
        self.masks_replies = any(policy.reads_replies for policy in self.masks)
        # The others, which are given the masked text.
        self.checking = [policy for policy in self.policies if policy not in self.masks + self.mask_trials]
        self.sampled = [policy for policy in self.active if policy.settings.sample_rate < 1]
        self.tool_policies = [policy for policy in self.checking if "Tool" in policy.settings.scopes]
        self.embedding_policies = [policy for policy in self.checking if ("Embedding", "Pre") in policy.places]
        self.model_policies = [policy for policy in self.checking if policy.settings.first_scope() != "Embedding"]
        self.reply_policies = [policy for policy in self.model_policies if policy.reads_replies]
        self.text_policies = [
            policy
            for policy in self.checking
            if policy.blocks and {("Llm", "Post"), ("Agent", "Post")} & set(policy.places)
        ]
        # Kept with the plan, as another plan's policies have seen none of them.
        self.tool_results = JudgedToolResults()
        self.blocking = {policy.name: policy for policy in self.checking if policy.blocks}
        self.refusals = RefusalTexts(policy.resolved for policy in self.blocking.values())
        self.replaces_turns = bool(self.blocking) and config.blocked_turns == "Replace"
        self.window = _window(self.text_policies)
        self.held_kinds = self._held_kinds()

    def with_shadows(self, policies: list[ServedPolicy]) -> list[ServedPolicy]:
        """These active policies, and the candidates that are compared with them."""
        return policies + [shadow for shadow in self.shadows if any(policy.name == shadow.name for policy in policies)]

    def _held_kinds(self) -> set[PartKind]:
        """From the first part of such a kind, a stream is held to its end."""
        if self.text_policies:
            return {"call", "result", "media", "unreadable"}
        stages = {stage for policy in self.tool_policies if policy.blocks for stage in policy.settings.stages()}
        kinds: dict[Stage, PartKind] = {"Pre": "call", "Post": "result"}
        return {"unreadable", *(kinds[stage] for stage in stages)} if stages else set()


def _stands_in(candidate: ServedPolicy, mask: ServedPolicy) -> bool:
    """Whether the candidate reads the text beside that active revision, before it is masked. No judge may."""
    fits = candidate.name == mask.name and set(candidate.places) <= set(mask.places)
    return fits and candidate.enabled and candidate.settings.judge is None


def _window(policies: list[ServedPolicy]) -> int | None:
    """Text goes out early only if every policy that could block it agrees. A reviewer must see a reply whole."""
    windows = [
        policy.settings.release_window or 0 if policy.settings.action.type == "Block" else 0 for policy in policies
    ]
    return min(windows, default=0) or None
