import httpx
import pytest

from judgeguard.injection.pod import inject
from judgeguard.injection.variables import bypassing_variables, proxy_exemptions
from tests.support.kubelet import environment
from tests.support.objects import SETTINGS, binding, pod

LOOPBACK = {"127.0.0.1", "localhost"}
FROM_MAP = {"envFrom": [{"configMapRef": {"name": "proxy"}}]}
BASE = "http://127.0.0.1:7480"


def env(**values):
    return {"env": [{"name": name, "value": value} for name, value in values.items()]}


def from_key(name):
    return {"env": [{"name": name, "valueFrom": {"configMapKeyRef": {"name": "proxy", "key": "hosts"}}}]}


def injected(fields):
    once = inject(pod(containers=[{"name": "agent"} | fields]), binding(), SETTINGS)
    assert inject(once, binding(), SETTINGS) == once
    return once["spec"]["containers"][0]


@pytest.mark.parametrize(
    ("fields", "sources", "own"),
    [
        ({}, {}, set()),
        (env(NO_PROXY=""), {}, set()),
        (env(NO_PROXY=".svc,10.0.0.0/8"), {}, {".svc", "10.0.0.0/8"}),
        (env(no_proxy=".svc,localhost"), {}, {".svc"}),
        (env(DOMAIN=".svc", NO_PROXY="$(DOMAIN)"), {}, {".svc"}),
        (from_key("NO_PROXY"), {"hosts": ".svc"}, {".svc"}),
        (from_key("no_proxy"), {"hosts": ".svc"}, {".svc"}),
        (from_key("no_proxy"), {}, set()),
        (FROM_MAP, {"NO_PROXY": ".svc"}, {".svc"}),
        (FROM_MAP, {"no_proxy": ".svc"}, {".svc"}),
        (FROM_MAP, {}, set()),
        (FROM_MAP | env(NO_PROXY=".svc"), {"NO_PROXY": ".overridden"}, {".svc"}),
    ],
)
def test_loopback_joins_the_agents_own_exemptions_in_both_spellings(fields, sources, own, monkeypatch):
    container = injected(fields)
    assert len({variable["name"] for variable in container["env"]}) == len(container["env"])
    variables = environment(container, sources)
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:9")
    for name in ("NO_PROXY", "no_proxy"):
        assert {host for host in variables[name].split(",") if not host.startswith("$(")} == own | LOOPBACK
        # A reference that the kubelet left as it was must not stop a client from starting.
        monkeypatch.setenv("no_proxy", variables[name])
        httpx.Client(verify=False).close()


def test_an_exemption_of_every_host_stays_alone():
    variables = environment(injected(env(NO_PROXY="*")))
    assert (variables["NO_PROXY"], variables.get("no_proxy")) == ("*", None)


def test_a_shell_keeps_its_own_exemptions():
    assert set(proxy_exemptions({"no_proxy": ".svc"}).values()) == {".svc,127.0.0.1,localhost"}


@pytest.mark.parametrize(
    ("fields", "bypasses"),
    [
        (env(OPENAI_API_BASE="https://api.example/v1"), True),
        (env(OPENAI_API_BASE=f"{BASE}1/openai"), True),
        (env(OPENAI_PROXY="http://proxy:3128"), True),
        (from_key("OPENAI_API_BASE"), True),
        (env(OPENAI_API_BASE=f"{BASE}/openai"), False),
        (env(OPENAI_API_BASE="http://localhost:7480/second"), False),
        (env(OPENAI_API_BASE="$(OPENAI_BASE_URL)"), False),
        (env(ANTHROPIC_API_URL="https://api.example"), False),
    ],
)
def test_a_variable_that_leads_around_a_bound_upstream_is_seen_and_injection_replaces_it(fields, bypasses):
    earlier = env(JUDGEGUARD_URL=BASE, OPENAI_BASE_URL=f"{BASE}/openai")["env"]
    found = bypassing_variables({"containers": [{"name": "agent", "env": earlier + fields["env"]}]})
    assert found == ((fields["env"][0]["name"],) if bypasses else ())
    assert bypassing_variables({"containers": [injected(fields)]}) == ()
