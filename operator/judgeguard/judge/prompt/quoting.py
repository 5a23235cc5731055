"""How users' text is written into a prompt, so that it stays data."""

import json
import re

# What JSON leaves as it is, but could end a line or a turn: the openings of chat-template tokens such as <|im_end|>,
# </s> and [INST], and Unicode line breaks. Lone surrogates are here because UTF-8 cannot carry them.
_UNSAFE = re.compile(
    r"[<\[\x85\u2028\u2029\ud800-\udfff](?:(?<=<)(?=[^\s\d=])|(?<=\[)(?=/?g?[A-Z_]{3,32}\])|(?<![<\[]))"
)
_as_json = json.JSONEncoder(ensure_ascii=False).encode


def quote(text: str) -> str:
    """A JSON string on one line, which nothing inside it can close."""
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", _as_json(text))
