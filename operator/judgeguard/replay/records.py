"""The records of the logs that the flags choose."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import Field

from judgeguard.api.base import Digest, Name
from judgeguard.api.errors import InputError
from judgeguard.judge.check import Subject
from judgeguard.judge.credentials import from_environment
from judgeguard.manifests.reading import open_input, source_name
from judgeguard.protocol.record_log import LoggedRecord, parse_log
from judgeguard.protocol.user_hash import user_hash

# The longest text that can be judged, with every character escaped.
MAX_LINE = 64 * 2**20
KEY_VARIABLE = "JUDGEGUARD_USER_HASH_KEY"


class ReplayableRecord(LoggedRecord):
    """What replay needs of a decision record."""

    mark = "contentHash"

    time: str = ""
    # A mandated one has its namespace before it.
    policy: str = Field(max_length=317, pattern=r"^([-a-z0-9]+/)?[a-z0-9]([-a-z0-9.]*[a-z0-9])?$")
    digest: Digest
    judge: dict[str, Any] | None = None
    decided_by: str | None = None
    score: float | None = None
    content_hash: Digest
    namespace: Name | Literal[""] | None = None
    content: str | None = None
    context: str | None = None
    sources: list[str] | None = None
    reason: str | None = None
    action: str = ""
    blocked: bool = False
    pod: str = ""
    narrows: str | None = None
    suspension: str | None = None
    request_id: str | None = None
    user_hash: str | None = None

    @property
    def masked(self) -> bool:
        """Whether it lacks the very matches that its verdict rests on."""
        return self.action == "Mask" and self.outcome in ("violated", "error")

    @property
    def intact(self) -> bool:
        """Whether it has the text that was judged."""
        data = (self.content or "").encode(errors="surrogatepass")
        return self.content is not None and self.content_hash == f"sha256:{hashlib.sha256(data).hexdigest()}"

    def subject(self) -> Subject:
        content = f"(not recorded: {self.content_hash})" if self.content is None else self.content
        sources = ["(not recorded)"] if self.content is None else self.sources or []
        return Subject(content, self.scope, self.stage, self.context or "", self.tool, tuple(sources))


@dataclass(frozen=True)
class Calls:
    """The records of some calls. One must fit every kind of id that is given."""

    ids: tuple[str, ...] = ()
    request_ids: tuple[str, ...] = ()
    user_hashes: tuple[str, ...] = ()

    @classmethod
    def of(cls, ids: tuple[str, ...], request_ids: tuple[str, ...], users: tuple[str, ...]) -> Self:
        if "" in (*ids, *request_ids, *users):
            raise InputError("--id, --request-id or --user is empty; check the variable that you gave it")
        if not (key := from_environment(KEY_VARIABLE) or "") and users:
            raise InputError(f"--user: export {KEY_VARIABLE}, with the key that the binding's audit.userHashKey names")
        return cls(ids, request_ids, tuple(user_hash(key, user) for user in users))

    def __bool__(self) -> bool:
        return bool(self.ids or self.request_ids or self.user_hashes)

    def include(self, record: ReplayableRecord) -> bool:
        return (
            (not self.ids or record.id.startswith(self.ids))
            and (not self.request_ids or record.request_id in self.request_ids)
            and (not self.user_hashes or record.user_hash in self.user_hashes)
        )

    def advice(self) -> str:
        if self.user_hashes:
            return f"check the policy and --user, and that {KEY_VARIABLE} holds the key of audit.userHashKey"
        return "check --policy and --request-id" if self.request_ids else "check --policy and --id"


@dataclass
class RecordSelection:
    logs: tuple[str, ...]
    policy: str | None
    calls: Calls
    with_shadows: bool
    warn: Callable[[str], None]
    damaged: int = 0

    def __iter__(self) -> Iterator[ReplayableRecord]:
        seen = chosen = 0
        # Ctrl-C is how a followed log ends.
        with suppress(KeyboardInterrupt):
            for record in (record for log in self.logs for record in self._read(log)):
                seen += 1
                if self._wants(record):
                    chosen += 1
                    yield record
        if not seen:
            raise InputError("found no decision record; give the UTF-8 output of: kubectl logs POD -c judgeguard")
        if not chosen:
            raise InputError(f"none of the {seen:,} records was chosen; {self.calls.advice()}")

    def _wants(self, record: ReplayableRecord) -> bool:
        wanted = self.with_shadows or bool(self.calls.ids) or record.purpose != "shadow"
        return wanted and self.policy in (None, record.policy) and self.calls.include(record)

    def _read(self, log: str) -> Iterator[ReplayableRecord]:
        def report(line: int, problem: str | None) -> None:
            self.damaged += 1
            why = f"not a whole decision record: {problem}"
            cut = "a decision record is cut off, or is not alone on one line"
            self.warn(f"error: {source_name(log)}, line {line}: {why if problem else cut}")

        return parse_log(_lines(log), ReplayableRecord, report)


def _lines(path: str) -> Iterator[str]:
    with open_input(path) as file:
        while line := file.readline(MAX_LINE + 1):
            if len(line) > MAX_LINE:
                raise InputError(f"{source_name(path)}: a line is longer than {MAX_LINE // 2**20} MiB; is this a log?")
            # Other programs' lines may hold any bytes. In a record, the content's hash shows the damage.
            yield line.decode(errors="replace")
