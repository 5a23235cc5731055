"""What a binding's status shows of its book."""

from judgeguard.accounting import sidecar_states
from judgeguard.api.status.binding import JudgeBindingStatus


def shortened(status: JudgeBindingStatus) -> JudgeBindingStatus:
    """Given one with every sidecar."""
    listed = sidecar_states.listed(status.sidecars)
    unlisted = len({state.pod_uid for state in status.sidecars} - {state.pod_uid for state in listed})
    return status.model_copy(update={"sidecars": listed, "unlisted_sidecars": unlisted or None})


def can_wait(old: JudgeBindingStatus, new: JudgeBindingStatus) -> bool:
    """Whether all that has changed is the summary of one period."""
    same_period = old.usage and new.usage and old.usage.as_of and old.usage.period == new.usage.period
    return bool(same_period) and old.with_summary(new) == new


def is_behind(old: JudgeBindingStatus, new: JudgeBindingStatus) -> bool:
    def gist(status: JudgeBindingStatus) -> object:
        return status.usage and (status.usage.breakdown, status.usage.agent), status.sidecars, status.unlisted_sidecars

    return gist(old) != gist(new)
