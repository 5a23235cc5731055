"""Each command that needs no cluster, on a policy with detectors."""

import hashlib
import json

import pytest

from tests.support import manifests
from tests.support.commands import cli, write
from tests.support.scripted_judge import ScriptedJudge


def output(*arguments):
    result = cli(*arguments, "-o", "json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.fixture
def free(tmp_path):
    return write(tmp_path / "free.yaml", manifests.detecting())


@pytest.mark.parametrize(
    ("detect", "message"),
    [
        ({"patterns": [{"name": "T", "regex": "(a"}]}, "spec.detect.patterns[0].regex (T) is not valid (missing )"),
        ({"patterns": [{"name": "a]b", "regex": "a"}]}, "spec.detect.patterns"),
        ({"entities": ["Card"]}, "CreditCard"),
        ({"words": [" "]}, "spec.detect.words[0] has nothing visible"),
        ({}, "detect finds nothing"),
        (None, "judge is required unless detect is set"),
    ],
)
def test_validate_names_the_cause(tmp_path, detect, message):
    result = cli("validate", "-f", write(tmp_path / "p.yaml", manifests.detecting(detect=detect)))
    assert (result.exit_code, message in result.stderr) == (2, True), result.output


def test_the_order_of_entities_and_words_is_not_in_the_digest(tmp_path):
    lists = [(["Email", "Iban"], ["a", "b"]), (["Iban", "Email", "Iban"], ["b", "a"])]
    policies = [manifests.detecting(f"p{n}", detect={"entities": e, "words": w}) for n, (e, w) in enumerate(lists)]
    first, second = output("validate", "-f", write(tmp_path / "p.yaml", *policies))["policies"]
    assert first["digest"] == second["digest"]


def test_eval_needs_no_judge(free, tmp_path):
    (report,) = output("eval", "-f", free)["policies"]
    assert [report[key] for key in ("passed", "recall", "units", "judgeShare", "judge")] == [True, 1, 0, 0, None]
    page, junit = tmp_path / "report.html", tmp_path / "junit.xml"
    assert "judged by detectors" in cli("eval", "-f", free, "--html", page, "--junit", junit).stdout
    assert "Judged by detectors ·" in page.read_text()
    assert "detectors" in junit.read_text()


def test_eval_says_what_share_reached_the_judge(tmp_path):
    with ScriptedJudge() as judge:
        policy = manifests.policy(detect={"words": ["forbidden", "card"]})
        file = write(tmp_path / "p.yaml", manifests.model(endpoint=judge.url), policy, manifests.policy("plain"))
        reports = output("eval", "-f", file)["policies"]
    assert [(report["passed"], report["judgeShare"], report["calls"]) for report in reports] == [
        (True, 0.75, 3),
        (True, 1, 4),
    ]


def test_tune_has_nothing_to_tune_and_the_estimate_is_nothing(free):
    assert "has no judge to tune" in cli("tune", "-f", free).stderr
    (policy,) = output("estimate", "-f", free)["policies"]
    assert (policy["judge"], policy["perMonth"]["units"]) == (None, "0")


def test_diff_and_replay(free, tmp_path):
    other = write(tmp_path / "other.yaml", manifests.detecting(detect={"words": ["heron"]}))
    assert 'detect.words: ["forbidden"] -> ["heron"]' in cli("diff", free, other).stdout
    record = {"id": "1", "policy": "banking", "digest": output("validate", "-f", free)["policies"][0]["digest"]}
    record |= {"judge": None, "scope": "Llm", "stage": "Pre", "outcome": "violated", "content": "forbidden"}
    log = write(tmp_path / "log", record | {"contentHash": f"sha256:{hashlib.sha256(b'forbidden').hexdigest()}"})
    same = cli("replay", log, "-f", free)
    assert (same.exit_code, "billed" in same.stderr) == (0, False), same.output
    assert cli("replay", log, "-f", free, "--dry-run").exit_code == 0
    assert "Nothing matched" in cli("replay", log, "-f", free, "--against", other).stdout
