"""`usage` and `history` over what the real reconcilers have booked."""

import asyncio
import csv
import io
import json
from datetime import timedelta

import pytest
from click.testing import CliRunner

from judgeguard import clock
from judgeguard.api import names
from judgeguard.api.status.authors import Change, render_changes
from judgeguard.cli.main import main
from judgeguard.kube import kinds
from tests.support import manifests, objects
from tests.support.books import next_report

UNGATED = {"rollout": {"requireEvaluation": False}}


@pytest.fixture
def run(server):
    async def run(*arguments, status=0):
        result = await asyncio.to_thread(CliRunner().invoke, main, [*arguments, "--kubeconfig", server.kubeconfig])
        assert result.exit_code == status, (result.output, result.exception)
        return result

    return run


def rows(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def edited_by(*users):
    changes = [Change(user=user, time=clock.stamp(clock.now())) for user in users]
    return {names.CHANGED_BY_ANNOTATION: render_changes(changes)}


async def test_usage_is_booked_by_the_labels_of_the_time_and_outlives_the_binding(operator, run):
    space = operator.space
    await operator.apply_binding(**UNGATED)
    pod = await space.apply(objects.pod())
    for centre, units in (("Retail", "0.1"), ("Cards", "0.25")):
        await space.label({"example.com/CostCentre": centre})
        await operator.settle()
        await operator.take(next_report(pod, rows=[objects.row(units=units)]))
    await space.label({"example.com/CostCentre": "Loans"})
    await space.kube.delete(kinds.BINDINGS, space.name, "agent")
    await operator.settle()
    await operator.write_books()

    bill = rows(await run("usage", "agent", "-n", space.name, "--by", "Label:example.com/CostCentre", "-o", "csv"))
    assert {row["label:example.com/CostCentre"]: row["units"] for row in bill} == {"Cards": "0.25", "Retail": "0.1"}
    mistyped = await run("usage", "-n", space.name, "--by", "label:cost-centre")
    assert "Their labels: example.com/CostCentre" in mistyped.stderr
    assert "label:KEY" in (await run("usage", "--by", "label:", status=2)).stderr


async def test_an_auditor_learns_what_was_enforced_at_a_time_though_all_of_it_is_deleted(operator, run, pass_time):
    space = operator.space
    first = await operator.activate()
    pass_time(600)
    between = clock.now()
    pass_time(600)
    await operator.apply_policy(rule="=A later rule.", evaluation=None, annotations=edited_by("bob"))
    await operator.apply_binding(**UNGATED)
    await operator.settle()
    pass_time(600)
    for kind, name in ((kinds.BINDINGS, "agent"), (kinds.POLICIES, "banking")):
        await space.kube.delete(kind, space.name, name)
    await operator.settle()
    assert await space.all(kinds.REVISIONS) == []

    for typed in (clock.stamp(between), f"{between + timedelta(hours=2):%Y-%m-%d %H:%M}+02:00"):
        answer = json.loads((await run("history", "-A", "--at", typed, "-o", "json")).stdout)
        (line,) = [line for line in answer["enforced"] if line["namespace"] == space.name]
        assert (line["digest"], line["configuration"]["rule"]) == (first, manifests.RULE)
        assert (line["evaluation"]["outcome"], line["evaluation"]["recall"]) == ("Passed", 1)
    everything = rows(await run("history", "-n", space.name, "-o", "csv"))
    assert [(row["rule"], row["author"], row["recall"]) for row in everything] == [
        (manifests.RULE, "", "1.0"),
        ("'=A later rule.", "bob", ""),
    ]
    assert names.short(first) in (await run("history", "-n", space.name, "--at", clock.stamp(between))).stdout
    pass_time(60)
    assert "no record" in (await run("history", "-n", space.name, "--at", "now")).stderr
    assert manifests.RULE in (await run("history", "banking", "-n", space.name)).stdout


@pytest.mark.parametrize(
    ("typed", "why"), [("03/04/2026", "is not a time"), ("", "is not a time"), ("2999-01-01", "not come")]
)
async def test_a_time_that_cannot_be_used_is_refused(run, typed, why):
    assert why in (await run("history", "-A", "--at", typed, status=2)).stderr


async def test_an_edit_that_was_thrown_away_is_not_credited_to_the_older_revision(operator, run, pass_time):
    await operator.apply_model()
    for rule, users in (("First.", ["carol", "alice"]), ("Second.", ["bob"]), ("First.", ["bob", "carol"])):
        await operator.apply_policy(rule=rule, evaluation=None, annotations=edited_by(*users))
        await operator.settle()
        pass_time(60)
    (policy,) = json.loads((await run("history", "-n", operator.space.name, "-o", "json")).stdout)["policies"]
    editors = {
        each["configuration"]["rule"]: sorted(c["user"] for c in each["changes"]) for each in policy["revisions"]
    }
    assert editors == {"First.": ["alice", "carol"], "Second.": ["bob"]}


async def test_a_team_that_may_not_read_ledgers_gets_its_status_and_is_told_what_is_missing(operator, run):
    space = operator.space
    await operator.activate()
    await operator.take(next_report(await space.apply(objects.pod())))
    await operator.write_books()
    rules = [{"apiGroups": [names.GROUP], "resources": ["*"], "verbs": ["get", "list"]}]
    await space.apply({"kind": "Role", "metadata": {"name": "team"}, "rules": rules})
    grant = {"roleRef": {"kind": "Role", "name": "team"}, "subjects": [{"kind": "User", "name": "dana"}]}
    await space.apply({"kind": "RoleBinding", "metadata": {"name": "team"}} | grant)
    for command in (["usage", "--period", "all"], ["history"]):
        as_team, as_admin = [await run(*command, "-n", space.name, "-o", "csv", *who) for who in (["--as=dana"], [])]
        assert rows(as_team) == rows(as_admin) != []
        assert ("judgeguard-auditor" in as_team.stderr, as_admin.stderr) == (True, "")
