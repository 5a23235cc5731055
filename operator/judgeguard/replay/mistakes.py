"""Turns the records of wrong verdicts into cases that every later revision must get right."""

from collections.abc import Iterable, Sequence
from typing import Literal

from judgeguard.api.errors import InputError
from judgeguard.api.spec.evaluation import Case
from judgeguard.evaluation.cases.case_files import check_amount, size_of, to_case
from judgeguard.evaluation.cases.rows import listing
from judgeguard.evaluation.caveats import plural
from judgeguard.replay.records import ReplayableRecord

Label = Literal["compliant", "violating"]
TAG = "incident"
_WRONG = {"compliant": "violated", "violating": "passed"}
_AUDIT = {"compliant": "Violations", "violating": "Full"}


def to_must_pass(records: Iterable[ReplayableRecord], expected: Label) -> tuple[list[Case], list[str]]:
    """One case for each text whose verdict was not `expected`, and notes on those that give none."""
    cases: dict[object, Case] = {}
    hidden = masked = size = 0
    # A check that narrows a block was made by the sidecar, on a part of what the caller sent.
    for record in (record for record in records if record.outcome == _WRONG[expected] and not record.narrows):
        if record.masked:
            masked += 1
        elif record.content is None:
            hidden += 1
        elif not record.intact:
            raise InputError(f"the text of record {record.id} does not match its contentHash; read the log again")
        elif record.content.strip() and record.subject() not in cases:
            cases[record.subject()] = case = _case(record, expected)
            check_amount(len(cases), size := size + size_of(case), "the records")
    notes = [f"{plural(hidden, 'record')} with only a hash: set audit.content: {_AUDIT[expected]}"] if hidden else []
    notes += [f"{plural(masked, 'record')} of a Mask policy, which holds none of its matches"] if masked else []
    if not cases:
        why = "; ".join(notes) or f"none of the chosen records has the outcome {_WRONG[expected]}; check --expected"
        raise InputError(f"found no text to make a case of: {why}")
    return list(cases.values()), [f"warning: left out {note}" for note in notes]


def _case(record: ReplayableRecord, expected: Label) -> Case:
    fields = record.model_dump(include={"id", "content", "scope", "stage", "tool", "context", "sources"})
    try:
        given = {field: value for field, value in fields.items() if value}
        return to_case(given | {"expected": expected, "tags": [TAG], "mustPass": True})
    except InputError as error:
        raise InputError(f"record {record.id} cannot be a case: {error}") from error


def not_yet_in(existing: Sequence[Case], cases: Sequence[Case], where: str) -> tuple[list[Case], list[str]]:
    """So that running again adds nothing. Raises InputError for a text that the set labels the other way."""
    by_content: dict[str, list[Case]] = {}
    for old in existing:
        by_content.setdefault(old.content, []).append(old)
    new, notes = [], []
    for case in cases:
        same, text = [old for old in by_content.get(case.content, []) if _is_same(old, case)], listing([case.content])
        if other := next((old for old in same if old.expected != case.expected), None):
            raise InputError(f"{where} has {text} as {other.expected}, and no judge can get both right; correct it")
        if any(old.must_pass for old in same):
            notes.append(f"  Already there: {text}")
            continue
        new.append(case)
        notes.append(f"  {case.id} {case.expected}: {text}")
        notes += ["    note: the set has it without mustPass too; you can delete that one"] if same else []
    return new, [f"{plural(len(new), 'mustPass case')} to add to the {len(existing):,} of {where}", *notes]


def _is_same(old: Case, case: Case) -> bool:
    """A case that names no place stands for the policy's first."""
    placed = old.scope in (None, case.scope) and old.stage in (None, case.stage)
    return placed and (old.context or None, old.sources, old.tool) == (case.context, case.sources, case.tool)
