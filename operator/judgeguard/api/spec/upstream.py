"""The parts of a binding that the sidecar reads as they are."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from judgeguard.api.base import BaseUrl, DataKey, Json, Spec, rule, url_problems
from judgeguard.api.spec.identity import KEY_OR_IDENTITY, KEY_OR_IDENTITY_RULE, WorkloadIdentity

UpstreamApi = Literal["OpenAI", "AzureOpenAI", "Anthropic", "Bedrock", "Gemini", "MCP"]
Glob = Annotated[str, Field(min_length=1, max_length=256)]
_RESERVED = "the name v1 is taken by the sidecar's own routes: choose another"
_TOOLS_ACT = "a tool acts when it is called, so an MCP upstream is checked before the call: remove preCheck"


class Upstream(Spec):
    name: str = Field(
        max_length=63,
        pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$",
        description="The first segment of the path at which the sidecar offers it.",
    )
    api: UpstreamApi = Field(default="OpenAI", description="The API that it speaks.")
    url: BaseUrl = Field(description="Its base URL, as its SDK takes it.")
    credential_key: DataKey | None = Field(
        default=None, description="The key of the binding's Secret to call it with. Unset, the caller's is relayed."
    )
    workload_identity: WorkloadIdentity | None = Field(
        default=None, alias="identity", description="Call it as the pod's workload identity, in place of a key."
    )
    allowed_models: list[Glob] = Field(
        default=[], max_length=256, description="Names or globs of the models that the agent may call. Empty means any."
    )
    unjudged_routes: list[Glob] = Field(
        default=[],
        max_length=64,
        description="Globs of paths, such as /files/*, that the sidecar does not judge but lets through and records.",
    )
    pre_check: Literal["BeforeCall", "DuringCall"] = Field(
        default="BeforeCall",
        description="When a model request is judged. DuringCall saves the judge's time and releases nothing before "
        "the verdict, but the provider sees, and may bill, a prompt that is then blocked. Not for MCP.",
    )

    cel_rules: ClassVar[list[Json]] = [
        rule("self.name != 'v1'", _RESERVED, ".name"),
        rule("self.api != 'MCP' || self.preCheck == 'BeforeCall'", _TOOLS_ACT, ".preCheck"),
        KEY_OR_IDENTITY_RULE,
    ]

    @model_validator(mode="after")
    def _name_is_free(self) -> Self:
        if self.name == "v1":
            raise ValueError(_RESERVED)
        return self

    @model_validator(mode="after")
    def _tools_wait(self) -> Self:
        if self.api == "MCP" and self.pre_check != "BeforeCall":
            raise ValueError(_TOOLS_ACT)
        return self

    @model_validator(mode="after")
    def _key_or_identity(self) -> Self:
        if self.credential_key and self.workload_identity:
            raise ValueError(KEY_OR_IDENTITY)
        return self

    @property
    def in_custody(self) -> bool:
        """Whether the sidecar authorises its calls, so that the caller needs no credential."""
        return bool(self.credential_key or self.workload_identity)

    def problems(self) -> list[str]:
        return url_problems(f"spec.upstreams: the url of the upstream {self.name}", self.url)


class Audit(Spec):
    content: Literal["Hash", "Violations", "Full"] = Field(
        default="Hash", description="Which decision records hold the judged text and the reason: none, violations, all."
    )
    user_hash_key: DataKey | None = Field(
        default=None, description="The key of the binding's Secret to hash end users' ids with. Unset, none is kept."
    )


Traffic = Literal["Production", "Evaluation"]
BlockedTurnHandling = Literal["Replace", "Keep"]
