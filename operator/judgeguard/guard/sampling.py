"""Which policies judge a call, and which candidates run beside them."""

import random

from judgeguard.guard.decision import Origin

# The default generator makes the records' ids, from which a caller could work out its next numbers.
_chance = random.SystemRandom().random


def draw(origin: Origin) -> None:
    """Once for a call, so that its Pre and Post go together. Nothing that the caller sends has a part in it."""
    plan = origin.plan
    if not plan.sampled and not plan.shadows:
        # A tool server's own stream is admitted again for each result, and may have met a spent budget before.
        origin.skips = {}
        return
    origin.skips = {rule.name: "NotSampled" for rule in plan.sampled if _chance() >= rule.settings.sample_rate}
    origin.shadows = [
        rule
        for rule in plan.shadows
        if rule.trial and rule.name not in origin.skips and _chance() < rule.trial.sample_rate
    ]
