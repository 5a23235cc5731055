"""Turns records into cases for someone to label."""

import csv
import io
import json
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from judgeguard.api.base import Json
from judgeguard.api.errors import InputError
from judgeguard.evaluation.cases.case_files import MAX_CASES
from judgeguard.evaluation.cases.rows import MAX_FILE_BYTES
from judgeguard.evaluation.conversion.output import is_formula
from judgeguard.manifests.writing import check_outputs, to_yaml
from judgeguard.replay.records import ReplayableRecord

_VERDICTS = {"passed": "compliant", "violated": "violating"}


def to_cases(
    records: Iterable[ReplayableRecord], path: str, warn: Callable[[str], None]
) -> tuple[str, list[str], bool]:
    """The file's text, notes on it, and whether every record's text matched its hash."""
    render = _renderer(path, warn)
    cases: dict[object, Json] = {}
    hidden = altered = size = 0
    for record in (record for record in records if record.outcome != "skipped" and not record.masked):
        hidden += record.content is None
        altered += record.content is not None and not record.intact
        if record.intact and (record.content or "").strip() and (key := (record.policy, record.subject())) not in cases:
            cases[key] = _case(record)
            size += len(record.content or "") + len(record.context or "") + sum(map(len, record.sources or []))
        if len(cases) == MAX_CASES or size >= MAX_FILE_BYTES:
            warn("warning: stopped reading, as a file of cases may hold no more")
            break
    left_out = f"{hidden:,} have only a hash (set audit.content: Full), and {altered:,} do not match their contentHash"
    if not cases:
        raise InputError(f"--cases: no record has a text to label: {left_out}")
    notes = [f"Cases: {len(cases):,}. Set each one's `expected`; judgeVerdict is only what the judge said."]
    if hidden or altered:
        notes.append(f"warning: records were left out: {left_out}")
    return render(list(cases.values())), notes, not altered


def _renderer(path: str, warn: Callable[[str], None]) -> Callable[[list[Json]], str]:
    renderers: dict[str, Callable[[list[Json]], str]]
    renderers = {".jsonl": _jsonl, ".csv": partial(_csv, warn), ".yaml": to_yaml, ".yml": to_yaml}
    if path == "-":
        return _jsonl
    if Path(path).suffix.lower() not in renderers:
        raise InputError(f"--cases: the name must end in one of {', '.join(renderers)}, which gives the format")
    if Path(path).exists():
        raise InputError(f"--cases: {path} exists, and may hold labels; name a new file")
    check_outputs({"--cases": Path(path)}, [])
    return renderers[Path(path).suffix.lower()]


def _case(record: ReplayableRecord) -> Json:
    # Left empty, so that eval refuses the file until it is labelled: a judge always agrees with its own labels.
    return {
        "id": record.id,
        "content": record.content,
        "expected": "",
        "scope": record.scope,
        "stage": record.stage,
        "tool": record.tool or None,
        "context": record.context or None,
        **({"sources": record.sources} if record.sources else {}),
        "policy": record.policy,
        "judgeVerdict": _VERDICTS.get(record.outcome),
        "judgeScore": record.score,
    }


def _jsonl(cases: list[Json]) -> str:
    return "".join(json.dumps(case, ensure_ascii=False) + "\n" for case in cases)


def _csv(warn: Callable[[str], None], cases: list[Json]) -> str:
    if any(is_formula(value) for case in cases for value in case.values()):
        warn("note: a cell that would run as a formula starts with an added '; .jsonl adds nothing")
    # Only some cases may have sources.
    columns = list(next((case for case in cases if "sources" in case), cases[0]))
    rows = [[_cell(case.get(column)) for column in columns] for case in cases]
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows([columns, *rows])
    # Without the byte order mark, spreadsheets read the file in a local encoding.
    return "\ufeff" + text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False)
    return f"'{value}" if is_formula(value) else value
