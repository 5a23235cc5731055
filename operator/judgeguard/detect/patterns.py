"""A user's own regular expressions."""

from judgeguard.detect.expressions import ExpressionError, compiled
from judgeguard.detect.finder import Finder

# In bytes of UTF-8. The time that a hostile pattern can take for each character grows with it.
LONGEST_MATCH = 1000


def finder(regex: str) -> Finder:
    return Finder(regex, LONGEST_MATCH)


def problem(regex: str) -> str | None:
    try:
        expression = compiled(regex)
        # A pattern that could not serve a stream is refused now, and not in the middle of a reply.
        finder(regex).settled(b"", 0)
    except ExpressionError as error:
        if "too large" in str(error) or "repetition size" in str(error):
            return f"is too large ({error}): use smaller counts in {{}}, or + in their place"
        return f"is not valid ({error}): write it in RE2's syntax, which has no lookaround and no backreferences"
    if any(expression.match(text, 1, 1) for text in (b"  ", b"a ")):
        return "matches the empty text, which is everywhere: make it need a character, as with + in place of *"
    return None
