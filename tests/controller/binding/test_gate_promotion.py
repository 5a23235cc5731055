import pytest

from judgeguard.controller.binding.gates import first_hold
from tests.support import objects
from tests.support.candidates import NEW, OLD, ROLLBACK, candidate, held
from tests.support.objects import ago, run, with_status

ROLLOUT = {"promotedFrom": {"namespace": "staging", "soak": "1h"}}
LATER = objects.revision(rule="A later rule.")


def staging(*timeline, revisions=(NEW, OLD)):
    """Each revision with how long ago it became active, newest first."""
    (active, since), history = timeline[0], []
    for (_, until), (revision, start) in zip(timeline, timeline[1:], strict=False):  # noqa: RUF007
        history.append({"digest": revision.spec.digest, "since": ago(start), "until": ago(until)})
    state = {"name": "banking", "activeDigest": active.spec.digest, "activeSince": ago(since), "history": history}
    source = objects.binding(status={"policies": [state]})
    return {"rollout": ROLLOUT, "source_bindings": [source], "source_revisions": list(revisions)}


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"rollout": ROLLOUT}, "NotPromoted"),
        ({"rollout": ROLLOUT, **ROLLBACK}, None),
        (staging((NEW, 3600)), None),
        (staging((NEW, 3599)), "Soaking"),
        (staging((NEW, 3600), revisions=[with_status(NEW, evaluation=run("Failed"))]), "NotEvaluatedUpstream"),
        (staging((LATER, 10), (NEW, 4000)), None),
        (staging((LATER, 1000), (NEW, 4000)), "NotPromoted"),
        (staging((OLD, 10), (NEW, 4000), (OLD, 9000)), "NotPromoted"),
    ],
)
def test_the_same_digest_must_have_passed_and_soaked_and_not_been_rolled_back(fields, reason):
    assert held(**fields) == reason


def test_the_hold_says_when_the_soak_ends():
    assert first_hold(candidate(**staging((NEW, 600)))).wait == 3000


def test_a_swapped_judge_is_called_out_without_showing_the_other_namespaces_values():
    there = objects.revision(judge=objects.model(model="confidential"))
    message = first_hold(candidate(**staging((there, 9000), revisions=[there]))).health.message
    assert "judge.model (same rule, different judge)" in message
    assert "confidential" not in message
