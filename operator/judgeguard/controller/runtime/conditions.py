"""Conditions as kstatus reads them: Ready, with Reconciling or Stalled beside it but never both."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal, NamedTuple

from judgeguard import clock
from judgeguard.api.resource import Condition, Finding, Health, Status
from judgeguard.api.status.reasons import Reason

MAX_MESSAGE = 4000


class News(NamedTuple):
    reason: str
    message: str
    alarming: bool


def worst(healths: Iterable[Health]) -> Health:
    """The gravest state, with the messages of all that share it."""
    ranked = sorted(healths, key=lambda health: ("Stalled", "Reconciling", "Ready").index(health.state))
    return ranked[0]._replace(message=" ".join(h.message for h in ranked if h.state == ranked[0].state))


def conditions(
    old: Status, health: Health, others: Iterable[Finding] = (), *, generation: int, now: datetime
) -> list[Condition]:
    findings = [Finding("Ready", health.state == "Ready", health.reason, health.message)]
    if health.state != "Ready":
        findings.append(Finding(health.state, True, health.reason, health.message))
    return [_condition(old, finding, generation, now) for finding in (*findings, *others)]


def _condition(old: Status, finding: Finding, generation: int, now: datetime) -> Condition:
    status: Literal["True", "False"] = "True" if finding.holds else "False"
    before = old.condition(finding.type)
    return Condition(
        type=finding.type,
        status=status,
        reason=finding.reason,
        message=finding.message[:MAX_MESSAGE],
        last_transition_time=before.last_transition_time if before and before.status == status else clock.stamp(now),
        observed_generation=generation,
    )


def news(old: Status, new: Status) -> list[News]:
    items = []
    before, health = old.health(), new.health()
    if before.reason != health.reason or (before != health and health.state == "Stalled"):
        alarming = health.state == "Stalled" or health.reason == Reason.COULD_NOT_EVALUATE
        items.append(News(health.reason, health.message, alarming))
    for condition in new.conditions:
        earlier = old.condition(condition.type)
        if condition.is_warning and (earlier is None or earlier.reason != condition.reason):
            items.append(News(condition.reason, condition.message, True))
    return items
