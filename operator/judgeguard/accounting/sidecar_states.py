"""The last report of each of a binding's sidecars: what tells a new report from a repeat, and how the pods stand."""

import base64
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime

from pydantic import TypeAdapter

from judgeguard import __version__
from judgeguard.api.status.binding import SidecarState
from judgeguard.protocol.packing import deflate, inflate

# A container that restarts cannot send its predecessor's reports again, but one may still be on its way.
INSTANCES_PER_POD = 2
# How long a pod that is gone is remembered, for the same reason. The intake trusts it for less long.
REMEMBER_SECONDS = 60
MAX_LISTED_BYTES = 8000
MAX_PACKED_BYTES, MAX_UNPACKED_BYTES = 650_000, 4_000_000
_STATES = TypeAdapter(list[SidecarState])


class SidecarStates:
    def __init__(self, states: Iterable[SidecarState] = ()) -> None:
        self._by_pod: dict[str, list[SidecarState]] = {}
        self._gone_since: dict[str, datetime] = {}
        for state in states:
            self._by_pod.setdefault(state.pod_uid, []).append(state)

    def __iter__(self) -> Iterator[SidecarState]:
        """By pod, with each pod's latest process last."""
        return (state for states in sorted(self._by_pod.values(), key=lambda each: each[0].pod) for state in states)

    def __bool__(self) -> bool:
        return bool(self._by_pod)

    def has_counted(self, pod_uid: str, instance: str, sequence: int) -> bool:
        return any(last.instance == instance and sequence <= last.sequence for last in self._by_pod.get(pod_uid, ()))

    def put(self, state: SidecarState) -> bool:
        """Whether it says anything but a new sequence number."""
        states = self._by_pod.setdefault(state.pod_uid, [])
        for place, last in enumerate(states):
            if last.instance == state.instance:
                states[place] = state
                return (last.config_id, last.problems) != (state.config_id, state.problems)
        states[:] = [*states, state][-INSTANCES_PER_POD:]
        return True

    def forget_all_but(self, running: Collection[str], now: datetime) -> bool:
        """Whether any was forgotten."""
        self._gone_since = {uid: self._gone_since.get(uid, now) for uid in self._by_pod if uid not in running}
        old = [uid for uid, since in self._gone_since.items() if (now - since).total_seconds() >= REMEMBER_SECONDS]
        for uid in old:
            del self._by_pod[uid], self._gone_since[uid]
        return bool(old)

    @property
    def remembers_the_gone(self) -> bool:
        return bool(self._gone_since)

    def packed(self) -> str:
        if not self:
            return ""
        text = _STATES.dump_json(list(self), exclude_defaults=True)
        if len(text) > MAX_UNPACKED_BYTES or len(data := deflate(text)) > MAX_PACKED_BYTES:
            data = deflate(_STATES.dump_json(list(self), exclude={"__all__": {"problems"}}))
        return base64.b64encode(data).decode()


def unpack(packed: str) -> list[SidecarState]:
    return _STATES.validate_json(inflate(base64.b64decode(packed), "the sidecars' reports")) if packed else []


def listed(states: list[SidecarState]) -> list[SidecarState]:
    """Those that fit a status, in the same order. Of a pod it is the latest that counts, so that goes first."""
    latest = {state.pod_uid: state for state in states}
    chosen, room = set[int](), MAX_LISTED_BYTES
    for state in sorted(states, key=lambda s: (latest[s.pod_uid] is not s, not s.problems, s.version == __version__)):
        room -= len(state.model_dump_json())
        if room < 0 and chosen:
            break
        chosen.add(id(state))
    return [state for state in states if id(state) in chosen]
