"""Configurations, their differences and their evidence, in words that are safe for a terminal."""

from collections.abc import Iterable

from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.api.configuration import Configuration
from judgeguard.api.revision import JudgeRevision
from judgeguard.api.rules.differences import differences
from judgeguard.evaluation.formats.text import one_line, quoted


def indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def has_other_judge(before: Configuration, after: Configuration) -> bool:
    return before.rule == after.rule and before.judge != after.judge


def changes(before: Configuration, after: Configuration) -> list[str]:
    lines = [f"{one_line(d.field)}: {quoted(d.before)} -> {quoted(d.after)}" for d in differences(before, after)]
    return ["! same rule, different judge", *lines] if has_other_judge(before, after) else lines


def changes_json(before: Configuration, after: Configuration) -> Json:
    return {
        "differences": [difference._asdict() for difference in differences(before, after)],
        "sameRuleDifferentJudge": has_other_judge(before, after),
    }


def settings(configuration: Configuration) -> list[str]:
    fields = configuration.to_json()
    if configuration.screen:
        fields["screen"] = configuration.outline()["screen"]
    return [f"{field}: {quoted(item)}" for field, item in fields.items()]


def evidence(revision: JudgeRevision) -> list[str]:
    status = revision.status
    run = status.settled() or status.evaluation
    lines = [f"Evaluation: {run.phase}. {one_line(run.message)}" if run else "Evaluation: none"]
    if run and status.evaluation and status.evaluation is not run:
        lines.append(f"Newer evaluation: {status.evaluation.phase}. {one_line(status.evaluation.message)}")
    lines += [f"Warning: {one_line(warning)}" for warning in (run.summary.warnings if run and run.summary else [])]
    lines += [
        f"Beside {names.short(c.digest)}: {c.regressions} worse and {c.improvements} better, of {c.compared} cases"
        for c in (run.comparisons if run else [])
    ]
    return [*lines, f"Drift: {one_line(status.drift)}"] if status.drift else lines


def people(users: Iterable[str], otherwise: str) -> str:
    return ", ".join(map(one_line, users)) or otherwise
