"""What a binding's status shows of its book."""

from judgeguard.accounting import sidecar_states
from judgeguard.api.status.binding import JudgeBindingStatus


def shortened(status: JudgeBindingStatus) -> JudgeBindingStatus:
    """Given one with every sidecar."""
    listed = sidecar_states.listed(status.sidecars)
    unlisted = len({state.pod_uid for state in status.sidecars} - {state.pod_uid for state in listed})
    return status.model_copy(update={"sidecars": listed, "unlisted_sidecars": unlisted or None})


def with_summary(status: JudgeBindingStatus, of: JudgeBindingStatus) -> JudgeBindingStatus:
    """The parts that every report changes, and that are no reason to reconcile."""
    return status.model_copy(update={name: getattr(of, name) for name in ("usage", "sidecars", "unlisted_sidecars")})


def only_the_summary_differs(old: JudgeBindingStatus, new: JudgeBindingStatus) -> bool:
    return with_summary(old, new) == new
