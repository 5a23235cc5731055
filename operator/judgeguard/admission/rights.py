"""What a resource would have the operator do that its author might not be allowed to do."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from judgeguard.api.base import Json
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.model import JudgeModel
from judgeguard.api.policy import JudgePolicy

# Whoever can make a pod can mount any Secret or volume of the namespace in it.
CREATE_PODS: Json = {"verb": "create", "resource": "pods"}
# A pod can also run as any service account of the namespace. An identity has no one Secret that reading could prove.
_ANY_CREDENTIAL = [CREATE_PODS, {"verb": "get", "resource": "secrets"}]
_ANY_CREDENTIAL_IN_WORDS = "the right to create pods, or to read every Secret, here"


class Need(NamedTuple):
    """Any one of the permissions will do."""

    permissions: list[Json]
    message: str


def policy_needs(new: JudgePolicy, old: JudgePolicy | None) -> Iterator[Need]:
    if (claim := _claim(new)) and claim != _claim(old):
        message = (
            f"spec.evaluation.cases.volume: mounting {claim} needs the right to create pods here. Use a ConfigMap."
        )
        yield Need([CREATE_PODS], message)


def binding_needs(new: JudgeBinding, old: JudgeBinding | None, models: Iterable[JudgeModel]) -> Iterator[Need]:
    approved = [model for model in models if model.spec.approved]
    yield from _key_needs(new, old, approved)
    yield from _identity_needs(new, old, approved)
    account = new.spec.evaluation_service_account_name
    if account and account != (old and old.spec.evaluation_service_account_name):
        message = (
            f"spec.evaluationServiceAccountName: running Jobs as {account} needs {_ANY_CREDENTIAL_IN_WORDS}. "
            "Have someone with that right set it."
        )
        yield Need(_ANY_CREDENTIAL, message)


def _key_needs(new: JudgeBinding, old: JudgeBinding | None, approved: list[JudgeModel]) -> Iterator[Need]:
    """A key may go where it went before, or where the platform team sends a key of that name."""
    sanctioned = {(model.spec.credential_key, _origin(model.spec.endpoint)) for model in approved}
    for secret, key, origin in sorted(_key_routes(new) - _key_routes(old)):
        if (key, origin) not in sanctioned:
            message = (
                f"spec.upstreams: sending {key} to {origin} needs the right to read Secret {secret}. "
                "Have someone who can read it apply this upstream."
            )
            yield Need([{"verb": "get", "resource": "secrets", "name": secret}, CREATE_PODS], message)


def _identity_needs(new: JudgeBinding, old: JudgeBinding | None, approved: list[JudgeModel]) -> Iterator[Need]:
    """The same holds for a token. Each pod has its own, so under another selector every route is a new one."""
    allowed = {(model.spec.workload_identity, _origin(model.spec.endpoint)) for model in approved}
    if old and old.spec.pod_selector == new.spec.pod_selector:
        allowed |= {(upstream.workload_identity, _origin(upstream.url)) for upstream in old.spec.upstreams}
    for upstream in new.spec.upstreams:
        identity, origin = upstream.workload_identity, _origin(upstream.url)
        if identity and (identity, origin) not in allowed:
            message = (
                f"spec.upstreams: sending the {identity.provider} identity of the selected pods to {origin} needs "
                f"{_ANY_CREDENTIAL_IN_WORDS}. Have someone with that right apply this upstream and podSelector."
            )
            yield Need(_ANY_CREDENTIAL, message)


def _claim(policy: JudgePolicy | None) -> str | None:
    volume = policy.spec.evaluation.cases.volume if policy and policy.spec.evaluation else None
    return volume.claim_name if volume else None


def _key_routes(binding: JudgeBinding | None) -> set[tuple[str, str, str]]:
    if binding is None or binding.spec.credentials_secret_ref is None:
        return set()
    secret = binding.spec.credentials_secret_ref.name
    return {(secret, u.credential_key, _origin(u.url)) for u in binding.spec.upstreams if u.credential_key}


def _origin(url: str) -> str:
    return "/".join(url.split("/")[:3]).lower()
