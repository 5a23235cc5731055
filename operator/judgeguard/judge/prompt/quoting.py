"""How users' text is written into a prompt, so that it stays data."""

import json
import re

# What JSON leaves as it is, but could end a line or a turn: the openings of chat-template tokens such as <|im_end|>,
# </s>, [INST], [|user|] and [e~[, and Unicode line breaks. Lone surrogates are here because UTF-8 cannot carry them.
_UNSAFE = re.compile(
    r"[<\[\]\x85\u2028\u2029\ud800-\udfff]"
    r"(?:(?<=<)(?=[^\s\d=])"
    r"|(?<=\[)(?=/?g?[A-Z_]{3,32}\]|\|/?[A-Za-z][\w-]{1,31}\|\]|e~\[)"
    r"|(?<=\])(?=~b\]|~!b\[)"
    r"|(?<![<\[\]]))"
)
# Prompt v1 is released, so it escapes no more than it did then: not [|user|], [e~[ or ]~b].
_UNSAFE_IN_V1 = re.compile(
    r"[<\[\x85\u2028\u2029\ud800-\udfff](?:(?<=<)(?=[^\s\d=])|(?<=\[)(?=/?g?[A-Z_]{3,32}\])|(?<![<\[]))"
)
_as_json = json.JSONEncoder(ensure_ascii=False).encode


def quote(text: str) -> str:
    """A JSON string on one line, which nothing inside it can close."""
    return without_tokens(_as_json(text))


def quote_in_v1(text: str) -> str:
    return _UNSAFE_IN_V1.sub(_escape, _as_json(text))


def without_tokens(line: str) -> str:
    """For words that stand in a prompt outside quotes, and that its author did not write."""
    return _UNSAFE.sub(_escape, line)


def _escape(match: re.Match[str]) -> str:
    return f"\\u{ord(match[0]):04x}"
