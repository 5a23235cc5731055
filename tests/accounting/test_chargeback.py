import csv
import io
import json
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

from judgeguard import clock
from judgeguard.cli.main import main
from tests.support import manifests
from tests.support.api_server import api_server

NOW = datetime(2031, 3, 11, 12, tzinfo=UTC)
DIGEST = "sha256:" + "ab" * 32
FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " \r=2", "a;=1", '\x1b[31m"x",=1']


def row(units, calls=1, **fields):
    labels = {"policy": "banking", "digest": DIGEST, "judge": "judge", "scope": "Llm", "stage": "Pre"}
    counts = {"checks": calls, "calls": calls, "inputTokens": 90 * calls, "outputTokens": 10 * calls, "units": units}
    return labels | counts | {"purpose": "enforcement"} | fields


def period(name, *rows, agent_tokens=0, **agent):
    return {"period": name, "breakdown": list(rows), "agent": {"inputTokens": agent_tokens, **agent}}


def create(namespace, name, current=None, *history, **spec):
    namespace.apply(manifests.binding(name, **spec), flags=["--validate=false"])
    if current:
        status = {"usage": current | {"history": list(history)}, "enforcingSince": "2031-01-01T00:00:00Z"}
        patch = json.dumps({"status": status})
        namespace.kubectl("patch", f"judgebinding/{name}", "--subresource=status", "--type=merge", "-p", patch)


@pytest.fixture(scope="module")
def server(tools_path):
    with api_server(tools_path) as server:
        shop, bank, odd = map(server.namespace, ("shop", "bank", "odd"))
        by_purpose = dict.fromkeys(("policy", "digest", "judge", "scope", "stage"), "other")
        today = [row("0.1"), row("0.2", purpose="shadow"), row("4", 20, purpose="evaluation", source="Jobs")]
        create(
            shop,
            "agent",
            period("2031-03-11", *today, agent_tokens=300),
            period("2031-03-10", row("0.2", stage="Post"), agent_tokens=600),
            period("2031-03-01", row("0.000000001", **by_purpose)),
            period("2031-02-28", row("50", **by_purpose)),
            budget={"units": 1, "period": "Daily"},
        )
        create(shop, "new")
        create(bank, "teller", period("2031-03", row("210", 1050, estimatedCalls=2), agent_tokens=105_000))
        create(bank, "loans", period("2031-03", row("0.7")))
        create(odd, "formulas", period("2030-01", *(row("1", policy=text) for text in FORMULAS)))
        days = [f"2029-{month}-{day:02}" for month in ("12", "11") for day in range(30, 0, -1)][:41]
        create(odd, "full", *(period(day, row("1")) for day in days), budget={"units": 5})
        yield server


@pytest.fixture
def usage(server, monkeypatch):
    monkeypatch.setattr(clock, "now", lambda: NOW)

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, ["usage", "--kubeconfig", server.kubeconfig, *arguments])
        assert result.exit_code == status, (result.output, result.exception)
        return result

    return run


def data(result):
    return json.loads(result.stdout)


def units(result):
    return {tuple(item[key] for key in data(result)["by"]): item["units"] for item in data(result)["rows"]}


def test_a_month_sums_its_days_exactly_across_namespaces_with_purposes_apart(usage):
    result = usage("-A", "-o", "json")
    assert units(result) == {
        ("bank", "loans", "enforcement"): "0.7",
        ("bank", "teller", "enforcement"): "210",
        ("shop", "agent", "enforcement"): "0.300000001",
        ("shop", "agent", "evaluation"): "4",
        ("shop", "agent", "shadow"): "0.2",
    }
    assert (data(result)["period"], data(result)["total"]["units"], result.stderr) == ("2031-03", "215.200000001", "")


def test_the_agents_tokens_and_the_budget_stand_once_beside_its_traffic(usage):
    traffic, evaluation, shadow = data(usage("-n", "shop", "-o", "json"))["rows"]
    # Today's shadow checks count against the budget, and its evaluation Job does not.
    assert (traffic["agentInputTokens"], traffic["guardrailShare"], traffic["budgetLeft"]) == (900, 0.25, "0.7")
    assert {other[key] for other in (evaluation, shadow) for key in ("agentInputTokens", "budgetLeft")} == {None}
    assert data(usage("-n", "shop", "--period", "last-month", "-o", "json"))["rows"][0]["budgetLeft"] is None


@pytest.mark.parametrize(
    ("wanted", "total"),
    [("current", "4.3"), ("2031-03-10", "0.2"), ("last-month", "50"), ("all", "54.500000001"), ("2020-01", "0")],
)
def test_periods(usage, wanted, total):
    assert data(usage("agent", "-n", "shop", "--period", wanted, "-o", "json"))["total"]["units"] == total


def test_rows_can_be_coarser_or_finer(usage):
    assert units(usage("-A", "--by", "namespace", "-o", "json"))["bank", "enforcement"] == "210.7"
    finer = usage("-n", "shop", "--by", "policy,stage", "--by", "purpose", "-o", "json")
    assert units(finer)["banking", "Post", "enforcement"] == "0.2"
    assert "kept by purpose alone" in finer.stderr


def test_what_status_cannot_tell_is_said(usage):
    assert "bank/teller is counted by the month" in usage("-A", "--period", "2031-03-10").stderr
    assert "odd/full keeps no usage from before 2029-11-20" in usage("-n", "odd", "--period", "2029-11").stderr
    assert usage("-n", "odd", "--period", "2029-12").stderr == ""
    assert "No usage for the period 2031-03 in default" in usage().stderr


def test_the_table_marks_estimates_and_cuts_no_number(usage):
    lines = [line.split() for line in usage("-A").stdout.splitlines()]
    assert ["bank", "teller", "enforcement", "1,050", "1,050", "210", "~105,000", "105,000", "50.0%", "-"] in lines
    assert ["Total", "1,075", "1,075", "215.200000001", "~107,500"] in lines
    assert "estimate for 2 calls" in " ".join(lines[-1])


def test_csv_has_the_rows_of_the_json(usage):
    rows = data(usage("-A", "-o", "json"))["rows"]
    as_text = [{key: "" if value is None else str(value) for key, value in item.items()} for item in rows]
    assert list(csv.DictReader(io.StringIO(usage("-A", "-o", "csv").stdout))) == as_text


def test_labels_from_pods_stay_text(usage):
    arguments = "-n", "odd", "--period", "2030-01", "--by", "policy"
    cells = {line[0] for line in list(csv.reader(io.StringIO(usage(*arguments, "-o", "csv").stdout)))[1:]}
    assert cells == {"'=1+1", "'+1", "'-1", "'@SUM(A1)", "'=1", "\\r=2", "a;'=1", '\\x1b[31m"x",=1'}
    assert "\\x1b[31m" in usage(*arguments).stdout


def test_estimate_takes_its_json(usage, tmp_path):
    (tmp_path / "policy.json").write_text(json.dumps({"items": [manifests.model(), manifests.policy()]}))

    def estimate(*arguments):
        command = ["estimate", "-f", str(tmp_path), "--measured", "-", "-o", "json"]
        return CliRunner().invoke(main, command, input=usage(*arguments, "-o", "json").stdout)

    # 1,050 checks at Pre in ten and a half days, and as many again at Post.
    day = data(estimate("teller", "-n", "bank"))["total"]["perDay"]
    assert (day["calls"], day["units"]) == (200, "40")
    # Two checks in the day and a half that is itemised.
    assert data(estimate("-n", "shop"))["total"]["perMonth"]["calls"] == 40
    assert "several bindings (bank/loans, bank/teller)" in estimate("-n", "bank").stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--period", "2031-13"], "--period: '2031-13' is not YYYY-MM"),
        (["--by", "team"], "--by: 'team' is not one of"),
        (["absent", "-n", "shop"], "there are: agent, new"),
        (["agent", "-A"], "use -n"),
    ],
)
def test_bad_input(usage, arguments, message):
    assert message in usage(*arguments, status=2).stderr
