from judgeguard.controller.binding.activation import MAX_HISTORY, health, next_states
from judgeguard.controller.binding.gates import first_hold
from tests.support.candidates import ACTIVE, NEW, OLD, approval, candidate
from tests.support.objects import NOW, ago

HELD = {"requiredApprovals": 1}


def decide(*arguments, **fields):
    subject = candidate(*arguments, **fields)
    return subject, first_hold(subject)


def states(*arguments, **fields):
    decision = decide(*arguments, **fields)
    return next_states(decision[0].binding, [decision], NOW)


def test_a_candidate_that_is_held_leaves_the_active_revision_and_says_so():
    (state,) = states(HELD)
    assert (state.active_digest, state.candidate_digest, state.gate) == (OLD.spec.digest, NEW.spec.digest, "Approval")
    assert health(decide(HELD)).message.endswith(f"Revision {OLD.name[-12:]} stays in force.")


def test_activation_records_its_approvers_and_keeps_a_bounded_history():
    history = [{"digest": str(number), "since": ago(9), "until": ago(8)} for number in range(MAX_HISTORY)]
    (state,) = states(HELD, state=ACTIVE | {"history": history}, approvals=[approval("reviewer")])
    assert (state.active_digest, state.active_since, state.approved_by) == (NEW.spec.digest, ago(0), ["reviewer"])
    assert (state.history[0].digest, state.history[0].until) == (OLD.spec.digest, ago(0))
    assert len(state.history) == MAX_HISTORY


def test_a_policy_that_is_swapped_out_is_enforced_until_its_successor_is():
    leaving = ACTIVE | {"name": "leaving"}
    assert [(s.name, bool(s.active_digest)) for s in states(HELD, state=leaving)] == [
        ("banking", False),
        ("leaving", True),
    ]
    assert [state.name for state in states(state=leaving)] == ["banking"]
