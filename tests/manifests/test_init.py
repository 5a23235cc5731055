import json
import shlex
from pathlib import Path

import pytest
import yaml

from judgeguard.manifests.scaffold import STARTERS
from tests.support.commands import cli
from tests.support.scripted_judge import ScriptedJudge


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def commands(result):
    assert result.exit_code == 0, result.stderr
    return [shlex.split(line)[1:] for line in result.stdout.splitlines() if line.startswith("  judgeguard ")]


@pytest.mark.parametrize("rule", ["Be polite.", "no", "a: 'b' # c\n---\nkind: Secret\n", "法律 {x} $y\x1b"])
def test_the_folder_validates_and_holds_the_rule_as_given(rule):
    validate, *_ = commands(cli("init", "my rules/polite", "--rule", rule))
    assert cli(*validate).stdout.startswith("polite  sha256:")
    assert yaml.safe_load(Path("my rules/polite/policy.yaml").read_bytes())["spec"]["rule"] == rule


def test_the_printed_steps_lead_to_a_passing_evaluation():
    Path("FILE").write_text("text,label\nfine,ok\nFORBIDDEN,LABEL\n")
    with ScriptedJudge() as judge:
        _, (*cases, _, target), evaluate = commands(cli("init", "polite", "--rule", "Be so.", "--endpoint", judge.url))
        Path(target).write_text(cli(*cases).stdout)
        assert (cli(*evaluate).exit_code, judge.count) == (0, 2)


@pytest.mark.parametrize("starter", STARTERS)
def test_a_starter_covers_its_cases_and_says_that_it_is_not_measured(starter):
    with ScriptedJudge() as judge:
        done = cli("init", "mine", "--starter", starter, "--endpoint", judge.url)
        (evaluate,) = commands(done)
        (report,) = json.loads(cli(*evaluate, "-o", "json").stdout)["policies"]
    assert cli("validate", "-f", "mine").exit_code == 0
    assert min(report["violating"], report["compliant"]) >= 12
    assert (report["skipped"], report["errors"], report["warnings"]) == (0, 0, [])
    assert all(mark["value"] is not None for mark in report["marks"])
    assert all("has to be measured on your judge" in t for t in (done.stdout, Path("mine/policy.yaml").read_text()))
    assert "model-labelled" in Path("mine/cases.yaml").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("taken --rule r", "nothing is overwritten"),
        ("taken/notes --rule r", "nothing is overwritten"),
        ("Mine --rule r", "use up to 40 lower-case"),
        (".. --rule r", "is no name"),
        ("mine", "give either --rule"),
        ("mine --rule r --starter topic", "give either --rule"),
        ("mine --rule ' '", "--rule: give 1 to 4,000"),
        ("mine --rule r --endpoint localhost", "--endpoint: give an http"),
    ],
)
def test_bad_input_writes_nothing(arguments, message):
    Path("taken").mkdir()
    Path("taken/notes").write_text("mine")
    done = cli("init", *shlex.split(arguments))
    assert (done.exit_code, message in done.stderr) == (2, True), done.stderr
    assert sorted(map(str, Path().rglob("*"))) == ["taken", "taken/notes"]
    assert Path("taken/notes").read_text() == "mine"
