"""The bare client, and the API server's own record of who wrote what."""

import asyncio
import json
import ssl
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import aiohttp
import orjson

from judgeguard.api.base import Json
from judgeguard.kube.kinds import Kind

OPERATOR = "system:serviceaccount:judgeguard-system:judgeguard"
METHODS = {"create": "POST", "update": "PUT", "patch": "PATCH", "delete": "DELETE"}
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Request", "users": ["admin", OPERATOR], "verbs": [*METHODS, "deletecollection"]}],
}


@dataclass(frozen=True)
class Write:
    method: str
    path: str
    body: object


@dataclass(frozen=True)
class Audited:
    write: Write
    user: str
    resource: str
    # The object's namespace and name.
    target: tuple[str, str]
    stored: bool
    ended: float


def creation(kind: Kind, namespace: str, manifest: Json) -> Write:
    return Write("POST", kind.path(namespace), manifest)


class Client:
    def __init__(self, kubeconfig: str) -> None:
        config = json.loads(Path(kubeconfig).read_text())
        cluster = config["clusters"][0]["cluster"]
        trust = ssl.create_default_context(cafile=cluster["certificate-authority"])
        self.session = aiohttp.ClientSession(
            cluster["server"],
            connector=aiohttp.TCPConnector(ssl=trust),
            headers={"Authorization": f"Bearer {config['users'][0]['user']['token']}"},
            timeout=aiohttp.ClientTimeout(total=180),
        )

    async def send(self, write: Write) -> bytes:
        patch = "json-patch+json" if isinstance(write.body, list) else "merge-patch+json"
        headers = {"Content-Type": f"application/{patch if write.method == 'PATCH' else 'json'}"}
        async with self.session.request(
            write.method, write.path, data=orjson.dumps(write.body), headers=headers
        ) as reply:
            data = await reply.read()
        if not reply.ok:
            raise RuntimeError(f"{write.method} {write.path}: {reply.status} {data[:500].decode()}")
        return data

    async def items(self, kind: Kind, labels: str = "", namespace: str = "") -> list[Json]:
        query = {"labelSelector": labels}
        async with self.session.get(kind.path(namespace), params=query, raise_for_status=True) as reply:
            return orjson.loads(await reply.read())["items"]

    async def send_all(self, sequences: Iterable[list[Write]], clients: int) -> list[float]:
        """Sends each sequence in its order, that many at a time. Returns the seconds that each write took."""
        remaining, seconds = iter(sequences), []

        async def work() -> None:
            for sequence in remaining:
                for write in sequence:
                    started = time.perf_counter()
                    await self.send(write)
                    seconds.append(time.perf_counter() - started)

        async with asyncio.TaskGroup() as tasks:
            for _ in range(clients):
                tasks.create_task(work())
        return seconds


class AuditLog:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0

    def news(self) -> list[Audited]:
        """The writes since the last call, refused ones included, and the operator's Lease left out."""
        with self._path.open("rb") as file:
            file.seek(self._offset)
            # In one read, since the last line may be half written and grow meanwhile.
            *lines, unfinished = file.read().split(b"\n")
            self._offset = file.tell() - len(unfinished)
        return [entry for entry in map(_parse, lines) if entry.resource != "leases"]


def _parse(line: bytes) -> Audited:
    event = orjson.loads(line)
    about = event["objectRef"]
    return Audited(
        write=Write(METHODS[event["verb"]], event["requestURI"], event.get("requestObject")),
        user=event["user"]["username"],
        resource=about["resource"],
        target=(about.get("namespace", ""), about.get("name") or event["auditID"]),
        stored=event["responseStatus"]["code"] < 300,
        ended=datetime.fromisoformat(event["stageTimestamp"]).timestamp(),
    )


def replayable(entries: list[Audited]) -> list[list[Write]]:
    """The writes that were stored, in one sequence for each object, without the first server's versions."""
    sequences = defaultdict(list)
    for entry in entries:
        if entry.stored and not entry.resource.endswith("reviews"):
            method, path, body = entry.write.method, entry.write.path, entry.write.body
            if isinstance(body, list):
                body = [operation for operation in body if operation["path"] != "/metadata/resourceVersion"]
            elif (entry.resource, method) == ("judgeledgers", "PUT"):
                # A custom resource cannot be replaced without its version.
                method, body = "PATCH", [{"op": "add", "path": "/spec", "value": body["spec"]}]
            sequences[entry.resource, entry.target].append(Write(method, path, body))
    return list(sequences.values())
