"""Taking a JudgeModel away is never refused, and names the bindings that it would break."""

import pytest

from judgeguard.admission import withdrawals
from judgeguard.kube import kinds
from tests.support import manifests
from tests.support.reconcilers import Operator


@pytest.fixture
def warned(space):
    async def warnings(change, **spec):
        old = manifests.model(space.name, **spec)
        new = None if change is None else manifests.model(space.name, **spec | change)
        return await withdrawals.warnings_for(space.kube, {"object": new, "oldObject": old})

    return warnings


async def enforce(space, name, **state):
    await space.apply(manifests.binding(name))
    await space.set_status(kinds.BINDINGS, name, {"policies": [{"name": "banking", "activeDigest": "d"} | state]})


async def test_withdrawing_deleting_or_narrowing_names_those_that_enforce_it(space, warned):
    assert await warned(None) == []
    await enforce(space, "agent", judge=space.name)
    await enforce(space, "moved", judge="another")
    for change in (None, {"approved": False}, {"namespaceSelector": {"matchLabels": {"tier": "other"}}}):
        named, consequence = await warned(change)
        assert named == f"JudgeModel {space.name} is still in force in 1 binding: {space.name}/agent"
        assert "refuses calls" in consequence
    here = {"matchLabels": {"kubernetes.io/metadata.name": space.name}}
    for change in ({"units": {"perCall": 3}}, {"namespaceSelector": here}):
        assert await warned(change) == []
    assert await warned(None, approved=False) == []


async def test_an_embedder_has_its_own_warning_and_a_long_list_is_cut(space, warned, monkeypatch):
    monkeypatch.setattr(withdrawals, "MAX_NAMED", 1)
    for name in ("a", "b", "c"):
        await enforce(space, name, judge="another", embedder=space.name)
    named, consequence = await warned(None, task="Embeddings")
    assert (named.endswith(f"3 bindings: {space.name}/a and 2 more"), "screens" in consequence) == (True, True)


async def test_a_search_that_runs_out_of_time_does_not_look_like_one_that_found_nothing(warned, monkeypatch):
    monkeypatch.setattr(withdrawals, "SEARCH_SECONDS", 0)
    assert "not every binding could be checked" in (await warned(None))[0]


async def test_a_withdrawal_from_git_shows_in_a_condition_and_an_event(space):
    operator = Operator(space)
    await operator.apply_model(approved=False)
    await enforce(space, "agent", judge=operator.judge_name())
    await operator.relist()
    await operator.reconcile_model()
    status = operator.store.models.get("", operator.judge_name()).status
    assert (status.health().state, status.condition("Unused").reason) == ("Ready", "StillEnforced")
    about = f"involvedObject.name={operator.judge_name()},reason=StillEnforced"
    (event,) = [each async for each in space.kube.each(kinds.EVENTS, "default", fields=about)]
    assert (event["type"], f"{space.name}/agent" in event["message"]) == ("Warning", True)
