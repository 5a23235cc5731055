"""Random histories never enforce what has not passed its gates, and never leave an unapproved judge callable.

The model below knows nothing of the controller: it names a revision by its rule and its judge, and keeps only what
users and Jobs have done.
"""

import asyncio
import contextlib
import functools
import os
from collections import defaultdict
from datetime import timedelta

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from judgeguard import clock
from judgeguard.api import names
from judgeguard.api.configuration import resolve
from judgeguard.api.status.authors import Change, render_changes
from judgeguard.kube import kinds
from judgeguard.kube.client import Kube, connect
from tests.support import manifests, objects
from tests.support.control_plane import Space
from tests.support.memory_api import MemoryApi
from tests.support.reconcilers import Operator

RULES = st.sampled_from(["first", "second", "third"])
JUDGES = st.sampled_from(["one", "two"])
IDENTITIES = st.sampled_from(["small", "large"])
WRITES = st.sampled_from(["judgebindings", "configmaps"])
HISTORIES = int(os.environ.get("JUDGEGUARD_HISTORIES", "40"))
AUTHOR = "author"


def revision_of(policy):
    return policy.configuration.rule, policy.configuration.judge.model


@functools.cache
def digest_of(revision):
    return resolve(objects.policy(rule=revision[0]).spec, objects.model(model=revision[1]).spec).digest


class Histories(RuleBasedStateMachine):
    def __init__(self, run, kube, pass_time):
        super().__init__()
        self.run, self.pass_time = run, pass_time
        self.space = run(Space.create(kube))
        self.operator = Operator(self.space)
        self.models, self.policy, self.pin = {}, None, None
        self.rollout, self.floor = {"requireEvaluation": True, "requiredApprovals": 0}, (False, 0)
        self.passed, self.approvers = set(), defaultdict(set)
        self.running, self.superseded = {}, {}
        self.active, self.once_active = None, set()

    @initialize(shadow=st.sampled_from([False, False, True]), approvals=st.sampled_from([1, 0, 1]))
    def start_with_a_revision_in_force(self, shadow, approvals):
        self.rollout |= {"shadow": {"minChecks": 1}} if shadow else {}
        self.set_model("one", "small", approved=True)
        self.set_model("two", "large", approved=True)
        self.set_policy("first", "one")
        self.set_binding()
        self.check()
        self.job_ends("passes")
        self.change_floor_and_gates(evaluation=False, approvals=approvals, binding_asks=True)
        self.edit_policy("second", "one", "passes")

    @rule(text=RULES, judge=JUDGES, outcome=st.sampled_from([None, "passes", "passes", "fails"]))
    def edit_policy(self, text, judge, outcome):
        self.set_policy(text, judge)
        self.check(kinds.POLICIES)
        if outcome and self.running:
            self.job_ends(outcome)

    @rule(data=st.data())
    def pin_or_unpin(self, data):
        self.pin = (
            None if self.pin else data.draw(st.sampled_from(sorted(self.passed | {self.wanted() or self.active})))
        )
        self.set_binding()
        self.check(kinds.BINDINGS)

    @rule(user=st.sampled_from([AUTHOR, "reviewer"]), stale=st.booleans())
    def approve(self, user, stale, check=True):
        revision = self.active if stale else self.wanted() or self.active
        self.approvers[revision].add(user)
        spec = {"policy": "banking", "digest": digest_of(revision), "approver": user}
        self.run(self.space.apply(manifests.resource("JudgeApproval", "-".join([user, *revision]), spec)))
        if check:
            self.check(kinds.APPROVALS)

    @rule(judge=JUDGES)
    def withdraw_or_approve_model(self, judge):
        identity, approved = self.models.get(judge, ("small", False))
        self.set_model(judge, identity, approved=not approved)
        self.check(kinds.MODELS)

    @rule(judge=JUDGES, identity=st.none() | IDENTITIES)
    def delete_model_and_perhaps_make_it_anew(self, judge, identity):
        self.run(self.space.kube.delete(kinds.MODELS, "", self.operator.judge_name(judge)))
        self.models.pop(judge, None)
        if identity:
            self.set_model(judge, identity, approved=True)
        self.check(kinds.MODELS)

    @rule(evaluation=st.booleans(), approvals=st.integers(0, 1), binding_asks=st.booleans())
    def change_floor_and_gates(self, evaluation, approvals, binding_asks):
        self.floor = evaluation, approvals
        labels = {names.REQUIRE_EVALUATION_LABEL: str(evaluation).lower(), names.MIN_APPROVALS_LABEL: str(approvals)}
        self.run(self.space.label(labels))
        self.rollout["requireEvaluation"] = binding_asks
        self.set_binding()
        self.check(kinds.NAMESPACES, kinds.BINDINGS)

    @precondition(lambda self: self.running)
    @rule(outcome=st.sampled_from(["passes", "fails", "vanishes"]))
    def job_ends(self, outcome):
        job = self.running.popitem()
        if outcome == "vanishes":
            self.run(self.space.kube.delete(kinds.JOBS, self.space.name, job[0]))
        else:
            self.run(self.operator.finish(job, wrong=["poem"] if outcome == "fails" else []))
            (self.passed.add if outcome == "passes" else self.passed.discard)(revision_of(job[1].policy))
        self.check(kinds.JOBS, kinds.CONFIG_MAPS)

    @precondition(lambda self: self.superseded)
    @rule()
    def superseded_job_passes_late(self):
        self.run(self.operator.finish(self.superseded.popitem()))
        self.check(kinds.CONFIG_MAPS)

    @rule(text=RULES, target_path=WRITES, takes_effect=st.booleans(), crash=st.booleans(), withdraw=st.none() | JUDGES)
    def a_write_fails_as_a_candidate_passes(self, text, target_path, takes_effect, crash, withdraw):
        self.edit_policy(text, self.policy[1], "passes")
        self.approve("reviewer", stale=False, check=False)
        if withdraw:
            self.set_model(withdraw, self.models.get(withdraw, ("small",))[0], approved=False)
        self.run(self.operator.relist(kinds.APPROVALS, kinds.MODELS))
        self.operator.kube.failure = target_path, takes_effect
        self.run(self.operator.reconcile("binding"))
        self.operator.kube.failure = None
        self.check_config(written=takes_effect or target_path != "configmaps")
        if crash:
            self.operator.restart()
        self.check(*([] if crash else [kinds.BINDINGS, kinds.CONFIG_MAPS]))

    @rule()
    def restart_operator_later(self):
        self.pass_time(timedelta(minutes=31).total_seconds())
        self.operator.restart()
        self.check()

    def set_model(self, judge, identity, *, approved):
        self.models[judge] = identity, approved
        self.run(self.operator.apply_model(judge, model=identity, approved=approved))

    def set_policy(self, text, judge):
        self.policy = text, judge
        changes = render_changes([Change(user=AUTHOR, time=clock.stamp(clock.now()))])
        self.run(self.operator.apply_policy(judge, {names.CHANGED_BY_ANNOTATION: changes}, rule=text))

    def set_binding(self):
        entry = {"name": "banking"} | ({"digest": digest_of(self.pin)} if self.pin else {})
        self.run(self.operator.apply_binding(policies=[entry], rollout=self.rollout))

    def wanted(self):
        text, judge = self.policy
        return self.pin or ((text, self.models[judge][0]) if judge in self.models else None)

    def callable(self, policy):
        judge = policy.model_name.rpartition("-")[2]
        return self.models.get(judge) == (revision_of(policy)[1], True)

    def approved(self, revision):
        """Two JudgeModels may be the same judge."""
        return (revision[1], True) in self.models.values()

    def has_passed_gates(self, revision):
        evaluated = revision in self.passed or not (self.rollout["requireEvaluation"] or self.floor[0])
        # No sidecar runs here, so no trial ever ends: only a first revision or a rollback gets past a shadow gate.
        tried = "shadow" not in self.rollout or self.active is None or self.pin in self.once_active
        agreed = len(self.approvers[revision] - {AUTHOR}) >= self.floor[1]
        return revision == self.wanted() and self.approved(revision) and evaluated and agreed and tried

    def check(self, *changed):
        # The binding may be reconciled before the policy, and so see a status that is out of date.
        self.run(self.operator.relist(*changed))
        self.run(self.operator.reconcile("binding"))
        self.check_config()
        self.run(self.operator.settle(kinds.JOBS))
        self.check_config()
        running = self.run(self.operator.unfinished_jobs())
        self.superseded |= {name: job for name, job in self.running.items() if name not in running}
        self.running = running
        assert len(running) <= 1, "a newer candidate cancels the older Job"
        assert all(self.approved(revision_of(job.policy)) for job in running.values()), "an unapproved judge has a Job"
        if not self.pin and self.models.get(self.policy[1], (None, False))[1] and self.has_passed_gates(self.wanted()):
            assert self.active == self.wanted(), "it has passed its gates, and is not enforced"

    def check_config(self, written=True):
        config, state = self.run(self.operator.config()), self.run(self.operator.state())
        recorded = {state.active_digest, *(past.digest for past in state.history)}
        assert {p.configuration.digest for p in config.policies} <= recorded, "status has not recorded what is enforced"
        assert state.active_digest in (None, *map(digest_of, filter(None, [self.active]))) or (
            state.active_digest == digest_of(self.wanted()) and self.has_passed_gates(self.wanted())
        ), "status records a revision that has not passed its gates"
        if not written:
            return
        enforced = [revision_of(policy) for policy in config.policies]
        if enforced and enforced != [self.active]:
            assert self.has_passed_gates(*enforced), f"{enforced} has not passed its gates"
            self.once_active |= {self.active} - {None}
            (self.active,) = enforced
        assert enforced == ([self.active] if self.active else []), "the last good revision must stay"
        for policy in (*config.policies, *(trial.policy for trial in config.shadows)):
            assert policy.withdrawn or self.callable(policy), f"{policy.model_name} is not approved, and is callable"


@pytest.fixture
def new_history(server, pass_time):
    with asyncio.Runner() as runner:
        stack = contextlib.AsyncExitStack()
        kube = runner.run(stack.enter_async_context(connect(kubeconfig=server.kubeconfig)))
        yield lambda: Histories(runner.run, kube, pass_time)
        runner.run(stack.aclose())


def draw(new_history, count):
    budget = settings(
        max_examples=count, stateful_step_count=20, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )
    run_state_machine_as_test(new_history, settings=budget)


@pytest.mark.timeout(3 * HISTORIES + 300)
def test_no_history_breaks_the_promises_or_keeps_the_operator_writing(monkeypatch):
    """Most of a history's time goes on its hundreds of requests, so these are answered from memory."""

    def new_history():
        api, started = MemoryApi(), real_now()
        monkeypatch.setattr(Kube, "_call", lambda _, *arguments, **options: api.call(*arguments, **options))

        def pass_time(seconds):
            later = clock.now() + timedelta(seconds=seconds)
            monkeypatch.setattr(clock, "now", lambda: later)

        monkeypatch.setattr(clock, "now", lambda: started)
        return Histories(runner.run, Kube(None), pass_time)

    real_now = clock.now
    with asyncio.Runner() as runner:
        draw(new_history, HISTORIES)


def test_nor_does_a_history_on_the_real_api_server(new_history):
    draw(new_history, 4)


@pytest.mark.parametrize("shadow", [False, True])
def test_a_history_that_chance_might_miss(new_history, shadow):
    history = new_history()
    history.start_with_a_revision_in_force(shadow, approvals=1)
    history.change_floor_and_gates(evaluation=True, approvals=1, binding_asks=False)
    history.edit_policy("third", "one", None)
    history.edit_policy("third", "two", "fails")
    history.approve("reviewer", stale=False)
    history.superseded_job_passes_late()
    history.edit_policy("first", "two", "passes")
    history.approve(AUTHOR, stale=False)
    history.approve("reviewer", stale=False)
    config = history.run(history.operator.config())
    tried = [trial.policy for trial in config.shadows] if shadow else config.policies
    assert list(map(revision_of, tried)) == [("first", "large")]
    history.withdraw_or_approve_model("two")
    history.delete_model_and_perhaps_make_it_anew("two", "small")
    history.delete_model_and_perhaps_make_it_anew("one", "large")
    assert [policy.withdrawn for policy in history.run(history.operator.config()).policies] == [True]


@pytest.mark.parametrize("takes_effect", [False, True])
@pytest.mark.parametrize("target_path", ["judgebindings", "configmaps"])
def test_an_activation_is_recorded_before_it_is_enforced(new_history, target_path, takes_effect):
    history = new_history()
    history.start_with_a_revision_in_force(shadow=False, approvals=1)
    history.a_write_fails_as_a_candidate_passes("third", target_path, takes_effect, crash=True, withdraw=None)
    assert history.active == ("third", "small")
