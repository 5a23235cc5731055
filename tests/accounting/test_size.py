"""The sum in docs/design/scale.md: what a ledger holds once the retention is full."""

import itertools
import json
from datetime import timedelta

import pytest

from judgeguard import clock
from judgeguard.api.ledger import RETENTION_DAYS, Enforcement, Measured
from tests.support import objects
from tests.support.books import Account

LABELS = {"judgeguard.dev/injection": "enabled", "cost-centre": "retail-4711", "team": "support", "tier": "production"}
POLICIES = ("banking-only", "no-card-numbers", "grounded-answers")
COUNTS = {"checks": 123456, "calls": 123456, "violations": 1234, "input_tokens": 98765432, "output_tokens": 1234567}
START = objects.NOW - timedelta(days=RETENTION_DAYS)


def digest(policy, month):
    return f"sha256:{hash((policy, month)) % 16**16:016x}".ljust(71, "a")


def full_ledger(budget):
    """Three policies at two stages, each edited every month, and five pods."""
    account = Account(objects.binding(**budget), LABELS)
    for day in range(RETENTION_DAYS):
        now = START + timedelta(days=day)
        rows = [
            objects.row(policy=policy, digest=digest(policy, now.month), stage=stage, units="1234.567891", **COUNTS)
            for policy in POLICIES
            for stage in ("Pre", "Post")
        ]
        if day % 10 == 0 or day > RETENTION_DAYS - 45:
            account.count(objects.caller(f"pod-{day % 5}"), objects.report(day + 1, rows=rows, day=f"{now:%F}"), now)
    stamps = [clock.stamp(START + timedelta(days=day)) for day in range(0, RETENTION_DAYS + 30, 30)]
    measured = Measured(outcome="Passed", cases=200, cases_hash=digest("", 0), recall=0.925, false_positive_rate=0.045)
    people = {"author": "alice@example.com", "approved_by": ["bob@example.com", "carol@example.com"]}
    spans = [
        Enforcement(policy=p, digest=digest(p, a), since=a, until=b, judge="judge", evaluation=measured, **people)
        for p in POLICIES
        for a, b in itertools.pairwise(stamps)
    ]
    account.book.keep(account.book.ledger().model_copy(update={"enforced": spans}))
    return json.dumps(account.stored(), separators=(",", ":"))


@pytest.mark.parametrize(("budget", "limit"), [({}, 36_000), ({"budget": {"units": 5, "period": "Daily"}}, 75_000)])
def test_a_full_ledger_is_no_larger_than_the_manual_says(budget, limit):
    assert 0.8 * limit < len(full_ledger(budget)) < limit
