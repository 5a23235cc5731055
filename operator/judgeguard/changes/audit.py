"""What was enforced, where, and on whose word: at one time, or ever."""

from datetime import UTC, date, datetime
from functools import cache
from typing import NamedTuple

from judgeguard import clock
from judgeguard.api import names
from judgeguard.api.configuration import Configuration
from judgeguard.api.errors import InputError
from judgeguard.api.ledger import Enforcement
from judgeguard.api.revision import JudgeRevision
from judgeguard.api.status.suspension import SuspensionSpan
from judgeguard.changes.ledgers import STATUS_ONLY, read_configuration, read_ledgers
from judgeguard.kube.connection import Connection


class Window(NamedTuple):
    """Both ends are in it. Times are kept to the second, so two revisions can share one."""

    first: str = ""
    last: str = "9"

    def meets(self, since: str, until: str | None) -> bool:
        return since <= self.last and (until is None or self.first <= until)


class AuditLine(NamedTuple):
    namespace: str
    binding: str
    span: Enforcement
    # None if it was pruned before a ledger could keep it.
    configuration: Configuration | None
    suspensions: list[SuspensionSpan]


class Audit(NamedTuple):
    at: str | None
    lines: list[AuditLine]
    warnings: list[str]


def parse_time(given: str, now: datetime) -> Window:
    """A date stands for its whole day."""
    text = given.strip().upper().removesuffix(" UTC")
    try:
        if len(text) == len("YYYY-MM-DD"):
            day = date.fromisoformat(text)
            window = Window(f"{day}T00:00:00Z", f"{day}T23:59:59Z")
        else:
            time = now if text == "NOW" else datetime.fromisoformat(text)
            window = Window(*[clock.stamp(time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC))] * 2)
    except (ValueError, OverflowError) as error:
        forms = "2026-03-01T14:30:00Z, 2026-03-01T15:30+01:00, 2026-03-01 or now"
        raise InputError(f"--at: {given!r} is not a time such as {forms}") from error
    if clock.since(window.first, now) < -60:
        raise InputError(f"--at: {window.first} has not come yet. A time with no offset is in UTC")
    return window


def audit(cluster: Connection, namespace: str, policy: str | None, at: str | None) -> Audit:
    window = parse_time(at, clock.now()) if at is not None else Window()
    revisions = cluster.all(JudgeRevision, namespace)
    ledgers = read_ledgers(cluster, namespace, revisions=revisions)
    kept = {revision.spec.configuration.digest: revision.spec.configuration for revision in revisions}

    @cache
    def configuration(digest: str) -> Configuration | None:
        return kept.get(digest) or read_configuration(cluster, digest)

    def is_meant(span: Enforcement) -> bool:
        return policy in (None, span.policy, names.home_of(span.policy)[1]) and window.meets(span.since, span.until)

    lines = [
        AuditLine(
            ledger.namespace,
            ledger.binding,
            span,
            configuration(span.digest),
            [each for each in ledger.suspensions if _suspends(each, span) and window.meets(each.since, each.until)],
        )
        for ledger in ledgers.specs
        for span in sorted(filter(is_meant, ledger.enforced), key=lambda span: (span.policy, span.since))
    ]
    warnings = [] if ledgers.are_stored else [f"{STATUS_ONLY}: deleted bindings and dropped policies are missing."]
    return Audit(at and (window.first if window.first == window.last else window.first[:10]), lines, warnings)


def _suspends(suspension: SuspensionSpan, span: Enforcement) -> bool:
    return suspension.policy == span.policy and Window(suspension.since, suspension.until).meets(span.since, span.until)
