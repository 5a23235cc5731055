import asyncio
from collections import Counter

from judgeguard.api.spec.evaluation import Case
from judgeguard.evaluation.runner import STREAK, TRIES, Patience, judge_cases
from judgeguard.judge.check import Verdict
from tests.evaluation.runs import cases, policy


class Judge:
    """`trouble(call's number, content)` gives the kind of error, if any."""

    def __init__(self, trouble=lambda number, content: None):
        self.trouble, self.seen, self.in_flight, self.most_in_flight = trouble, [], 0, 0

    async def check(self, policy, subject, spend):
        self.seen.append(subject)
        kind = self.trouble(len(self.seen), subject.content)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        await asyncio.sleep(0)
        self.in_flight -= 1
        spend.calls += 1
        return Verdict("error", error_kind=kind) if kind else Verdict("passed", score=0)

    async def run(self, cases, resolved=None, *, samples=1, patience=60, **options):
        return await judge_cases(
            self.check,
            resolved or policy(),
            list(enumerate(cases)),
            samples=samples,
            concurrency=3,
            patience=Patience(patience, patience, pause=0),
            **options,
        )


def kinds(run):
    return Counter(result.verdict.error_kind for result in run.results)


async def test_every_sample_is_a_call_and_concurrency_is_bounded():
    judge, progress = Judge(), []
    run = await judge.run(cases(10), samples=2, on_progress=lambda *counts: progress.append(counts))
    assert [len(result.samples) for result in run.results] == [2] * 10
    assert (len(judge.seen), judge.most_in_flight, run.gave_up) == (20, 3, False)
    assert progress == [(done, 20) for done in range(1, 21)]


async def test_a_dead_judge_is_given_up_on_early():
    judge = Judge(lambda *_: "Unavailable")
    run = await judge.run(cases(1000), patience=0)
    assert run.gave_up
    assert kinds(run)["NotAttempted"] == 1000 - len(judge.seen) > 1000 - 4 * STREAK


async def test_a_missing_key_is_not_waited_for():
    judge = Judge(lambda *_: "MissingCredential")
    assert (await judge.run(cases(100))).gave_up
    assert len(judge.seen) <= 3


async def test_an_outage_is_ridden_out_and_every_try_is_counted():
    judge = Judge(lambda number, _: "Unavailable" if 5 < number < 200 else None)
    run = await judge.run(cases(20))
    assert (run.gave_up, kinds(run)) == (False, {None: 20})
    assert sum(result.verdict.calls for result in run.results) == len(judge.seen)


async def test_a_run_of_timeouts_is_an_outage_too():
    run = await Judge(lambda number, _: "Timeout" if 5 < number < 16 else None).run(cases(40))
    assert kinds(run) == {None: 40}


async def test_rate_limiting_is_ridden_out():
    run = await Judge(lambda number, _: "Unavailable" if number % 3 else None).run(cases(60))
    assert kinds(run) == {None: 60}


async def test_cases_that_always_fail_become_errors():
    judge = Judge(lambda _, content: "Unavailable" if "FORBIDDEN" in content else None)
    run = await judge.run(cases(40))
    assert (run.gave_up, kinds(run)) == (False, {None: 20, "Unavailable": 20})
    assert max(result.verdict.calls for result in run.results) <= TRIES


async def test_a_lone_timeout_or_bad_verdict_gets_no_second_chance():
    judge = Judge(lambda number, _: {2: "Timeout", 4: "BadVerdict"}.get(number))
    assert kinds(await judge.run(cases(6))) == {None: 4, "Timeout": 1, "BadVerdict": 1}


async def test_only_what_a_sidecar_would_check_is_judged():
    places = [{}, {"tool": "pay_bill", "context": "hi"}, {"tool": "search"}, {"stage": "Pre"}, {"scope": "Agent"}]
    judge = Judge()
    run = await judge.run(
        [Case(content="x", expected="compliant", **place) for place in places],
        policy(stage="Post", scopes=["Llm", "Tool"], tools=["pay_*"]),
    )
    assert [result.verdict.outcome for result in run.results] == ["passed"] * 2 + ["skipped"] * 3
    assert [(seen.scope, seen.stage, seen.tool, seen.context) for seen in judge.seen] == [
        ("Llm", "Post", None, ""),
        ("Tool", "Post", "pay_bill", "hi"),
    ]
