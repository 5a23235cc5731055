"""JudgeApproval: one person's word that one revision of a policy may be enforced, or one edit of a binding made."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from judgeguard.api.base import Digest, Json, Name, Spec, rule
from judgeguard.api.resource import Column, Resource

_SUBJECT = "set policy or binding, and not both"


class JudgeApprovalSpec(Spec):
    policy: Name | None = Field(default=None, description="A JudgePolicy in the approval's namespace.")
    binding: Name | None = Field(
        default=None, description="In place of a policy: a JudgeBinding there, which is to be weakened or deleted."
    )
    digest: Digest = Field(description="The policy's revision or the binding's edit that is approved, and no other.")
    comment: str | None = Field(default=None, max_length=2000, description="Why, or a link to the review.")
    approver: str | None = Field(
        default=None, max_length=1024, description="Who made it. Leave it out: admission sets it from the request."
    )

    cel_rules: ClassVar[list[Json]] = [
        rule("self == oldSelf", "a JudgeApproval cannot be edited: delete it to withdraw it, or make another"),
        rule("has(self.policy) != has(self.binding)", _SUBJECT),
    ]

    @model_validator(mode="after")
    def _has_one_subject(self) -> Self:
        if (self.policy is None) == (self.binding is None):
            raise ValueError(_SUBJECT)
        return self


class JudgeApproval(Resource):
    """Approves one revision of a policy, or one edit of a protected binding, in the name of whoever creates it."""

    plural = "judgeapprovals"
    short_name = "ja"
    max_name = 253
    columns: ClassVar[list[Column]] = [
        Column("Policy", ".spec.policy"),
        Column("Approver", ".spec.approver"),
        Column("Digest", ".spec.digest"),
        Column("Binding", ".spec.binding"),
    ]

    kind: Literal["JudgeApproval"] = "JudgeApproval"
    spec: JudgeApprovalSpec = Field(description="What is approved, and by whom.")
