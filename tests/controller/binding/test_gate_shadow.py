import pytest

from judgeguard.controller.binding.activation import shadow_trials
from judgeguard.controller.binding.gates import first_hold
from judgeguard.controller.binding.gates.shadow import trial_of
from tests.support.candidates import ACTIVE, ROLLBACK, candidate, held, policy
from tests.support.objects import ago

ROLLOUT = {"shadow": {"minChecks": 100, "maxDisagreementRate": 0.05}}


def counted(checks, disagreements):
    trial = trial_of(candidate(ROLLOUT)).to_json()
    return {"shadows": [trial | {"checks": checks, "disagreements": disagreements}]}


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({}, "Shadowing"),
        (counted(99, 0), "Shadowing"),
        (counted(100, 5), None),
        (counted(100, 6), "ShadowDisagreed"),
        (counted(100, 0) | {"state": ACTIVE | {"activeSince": ago(5)}}, "Shadowing"),
        ({"state": None}, None),
        (ROLLBACK, None),
    ],
)
def test_a_candidate_must_agree_with_the_revision_that_is_active_now(fields, reason):
    assert held(rollout=ROLLOUT, **fields) == reason


@pytest.mark.parametrize(
    ("fields", "runs"),
    [
        (counted(40, 0), True),
        (counted(100, 50), False),
        (counted(40, 0) | {"policy": policy(ready="False", reason="Evaluating")}, False),
        (counted(40, 0) | {"digest": None, "revision": None, "resolved": None, "policy": policy(generation=0)}, False),
    ],
)
def test_the_count_is_kept_while_sidecars_run_only_a_trial_that_is_open(fields, runs):
    subject = candidate(ROLLOUT, **fields)
    kept, running = shadow_trials([(subject, first_hold(subject))])
    assert ([trial.to_json() for trial in kept], bool(running)) == (fields["shadows"], runs)
