"""The API server, in plain dicts. The library's own models drop the fields that they do not know."""

import asyncio
import contextlib
import os
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlencode
from urllib.request import getproxies

import aiohttp
import orjson
from kubernetes.aio import config
from kubernetes.aio.client.api_client import ApiClient
from kubernetes.aio.client.configuration import Configuration

from judgeguard.api.base import Json, Model
from judgeguard.api.errors import JudgeguardError
from judgeguard.api.resource import Resource
from judgeguard.kube.kinds import Kind
from judgeguard.kube.kubeconfig import HOW_TO_CHOOSE, KubectlFlags, config_files, impersonation, read_access

PAGE = 250
OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
TIMEOUT = 20.0
# A watch is then taken up where it ended, which costs little, and bounds how long a dead connection goes unnoticed.
WATCH_SECONDS = 60
# After a 429, which means that nothing was done: the API server is busy, or is filling a new CRD's cache. In seconds,
# and short enough for a webhook to answer in time.
BUSY_PAUSES = (0.25, 1.0, 2.0)
REFUSALS = (400, 403, 413, 422)
_TABLE = "application/json;as=Table;g=meta.k8s.io;v=v1"
_METADATA_ONLY = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1"


class KubeError(JudgeguardError):
    """`status` is 0 when the API server gave no answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def refused(self) -> bool:
        """Trying again will not help until someone changes something, as with a quota or an admission policy."""
        return self.status in REFUSALS


@contextlib.contextmanager
def tolerate(*statuses: int) -> Iterator[None]:
    try:
        yield
    except KubeError as error:
        if error.status not in statuses:
            raise


class Kube:
    def __init__(self, api: ApiClient, namespace: str = "default") -> None:
        """`namespace` is that of the kubeconfig's context."""
        self._api, self.namespace = api, namespace

    async def get(self, kind: Kind, namespace: str, name: str, *, metadata_only: bool = False) -> Json | None:
        accept = _METADATA_ONLY.format("") if metadata_only else "application/json"
        with tolerate(404):
            return await self._call("GET", kind.path(namespace, name), accept=accept)
        return None

    async def each(
        self,
        kind: Kind,
        namespace: str = "",
        *,
        labels: str = "",
        fields: str = "",
        metadata_only: bool = False,
        on_version: Callable[[str], object] = str,
    ) -> AsyncIterator[Json]:
        """`on_version` is told the list's resource version."""
        query: dict[str, str | int] = {"labelSelector": labels, "fieldSelector": fields, "limit": PAGE}
        accept = _METADATA_ONLY.format("List") if metadata_only else "application/json"
        while True:
            page = await self._call("GET", f"{kind.path(namespace)}?{urlencode(query)}", accept=accept)
            on_version(page["metadata"]["resourceVersion"])
            for item in page["items"] or []:
                yield item
            if not page["metadata"].get("continue"):
                return
            query["continue"] = page["metadata"]["continue"]

    async def changes(
        self, kind: Kind, version: str, *, labels: str = "", fields: str = ""
    ) -> AsyncGenerator[tuple[str, Json]]:
        """The type and object of each event after that version, for a while. Fails with 410 if it is too old."""
        query = {"labelSelector": labels, "fieldSelector": fields, "resourceVersion": version}
        query |= {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(WATCH_SECONDS)}
        with self._reaching():
            async with await self._send("GET", f"{kind.path()}?{urlencode(query)}", WATCH_SECONDS + 10) as response:
                if response.status >= 300:
                    raise KubeError(response.status, _message(await response.read()))
                # aiohttp's own lines are shorter than an object can be.
                unfinished = b""
                async for chunk in response.content.iter_any():
                    *lines, unfinished = (unfinished + chunk).split(b"\n")
                    for event in map(orjson.loads, lines):
                        if event["type"] == "ERROR":
                            raise KubeError(event["object"]["code"], event["object"]["message"])
                        yield event["type"], event["object"]

    async def exists(self, kind: Kind, namespace: str, name: str) -> bool:
        """Reads nothing of the object: even a Secret's metadata may hold its values, in kubectl's annotation."""
        with tolerate(404):
            return bool(await self._call("GET", f"{kind.path(namespace, name)}?includeObject=None", accept=_TABLE))
        return False

    async def create(self, kind: Kind, body: Json, *, dry_run: bool = False) -> Json:
        path = kind.path(body["metadata"].get("namespace", ""))
        return await self._call("POST", f"{path}?dryRun=All" if dry_run else path, body)

    async def replace(self, kind: Kind, body: Json) -> Json:
        return await self._call("PUT", kind.path(body["metadata"].get("namespace", ""), body["metadata"]["name"]), body)

    async def patch(self, kind: Kind, namespace: str, name: str, changes: Json) -> Json:
        return await self._call("PATCH", kind.path(namespace, name), changes, content="application/merge-patch+json")

    async def write_status(self, kind: Kind, resource: Resource, status: Model) -> Json:
        """Fails with 409 if the object has changed since `resource` was read."""
        operations = [
            {"op": "replace", "path": "/metadata/resourceVersion", "value": resource.metadata.resource_version},
            {"op": "add", "path": "/status", "value": status.to_json()},
        ]
        path = f"{kind.path(resource.namespace, resource.name)}/status"
        return await self._call("PATCH", path, operations, content="application/json-patch+json")

    async def delete(self, kind: Kind, namespace: str, name: str) -> None:
        # Jobs would otherwise leave their pods running.
        with tolerate(404):
            await self._call("DELETE", kind.path(namespace, name), {"propagationPolicy": "Background"})

    async def _call(self, method: str, path: str, body: Any = None, **types: str) -> Json:
        for pause in (*BUSY_PAUSES, None):
            with self._reaching():
                response = await self._send(method, path, TIMEOUT, body, **types)
                data = await response.read()
            if response.status != 429 or pause is None:
                break
            await asyncio.sleep(pause)
        if response.status >= 300:
            raise KubeError(response.status, _message(data))
        reply: Json = orjson.loads(data)
        return reply

    async def _send(
        self,
        method: str,
        path: str,
        seconds: float,
        body: Any = None,
        *,
        content: str = "application/json",
        accept: str = "application/json",
    ) -> aiohttp.ClientResponse:
        headers = {"Content-Type": content, "Accept": accept, "User-Agent": "judgeguard"}
        await self._api.update_params_for_auth(headers, [], ["BearerToken"], path, method, None)
        sent = await self._api.call_api(
            method, self._api.configuration.host + path, headers, body, _request_timeout=seconds
        )
        response: aiohttp.ClientResponse = sent.response
        return response

    @contextlib.contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (aiohttp.ClientError, TimeoutError) as error:
            host = self._api.configuration.host
            raise KubeError(0, f"the API server at {host} did not answer: {str(error) or 'timed out'}") from error


def _message(data: bytes) -> str:
    try:
        return str(orjson.loads(data)["message"])
    except (ValueError, KeyError, TypeError):
        return data[:200].decode(errors="replace").strip()


def in_cluster() -> bool:
    """As for kubectl, a pod's own identity comes after any kubeconfig."""
    return "KUBERNETES_SERVICE_HOST" in os.environ and not os.environ.get("KUBECONFIG") and not config_files()


def _own_namespace() -> str:
    return os.environ.get("POD_NAMESPACE") or OWN_NAMESPACE.read_text().strip()


@contextlib.asynccontextmanager
async def connect(**given: Any) -> AsyncIterator[Kube]:
    """Takes the fields of KubectlFlags."""
    flags, configuration = KubectlFlags(**given), Configuration()
    try:
        if in_cluster() and not (flags.kubeconfig or flags.context):
            config.load_incluster_config(configuration)  # type: ignore[no-untyped-call]
            namespace, headers = _own_namespace(), impersonation(flags, {})
        else:
            chosen, namespace, headers = read_access(flags)
            await config.load_kube_config_from_dict(chosen, None, configuration)  # type: ignore[no-untyped-call]
        # With trust_env, aiohttp goes to a thread twice for every request, to read the environment and ~/.netrc.
        trust_env = bool(getproxies().keys() & {"http", "https"})
        configuration.client_session_kwargs = {"trust_env": trust_env, "headers": headers}
        api = ApiClient(configuration)
    except (config.ConfigException, OSError, ValueError) as error:
        raise JudgeguardError(f"no cluster to talk to: {str(error).rstrip('.')}. {HOW_TO_CHOOSE}") from error
    async with api:
        yield Kube(api, namespace)
