"""Every kind that Judgeguard defines."""

from judgeguard.api.approval import JudgeApproval
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.ledger import JudgeLedger
from judgeguard.api.mandate import JudgeMandate
from judgeguard.api.model import JudgeModel
from judgeguard.api.policy import JudgePolicy
from judgeguard.api.resource import Resource
from judgeguard.api.revision import JudgeRevision
from judgeguard.api.suspension import JudgeSuspension

KINDS: dict[str, type[Resource]] = {
    kind.__name__: kind
    for kind in (
        JudgeModel,
        JudgePolicy,
        JudgeBinding,
        JudgeRevision,
        JudgeApproval,
        JudgeSuspension,
        JudgeMandate,
        JudgeLedger,
    )
}
