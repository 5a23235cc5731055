import copy

import pytest

from judgeguard.api import names
from judgeguard.api.spec.agent_evaluation import AgentEvaluation
from judgeguard.controller.binding import agent_job
from judgeguard.controller.binding.gates import agent
from tests.support import objects

MARKS = [{"score": "a", "min": 0.8}, {"score": "a", "view": "Difference", "max": 0}, {"score": "b", "min": 0}]
GATE = AgentEvaluation.from_json({"cronJobRef": {"name": "evaluate"}, "marks": MARKS})


def scores(*messages):
    return agent_job.scores([objects.pod_view(finished=True, messages=(message,)) for message in messages])


def test_the_job_runs_once_behind_a_sidecar_with_its_own_configuration():
    template = {"spec": {"backoffLimit": 6, "template": {"spec": objects.pod(restartPolicy="OnFailure")["spec"]}}}
    before = copy.deepcopy(template)
    options = {"binding": objects.binding(), "gate": GATE, "settings": objects.SETTINGS}
    spec = agent_job.job(template, name="run", view="baseline", **options)["spec"]
    pod = spec["template"]["spec"]
    assert (spec["backoffLimit"], spec["activeDeadlineSeconds"], pod["restartPolicy"]) == (0, 3600, "Never")
    assert [v["configMap"]["name"] for v in pod["volumes"] if "configMap" in v] == [names.job_input_name("run")]
    assert {"name": "JUDGEGUARD_VIEW", "value": "baseline"} in pod["containers"][0]["env"]
    assert template == before


def test_scores_are_averaged_over_pods():
    assert scores('{"a": 1, "b": 3}', '{"a": 0}') == {"a": 0.5, "b": 3}


@pytest.mark.parametrize("message", ["done", "{}", '{"a": "1"}', '{"a": true}', '{"a": NaN}', "[1]"])
def test_one_pod_with_no_scores_leaves_the_run_with_none(message):
    assert scores('{"a": 1}', message) is None


def test_enormous_scores_do_not_overflow():
    assert scores('{"a": 1e308}', '{"a": 1e308}') is None
    high, low = scores('{"a": 1e15}', '{"a": 1e15}'), scores('{"a": -1e15}')
    assert agent.difference(low, high) == {"a": 2e15}


def test_each_mark_is_held_against_its_own_view_and_a_missing_score_misses():
    assert agent.missed(GATE.marks, {"a": 0.8}, {"a": 0.8, "b": 0}) == []
    assert agent.missed(GATE.marks, {"a": 0.5, "b": 1}, {"a": 0.7}) == [
        "governed a is 0.7, below 0.8",
        "difference a is 0.2, above 0",
        "governed b was not handed back",
    ]
