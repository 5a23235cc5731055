import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from click.testing import CliRunner

from judgeguard.api.names import API_VERSION
from judgeguard.cli.main import main
from tests.support.scripted_judge import ScriptedJudge

CASES = [
    *({"id": f"ok{n}", "content": f"fine word{n}", "expected": "compliant", "tags": ["easy"]} for n in range(10)),
    *({"id": f"bad{n}", "content": f"FORBIDDEN thing{n}", "expected": "violating"} for n in range(10)),
]


@pytest.fixture
def judge(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JUDGE_KEY", "secret")
    with ScriptedJudge() as judge:
        write("models.yaml", model("small", judge.url), model("other", f"{judge.root}/other/v1"))
        write("policy.yaml", policy())
        yield judge


def manifest(kind, name, spec):
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}


def model(name, endpoint):
    spec = {"approved": True, "endpoint": endpoint, "model": "m", "credentialKey": "JUDGE_KEY"}
    return manifest("JudgeModel", name, spec | {"units": {"perCall": 0.2}})


def policy(name="banking", rule="Be about banking.", **evaluation):
    evaluation = {"cases": {"inline": CASES}} | evaluation
    spec = {"rule": rule, "judge": {"modelRef": {"name": "small"}}}
    return manifest("JudgePolicy", name, spec | ({"evaluation": evaluation} if evaluation["cases"] else {}))


def write(name, *documents):
    Path(name).write_text(yaml.safe_dump_all(documents))


def invoke(*flags, command="eval"):
    return CliRunner().invoke(main, [command, "-f", "models.yaml", "-f", "policy.yaml", *flags], catch_exceptions=False)


def evaluate(*flags):
    done = invoke("-o", "json", *flags)
    return done.exit_code, *json.loads(done.stdout)["policies"]


def test_the_json_of_a_pass(judge):
    write("policy.yaml", policy(rule="miss:thing3"))
    status, found = evaluate()
    [validated] = json.loads(invoke("-o", "json", command="validate").stdout)["policies"]
    expected = validated | {"passed": True, "recall": 0.9, "falsePositiveRate": 0, "errors": 0, "units": 4}
    expected |= {"truePositives": 9, "falsePositives": 0, "trueNegatives": 10, "falseNegatives": 1}
    assert (status, {key: found[key] for key in expected}) == (0, expected)
    assert found["intervals"]["recall"] == pytest.approx({"low": 0.596, "high": 0.982}, abs=0.001)
    assert found["tags"]["easy"]["trueNegatives"] == 10
    assert [(case["id"], case["reason"]) for case in found["wrongCases"]] == [("bad3", "scripted reason for 0")]
    assert [call["auth"] for call in judge.calls] == ["Bearer secret"] * 20


def test_a_failure_is_explained_and_written_in_every_format(judge):
    write("policy.yaml", policy(rule="flag:word1 flag:word2"))
    done = invoke("--junit", "out/junit.xml", "--html", "out/report.html")
    assert done.exit_code == 1
    assert done.stdout.startswith("FAILED  banking")
    assert "ok1: wrongly flagged" in done.stdout
    assert "20/20" in done.stderr
    assert ElementTree.parse("out/junit.xml").getroot().get("failures") == "2"
    assert "fine word2" in Path("out/report.html").read_text()


def test_repeated_samples_are_not_served_from_a_cache(judge):
    write("policy.yaml", policy(samples=3, maxFlipRate=0))
    status, found = evaluate()
    assert (status, found["flipRate"], found["units"], judge.count) == (0, 0, 12, 60)


def test_a_dead_judge_does_not_pass_or_become_a_baseline(judge):
    judge.status = 401
    write("policy.yaml", policy(minRecall=0, maxFalsePositiveRate=1))
    status, found = evaluate("--save", "run.json")
    assert (status, found["passed"], found["outcome"], found["errors"]) == (1, False, "Inconclusive", 20)
    assert not Path("run.json").exists()


def test_regressions_come_from_stored_results(judge):
    assert evaluate("--save", "run.json")[0] == 0
    stored = Path("run.json").read_text()
    write("policy.yaml", policy(rule="miss:thing3", maxRegressions=0))
    status, found = evaluate("--baseline", "run.json", "--save", "run.json")
    assert (status, found["comparison"]["examples"], judge.count) == (1, ["bad3"], 40)
    assert Path("run.json").read_text() == stored
    status, found = evaluate()
    assert status == 0
    assert "maxRegressions was not applied" in found["warnings"][-1]


def test_a_baseline_of_other_cases_does_not_meet_max_regressions(judge):
    evaluate("--save", "run.json")
    reworded = [case | {"content": case["content"] + " again"} for case in CASES]
    write("policy.yaml", policy(cases={"inline": reworded}, maxRegressions=0))
    status, found = evaluate("--baseline", "run.json", "--junit", "junit.xml")
    mark = found["marks"][-1]
    assert (status, found["outcome"], mark["value"], mark["met"]) == (1, "Inconclusive", None, False)
    assert "the earlier run judged none of these cases" in found["message"]
    assert ElementTree.parse("junit.xml").find(".//testcase[@name='maxRegressions']/error") is not None


def test_updating_the_baseline_of_one_policy_keeps_those_of_the_others(judge):
    write("policy.yaml", policy(), policy("other"))
    evaluate("--save", "run.json")
    write("policy.yaml", policy(rule="Reworded."), policy("other", rule="miss:thing3", maxRegressions=0))
    assert evaluate("--policy", "banking", "--baseline", "run.json", "--save", "run.json")[0] == 0
    status, banking, other = evaluate("--baseline", "run.json")
    assert (status, banking["comparison"]["digest"], other["comparison"]["examples"]) == (
        1,
        banking["digest"],
        ["bad3"],
    )


def test_judges_side_by_side(judge):
    judge.tenants["other"].invert = True
    status, small, other = evaluate("--judge", "small", "--judge", "other")
    assert (status, small["recall"], other["recall"], other["judge"]["name"]) == (1, 1, 0, "other")
    assert small["digest"] != other["digest"]
    assert "judges side by side" in invoke("--judge", "small", "--judge", "other").stdout


def test_a_file_of_cases_meets_the_default_marks(judge):
    write("policy.yaml", policy(cases=None))
    Path("cases.csv").write_text("Content;Expected\nfine;Compliant\nFORBIDDEN;Violating\n")
    status, found = evaluate("--cases", "cases.csv")
    assert (status, found["cases"], [mark["limit"] for mark in found["marks"]]) == (0, 2, [0.9, 0.1])


def test_cases_in_a_config_map_and_the_choice_of_policy(judge):
    cases = {"kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"cases.jsonl": json.dumps(CASES[0])}}
    write(
        "policy.yaml",
        policy(),
        policy("one-class", cases={"configMapRef": {"name": "c"}}),
        policy("none", cases=None),
        cases,
    )
    status, *found = evaluate()
    assert (status, [(each["name"], each["passed"]) for each in found]) == (
        1,
        [("banking", True), ("one-class", False)],
    )
    assert "JudgePolicy none: not evaluated" in invoke().stderr
    assert evaluate("--policy", "banking")[0] == 0


@pytest.mark.parametrize(
    ("cases", "flags", "message"),
    [
        (None, [], "add spec.evaluation, or pass --cases"),
        ({"configMapRef": {"name": "c"}}, [], "ConfigMap c; pass that with -f"),
        ({"volume": {"claimName": "v", "path": "c.csv", "sha256": "0" * 64}}, [], "with --cases"),
        (None, ["--cases", "gone.csv"], "gone.csv: No such file"),
        (None, ["--cases", "models.yaml"], "models.yaml, line 1: "),
        ({"inline": CASES}, ["--policy", "typo"], "use one of: banking"),
        ({"inline": CASES}, ["--judge", "typo"], "use one of: other, small"),
        ({"inline": CASES}, ["--baseline", "policy.yaml"], "not a file that `judgeguard eval --save` wrote"),
        ({"inline": CASES}, ["--html", "policy.yaml"], "would be overwritten"),
        ({"inline": CASES}, ["--html", "policy.yaml/report.html"], "cannot write"),
        ({"inline": CASES}, ["--save", "s", "--judge", "small", "--judge", "other"], "give --judge once"),
    ],
)
def test_bad_input_is_refused_before_any_call(judge, cases, flags, message):
    write("policy.yaml", policy(cases=cases))
    done = invoke(*flags)
    assert (done.exit_code, done.stdout, judge.count) == (2, "", 0)
    assert message in done.stderr


def test_a_terminal_that_lacks_a_character_still_gets_the_summary(judge):
    write("policy.yaml", policy(cases={"inline": [*CASES, {"content": "€5", "expected": "violating"}]}))
    done = CliRunner(charset="ascii").invoke(main, ["eval", "-f", "."], catch_exceptions=False)
    assert done.exit_code == 0
    assert r"\u20ac5" in done.stdout


def test_policies_of_several_namespaces_are_named_by_them(judge):
    write("policy.yaml", *(policy() | {"metadata": {"name": "banking", "namespace": n}} for n in ("dev", "prod")))
    assert [found["namespace"] for found in evaluate()[1:]] == ["dev", "prod"]
    assert all(f"PASSED  {name}/banking at" in invoke().stdout for name in ("dev", "prod"))


def test_must_pass_tags_and_sources_work_from_a_file(judge):
    spec = policy(minRecall=0.5, tags={"rare": {"minRecall": 1}})
    spec["spec"]["judge"]["sources"] = ["ToolResults"]
    write("policy.yaml", spec)
    rows = "content,expected,sources,mustPass,tags\nfine,compliant,The passage.,,\nFORBIDDEN,violating,,,rare\n"
    for cells, missed in ((",", []), ("yes,", ["mustPass"]), (",rare", ["tags.rare.minRecall"])):
        Path("c.csv").write_text(f"{rows}subtle,violating,,{cells}\n")
        status, found = evaluate("--cases", "c.csv")
        assert (status, [mark["name"] for mark in found["marks"] if not mark["met"]]) == (len(missed), missed)
    assert {call["text"] for call in judge.calls if "The passage." in json.dumps(call["body"])} == {"fine"}
