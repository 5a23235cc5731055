"""A real Prometheus finds and scrapes the operator and the sidecars, and answers every query of the dashboard."""

import contextlib
import math
import os
import re
import secrets
import subprocess

import httpx
import yaml

from hack.devenv import ports
from tests.cluster.team import SYSTEM, ask, workload
from tests.support.kubectl import eventually
from tests.support.monitoring import GUIDE, alerts, dashboard, queries, render
from tests.support.scripted_upstream import DEFAULT

META = "__meta_kubernetes_"


def keep(label, regex):
    return {"action": "keep", "source_labels": [META + re.sub(r"\W", "_", label)], "regex": regex}


def copy(label, target):
    return {"source_labels": [META + label], "target_label": target}


def scrape_config(monitor, namespaces):
    """What the Prometheus operator makes of a monitor. `any` namespace is narrowed, to leave other tests alone."""
    spec, service = monitor["spec"], monitor["kind"] == "ServiceMonitor"
    (endpoint,) = spec["endpoints" if service else "podMetricsEndpoints"]
    owner, selector = "service" if service else "pod", spec["selector"]
    assert all(expression["operator"] == "Exists" for expression in selector.get("matchExpressions", []))
    steps = [
        *(keep(f"{owner}_label_{key}", wanted) for key, wanted in selector.get("matchLabels", {}).items()),
        *(keep(f"{owner}_labelpresent_{item['key']}", "true") for item in selector.get("matchExpressions", [])),
        keep("endpoint_port_name" if service else "pod_container_port_name", endpoint["port"]),
        keep("pod_phase", "Failed|Succeeded") | {"action": "drop"},
        copy("namespace", "namespace"),
        copy("pod_name", "pod"),
        copy("pod_container_name", "container"),
        *([copy("service_name", "job")] if service else []),
        *(
            {re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in step.items()}
            for step in endpoint.get("relabelings", [])
        ),
    ]
    names = namespaces if spec.get("namespaceSelector", {}).get("any") else [monitor["metadata"]["namespace"]]
    discovery = {"role": "endpoints" if service else "pod", "namespaces": {"names": names}}
    return {
        "job_name": monitor["kind"],
        "honor_labels": endpoint.get("honorLabels", False),
        "kubernetes_sd_configs": [discovery | {"kubeconfig_file": os.environ["KUBECONFIG"]}],
        "relabel_configs": steps,
    }


def manual_configs(namespace):
    """The manual's jobs for a plain Prometheus. They keep only `up`, so that nothing is counted twice."""
    (block,) = re.findall(r"```yaml\n(scrape_configs:.*?)```", GUIDE.read_text(), re.DOTALL)
    for job in yaml.safe_load(block)["scrape_configs"]:
        (discovery,) = job["kubernetes_sd_configs"]
        discovery = {"namespaces": {"names": [namespace]}, "kubeconfig_file": os.environ["KUBECONFIG"]} | discovery
        yield job | {
            "job_name": f"manual-{job['job_name']}",
            "kubernetes_sd_configs": [discovery],
            "metric_relabel_configs": [{"action": "drop", "source_labels": ["__name__"], "regex": ".+"}],
        }


@contextlib.contextmanager
def prometheus(folder, rendered, namespace):
    """Gives a function that reads Prometheus's API."""
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": ["rules.yaml"],
        "scrape_configs": [
            *(scrape_config(rendered[kind], [namespace]) for kind in ("ServiceMonitor", "PodMonitor")),
            *manual_configs(namespace),
        ],
    }
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    (folder / "rules.yaml").write_text(yaml.safe_dump(rendered["PrometheusRule"]["spec"]))
    address = f"127.0.0.1:{ports.reserve()}"

    def api(path, **parameters):
        assert server.poll() is None, "Prometheus has exited"
        try:
            reply = http.get(path, params=parameters)
        except httpx.TransportError as error:
            raise AssertionError(error) from error
        assert reply.status_code == 200, reply.text
        return reply.json()["data"]

    with (
        httpx.Client(base_url=f"http://{address}/api/v1/", trust_env=False, timeout=60) as http,
        subprocess.Popen(["prometheus", f"--web.listen-address={address}", "--log.level=warn"], cwd=folder) as server,
    ):
        try:
            yield api
        finally:
            server.kill()


def test_prometheus_scrapes_both_and_every_dashboard_query_has_data(team, tmp_path):
    rendered, own = render(), f'namespace="{team.name}",binding="agent"'

    def filled(query):
        return query.replace("$namespace", team.name).replace("$binding", "agent").replace("$__rate_interval", "1m")

    def results(query):
        return api("query", query=filled(query))["result"]

    def values(query):
        return [float(result["value"][1]) for result in results(query)]

    def traffic():
        for agent in agents:
            assert ask(agent, f"Where is card {secrets.token_hex(4)}?") == DEFAULT
            assert [ask(agent, "FORBIDDEN") for _ in range(2)] == ["judge_blocked"] * 2
            assert ask(agent, "JUDGE_ERROR") == "judge_unavailable"

    def every_query_has_data():
        # A rate needs a counter to rise between two scrapes.
        traffic()
        assert [query for query in queries(rendered) if not any(map(math.isfinite, values(query)))] == []
        return True

    with prometheus(tmp_path, rendered, team.name) as api:
        digest = team.guard(workload(replicas=2), binding={"budget": {"units": 10_000, "period": "Monthly"}})
        agents = team.agents(2)
        eventually(lambda: values(f'up{{job="judgeguard-sidecar",container="judgeguard",{own}}}') == [1, 1])
        eventually(lambda: set(values(f'up{{job="judgeguard",namespace="{SYSTEM.name}"}}')) == {1})
        eventually(lambda: values(f'up{{job="manual-judgeguard-sidecar",{own}}}') == [1, 1])
        eventually(lambda: set(values('up{job="manual-judgeguard"}')) == {1})
        eventually(every_query_has_data)

        # Some queries fall back to zero, which would hide a name that nothing exports.
        expressions = [*queries(rendered), *(rule["expr"] for rule in alerts(rendered).values())]
        named = set(re.findall(r"judgeguard_\w+", " ".join(expressions)))
        assert named - {*api("label/__name__/values"), *api("metadata")} == set()
        variables = dashboard(rendered)["templating"]["list"][1:]
        assert named and variables
        for variable in variables:
            series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
            assert filled(f"${variable['name']}") in api(f"label/{label}/values", **{"match[]": filled(series)})

        # Both components agree with the judge's own count, of which the evaluation took four calls.
        calls = team.judge.count - 4
        eventually(lambda: values(f"sum(judgeguard_judge_calls_total{{{own}}})") == [calls])
        eventually(lambda: values(f"judgeguard_binding_budget_left_units{{{own}}}") == [(50_000 - calls) / 5])
        eventually(lambda: values(f'judgeguard_policy_info{{{own},digest="{digest}"}}') == [1, 1])
        eventually(lambda: values(f'judgeguard_binding_policy_info{{{own},digest="{digest}"}}') == [1])

        team.patch("judgebinding/agent", {"spec": {"budget": {"units": 1}}})
        eventually(lambda: results(f'ALERTS{{alertname="JudgeguardBudgetSpent",alertstate="firing",{own}}}'))
        assert {rule["health"] for rule in api("rules")["groups"][0]["rules"]} == {"ok"}
