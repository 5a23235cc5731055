"""The variables that lead an agent's calls to the sidecar."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.api.binding import JudgeBindingSpec
from judgeguard.api.spec.upstream import Upstream
from judgeguard.injection import google

SIDECAR_URL = "JUDGEGUARD_URL"
PLACEHOLDER_KEY = "held-by-judgeguard"
LOOPBACK = ("127.0.0.1", "localhost")
# Clients disagree on which spelling they read, and on which wins.
NO_PROXY = ("NO_PROXY", "no_proxy")


class ApiVariables(NamedTuple):
    # What the provider's own SDK reads.
    url: str
    key: str | None
    # Base URLs that frameworks read in place of the SDK's, or before it.
    aliases: tuple[str, ...]
    # Settings that would send a call elsewhere whatever the base URL and NO_PROXY say.
    detours: tuple[str, ...] = ()
    # Which of the API's upstreams these lead to.
    choose: Callable[[list[Upstream]], Upstream] = lambda upstreams: upstreams[0]
    # Base URLs that are not simply that upstream's, given the sidecar's address.
    other_urls: Callable[[str, list[Upstream]], dict[str, str]] = lambda sidecar, upstreams: {}


# LangChain and LlamaIndex read OPENAI_API_BASE; LangChain also ANTHROPIC_API_URL and the two proxies; LiteLLM the names
# that end in _API_BASE; the OpenAI Agents SDK the WebSocket URL.
API_VARIABLES = {
    "OpenAI": ApiVariables(
        "OPENAI_BASE_URL", "OPENAI_API_KEY", ("OPENAI_API_BASE", "OPENAI_WEBSOCKET_BASE_URL"), ("OPENAI_PROXY",)
    ),
    "Anthropic": ApiVariables(
        "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", ("ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"), ("ANTHROPIC_PROXY",)
    ),
    "AzureOpenAI": ApiVariables(
        "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY", ("AZURE_API_BASE",), ("OPENAI_PROXY",)
    ),
    # Anthropic's SDK reads the first alias, and LiteLLM the second.
    "Bedrock": ApiVariables(
        "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
        # boto3 sends no API key over plain HTTP, and placeholder access keys would hide the pod's role from it.
        None,
        ("ANTHROPIC_BEDROCK_BASE_URL", "AWS_BEDROCK_RUNTIME_ENDPOINT"),
        ("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",),
    ),
    "Gemini": ApiVariables(google.GEMINI_URL, "GEMINI_API_KEY", (), (), google.gemini_api, google.base_urls),
}


def sdk_variables(spec: JudgeBindingSpec) -> dict[str, str]:
    """What every release sets. The fingerprint covers these, so a new name here would restart every agent."""
    base = f"http://127.0.0.1:{spec.sidecar.port}"
    variables = {SIDECAR_URL: base}
    for api, known in API_VARIABLES.items():
        if upstreams := [upstream for upstream in spec.upstreams if upstream.api == api]:
            upstream = known.choose(upstreams)
            variables |= {known.url: f"{base}/{upstream.name}"} | known.other_urls(base, upstreams)
            if known.key and upstream.in_custody:
                variables[known.key] = PLACEHOLDER_KEY
    return variables


def agent_variables(spec: JudgeBindingSpec) -> dict[str, str]:
    variables = sdk_variables(spec)
    for known in API_VARIABLES.values():
        if url := variables.get(known.url):
            variables |= dict.fromkeys(known.aliases, url) | dict.fromkeys(known.detours, "")
    return variables


def set_variables(container: Json, variables: dict[str, str]) -> None:
    # Ours come first, so that the container's own variables can refer to them as $(JUDGEGUARD_URL).
    kept = [variable for variable in container.get("env", []) if variable["name"] not in variables]
    ours = [{"name": name, "value": value} for name, value in variables.items()]
    container["env"] = ours + _exempting_loopback(kept, has_env_from=bool(container.get("envFrom")))


def agent_containers(spec: Json) -> list[Json]:
    containers = [*spec.get("initContainers", []), *spec.get("containers", [])]
    return [container for container in containers if container["name"] != names.CONTAINER]


def bypassing_variables(spec: Json) -> tuple[str, ...]:
    return tuple(sorted({name for container in agent_containers(spec) for name in bypasses(container)}))


def bypasses(container: Json) -> set[str]:
    """The variables in a container's spec that lead a framework around the sidecar that its SDK is pointed at."""
    # The value of a `valueFrom` is unknown here, so it is taken to lead elsewhere.
    values = {v["name"]: "?" if "valueFrom" in v else v.get("value", "") for v in container.get("env", [])}
    if not (base := values.get(SIDECAR_URL)):
        return set()
    found = set()
    for known in API_VARIABLES.values():
        if values.get(known.url, "").startswith(f"{base}/"):
            ways_in = (f"{base}/", f"{base}/".replace(*LOOPBACK), f"$({SIDECAR_URL})", f"$({known.url})")
            found |= {name for name in known.aliases if values.get(name) and not values[name].startswith(ways_in)}
            found |= {name for name in known.detours if values.get(name)}
    return found


def proxy_exemptions(environment: Mapping[str, str]) -> dict[str, str]:
    """Both spellings of NO_PROXY, for a shell whose values are known."""
    either = next(filter(None, map(environment.get, NO_PROXY)), "")
    return {name: _with_loopback(environment.get(name) or either) for name in NO_PROXY}


def _with_loopback(hosts: str) -> str:
    # Most clients take * for "every host" only when it stands alone.
    if hosts.strip() == "*":
        return hosts
    listed = {host.strip() for host in hosts.split(",")}
    return ",".join(filter(None, [hosts, *(host for host in LOOPBACK if host not in listed)]))


def _joining(*variables: str) -> str:
    """The kubelet fills in each reference. One to a variable that is not set stays as it is, and matches no host."""
    return _with_loopback(",".join(f"$({name})" for name in variables))


def _exempting_loopback(env: list[Json], *, has_env_from: bool) -> list[Json]:
    # What an earlier call filled in is worked out again, since another webhook may have brought a value since.
    filled_in = {_joining(), _joining(*NO_PROXY), *map(_joining, NO_PROXY)}
    result: list[Json] = []
    for variable in env:
        name = variable["name"]
        if name not in NO_PROXY:
            result.append(variable)
        elif "valueFrom" in variable:
            own = f"JUDGEGUARD_OWN_{name}"
            result += [variable | {"name": own}, {"name": name, "value": _joining(own)}]
        elif (hosts := _with_loopback(variable.get("value", ""))) not in filled_in:
            result.append({"name": name, "value": hosts})
    stated = {variable["name"]: variable["value"] for variable in result if variable["name"] in NO_PROXY}
    if any(value.strip() == "*" for value in stated.values()):
        return result
    inherited = _joining(*(NO_PROXY if has_env_from else stated))
    return result + [{"name": name, "value": inherited} for name in NO_PROXY if name not in stated]
