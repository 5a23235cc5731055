"""Reads a text that may be JSON, as it arrives, so that matches are found behind escapes and replaced validly.

A text counts as JSON from an opening bracket for as long as it looks like JSON. So does JSON inside one of its strings,
and in a Markdown block that is marked as JSON.
"""

import json
import re
from enum import Enum, auto
from typing import Literal, NamedTuple

_HEX = "[0-9a-fA-F]"
_HIGH, _LOW = f"u[dD][89abAB]{_HEX}{{2}}", f"u[dD][c-fC-F]{_HEX}{{2}}"
_UNICODE = re.compile(rf"\\{_HIGH}\\{_LOW}|\\u{_HEX}{{4}}")
_ESCAPE = re.compile(rf'{_UNICODE.pattern}|\\["\\/bfnrt]')
_INNER_ESCAPE = re.compile(rf'\\\\(?:{_HIGH}\\\\{_LOW}|u{_HEX}{{4}}|\\["\\]|[/bfnrt])')
_BEGUN = rf"\\{{1,3}}(?:u{_HEX}{{0,3}})?"
_UNFINISHED = re.compile(rf"(?:{_BEGUN}|\\{{1,2}}{_HIGH}(?:{_BEGUN})?)\Z")
_BLANK = re.compile(r"[ \t\r\n]+")
_PROSE = re.compile(r"\\\\?|[^\\]+")
_FENCE = re.compile(r"```json\r?\n")
_FENCE_LENGTH = 9
_IN_STRING = re.compile(r'\\|[^"\\]+')
_MARKS = re.compile(r"[{}\[\],: \t\r\n]+")
# A number, or as much as has come of true, false, null, NaN or Infinity.
_BARE = re.compile(r"([-0-9][-+.0-9eE]{0,400}|[tfnNI][aefilnNrstuy]{0,7})[ \t\r\n]{0,400}")


class Token(NamedTuple):
    # Only text may be cut. Syntax is never replaced.
    kind: Literal["text", "escape", "bare", "syntax"]
    raw: str
    # What a reader of the JSON gets.
    read: str
    # What a string in the place of a bare value begins and ends with.
    quote: str = ""


class _Within(Enum):
    START = auto()
    PROSE = auto()
    JSON = auto()
    STRING = auto()
    INNER_JSON = auto()
    INNER_STRING = auto()


class JsonText:
    """However the text is cut, each character ends up in the same kind of token."""

    def __init__(self) -> None:
        self._within = _Within.START
        self._rest = ""
        # The end of what has been read, in which a fence may have begun.
        self._recent = ""
        # The brackets that the current string begins with. None once it has anything else.
        self._opening: str | None = None

    def feed(self, piece: str, *, last: bool) -> list[Token]:
        text, at, tokens = self._rest + piece, 0, []
        while at < len(text) and (token := self._next(text, at, last)):
            tokens.append(token)
            at += len(token.raw)
            self._recent = (self._recent + token.raw[-_FENCE_LENGTH:])[-_FENCE_LENGTH:]
        self._rest = text[at:]
        return tokens

    def _next(self, text: str, at: int, last: bool) -> Token | None:
        if text[at] == "\\":
            return None if not last and _UNFINISHED.match(text, at) else self._escape(text, at)
        if self._within is _Within.START:
            if _BLANK.match(text, at):
                return _text(_BLANK, text, at)
            self._within = _Within.JSON if text[at] in "{[" else _Within.PROSE
        if self._within is _Within.PROSE:
            return self._in_prose(_text(_PROSE, text, at))
        if text[at] == '"':
            self._within, self._opening = _Within.STRING if self._within is _Within.JSON else _Within.JSON, ""
            return Token("syntax", '"', '"')
        if self._within in (_Within.STRING, _Within.INNER_STRING):
            return self._in_string(_text(_IN_STRING, text, at))
        return self._between_strings(text, at, last)

    def _in_prose(self, token: Token) -> Token:
        before = self._recent.rpartition("\n")[2]
        if not (fence := _FENCE.search(before + token.raw)):
            return token
        self._within, raw = _Within.START, token.raw[: fence.end() - len(before)]
        return Token("text", raw, raw)

    def _in_string(self, token: Token) -> Token:
        if self._opening is not None:
            self._opening = None if token.read.strip("{[ \t\r\n") else self._opening or token.read.strip()
        return token

    def _between_strings(self, text: str, at: int, last: bool) -> Token | None:
        outer = self._within is _Within.JSON
        if marks := _MARKS.match(text, at):
            return Token("syntax", marks[0], marks[0])
        if bare := _BARE.match(text, at):
            after = text[bare.end() : bare.end() + 1]
            if not (after or last):
                return None
            if after in ",]}\\":
                return Token("bare", bare[1], bare[1], '"' if outer else '\\"')
        self._within = _Within.PROSE if outer else _Within.STRING
        return self._next(text, at, last)

    def _escape(self, text: str, at: int) -> Token:
        within = self._within
        if within in (_Within.START, _Within.PROSE, _Within.JSON):
            self._within = _Within.PROSE
            found = _UNICODE.match(text, at)
            return Token("escape", found[0], _decoded(found[0])) if found else _text(_PROSE, text, at)
        if text.startswith('\\"', at) and (within is not _Within.STRING or self._opening):
            self._within = _Within.INNER_JSON if within is _Within.INNER_STRING else _Within.INNER_STRING
            self._opening = None
            return Token("syntax", '\\"', '"')
        if within is _Within.INNER_STRING and (found := _INNER_ESCAPE.match(text, at)):
            return Token("escape", found[0], _decoded(_decoded(found[0])))
        if found := _ESCAPE.match(text, at):
            read = _decoded(found[0])
            is_gap = within is _Within.INNER_JSON and read.isspace()
            return self._in_string(Token("syntax" if is_gap else "escape", found[0], read))
        return self._in_string(_text(_IN_STRING, text, at))


def _text(run: re.Pattern[str], text: str, at: int) -> Token:
    found = run.match(text, at)
    assert found
    return Token("text", found[0], found[0])


def _decoded(escape: str) -> str:
    return str(json.loads(f'"{escape}"'))
