"""What the sidecar takes from a pod that a cloud's webhook has seen, and what it does not."""

import pytest

from judgeguard.api.binding import JudgeBinding
from judgeguard.injection.pod import inject, sidecar_of
from judgeguard.injection.variables import PLACEHOLDER_KEY, agent_variables
from tests.admission import neighbours
from tests.support import manifests
from tests.support.objects import SETTINGS, pod

BINDING = JudgeBinding.from_json(manifests.binding())
PLAIN = sidecar_of(inject(pod(), BINDING, SETTINGS)["spec"])


def at_cloud(kind="PodIdentity"):
    manifest = pod()
    neighbours.cloud(manifest["spec"], kind=kind)
    return manifest


def with_token_at(manifest, folder, file=None):
    (agent,) = manifest["spec"]["containers"]
    agent["volumeMounts"][-1]["mountPath"] = folder
    agent["env"][-1]["value"] = file or f"{folder}/token"
    return manifest


@pytest.mark.parametrize("kind", neighbours.CLOUDS)
def test_injecting_twice_gives_the_identity_once(kind):
    once = inject(at_cloud(kind), BINDING, SETTINGS)
    assert neighbours.has_identity(sidecar_of(once["spec"]), kind)
    assert inject(once, BINDING, SETTINGS) == once


@pytest.mark.parametrize(
    ("folder", "file"),
    [
        ("/opt/judgeguard/lib", None),
        ("/etc/judgeguard/credentials", None),
        ("/var/run/secrets/kubernetes.io/serviceaccount", None),
        ("/var/run/secrets/a/../../../../opt", None),
        ("/var/run/secrets/a", "/etc/judgeguard/credentials/KEY"),
        ("/var/run/secrets/a", "/var/run/secrets/a/../../../../etc/judgeguard/credentials/KEY"),
        ("/var/run/secrets/a", "/var/run/secrets/a/$(OTHER)"),
    ],
)
def test_a_token_is_taken_only_from_its_own_place(folder, file):
    assert sidecar_of(inject(with_token_at(at_cloud(), folder, file), BINDING, SETTINGS)["spec"]) == PLAIN


@pytest.mark.parametrize(
    "volume",
    [
        {"emptyDir": {}},
        {"secret": {"secretName": "keys"}},
        {"projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}},
        {"projected": {"sources": [{"serviceAccountToken": {"path": "token", "audience": "a"}}, {"secret": {}}]}},
    ],
)
def test_only_a_projected_token_for_another_audience_is_mounted(volume):
    manifest = at_cloud()
    manifest["spec"]["volumes"][-1] = {"name": manifest["spec"]["volumes"][-1]["name"]} | volume
    assert sidecar_of(inject(manifest, BINDING, SETTINGS)["spec"]) == PLAIN


def test_the_agents_other_variables_stay_its_own_and_the_charts_win():
    manifest = at_cloud("IRSA")
    manifest["spec"]["containers"][0]["env"] += [{"name": name, "value": "x"} for name in ("PYTHONPATH", "AWS_PROFILE")]
    settings = SETTINGS.model_copy(update={"env": [{"name": "AWS_REGION", "value": "us-east-2"}]})
    env = sidecar_of(inject(manifest, BINDING, settings)["spec"])["env"]
    assert not {"PYTHONPATH", "AWS_PROFILE"} & {variable["name"] for variable in env}
    assert [variable["value"] for variable in env if variable["name"] == "AWS_REGION"] == ["us-east-2"]


@pytest.mark.parametrize(
    ("kind", "annotations"),
    [
        ("IRSA", {"eks.amazonaws.com/skip-containers": "setup,judgeguard"}),
        ("Entra", {"azure.workload.identity/skip-containers": "setup; judgeguard"}),
    ],
)
def test_a_sidecar_that_the_cloud_is_told_to_skip_gets_nothing(kind, annotations):
    manifest = at_cloud(kind)
    manifest["metadata"]["annotations"] = annotations
    assert sidecar_of(inject(manifest, BINDING, SETTINGS)["spec"]) == PLAIN


def test_the_agent_needs_no_key_for_an_upstream_with_an_identity():
    upstream = {"name": "azure", "api": "AzureOpenAI", "url": "https://a.example", "identity": {"provider": "Azure"}}
    binding = JudgeBinding.from_json(manifests.binding(upstreams=[upstream]))
    assert agent_variables(binding.spec)["AZURE_OPENAI_API_KEY"] == PLACEHOLDER_KEY
