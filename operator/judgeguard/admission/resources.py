"""Admission of Judgeguard's own kinds. Only a new violation is denied, so an old object can always be edited."""

from pydantic import ValidationError

from judgeguard import clock
from judgeguard.admission import changes, mandates, rights, suspensions
from judgeguard.admission.denial import Denied
from judgeguard.admission.lookup import Lookup
from judgeguard.api import names
from judgeguard.api.approval import JudgeApproval
from judgeguard.api.base import Json
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.errors import describe
from judgeguard.api.kinds import KINDS
from judgeguard.api.mandate import JudgeMandate
from judgeguard.api.model import JudgeModel
from judgeguard.api.policy import JudgePolicy
from judgeguard.api.rules import floors
from judgeguard.api.rules.allowlist import ModelReason, refuse_policy
from judgeguard.api.suspension import JudgeSuspension
from judgeguard.protocol.sidecar_config import ResolvedPolicy, too_large


class Resources:
    def __init__(self, lookup: Lookup, trusted_writers: list[str]) -> None:
        self._lookup = lookup
        self._trusted = trusted_writers

    def stamp(self, request: Json) -> Json:
        new, old, user = request["object"], request.get("oldObject"), request["userInfo"]["username"]
        if new["kind"] == "JudgeApproval":
            return changes.stamp_approval(new, old, user=user)
        if new["kind"] == "JudgeSuspension":
            return suspensions.stamp(new, old, user=user)
        restored = (
            old is None
            and user in self._trusted
            and names.CHANGED_BY_ANNOTATION in new["metadata"].get("annotations", {})
        )
        return new if restored else changes.stamp_policy(new, old, user=user, now=clock.now())

    async def validate(self, request: Json) -> list[str]:
        """Returns warnings, or raises Denied."""
        new, old, user = request["object"], request.get("oldObject"), request["userInfo"]
        if old and old["spec"] == new["spec"]:
            return []
        try:
            resource = KINDS[new["kind"]].from_stored(new)
        except ValidationError as error:
            raise Denied("; ".join(describe(error))) from error
        before = type(resource).from_stored(old) if old else None
        problems = resource.problems()
        if fresh := [problem for problem in problems if not before or problem not in before.problems()]:
            raise Denied(" ".join(fresh))
        if isinstance(resource, JudgePolicy) and isinstance(before, JudgePolicy | None):
            return await self._policy(resource, before, user)
        if isinstance(resource, JudgeBinding) and isinstance(before, JudgeBinding | None):
            return problems + await self._binding(resource, before, user)
        if isinstance(resource, JudgeMandate):
            return await mandates.mandate_warnings(self._lookup, resource)
        if isinstance(resource, JudgeSuspension) and user["username"] not in self._trusted:
            return await suspensions.check(resource, self._lookup, user=user["username"])
        if isinstance(resource, JudgeApproval) and user["username"] not in self._trusted:
            return await self._approval(resource, user["username"])
        return problems

    async def _approval(self, approval: JudgeApproval, user: str) -> list[str]:
        policy = approval.spec.policy
        revision = await self._lookup.revision(approval.namespace, policy, approval.spec.digest) if policy else None
        changes.check_approval(approval, revision, user=user)
        return [f"{policy} has no revision with this digest yet"] if policy and not revision else []

    async def _policy(self, policy: JudgePolicy, old: JudgePolicy | None, user: Json) -> list[str]:
        await self._require(list(rights.policy_needs(policy, old)), policy.namespace, user)
        labels = await self._lookup.namespace_labels(policy.namespace)
        refusal = refuse_policy(policy.spec, await self._lookup.models(), labels)
        if refusal is None:
            return []
        same_judge = old and old.spec.model_name == policy.spec.model_name
        same_models = same_judge and old and policy.spec.embedder_name in ("", old.spec.embedder_name)
        if same_models and (isinstance(refusal.reason, ModelReason) or refusal.message in policy.problems()):
            return [refusal.message]
        raise Denied(refusal.message)

    async def _binding(self, binding: JudgeBinding, old: JudgeBinding | None, user: Json) -> list[str]:
        namespace, rollout = binding.namespace, binding.spec.rollout
        models = await self._lookup.models()
        await self._require(list(rights.binding_needs(binding, old, models)), namespace, user)
        await self._check_size(binding, old, models)
        labels, warnings = await self._lookup.namespace_labels(namespace), []
        if labels.get(names.INJECTION_LABEL) != "enabled":
            warnings.append(f"pods here get no sidecar until you run: {names.opt_in_command(namespace)}")
        if floors.requires_evaluation(labels) and not rollout.require_evaluation:
            warnings.append(f"requireEvaluation is false, but the namespace's {names.REQUIRE_EVALUATION_LABEL} wins")
        if rollout.required_approvals < (floors.min_approvals(labels) or 0):
            warnings.append(
                f"the namespace's {names.MIN_APPROVALS_LABEL} asks for more than requiredApprovals, and wins"
            )
        return warnings + await mandates.binding_warnings(self._lookup, binding, labels)

    async def _check_size(self, binding: JudgeBinding, old: JudgeBinding | None, models: list[JudgeModel]) -> None:
        """With the policies that exist now. The controller holds one that comes later and does not fit."""
        judges = {model.name: model for model in models}
        unpinned = {entry.name for each in (binding, old) if each for entry in each.spec.policies if not entry.digest}
        resolved = {
            policy.name: ResolvedPolicy.of_policy(policy, judge, embedder)
            for policy in await self._lookup.policies(binding.namespace, unpinned)
            if (judge := judges.get(policy.spec.model_name)) or not policy.spec.judge
            if (embedder := judges.get(policy.spec.embedder_name)) or not policy.spec.screen
        }

        def listed(each: JudgeBinding) -> list[ResolvedPolicy]:
            return [resolved[entry.name] for entry in each.spec.policies if entry.name in resolved and not entry.digest]

        if problem := too_large(binding, listed(binding), before=(old, listed(old)) if old else None):
            raise Denied(problem)

    async def _require(self, needs: list[rights.Need], namespace: str, user: Json) -> None:
        for need in needs:
            if not any(
                [await self._lookup.may(user, permission | {"namespace": namespace}) for permission in need.permissions]
            ):
                raise Denied(need.message)
