"""The requests that a configuration makes of its judge. Pure, so that replay can show exactly what was sent."""

from typing import NamedTuple

from judgeguard.api.base import Json
from judgeguard.api.configuration import Configuration
from judgeguard.judge import prompt
from judgeguard.judge.check import Subject
from judgeguard.judge.detection import detector_of
from judgeguard.judge.providers import provider_for


class JudgeRequest(NamedTuple):
    url: str
    body: Json


def judge_requests(configuration: Configuration, subject: Subject) -> list[JudgeRequest]:
    """One request for each part of the content, without the key. Raises JudgeError if it is too large to judge."""
    prompt.check_size(subject)
    if configuration.judge is None:
        return []
    if configuration.detect and not detector_of(configuration.detect).find(subject.content):
        return []
    provider = provider_for(configuration)
    parts = prompt.split(subject.content, configuration.split_over)
    return [JudgeRequest(provider.url(), provider.body(subject, part)) for part in parts]
