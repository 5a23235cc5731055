"""What a judge is told, in the wording of the policy's promptVersion."""

from typing import Protocol

from judgeguard.api.base import Json
from judgeguard.api.configuration import Configuration
from judgeguard.judge.check import Subject
from judgeguard.judge.prompt import v1, v2
from judgeguard.judge.prompt.parts import MAX_PART, OVERLAP, each_part, split
from judgeguard.judge.prompt.quoting import quote
from judgeguard.judge.prompt.shown import (
    MAX_CONTENT,
    MAX_CONTEXT,
    MAX_SOURCES,
    MAX_TOOL_NAME,
    check_size,
    last_turns,
    shown_context,
    shown_sources,
    sources_are_cut,
)

__all__ = [
    "MAX_CONTENT",
    "MAX_CONTEXT",
    "MAX_PART",
    "MAX_SOURCES",
    "MAX_TOOL_NAME",
    "OVERLAP",
    "check_size",
    "each_part",
    "example_turns",
    "instructions",
    "last_turns",
    "quote",
    "shown_context",
    "shown_sources",
    "sources_are_cut",
    "split",
    "user_turn",
]


class _Wording(Protocol):
    def instructions(self, configuration: Configuration) -> str: ...

    def example_turns(self, configuration: Configuration) -> list[Json]: ...

    def user_turn(self, configuration: Configuration, subject: Subject, part: str) -> Json: ...


_WORDINGS: dict[str, _Wording] = {"v1": v1, "v2": v2}


def instructions(configuration: Configuration) -> str:
    return _WORDINGS[configuration.prompt_version].instructions(configuration)


def example_turns(configuration: Configuration) -> list[Json]:
    return _WORDINGS[configuration.prompt_version].example_turns(configuration)


def user_turn(configuration: Configuration, subject: Subject, part: str) -> Json:
    return _WORDINGS[configuration.prompt_version].user_turn(configuration, subject, part)
