"""Conditions as kstatus reads them: Ready, with Reconciling or Stalled beside it but never both."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal, NamedTuple

from judgeguard import clock
from judgeguard.api.resource import Condition, Status

MAX_MESSAGE = 4000


class Health(NamedTuple):
    """`Reconciling` ends by itself or when something arrives; `Stalled` needs someone to change something."""

    state: Literal["Ready", "Reconciling", "Stalled"]
    reason: str
    message: str


class Finding(NamedTuple):
    type: str
    holds: bool
    reason: str
    message: str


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


def health_of(status: Status) -> Health | None:
    ready = status.condition("Ready")
    if ready is None:
        return None
    if ready.status == "True":
        return Health("Ready", ready.reason, ready.message)
    return Health("Stalled" if status.condition("Stalled") else "Reconciling", ready.reason, ready.message)


def news(old: Status, new: Status) -> list[News]:
    items = []
    before, health = health_of(old), health_of(new)
    if health and (
        before is None or before.reason != health.reason or (before != health and health.state == "Stalled")
    ):
        items.append(
            News(health.reason, health.message, health.state == "Stalled" or health.reason == "CouldNotEvaluate")
        )
    for condition in new.conditions:
        earlier = old.condition(condition.type)
        if condition.is_warning and (earlier is None or earlier.reason != condition.reason):
            items.append(News(condition.reason, condition.message, True))
    return items
