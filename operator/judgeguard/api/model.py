"""JudgeModel: the platform team's allowlist of judges."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from judgeguard.api.base import BaseUrl, DataKey, Json, Spec, rule, url_problems
from judgeguard.api.resource import MESSAGE, READY, Column, Resource, Status
from judgeguard.api.spec.identity import KEY_OR_IDENTITY, KEY_OR_IDENTITY_RULE, WorkloadIdentity
from judgeguard.api.spec.selector import Selector

JudgeApi = Literal["OpenAI", "AzureOpenAI", "Anthropic", "Bedrock", "Gemini"]
# Those that give logprobs, which a question needs.
LOGPROB_APIS: set[JudgeApi] = {"OpenAI", "AzureOpenAI", "Gemini"}
ModelTask = Literal["Verdicts", "Embeddings"]
AZURE_API_VERSION = "2024-10-21"
# A sidecar's JSON parser gives up on the whole file at 200 levels.
MAX_NESTING = 100
_AZURE = "deployment is required when api is AzureOpenAI: set it to the Azure deployment's name"
_NO_EMBEDDINGS = "the Anthropic API gives no embeddings: set api to one that does, such as OpenAI"


class UnitRates(Spec):
    per_call: float = Field(default=1, ge=0, le=1e6, description="Units for each step of a call.")
    tokens_per_step: int | None = Field(
        default=None, ge=1, description="Tokens in one step. Unset, every call is one step."
    )
    per_thousand_input_tokens: float = Field(default=0, ge=0, le=1e6, description="Units for 1,000 input tokens.")
    per_thousand_output_tokens: float = Field(default=0, ge=0, le=1e6, description="Units for 1,000 output tokens.")


class JudgeIdentity(Spec):
    """All that makes one judge decide differently from another. It is part of the digest."""

    api: JudgeApi = Field(default="OpenAI", description="The judge's API. OpenAI covers compatible servers.")
    endpoint: BaseUrl = Field(description="The API's base URL, as its SDK takes it.")
    model: str = Field(min_length=1, max_length=256, description="The model to ask for.")
    deployment: str | None = Field(
        default=None, min_length=1, max_length=256, description="Names the deployment. For Azure, the one to call."
    )
    expected_model: str | None = Field(
        default=None, min_length=1, max_length=256, description="A reply that names another model is a judge error."
    )
    parameters: dict[str, Any] = Field(default={}, description="Sent as given in every request, such as temperature.")
    azure_api_version: str | None = Field(
        default=None, pattern=r"^[-0-9a-z]+$", max_length=32, description="Azure's api-version; 2024-10-21 if unset."
    )
    structured_output: bool = Field(
        default=True, description="Hold the judge to the verdict's JSON schema. Turn off for servers that refuse it."
    )

    cel_rules: ClassVar[list[Json]] = [rule("self.api != 'AzureOpenAI' || has(self.deployment)", _AZURE, ".deployment")]

    @model_validator(mode="after")
    def _azure_names_deployment(self) -> Self:
        if self.api == "AzureOpenAI" and not self.deployment:
            raise ValueError(_AZURE)
        return self

    def problems(self) -> list[str]:
        deep = [f"spec.parameters: nest at most {MAX_NESTING} levels."] if _depth(self.parameters) > MAX_NESTING else []
        return url_problems("spec.endpoint", self.endpoint) + deep


def _depth(value: Any) -> int:
    items = list(value.values()) if isinstance(value, dict) else value
    return 1 + max(map(_depth, items), default=0) if isinstance(items, list) else 0


def _immutable(field: str) -> Json:
    same = f"has(self.{field}) == has(oldSelf.{field}) && (!has(self.{field}) || self.{field} == oldSelf.{field})"
    return rule(same, f"{field} is immutable: add another JudgeModel and point the policy at it", f".{field}")


class JudgeModelSpec(JudgeIdentity):
    approved: bool = Field(description="Whether policies may use it. False withdraws it from running pods too.")
    task: ModelTask = Field(default="Verdicts", description="Verdicts for a judge; Embeddings for a screen's model.")
    credential_key: DataKey | None = Field(default=None, description="The key of the binding's Secret to call it with.")
    workload_identity: WorkloadIdentity | None = Field(
        default=None, alias="identity", description="Call it as the pod's workload identity, in place of a key."
    )
    namespace_selector: Selector = Field(default=Selector(), description="Where it may be used. Empty means anywhere.")
    units: UnitRates = Field(default=UnitRates(), description="What a call costs.")

    cel_rules: ClassVar[list[Json]] = [
        *JudgeIdentity.cel_rules,
        *(_immutable(str(field.alias)) for field in JudgeIdentity.model_fields.values()),
        _immutable("task"),
        KEY_OR_IDENTITY_RULE,
        rule("self.task != 'Embeddings' || self.api != 'Anthropic'", _NO_EMBEDDINGS, ".api"),
    ]

    @model_validator(mode="after")
    def _api_has_the_task(self) -> Self:
        if self.task == "Embeddings" and self.api == "Anthropic":
            raise ValueError(_NO_EMBEDDINGS)
        return self

    @model_validator(mode="after")
    def _key_or_identity(self) -> Self:
        if self.credential_key and self.workload_identity:
            raise ValueError(KEY_OR_IDENTITY)
        return self

    def identity(self) -> JudgeIdentity:
        fields = {name: getattr(self, name) for name in JudgeIdentity.model_fields}
        version = None if self.azure_api_version == AZURE_API_VERSION else self.azure_api_version
        return JudgeIdentity.model_validate(
            fields | {"endpoint": self.endpoint.rstrip("/"), "azure_api_version": version}
        )


class JudgeModelStatus(Status):
    used_by: list[str] = Field(default=[], description="Up to 100 policies that name it or whose revision uses it.")


class JudgeModel(Resource):
    """A judge that policies may use, and what it costs."""

    plural = "judgemodels"
    short_name = "jm"
    namespaced = False
    columns: ClassVar[list[Column]] = [
        Column("Approved", ".spec.approved", "boolean"),
        Column("API", ".spec.api"),
        Column("Model", ".spec.model"),
        Column("Task", ".spec.task", wide=True),
        Column("Endpoint", ".spec.endpoint", wide=True),
        READY,
        MESSAGE,
    ]

    kind: Literal["JudgeModel"] = "JudgeModel"
    spec: JudgeModelSpec = Field(description="The judge. Its identity cannot be edited.")
    status: JudgeModelStatus = Field(default=JudgeModelStatus(), description="Who uses it.")

    def problems(self) -> list[str]:
        return self.spec.problems()
