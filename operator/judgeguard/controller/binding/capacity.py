"""Holds the candidates that no sidecar could serve. Unlike a gate, it needs all of a binding's policies at once."""

from judgeguard.api.binding import JudgeBinding
from judgeguard.api.resource import Health
from judgeguard.controller.binding.gates.candidate import Cause, Ruling
from judgeguard.controller.binding.gates.shadow import Shadowing
from judgeguard.protocol.sidecar_config import ResolvedPolicy, too_large

INVALID = Cause("Policy", "Stalled", "InvalidSpec")
TOO_LARGE = Cause("Size", "Stalled", "ConfigurationTooLarge")


def hold_unservable(binding: JudgeBinding, rulings: list[Ruling], active: list[ResolvedPolicy]) -> list[Ruling]:
    holds, served = {}, active
    # What is ready to be enforced gets room before what is only on trial.
    for candidate, hold in sorted(rulings, key=lambda ruling: ruling[1] is not None):
        if (policy := candidate.resolved) is None or policy.withdrawn:
            continue
        if problems := policy.configuration.problems():
            holds[policy.name] = INVALID.hold(" ".join(problems))
        elif candidate.is_new and (hold is None or isinstance(hold, Shadowing)):
            wanted = [*(other for other in served if hold or other.name != policy.name), policy]
            if problem := too_large(binding, wanted, before=(binding, served)):
                holds[policy.name] = TOO_LARGE.hold(problem)
            else:
                served = wanted
    return [(candidate, holds.get(candidate.entry.name, hold)) for candidate, hold in rulings]


def troubles(binding: JudgeBinding, policies: list[ResolvedPolicy]) -> list[Health]:
    """What admission would refuse today, in a binding that is stored already."""
    found = [INVALID.hold(problem).health for problem in binding.problems()]
    if problem := too_large(binding, policies):
        found.append(TOO_LARGE.hold(problem).health)
    return found
