import base64

import pytest

from judgeguard.admission.lookup import Lookup
from judgeguard.admission.replicas import Replicas
from judgeguard.admission.webhooks import Webhooks
from judgeguard.api import names
from judgeguard.controller.runtime.views import PodView
from judgeguard.kube import kinds
from tests.support import manifests
from tests.support.objects import SETTINGS, pod

SIDECAR = {"name": names.CONTAINER, "image": "own"}


@pytest.fixture(autouse=True)
async def selected(space):
    await space.apply(manifests.binding())


def agent(**fields):
    return pod(containers=[{"name": "agent", "image": "a"} | fields])


async def test_a_selected_pod_gets_the_sidecar_and_still_passes_once_defaults_are_filled_in(space, webhooks):
    assert "unguarded" in await webhooks.denial("validate-pod", pod())
    guarded = await space.apply(await webhooks.mutated("mutate-pod", pod()))
    assert await webhooks.denial("validate-pod", guarded) == ""


async def test_other_pods_are_left_alone(webhooks):
    other = pod(labels={}, hostNetwork=True)
    assert await webhooks.review("mutate-pod", other) == {"allowed": True, "uid": "1"}
    assert await webhooks.denial("validate-pod", other) == ""


async def test_a_pod_that_cannot_be_guarded_is_refused_with_the_cause(space, webhooks):
    await space.apply(manifests.binding("rival", podSelector={"matchLabels": {"tier": "web"}}))
    for refused, words in [
        (pod(labels={"app": "agent", "tier": "web"}), "JudgeBindings agent and rival"),
        (pod(labels={names.REQUIRED_LABEL: "true"}), "no JudgeBinding selects it"),
        (pod(hostNetwork=True), "Turn hostNetwork off"),
        (pod(containers=[SIDECAR]), "kept for the sidecar"),
        (pod(initContainers=[SIDECAR]), "kept for the sidecar"),
        (agent(ports=[{"containerPort": 7481}]), "Set spec.sidecar.port"),
        (agent(volumeMounts=[{"name": "judgeguard-credentials", "mountPath": "/k"}]), "Remove that mount"),
    ]:
        assert words in await webhooks.denial("mutate-pod", refused)
        assert words in await webhooks.denial("validate-pod", refused)
    assert "set by Judgeguard alone" in await webhooks.denial(
        "validate-pod", pod(labels={names.BINDING_LABEL: "agent"})
    )


async def test_a_pod_that_claims_to_be_injected_gets_the_real_sidecar(webhooks):
    claiming = pod(initContainers=[SIDECAR])
    claiming["metadata"]["annotations"] = {names.INJECTED_ANNOTATION: "yes"}
    assert await webhooks.mutated("mutate-pod", claiming) == await webhooks.mutated("mutate-pod", pod())


async def test_a_pod_that_another_webhook_has_altered_is_refused(webhooks):
    for alter, part in [
        (lambda spec: spec["initContainers"][0].pop("restartPolicy"), "sidecar"),
        (lambda spec: spec["initContainers"][0].pop("startupProbe"), "startup probe"),
        (lambda spec: spec["initContainers"][0]["volumeMounts"][0].update(subPath="a"), "mounts"),
        (lambda spec: spec["volumes"][0]["configMap"].update(name="own"), "volumes"),
        (lambda spec: spec["containers"][0]["env"].append({"name": "OPENAI_BASE_URL", "value": "x"}), "base-URL"),
        (lambda spec: spec["containers"].append({"name": "late"}), "base-URL"),
        (lambda spec: spec["containers"][0]["env"].append({"name": "OPENAI_API_BASE", "value": "x"}), "frameworks'"),
    ]:
        guarded = await webhooks.mutated("mutate-pod", pod())
        alter(guarded["spec"])
        assert f"but its {part}" in await webhooks.denial("validate-pod", guarded)


async def test_a_pod_that_a_replica_of_the_first_release_injected_is_let_in_and_its_bypass_is_seen(space, webhooks):
    older = await webhooks.mutated("mutate-pod", pod())
    del older["metadata"]["annotations"][names.INJECTED_BY_ANNOTATION]
    (container,) = older["spec"]["containers"]
    container["env"][2:] = [{"name": "OPENAI_API_BASE", "value": "https://api.example/v1"}]
    assert await webhooks.denial("validate-pod", older) == ""
    assert PodView.of(await space.apply(older)).bypasses == ("OPENAI_API_BASE",)


async def test_a_meshed_pod_keeps_the_probes_that_the_first_release_wants_while_one_of_its_replicas_runs(space):
    labels = {"app.kubernetes.io/name": "judgeguard", "app.kubernetes.io/component": "operator"}
    for name, more in (("older", {}), ("newer", {names.KNOWS_MESHES_LABEL: "true"})):
        await space.apply(pod(name, labels | more))
        await space.set_status(kinds.PODS, name, {"phase": "Running"})
    webhooks = Webhooks(Lookup(space.kube), SETTINGS, [], Replicas(space.kube, space.name))
    request = {"namespace": space.name, "object": pod(initContainers=[{"name": "linkerd-proxy"}])}
    assert b'"exec"' not in base64.b64decode((await webhooks.mutate_pod(request))["patch"])
    await space.kube.delete(kinds.PODS, space.name, "older")
    assert b'"exec"' in base64.b64decode((await webhooks.mutate_pod(request))["patch"])


async def test_a_pod_meets_the_binding_as_it_is_at_that_moment(space, webhooks):
    await webhooks.mutated("mutate-pod", pod())
    await space.apply(manifests.binding(sidecar={"port": 9000}))
    assert (await webhooks.mutated("mutate-pod", pod()))["spec"]["initContainers"][0]["args"] == ["--port", "9000"]
    await space.kube.delete(kinds.BINDINGS, space.name, "agent")
    assert await webhooks.mutated("mutate-pod", pod()) == pod()
