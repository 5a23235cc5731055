"""The parts in which a text is judged, one call each. The gravest verdict on any of them stands."""

import hashlib
import re
from collections.abc import Iterator
from itertools import chain

# In characters.
MAX_PART = 24_000
OVERLAP = 1_000
# A shorter sentence, such as a greeting, says too little alone and joins the next.
MIN_PASSAGE = 20
MAX_PASSAGES = 24

_SENTENCE_END = re.compile(r"""[.!?]["')\]\u201d\u2019]?\s|[\n\u3002\uff01\uff1f]""")


def split(content: str, split_over: int | None = None) -> list[str]:
    return list(each_part(content, split_over))


def each_part(content: str, split_over: int | None = None) -> Iterator[str]:
    """Parts that overlap, so that any passage of up to OVERLAP characters is whole in one of them.

    A text longer than `split_over` is judged by sentences as well: a small judge overlooks one among many.
    Each part is cut when it is asked for, or every policy would hold a copy of the text.
    """
    starts = range(0, max(len(content) - OVERLAP, 1), MAX_PART - OVERLAP)
    parts = (content[start : start + MAX_PART] for start in starts)
    if split_over is None or len(content) <= split_over:
        return parts
    passages = [passage for passage in _passages(content) if 0 < len(passage) <= MAX_PART]
    return _distinct(chain(parts, passages)) if len(passages) > 1 else parts


def _distinct(parts: Iterator[str]) -> Iterator[str]:
    seen = set()
    for part in parts:
        if (digest := hashlib.sha256(part.encode(errors="surrogatepass")).digest()) not in seen:
            seen.add(digest)
            yield part


def _passages(content: str) -> list[str]:
    """Its sentences. Where they are more than MAX_PASSAGES, neighbours share a passage."""
    passages = _cut(content, MIN_PASSAGE)
    if len(passages) > MAX_PASSAGES:
        passages = _cut(content, max(MIN_PASSAGE, len(content) // MAX_PASSAGES + 1))
    return [passage.strip() for passage in passages]


def _cut(content: str, least: int) -> list[str]:
    """At the first end of a sentence after each `least` characters. It stops early once there are too many."""
    passages: list[str] = []
    start = 0
    while len(passages) <= MAX_PASSAGES and (found := _SENTENCE_END.search(content, start + least - 1)):
        if len(content) - found.end() < MIN_PASSAGE:
            break
        passages.append(content[start : found.end()])
        start = found.end()
    return [*passages, content[start:]]
