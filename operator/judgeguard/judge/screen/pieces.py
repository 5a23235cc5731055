"""The pieces in which a text is screened. They are the same for every policy, so that policies can share one call.

The numbers are in characters, and digests stand for them.
"""

import re
from collections.abc import Iterator

# A small embedder reads no further, and would say nothing of having stopped.
MAX_WHOLE = 600
MAX_TEXT = 4_000
MAX_PIECES = 48
# A shorter sentence, such as "Ok.", says too little alone and joins its neighbour.
MIN_SENTENCE = 12
# A longer sentence may be several without full stops, and is read through windows that overlap by half.
MAX_SENTENCE = 120
WINDOW = 80

_SENTENCE_END = re.compile(r"""[.!?;]["')\]\u201d\u2019]?\s|[\n\u3002\uff01\uff1f]""")


def pieces_of(text: str) -> list[str]:
    """The text itself if `is_read_whole`, and then its sentences. Nothing, if it is blank or too long to screen."""
    if len(text) > MAX_TEXT:
        return []
    # JSON can spell half of a surrogate pair, which no request could carry.
    text = text.encode(errors="replace").decode()
    parts = (part for sentence in _sentences(text) for part in _windows(sentence))
    whole = [text] if is_read_whole(text) else []
    pieces = list(dict.fromkeys(filter(None, (piece.strip() for piece in (*whole, *parts)))))
    return pieces if len(pieces) <= MAX_PIECES else []


def is_read_whole(text: str) -> bool:
    return len(text) <= MAX_WHOLE


def _sentences(text: str) -> Iterator[str]:
    start = 0
    while found := _SENTENCE_END.search(text, start + MIN_SENTENCE - 1):
        if len(text) - found.end() < MIN_SENTENCE:
            break
        yield text[start : found.end()]
        start = found.end()
    yield text[start:]


def _windows(sentence: str) -> Iterator[str]:
    if len(sentence) <= MAX_SENTENCE:
        yield sentence
        return
    for start in (*range(0, len(sentence) - WINDOW, WINDOW // 2), len(sentence) - WINDOW):
        yield sentence[_word_start(sentence, start) : _word_start(sentence, start + WINDOW)]


def _word_start(text: str, index: int) -> int:
    """The index itself where no space is near, as in scripts that have none."""
    if index >= len(text):
        return len(text)
    return text.rfind(" ", max(index - WINDOW // 4, 0), index) + 1 or index
