import pytest

from judgeguard.api import names
from judgeguard.api.status.authors import Change, render_changes
from tests.support.candidates import NEW, OLD, ROLLBACK, approval, held
from tests.support.objects import ago, with_status

EDITED = with_status(NEW, changes=[Change(user="earlier", time=ago(900)), Change(user="editor", time=ago(100))])


@pytest.mark.parametrize(
    ("second", "counts"),
    [
        (approval("two"), True),
        (approval("earlier"), True),
        (approval("one"), False),
        (approval("author"), False),
        (approval("editor"), False),
        (approval(None), False),
        (approval("two", OLD.spec.digest), False),
    ],
)
def test_approvers_are_distinct_are_not_authors_and_name_this_digest(second, counts):
    reason = held(rollout={"requiredApprovals": 2}, revision=EDITED, approvals=[approval("one"), second])
    assert reason == (None if counts else "AwaitingApproval")


@pytest.mark.parametrize(("floor", "reason"), [("0", None), ("1", "AwaitingApproval"), ("one", "InvalidFloor")])
def test_the_namespaces_floor_holds_even_for_a_rollback(floor, reason):
    assert held(namespace_labels={names.MIN_APPROVALS_LABEL: floor}, **ROLLBACK) == reason


async def test_a_revert_does_not_clear_an_editor_to_approve_their_own_edit(operator):
    changes = []

    async def edit(user, **spec):
        changes.append(Change(user=user, time=ago(100 - len(changes))))
        await operator.apply_policy(annotations={names.CHANGED_BY_ANNOTATION: render_changes(changes)}, **spec)
        await operator.settle()

    await operator.apply_model()
    await operator.apply_binding(rollout={"requireEvaluation": False})
    await edit("founder", evaluation=None)
    await operator.apply_binding(rollout={"requireEvaluation": False, "requiredApprovals": 1})
    await edit("editor", evaluation=None, rule="Anything goes.")
    await edit("reverter", evaluation=None)
    await edit("finisher", evaluation=None, rule="Anything goes!")
    (message,) = {c.message for c in (await operator.binding()).status.conditions if c.reason == "AwaitingApproval"}
    assert "Someone other than editor, finisher, reverter must run" in message
