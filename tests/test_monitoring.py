import re
import subprocess

import pytest
import yaml
from prometheus_client import REGISTRY, generate_latest

from hack.devenv import promtool as promtool_package
from judgeguard import __version__, clock
from judgeguard.api import names
from judgeguard.api.configuration import Configuration
from judgeguard.controller.metrics import GAUGES, collecting
from judgeguard.controller.runtime.store import Store
from tests.support import manifests
from tests.support.monitoring import EVERYTHING, REFERENCE, alerts, helm_template, queries, render

AGENT = {"namespace": "shop", "binding": "agent"}
POLICY = AGENT | {"policy": "banking"}
OWN = 'namespace="shop",binding="agent"'
BANKING = f'{OWN},policy="banking"'


def gauge(name, values, labels=OWN):
    return {f"judgeguard_binding_{name}{{{labels}}}": values}


def budget(left):
    return gauge("budget_units", "500x60") | gauge("budget_left_units", f"{left}x60")


def errors(each_minute, kind="Timeout"):
    return {
        f'judgeguard_judge_errors_total{{{BANKING},kind="{kind}"}}': f"0+{each_minute}x60",
        f'judgeguard_checks_total{{{BANKING},outcome="error"}}': f"0+{each_minute}x60",
        f'judgeguard_checks_total{{{BANKING},outcome="passed"}}': f"0+{100 - each_minute}x60",
        f'judgeguard_checks_total{{{BANKING},outcome="skipped"}}': "0+9000x60",
    }


def blocking(blocks, calls=100):
    """Each call is checked twice."""
    checks = (f'judgeguard_checks_total{{{BANKING},scope="Llm",stage="{stage}"}}' for stage in ("Pre", "Post"))
    return dict.fromkeys(checks, f"0+{calls}x200") | {f"judgeguard_blocks_total{{{BANKING}}}": blocks}


def behind(on_digest, active=True):
    pods = gauge("pods_guarded", "3x60") | gauge("pods_on_active_digest", on_digest)
    return pods | (gauge("policy_info", "1x60", BANKING) if active else {})


def leaders(first, second):
    return {'judgeguard_leader{pod="a"}': first, 'judgeguard_leader{pod="b"}': second}


def uncovered(reason, values="1x60"):
    return {f'judgeguard_coverage{{namespace="shop",kind="Workload",state="Uncovered",reason="{reason}"}}': values}


STALLED = f'{OWN},state="Stalled"'
DROPPED = f"judgeguard_records_dropped_total{{{OWN}}}"
UNEXPORTED = f'judgeguard_otlp_dropped_total{{{OWN},signal="logs"}}'
# The alert, a sample for each minute, and the labels that it fires with at minute 30, if it does.
CASES = [
    ("NoLeader", leaders("0x60", "0x60"), {}),
    ("NoLeader", {}, {}),
    ("NoLeader", leaders("1x27 0x30", "0x29 1x30"), None),
    ("UnguardedPods", gauge("pods_unguarded", "2x60"), AGENT),
    ("UnguardedPods", gauge("pods_unguarded", "0x25 2x30"), None),
    (
        "UnguardedPods",
        gauge("pods_unguarded", "2x27 stale", f'{OWN},pod="a"') | gauge("pods_unguarded", "_x28 2x9", f'{OWN},pod="b"'),
        AGENT,
    ),
    ("WorkloadUncovered", uncovered("NoBinding"), {"namespace": "shop"}),
    ("WorkloadUncovered", uncovered("NoBinding", "_x5 1x50"), None),
    ("WorkloadUncovered", uncovered("NoSidecar"), None),
    ("JudgeErrors", errors(6), POLICY),
    ("JudgeErrors", errors(4), None),
    ("JudgeErrors", errors(50, "Cancelled"), None),
    ("BlockedShareJumped", blocking("0x20 0+6x40"), POLICY),
    ("BlockedShareJumped", blocking("0+4x60"), None),
    ("BlockedShareJumped", blocking("0+0.5x60", calls=1), None),
    ("PolicySuspended", gauge("policy_suspended", "1x60", BANKING), POLICY),
    ("PolicySuspended", gauge("policy_suspended", "1x20 0x40", BANKING), None),
    ("BindingStalled", gauge("state", "1x60", STALLED), AGENT),
    ("BindingStalled", gauge("state", "0x60", STALLED) | gauge("state", "1x60", f'{OWN},state="Reconciling"'), None),
    ("BudgetNearlySpent", budget(100), AGENT),
    ("BudgetNearlySpent", budget(101), None),
    ("BudgetNearlySpent", budget(0), None),
    ("BudgetSpent", budget(0), AGENT),
    ("BudgetSpent", budget(0.2), None),
    ("JudgeDrifted", gauge("policy_drifted", "1x60", BANKING), POLICY),
    ("JudgeDrifted", gauge("policy_drifted", "0x60", BANKING), None),
    ("PodsNotOnActiveDigest", behind("2x60"), AGENT),
    ("PodsNotOnActiveDigest", behind("3x25 0x30"), None),
    ("PodsNotOnActiveDigest", behind("0x60", active=False), None),
    ("RecordsDropped", {DROPPED: "0x25 7x30"}, AGENT),
    ("RecordsDropped", {DROPPED: "0x5 7x50"}, None),
    ("ExportDropped", {UNEXPORTED: "1+1x60"}, AGENT | {"signal": "logs"}),
    ("ExportDropped", {UNEXPORTED: "_x25 7x30"}, AGENT | {"signal": "logs"}),
    ("ExportDropped", {UNEXPORTED: "_x5 7x50"}, None),
]


@pytest.fixture(scope="module")
def rendered(tools_path):
    return render(path=tools_path)


@pytest.fixture
def promtool(tmp_path, rendered):
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(rendered["PrometheusRule"]["spec"]))

    def run(*arguments, stdin=None):
        command = [promtool_package.program(), *arguments]
        result = subprocess.run(command, cwd=tmp_path, input=stdin, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run


def expected(rule, labels):
    """A label that an annotation names, and the alert lacks, is a KeyError."""
    texts = {
        name: re.sub(r"{{ \$labels\.(\w+) }}", lambda found: labels[found[1]], text)
        for name, text in rule["annotations"].items()
    }
    return {"exp_labels": labels | rule["labels"], "exp_annotations": texts}


def test_each_alert_fires_when_it_should_and_only_then(rendered, promtool, tmp_path):
    rules, tests = alerts(rendered), []
    for name, series, labels in CASES:
        rule = rules[f"Judgeguard{name}"]
        firing = [] if labels is None else [expected(rule, labels)]
        tests.append(
            {
                "interval": "1m",
                "input_series": [{"series": key, "values": values} for key, values in series.items()],
                "alert_rule_test": [{"eval_time": "30m", "alertname": rule["alert"], "exp_alerts": firing}],
            }
        )
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump({"rule_files": ["rules.yaml"], "tests": tests}))

    assert f"{len(rules)} rules found" in promtool("check", "rules", "rules.yaml")
    assert "SUCCESS" in promtool("test", "rules", "tests.yaml")
    assert {(f"Judgeguard{name}", labels is None) for name, _, labels in CASES} == {
        (name, quiet) for name in rules for quiet in (True, False)
    }


def test_a_share_of_blocked_calls_is_held_against_the_usual_one(rendered, promtool, tmp_path):
    rule, tests = alerts(rendered)["JudgeguardBlockedShareJumped"], []
    for usual, now, fires in [(20, 20, False), (20, 40, False), (20, 50, True), (0, 6, True), (1, 6, False)]:
        series = blocking(f"0+{usual}x149 {usual * 150}+{now}x50")
        firing = [expected(rule, POLICY)] if fires else []
        tests.append(
            {
                "interval": "1m",
                "input_series": [{"series": key, "values": values} for key, values in series.items()],
                "alert_rule_test": [{"eval_time": "160m", "alertname": rule["alert"], "exp_alerts": firing}],
            }
        )
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump({"rule_files": ["rules.yaml"], "tests": tests}))
    assert "SUCCESS" in promtool("test", "rules", "tests.yaml")


def test_the_manual_lists_every_alert_and_gauge(rendered):
    manual = REFERENCE.read_text()
    assert [name for name in (*alerts(rendered), *GAUGES) if f"`{name}`" not in manual] == []


def test_monitoring_is_opt_in(tools_path):
    assert render({}, tools_path) == {}
    assert list(render({"podMonitor": {"enabled": True}}, tools_path)) == ["PodMonitor"]


def test_helm_4_renders_the_same(rendered, tools_path):
    assert render(path=tools_path, helm="helm4") == rendered
    assert len(queries(rendered)) > 15


def test_labels_reach_their_objects_and_alerts_can_be_left_out(tools_path):
    rules = {"enabled": True, "disabled": ["JudgeguardNoLeader"], "alertLabels": {"team": "a: b"}}
    found = render(EVERYTHING | {"labels": {"release": "stack"}, "rules": rules}, tools_path)

    selected = {kind for kind, item in found.items() if item["metadata"]["labels"].get("release") == "stack"}
    assert selected == {"ServiceMonitor", "PodMonitor", "PrometheusRule"}
    assert found["ConfigMap"]["metadata"]["labels"]["grafana_dashboard"] == "1"
    assert "JudgeguardNoLeader" not in alerts(found)
    assert alerts(found)["JudgeguardBudgetSpent"]["labels"] == {"severity": "critical", "team": "a: b"}
    assert alerts(found)["JudgeguardJudgeDrifted"]["labels"] == {"severity": "warning", "team": "a: b"}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"rules": {"enabled": True, "disabled": ["NoLeader"]}}, "NoLeader is not one of JudgeguardNoLeader"),
        ({"interval": "soon"}, "interval"),
        ({"servicemonitor": {"enabled": True}}, "servicemonitor"),
    ],
)
def test_a_wrong_value_is_refused(tools_path, values, message):
    result = helm_template(values, tools_path)
    assert result.returncode and message in result.stderr


def stored(manifest, **status):
    metadata = {"namespace": "shop", "resourceVersion": "1", "uid": manifest["metadata"]["name"]}
    return manifest | {"metadata": manifest["metadata"] | metadata, "status": status}


def run(recall, phase="Passed"):
    counts = dict.fromkeys(("cases", "truePositives", "falsePositives", "trueNegatives", "falseNegatives", "errors"), 1)
    summary = counts | {"outcome": "Passed", "message": "", "recall": recall, "falsePositiveRate": 0.1}
    texts = dict.fromkeys(("key", "casesHash", "message", "job", "startedAt"), "")
    return texts | {"phase": phase, "attempt": 1, "shards": 1, "summary": summary}


def store_with(period=None, versions=(), **revision_status):
    configuration = Configuration.from_json({"rule": "Banking.", "judge": {"endpoint": "http://judge", "model": "m"}})
    digest, store = configuration.digest, Store()
    spec = {"policy": "banking", "digest": digest, "modelName": "judge", "configuration": configuration.to_json()}
    revision = manifests.resource("JudgeRevision", names.revision_name("banking", digest), spec)
    store.revisions.put(stored(revision, **revision_status))
    row = {"policy": "banking", "digest": digest, "judge": "judge", "scope": "Llm", "stage": "Pre", "checks": 2}
    rows = [
        row | {"purpose": "enforcement", "units": "0.1"},
        row | {"purpose": "shadow", "units": "0.2"},
        row | {"purpose": "evaluation", "source": "Jobs", "units": "7"},
    ]
    sidecars = []
    for number, version in enumerate([*versions, "gone"]):
        name = f"pod-{number}"
        sidecars.append(
            {"pod": name, "podUid": name, "instance": "i", "sequence": 1, "configId": "", "version": version}
        )
        if version != "gone":
            store.pods.put(stored({"metadata": {"name": name, "creationTimestamp": ""}, "spec": {}}))
    status = {
        "policies": [{"name": "banking", "activeDigest": digest, "judge": "judge", "gate": "Approval"}],
        "pods": {"selected": 5, "guarded": 3, "onActiveDigest": 2},
        "usage": {"period": period or f"{clock.now():%Y-%m}", "breakdown": rows},
        "sidecars": sidecars,
    }
    store.bindings.put(stored(manifests.binding(budget={"units": 1, "period": "Monthly"}), **status))
    return store


def value(name, **labels):
    return REGISTRY.get_sample_value(f"judgeguard_binding_{name}", AGENT | labels)


def test_the_collector_reads_the_store_at_each_scrape_while_it_leads(promtool):
    store = store_with(versions=[__version__], evaluation=run(0.95))
    with collecting(store):
        assert REGISTRY.get_sample_value("judgeguard_leader") == 1
        assert [value("state", state=state) for state in ("Ready", "Reconciling", "Stalled")] == [0, 1, 0]
        assert value("policy_held", policy="banking", gate="Approval") == 1
        assert [value(f"pods_{n}") for n in ("selected", "guarded", "unguarded", "on_active_digest")] == [5, 3, 2, 2]
        assert [value("period_units", purpose=p) for p in ("enforcement", "shadow", "evaluation")] == [0.1, 0.2, 7]
        assert (value("budget_units"), value("budget_left_units")) == (1, 0.7)
        assert (value("policy_recall", policy="banking"), value("policy_drifted", policy="banking")) == (0.95, 0)
        text = generate_latest().decode()
        assert [name for name in GAUGES if f"judgeguard_binding_{name}{{" not in text] == []
        promtool("check", "metrics", stdin="".join(line for line in text.splitlines(True) if "judgeguard_" in line))

        store.bindings.remove("shop", "agent")
        assert value("budget_units") is None
    assert REGISTRY.get_sample_value("judgeguard_leader") == 0
    assert b"judgeguard_binding" not in generate_latest()


def test_a_period_that_has_ended_leaves_the_whole_budget():
    with collecting(store_with(period="2020-01")):
        assert (value("budget_left_units"), value("period_units", purpose="enforcement")) == (1, 0)


@pytest.mark.parametrize(("phase", "recall"), [("Failed", 0.5), ("Running", 0.95)])
def test_recall_is_that_of_the_last_evaluation_that_ended(phase, recall):
    with collecting(store_with(evaluation=run(0.95), recheck=run(0.5, phase), drift="Recall fell.")):
        assert (value("policy_recall", policy="banking"), value("policy_drifted", policy="banking")) == (recall, 1)


def test_versions_are_bounded_and_count_only_live_pods():
    with collecting(store_with(versions=[__version__, "0.0.1", "0.0.1", *(f"x{n}" for n in range(50))])):
        assert value("sidecars", version=__version__, outdated="false") == 1
        assert value("sidecars", version="0.0.1", outdated="true") == 2
        assert value("sidecars", version="other", outdated="true") == 46
        assert generate_latest().count(b"judgeguard_binding_sidecars{") == 7
