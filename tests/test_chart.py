import json
import subprocess
from pathlib import Path

import pytest
import yaml

from judgeguard import __version__
from judgeguard.api import names
from judgeguard.controller.policy import eval_job
from judgeguard.judge.http import EXTRA_CA
from judgeguard.kube import pods
from judgeguard.manager.settings import VARIABLE, OperatorSettings
from tests.controller.policy.test_runs import task
from tests.support.control_plane import server_fixture  # noqa: F401
from tests.support.objects import run

CHART = Path(__file__).parents[1] / "charts" / "judgeguard"


@pytest.fixture(scope="module")
def render(tools_path):
    def run(*values, helm="helm"):
        flags = ["--namespace=default", "--kube-version=1.30.0", *(f"--set={value}" for value in values)]
        command = [helm, "template", "judgeguard", CHART, *flags]
        return subprocess.run(command, env={"PATH": tools_path}, capture_output=True, text=True)

    return run


@pytest.fixture(scope="module")
def rendered(render):
    return objects(render())


def objects(result):
    assert result.returncode == 0, result.stderr
    return [item for item in yaml.load_all(result.stdout, yaml.CSafeLoader) if item]


def named(items, kind, name="judgeguard"):
    (found,) = (item for item in items if (item["kind"], item["metadata"]["name"]) == (kind, name))
    return found


def settings_of(items):
    (container,) = named(items, "Deployment")["spec"]["template"]["spec"]["containers"]
    (text,) = (variable["value"] for variable in container["env"] if variable["name"] == VARIABLE)
    return OperatorSettings.model_validate_json(text, extra="forbid"), container


@pytest.mark.parametrize("helm", ["helm", "helm4"])
def test_each_helm_renders_the_same_bytes_twice_and_the_same_objects_as_the_other(render, rendered, helm):
    first, second = render(helm=helm), render(helm=helm)
    assert first.stdout == second.stdout
    assert sorted(objects(first), key=str) == sorted(rendered, key=str)


@pytest.mark.parametrize("value", ["replica=3", "image.tags=1", "webhook.certManager.enable=true", "logLevel=loud"])
def test_a_mistyped_value_is_refused_by_name(render, value):
    result = render(value)
    assert result.returncode
    assert value.partition("=")[0].rpartition(".")[2] in result.stderr


def test_no_role_has_a_wildcard_and_none_reads_secrets_but_the_operators_own(rendered):
    rules = [(item, rule) for item in rendered if item["kind"] in ("Role", "ClusterRole") for rule in item["rules"]]
    assert [rule for _, rule in rules if "*" in str(rule)] == []
    about_secrets = [(item, rule) for item, rule in rules if "secrets" in rule["resources"]]
    assert {(item["kind"], item["metadata"].get("namespace")) for item, _ in about_secrets} == {("Role", "default")}
    assert all(rule.get("resourceNames") or rule["verbs"] == ["create"] for _, rule in about_secrets)


def test_the_operator_understands_its_settings(render, rendered):
    settings, container = settings_of(rendered)
    assert (settings.host, settings.pods.image) == ("judgeguard.default.svc", container["image"])
    assert [port["containerPort"] for port in container["ports"]] == [settings.port, settings.health_port]

    values = ["trustedWriters={backup}", "image.pullSecrets[0].name=registry", "webhook.certificateLifetimeHours=8760"]
    settings, _ = settings_of(objects(render(*values, "workloadEnv[0].name=A", "workloadEnv[0].value=b: c")))
    assert (settings.trusted_writers, settings.certificate_seconds) == (["backup"], 8760 * 3600)
    assert (settings.pods.pull_secrets, settings.pods.env) == ([{"name": "registry"}], [{"name": "A", "value": "b: c"}])


def test_a_private_authority_and_a_proxy_reach_the_containers_that_call_out(render):
    values = ["extraCA=the PEM text", "workloadEnv[0].name=HTTPS_PROXY", "workloadEnv[0].value=http://proxy:3128"]
    settings, _ = settings_of(objects(render(*values)))

    container = pods.container(settings.pods, module="judgeguard.sidecar", mounted=[], resources={})

    variables = {variable["name"]: variable.get("value") for variable in container["env"]}
    assert (variables[EXTRA_CA], variables["HTTPS_PROXY"]) == ("the PEM text", "http://proxy:3128")


def test_evaluation_jobs_run_where_the_values_say(render, server):
    term = (
        "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[0].matchExpressions[0]"
    )
    values = ["tolerations[0].operator=Exists", "nodeSelector.pool=batch", "podLabels.team=a", "podAnnotations.mesh=no"]
    values += [f"{term}.key=zone", f"{term}.operator=Exists", "resources=null"]
    settings, _ = settings_of(objects(render(*(f"evaluation.{value}" for value in values))))
    job = eval_job.job(task(), run(), settings.pods) | {"apiVersion": "batch/v1", "kind": "Job"}
    job["metadata"] = {"name": "evaluation"}

    created = server.namespace().kubectl("create", "--validate=strict", "-f", "-", "-o=json", stdin=json.dumps(job))

    metadata, spec = map(json.loads(created)["spec"]["template"].get, ("metadata", "spec"))
    assert (spec["tolerations"], spec["nodeSelector"]) == ([{"operator": "Exists"}], {"pool": "batch"})
    assert "zone" in str(spec["affinity"]["nodeAffinity"])
    assert metadata["annotations"] == {"mesh": "no"}
    assert metadata["labels"].items() >= {"team": "a", names.JOB_LABEL: "job-1"}.items()


def test_the_replicas_say_that_they_know_meshes(rendered):
    assert names.KNOWS_MESHES_LABEL in named(rendered, "Deployment")["spec"]["template"]["metadata"]["labels"]


def test_a_drain_can_take_only_one_of_the_two_replicas(rendered):
    deployment, budget = (named(rendered, kind)["spec"] for kind in ("Deployment", "PodDisruptionBudget"))
    assert (deployment["replicas"], budget["maxUnavailable"]) == (2, 1)
    assert budget["selector"] == deployment["selector"]


def test_a_dead_webhook_cannot_block_its_own_return(rendered):
    for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
        on_pods = [w for w in named(rendered, kind)["webhooks"] if "pods" in w["rules"][0]["resources"]]
        assert on_pods
        for webhook in on_pods:
            spared = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system", "default"]}
            assert spared in webhook["namespaceSelector"]["matchExpressions"]
            assert webhook["failurePolicy"] == "Fail"


def test_the_chart_and_the_package_have_one_version():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == __version__


def test_the_api_server_accepts_the_chart(server, rendered):
    accepted = server.default.apply(*rendered, flags=["--dry-run=server", "--server-side", "--force-conflicts"])
    assert len(accepted.splitlines()) == len(rendered)
