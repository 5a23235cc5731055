import copy

import pytest

from judgeguard.api import names
from judgeguard.injection.pod import fingerprint, inject, strip
from judgeguard.injection.variables import PLACEHOLDER_KEY
from judgeguard.kube.client import KubeError
from tests.support.control_plane import Space, kube_fixture, server_fixture  # noqa: F401
from tests.support.objects import SETTINGS, binding, pod

UPSTREAMS = [
    {"name": "gpt", "url": "https://a.example", "credentialKey": "KEY"},
    {"name": "claude", "api": "Anthropic", "url": "https://b.example"},
]
KEYS = {"credentialsSecretRef": {"name": "keys"}, "upstreams": UPSTREAMS}
BINDING = binding(**KEYS)


def test_injecting_twice_is_injecting_once_and_keeps_what_it_does_not_know():
    original = pod(initContainers=[{"name": "setup", "novel": 1}], volumes=[{"name": "data"}], novel={"a": None})
    before, settings = copy.deepcopy(original), SETTINGS.model_copy(update={"pull_secrets": [{"name": "registry"}]})
    once = inject(original, BINDING, settings)
    assert (inject(once, BINDING, settings), original) == (once, before)
    sidecar, setup = once["spec"]["initContainers"]
    assert (sidecar["name"], sidecar["restartPolicy"]) == (names.CONTAINER, "Always")
    assert (setup["novel"], once["spec"]["novel"], once["spec"]["volumes"][0]) == (1, {"a": None}, {"name": "data"})


def test_the_agent_is_pointed_at_the_sidecar_and_loses_only_the_keys_that_it_holds():
    own = [{"name": name, "value": "own"} for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY", "ANTHROPIC_API_KEY")]
    (agent,) = inject(pod(containers=[{"name": "agent", "env": own}]), BINDING, SETTINGS)["spec"]["containers"]
    assert [(variable["name"], variable["value"]) for variable in agent["env"]] == [
        ("JUDGEGUARD_URL", "http://127.0.0.1:7480"),
        ("OPENAI_BASE_URL", "http://127.0.0.1:7480/gpt"),
        ("OPENAI_API_KEY", PLACEHOLDER_KEY),
        ("ANTHROPIC_BASE_URL", "http://127.0.0.1:7480/claude"),
        ("OPENAI_API_BASE", "http://127.0.0.1:7480/gpt"),
        ("OPENAI_WEBSOCKET_BASE_URL", "http://127.0.0.1:7480/gpt"),
        ("OPENAI_PROXY", ""),
        ("ANTHROPIC_API_URL", "http://127.0.0.1:7480/claude"),
        ("ANTHROPIC_API_BASE", "http://127.0.0.1:7480/claude"),
        ("ANTHROPIC_PROXY", ""),
        ("ANTHROPIC_API_KEY", "own"),
        ("NO_PROXY", "127.0.0.1,localhost"),
        ("no_proxy", "127.0.0.1,localhost"),
    ]
    assert "volumeMounts" not in agent


async def test_a_restricted_pod_is_still_restricted(kube):
    space = await Space.create(kube, {"pod-security.kubernetes.io/enforce": "restricted"})
    with pytest.raises(KubeError, match="violates PodSecurity"):
        await space.apply(pod())
    context = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}, "runAsNonRoot": True}
    agent = {"name": "agent", "image": "a", "securityContext": context | {"seccompProfile": {"type": "RuntimeDefault"}}}
    created = await space.apply(inject(pod(containers=[agent]), BINDING, SETTINGS))
    assert set(created["spec"]["initContainers"][0]["resources"]) == {"requests", "limits"}


def test_the_sidecar_does_not_inherit_root():
    (sidecar,) = inject(pod(securityContext={"runAsUser": 0}), BINDING, SETTINGS)["spec"]["initContainers"]
    assert sidecar["securityContext"]["runAsUser"] > 0


def test_only_what_a_running_pod_cannot_pick_up_calls_for_a_restart():
    live = [{"budget": {"units": 1}}, {"upstreams": [each | {"url": "https://c.example"} for each in UPSTREAMS]}]
    fixed = [{"sidecar": {"port": 9000}}, {"credentialsSecretRef": {"name": "other"}}, {"upstreams": UPSTREAMS[:1]}]
    same = [fingerprint(binding(**KEYS | change)) == fingerprint(BINDING) for change in live + fixed]
    assert same == [True, True, False, False, False]


def test_the_fingerprint_is_that_of_the_first_release_so_an_upgrade_restarts_no_agent():
    assert fingerprint(BINDING) == "9c279548d118"


def test_a_restored_pod_that_no_binding_selects_loses_the_sidecar():
    stripped = strip(inject(pod(), BINDING, SETTINGS))
    assert (stripped["spec"]["initContainers"], stripped["spec"]["volumes"]) == ([], [])
    assert stripped["metadata"]["labels"] == {"app": "agent"}
    assert strip(pod()) == pod()
