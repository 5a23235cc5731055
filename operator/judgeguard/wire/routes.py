"""A call's path: the upstream that it names, and the route that follows."""

import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from judgeguard.wire.refusal import Refusal

# Optional, since either the upstream's URL or the caller's may hold it.
PREFIX = r"(?:/openai)?(?:/v1|/deployments/[^/]+)?"
# Servers differ on what these mean, so a path that holds one may not lead where it seems to.
_AMBIGUOUS = re.compile(r"(?:^|/)\.{1,2}(?:/|$)|[\\%;?#\x00-\x20\x7f]")
# An agent calls the same few paths again and again.
REMEMBERED = 64


class CallPath(NamedTuple):
    upstream: str
    # What follows the upstream's name: as it is sent on, and decoded for matching.
    raw: str
    route: str
    query: str

    @classmethod
    @lru_cache(maxsize=REMEMBERED)
    def of(cls, target: str) -> "CallPath":
        path, _, query = target.partition("?")
        name, *segments = [segment for segment in path.split("/") if segment] or [""]
        raw = "".join(f"/{segment}" for segment in segments)
        route = "/" + "/".join(filter(None, unquote(raw).split("/")))
        return cls(name, raw + ("/" if segments and path.endswith("/") else ""), route, query)

    def require_plain(self) -> None:
        if _AMBIGUOUS.search(self.route):
            raise Refusal("invalid_request", "The path must have no dot segments, and none of \\ % ; ? # or spaces.")

    def without(self, segment: str) -> "CallPath":
        """Less its first segment after the upstream's name, if that is this one."""
        if not self.raw.startswith(start := f"/{segment}/"):
            return self
        return CallPath.of(f"/{self.upstream}/{self.raw.removeprefix(start)}?{self.query}")

    def without_prefix(self) -> str:
        """So that /embeddings names that route of OpenAI and of Azure alike."""
        return re.sub(rf"^{PREFIX}(?=/)", "", self.route)
