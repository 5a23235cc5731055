"""Objects in a dict, for tests that need thousands of reconciles. It neither validates nor fills in defaults."""

import itertools
import re
from urllib.parse import parse_qs, urlsplit

import orjson

from judgeguard import clock
from judgeguard.kube.client import KubeError

_PATH = re.compile(r"/(?:api|apis/[^/]+)/[^/]+(?:/namespaces/([^/]+)(?=/))?/([^/]+)(?:/([^/]+))?(/status)?")


class MemoryApi:
    def __init__(self):
        self._tables, self._versions = {}, itertools.count(1)

    async def call(self, method, path, body=None, **_):
        """In place of `Kube._call`."""
        address = urlsplit(path)
        namespace, plural, name, status = _PATH.fullmatch(address.path).groups()
        table = self._tables.setdefault((plural, namespace), {})
        if method == "GET" and not name:
            (selector,) = parse_qs(address.query).get("labelSelector", [""])
            items = [item for item in map(orjson.loads, table.values()) if _selects(selector, item)]
            return {"items": items, "metadata": {"resourceVersion": str(next(self._versions))}}
        if method == "POST":
            return self._create(table, plural, body)
        if name not in table:
            raise KubeError(404, f"{path} not found")
        old = orjson.loads(table.pop(name) if method == "DELETE" else table[name])
        if method in ("GET", "DELETE"):
            return old
        if status:
            version, new = body[0]["value"], old | {"status": body[1]["value"]}
        else:
            version, new = body["metadata"].get("resourceVersion"), body if method == "PUT" else _merged(old, body)
        if version not in (None, old["metadata"]["resourceVersion"]):
            raise KubeError(409, f"{path} has changed")
        kept = {field: old["metadata"][field] for field in ("uid", "creationTimestamp")}
        generation = old["metadata"]["generation"] + (new.get("spec") != old.get("spec"))
        return self._store(table, new, generation=generation, **kept)

    def _create(self, table, plural, body):
        uid = f"{next(self._versions):08}"
        name, labels = body["metadata"].get("name", uid), body["metadata"].get("labels", {})
        if name in table:
            raise KubeError(409, f"{name} exists")
        labels = labels | ({"kubernetes.io/metadata.name": name} if plural == "namespaces" else {})
        now = clock.stamp(clock.now())
        return self._store(table, body, name=name, labels=labels, uid=uid, generation=1, creationTimestamp=now)

    def _store(self, table, body, **metadata):
        metadata = body["metadata"] | metadata | {"resourceVersion": str(next(self._versions))}
        table[metadata["name"]] = stored = orjson.dumps(body | {"metadata": metadata})
        return orjson.loads(stored)


def _selects(selector, item):
    key, _, value = selector.partition("=")
    labels = item["metadata"].get("labels", {})
    return not key or (key in labels and value in ("", labels[key]))


def _merged(old, changes):
    if not (isinstance(old, dict) and isinstance(changes, dict)):
        return changes
    return old | {key: _merged(old.get(key), value) for key, value in changes.items()}
