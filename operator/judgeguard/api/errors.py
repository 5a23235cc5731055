"""The one exception tree."""

from pydantic import ValidationError

UNKNOWN_FIELD = "unknown field; check its spelling and indentation"


class JudgeguardError(Exception):
    """A failure whose message is fit to show to a user as it is."""


class InputError(JudgeguardError):
    """A file, field or flag is wrong. The message names it and the fix."""


class RefusedError(JudgeguardError):
    """The input is sound, but a check says no."""


def field_path(location: tuple[int | str, ...]) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location).lstrip(".")


def describe(error: ValidationError) -> list[str]:
    """One line for each wrong field. Values are left out, since they may be long or secret."""
    lines = []
    for item in error.errors(include_input=False, include_url=False):
        message = item["msg"].removeprefix("Value error, ")
        if item["type"] == "extra_forbidden":
            message = UNKNOWN_FIELD
        lines.append(f"{field_path(item['loc'])}: {message}" if item["loc"] else message)
    return lines
