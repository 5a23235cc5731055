"""A copy of the objects of one kind, fed by lists, by a watch and by our own writes, in any order."""

import logging
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Generic, TypeVar

from pydantic import ValidationError

from judgeguard.api.base import Json
from judgeguard.api.errors import describe
from judgeguard.kube import kinds
from judgeguard.kube.client import Kube
from judgeguard.kube.kinds import Kind

log = logging.getLogger(__name__)
T = TypeVar("T")
# Longer than a watch can lag before it times out.
BURIED_SECONDS = 600
Tags = Iterable[tuple[str, str]]


class Table(Generic[T]):
    def __init__(
        self, kind: Kind, parse: Callable[[Json], T], *, labels: str = "", tags: Callable[[T], Tags] = lambda _: ()
    ) -> None:
        """`tags` are the keys and values by which `having` finds an object."""
        self.kind = kind
        self.labels = labels
        self.on_change: Callable[[str, str, T | None, T | None], None] = lambda *_: None
        self._parse = parse
        self._objects: dict[str, dict[str, T]] = {}
        self._tags = tags
        # Names in their order, by namespace, key and value.
        self._tagged: dict[tuple[str, str, str], dict[str, None]] = {}
        self._versions: dict[tuple[str, str], int] = {}
        self._uids: dict[tuple[str, str], str] = {}
        # The last version of each object that went, and when, by UID.
        self._buried: OrderedDict[str, tuple[int, float]] = OrderedDict()
        # For each list that is being read, what has changed since it began.
        self._touched: dict[object, set[tuple[str, str]]] = {}

    def get(self, namespace: str, name: str) -> T | None:
        return self._objects.get(namespace, {}).get(name)

    def holds_any(self, namespace: str) -> bool:
        return namespace in self._objects

    def within(self, namespace: str) -> list[T]:
        return list(self._objects.get(namespace, {}).values())

    def having(self, namespace: str, tags: Mapping[str, str]) -> list[T]:
        """Those with all of these tags, without a look at the rest of the namespace."""
        if not tags:
            return self.within(namespace)
        fewest, *others = sorted((self._tagged.get((namespace, *tag), {}) for tag in tags.items()), key=len)
        return [self._objects[namespace][name] for name in fewest if all(name in other for other in others)]

    def __iter__(self) -> Iterator[T]:
        return iter([item for objects in self._objects.values() for item in objects.values()])

    def __len__(self) -> int:
        return len(self._versions)

    def put(self, raw: Json) -> None:
        # The watch may deliver an older version after a list or one of our own writes has shown a newer one.
        if _version(raw) > self._versions.get(_key(raw), -1) and not self._is_buried(raw):
            self._set(_key(raw), raw)

    def deleted(self, raw: Json) -> None:
        if _version(raw) >= self._versions.get(_key(raw), -1):
            self.remove(*_key(raw))

    def remove(self, namespace: str, name: str) -> None:
        now = time.monotonic()
        while self._buried and now - next(iter(self._buried.values()))[1] > BURIED_SECONDS:
            self._buried.popitem(last=False)
        if uid := self._uids.pop((namespace, name), None):
            self._buried[uid] = self._versions[namespace, name], now
        self._set((namespace, name), None)

    async def relist(
        self, kube: Kube, namespace: str = "", *, fields: str = "", wanted: Callable[[str], bool] = lambda _: True
    ) -> str:
        """Of that namespace, or of all that are wanted. Returns the version from which a watch can go on."""
        versions, listing = list[str](), object()
        # What changes while the list is read is newer than the list.
        touched = self._touched[listing] = set()
        unseen = {(namespace, name) for name in self._objects.get(namespace, ())} if namespace else set(self._versions)
        try:
            async for raw in kube.each(
                self.kind, namespace, labels=self.labels, fields=fields, on_version=versions.append
            ):
                unseen.discard(key := _key(raw))
                if wanted(key[0]) and key not in touched and _version(raw) != self._versions.get(key):
                    self._set(key, raw)
                elif key in self._versions:
                    # The answer to a write of ours can be older than the list.
                    self.put(raw)
            for key in unseen - touched:
                self.remove(*key)
        finally:
            del self._touched[listing]
        return versions[0]

    def _is_buried(self, raw: Json) -> bool:
        grave = self._buried.get(raw["metadata"].get("uid", ""))
        # An object that only lost the label that we select by can come back.
        return grave is not None and (not self.labels or _version(raw) <= grave[0])

    def _set(self, key: tuple[str, str], raw: Json | None) -> None:
        for touched in self._touched.values():
            touched.add(key)
        namespace, name = key
        try:
            new = None if raw is None else self._parse(raw)
        except ValidationError as error:
            log.error("%s %s/%s is unreadable: %s", self.kind.plural, namespace, name, "; ".join(describe(error)))
            # Taking it for deleted would roll a binding's pods out of their sidecar. Only a judge is safer gone.
            new = None if self.kind == kinds.MODELS else self.get(namespace, name)
        objects = self._objects.setdefault(namespace, {})
        old = objects.pop(name, None)
        self._versions.pop(key, None)
        self._uids.pop(key, None)
        if raw is not None and new is not None:
            objects[name], self._versions[key], self._uids[key] = new, _version(raw), raw["metadata"].get("uid", "")
        if not objects:
            del self._objects[namespace]
        self._index(namespace, name, old, new)
        if new != old:
            self.on_change(namespace, name, old, new)

    def _index(self, namespace: str, name: str, old: T | None, new: T | None) -> None:
        before, after = (set(() if item is None else self._tags(item)) for item in (old, new))
        for key, value in before - after:
            del self._tagged[namespace, key, value][name]
            if not self._tagged[namespace, key, value]:
                del self._tagged[namespace, key, value]
        for key, value in after - before:
            self._tagged.setdefault((namespace, key, value), {})[name] = None


def _key(raw: Json) -> tuple[str, str]:
    return raw["metadata"].get("namespace", ""), raw["metadata"]["name"]


def _version(raw: Json) -> int:
    return int(raw["metadata"]["resourceVersion"])
