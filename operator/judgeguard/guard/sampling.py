"""Which policies judge a call, and which candidates run beside them."""

import random
from collections.abc import Iterable

from judgeguard.guard.decision import GuardedCall
from judgeguard.guard.plan import ServedPolicy

# The default generator makes the records' ids, from which a caller could work out its next numbers.
_chance = random.SystemRandom().random


def draw(call: GuardedCall) -> None:
    """Once for a call, so that its Pre and Post go together. Nothing that the caller sends has a part in it."""
    plan = call.plan
    if not plan.sampled and not plan.shadows:
        # A tool server's own stream is admitted again for each result, and may have met a spent budget before.
        call.skips = {}
        return
    call.skips = {policy.name: "NotSampled" for policy in plan.sampled if _chance() >= policy.settings.sample_rate}
    call.shadows = drawn(policy for policy in plan.shadows if policy.name not in call.skips)


def drawn(candidates: Iterable[ServedPolicy]) -> list[ServedPolicy]:
    return [policy for policy in candidates if policy.trial and _chance() < policy.trial.sample_rate]
