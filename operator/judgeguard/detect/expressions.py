"""RE2 expressions over UTF-8, and the expression for what may yet grow into a match."""

import re
from typing import Protocol, cast

import re2

MEBIBYTE = 2**20

_ESCAPE = r"\\(?:[pPx]\{[^}]*\}|[pP].|x..|[0-7]{1,3}|.)"
_MEMBER = rf"(?:{_ESCAPE}|[^\]\\])"
_COUNT = "(?:0|[1-9][0-9]{0,8})"
_TOKEN = re.compile(
    r"\\Q(?P<quoted>.*?)(?:\\E|\Z)"
    rf"|(?P<structure>\(\?P?<[^>]*>|\(\?[a-zA-Z-]*[:)]|[()|*+?]|\{{{_COUNT}(?:,{_COUNT}?)?\}})"
    rf"|\[\^?+\]?+(?:\[:\^?[a-z]+:\]|{_MEMBER}(?:-{_MEMBER})?)*+\]|{_ESCAPE}|.",
    re.DOTALL,
)


class ExpressionError(ValueError):
    """RE2's reason for refusing an expression."""


class Found(Protocol):
    def span(self) -> tuple[int, int]: ...


class Expression(Protocol):
    """Assertions such as `$` see the text on both sides of `pos` and `endpos`."""

    def search(self, text: bytes, pos: int, endpos: int) -> Found | None: ...
    def match(self, text: bytes, pos: int, endpos: int) -> Found | None: ...


def compiled(source: str, *, memory: int = 2 * MEBIBYTE, longest: bool = False) -> Expression:
    options = re2.Options()
    options.max_mem, options.longest_match = memory, longest
    options.never_capture, options.log_errors = True, False
    try:
        return cast(Expression, re2.compile(source.encode(errors="surrogatepass"), options))
    except re2.error as error:
        raise ExpressionError(error.args[0].decode(errors="replace")) from None


def literal(text: str) -> str:
    return str(re2.escape(text))


def beginnings(*sources: str) -> Expression:
    """Matches, at the end of a text, any beginning of these valid expressions in a row, or the whole of them.

    RE2 has no partial matching, so each atom is given leave to match the end of the text in its place.
    """
    row = "".join(f"(?:{_TOKEN.sub(_or_end, source)})" for source in sources)
    return compiled(rf"{row}\z", memory=8 * MEBIBYTE)


def _or_end(token: re.Match[str]) -> str:
    if token["structure"]:
        return token[0]
    atoms = [token[0]] if token["quoted"] is None else map(literal, token["quoted"])
    return "".join(rf"(?:{atom}|\z)" for atom in atoms)
