import json
from pathlib import Path

import pytest
import yaml

from tests.support.commands import cli

SAMPLE = Path(__file__).with_name("agent.json")


def guardrail(parameters=None, **fields):
    values = {"guardrailText": "Be polite.", "model": "m"} | (parameters or {})
    judge = {"$guardrailType": "builtInValidator", "validatorType": "llm_as_judge", "name": "Polite"}
    judge |= {"selector": {"scopes": ["Llm"]}, "action": {"$actionType": "block", "reason": "No."}}
    return judge | {"validatorParameters": [{"id": k, "value": v} for k, v in values.items()]} | fields


def imported(*guardrails):
    result = cli("import", "uipath", "-", "-o", "json", stdin=json.dumps({"guardrails": guardrails}))
    return result, [item for item in json.loads(result.stdout)["items"] if item["kind"] == "JudgePolicy"]


def test_judges_become_policies_and_unapproved_models():
    result = cli("import", "uipath", SAMPLE)
    specs = {document["metadata"]["name"]: document["spec"] for document in yaml.safe_load_all(result.stdout)}

    models = ["gpt-4o-2024-08-06", "anthropic-claude-haiku-v1-0"]
    assert (result.exit_code, list(specs)) == (0, [*models, "no-refund-promises", "no-refund-promises-2", "guardrail"])
    assert [specs[name]["approved"] for name in models] == [False, False]
    examples = {
        "compliant": ["Billing will review your request."],
        "violating": ["You will have your money back today."],
    }
    assert specs["no-refund-promises"] == {
        "rule": "The text must not promise a refund.\nNot even €1.",
        "scopes": ["Agent", "Tool"],
        "tools": ["Send_Email"],
        "stage": "PreAndPost",
        "action": {"type": "Block", "message": "Refund promised"},
        "enabledForEvals": False,
        "judge": {"modelRef": {"name": models[0]}, "threshold": 0, "examples": examples},
    }
    assert specs["no-refund-promises-2"]["action"] == {"type": "Log", "severity": "Error"}
    assert specs["no-refund-promises-2"]["scopes"] == ["Llm"]
    assert specs["guardrail"]["action"]["type"] == "Escalate"


def test_all_that_is_left_behind_is_named():
    said = cli("import", "uipath", SAMPLE).stderr

    for name in ("pii_detection", "temperature", "Rude reply", "recipient", '"app"', "Tool scope", "review.url"):
        assert name in said


def test_the_output_is_valid_once_its_models_are_approved():
    output = cli("import", "uipath", SAMPLE).stdout

    assert "is not approved" in cli("validate", "-f", "-", stdin=output).stderr
    assert cli("validate", "-f", "-", stdin=output.replace("approved: false", "approved: true")).exit_code == 0


@pytest.mark.parametrize("selector", [None, {}, {"scopes": ["Tool"], "matchNames": []}, {"matchNames": ["法律"]}])
def test_a_guardrail_that_matches_no_tool_does_not_come_to_match_all(selector):
    result, policies = imported(guardrail(selector=selector))

    assert (policies, "not imported" in result.stderr) == ([], True)


@pytest.mark.parametrize(
    ("broken", "named"),
    [
        (guardrail({"guardrailText": "x" * 4001}), "guardrailText"),
        (guardrail({"model": None}), "model"),
        (guardrail({"threshold": 7}), "threshold"),
        (guardrail({"positiveExamples": "text"}), "positiveExamples"),
        (guardrail(selector={"scopes": ["Everything"]}), "scopes"),
        (guardrail(action="block"), "action"),
        ("text", "not an object"),
    ],
)
def test_a_malformed_guardrail_is_named_and_the_others_are_kept(broken, named):
    result, policies = imported(broken, guardrail())

    assert (result.exit_code, len(policies)) == (1, 1)
    assert named in result.stderr.splitlines()[0]


def test_long_names_stay_distinct_and_surplus_examples_are_named():
    many = guardrail({"guardrailText": "😀" * 4000, "negativeExamples": ["a", "b", "third"]}, name="x" * 100)
    result, policies = imported(many, many)

    assert [policy["metadata"]["name"] for policy in policies] == ["x" * 63, "x" * 57 + "-2"]
    assert policies[0]["spec"]["judge"]["examples"] == {"violating": ["a", "b"]}
    assert "negativeExamples[2] is not carried over" in result.stderr


@pytest.mark.parametrize(
    ("text", "status"),
    [("{}", 0), ('{"guardrails": null}', 0), ("[]", 2), ('{"guardrails": {}}', 2), ("{", 2), ('"\\ud800"', 2)],
)
def test_a_file_without_guardrails_prints_no_manifest(text, status):
    result = cli("import", "uipath", "-", stdin=text)

    assert (result.exit_code, result.stdout, bool(result.stderr)) == (status, "", True)


def test_a_namespace_that_no_cluster_would_take_is_refused():
    result = cli("import", "uipath", SAMPLE, "-n", "My Team")

    assert (result.exit_code, result.stdout, "--namespace: 'My Team'" in result.stderr) == (2, "", True)
