"""Adds cases to the text of a file of cases, in that file's own format."""

import csv
import io
import json
from collections.abc import Callable, Sequence
from pathlib import PurePath

import yaml

from judgeguard.api.errors import InputError
from judgeguard.api.spec.evaluation import Case
from judgeguard.evaluation.cases.case_files import field_of, parse_cases
from judgeguard.evaluation.cases.delimited import delimited_grid
from judgeguard.evaluation.cases.vocabulary import OWN_COLUMNS
from judgeguard.evaluation.conversion import splicing
from judgeguard.evaluation.conversion.output import is_formula, to_jsonl

_CONVERT = "convert the set to JSON Lines with `judgeguard cases`, and add to that"


def appended(text: str, name: str, cases: Sequence[Case]) -> str:
    """The format follows the name's suffix."""
    suffix, before = PurePath(name).suffix.lower(), parse_cases(text.encode(), name)
    ended = text if text.endswith("\n") or not text else f"{text}\n"
    if suffix in (".jsonl", ".ndjson"):
        new = ended + to_jsonl(cases)
    elif suffix in (".csv", ".tsv"):
        new = _in_table(ended, name, cases)
    else:
        new = _in_list(ended, name, cases)
    require_added(before, cases, lambda: parse_cases(new.encode(), name), name)
    return new


def require_added(before: list[Case], added: Sequence[Case], read: Callable[[], list[Case]], name: str) -> None:
    """Reads an edit back, since a set that has lost or changed a case would still pass for evidence."""
    try:
        whole = read() == [*before, *added]
    except InputError:
        whole = False
    if not whole:
        raise InputError(f"{name}: cannot hold these cases as they are, so nothing was changed; {_CONVERT}")


def as_items(cases: Sequence[Case]) -> list[str]:
    return to_jsonl(cases).split("\n")[:-1]


def _in_list(text: str, name: str, cases: Sequence[Case]) -> str:
    items = as_items(cases)
    if not text.strip():
        return "[\n  " + ",\n  ".join(items) + "\n]\n"
    last = next(reversed(splicing.compose(text, name)), None)
    for node in (last, splicing.at(last, "cases"), splicing.at(last, "inline")):
        if isinstance(node, yaml.SequenceNode):
            return splicing.with_items(text, node, items)
    return text + "".join(f"---\n{item}\n" for item in items)


def _in_table(text: str, name: str, cases: Sequence[Case]) -> str:
    rows = [case.model_dump(mode="json", exclude_defaults=True) for case in cases]
    if any(is_formula(value) for row in rows for value in row.values()):
        raise InputError(f"{name}: a spreadsheet would run one of these texts as a formula; {_CONVERT}")
    mark, text = text[:1] * text.startswith("\ufeff"), text.removeprefix("\ufeff")
    grid = delimited_grid(text, name, [OWN_COLUMNS], keep_quotes=False, tabs_only=False)
    header, *old = [row.cells for row in grid.rows] or [[]]
    known = list(map(field_of, header))
    more = [field for field in dict.fromkeys(key for row in rows for key in row) if field not in known]
    out = io.StringIO()
    writer = csv.writer(out, delimiter=grid.separator or ",", lineterminator="\n")
    if more:
        writer.writerows([header + more, *(cells + [""] * (len(known) + len(more) - len(cells)) for cells in old)])
    writer.writerows([_cell(field, row.get(field, "")) for field in known + more] for row in rows)
    return mark + ("" if more else text) + out.getvalue()


def _cell(field: str, value: object) -> str:
    if field == "tags" and isinstance(value, list):
        return ",".join(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
