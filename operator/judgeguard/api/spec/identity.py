"""`identity`: calling with the pod's workload identity, in place of a key."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from judgeguard.api.base import Json, Spec, rule

IdentityProvider = Literal["AWS", "Azure", "Google"]
KEY_OR_IDENTITY = "set credentialKey or identity, not both: remove one"
KEY_OR_IDENTITY_RULE = rule("!has(self.credentialKey) || !has(self.identity)", KEY_OR_IDENTITY, ".identity")
_SIGNS = "region and service are for the provider AWS: remove them"
_SCOPED = "scope is for the providers Azure and Google: remove it"


class WorkloadIdentity(Spec):
    provider: IdentityProvider = Field(description="The cloud that gives the pod its identity.")
    region: str | None = Field(
        default=None,
        max_length=32,
        pattern=r"^[a-z][-a-z0-9]*$",
        description="AWS: the region to sign for. Unset, the one in the URL's host, or else the pod's AWS_REGION.",
    )
    service: str | None = Field(
        default=None,
        max_length=64,
        pattern=r"^[a-z][-a-z0-9]*$",
        description="AWS: the service to sign for; bedrock if unset.",
    )
    scope: str | None = Field(
        default=None,
        max_length=256,
        pattern=r"^[-a-zA-Z0-9_.:/]+$",
        description="Azure and Google: the token's OAuth scope. Unset, Azure OpenAI's, or Google's cloud-platform.",
    )

    cel_rules: ClassVar[list[Json]] = [
        rule("self.provider == 'AWS' || !(has(self.region) || has(self.service))", _SIGNS),
        rule("self.provider != 'AWS' || !has(self.scope)", _SCOPED, ".scope"),
    ]

    @model_validator(mode="after")
    def _fields_suit_the_provider(self) -> Self:
        if self.provider != "AWS" and (self.region or self.service):
            raise ValueError(_SIGNS)
        if self.provider == "AWS" and self.scope:
            raise ValueError(_SCOPED)
        return self
