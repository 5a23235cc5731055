"""Reads files by a recipe, and merges their cases."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from judgeguard.api.base import Json
from judgeguard.api.errors import InputError
from judgeguard.api.spec.evaluation import Case
from judgeguard.evaluation.cases.case_files import MAX_PROBLEMS, check_amount, field_of, size_of, tidy, to_case
from judgeguard.evaluation.cases.nested import is_conversation
from judgeguard.evaluation.cases.rows import CaseRow, CaseTable, field_name, listing
from judgeguard.evaluation.cases.tables import EncodingError, any_tables
from judgeguard.evaluation.cases.vocabulary import OWN_COLUMNS, label_of
from judgeguard.evaluation.caveats import plural
from judgeguard.evaluation.conversion import columns
from judgeguard.evaluation.conversion.labels import meanings
from judgeguard.evaluation.conversion.merging import PlacedCase, merge
from judgeguard.evaluation.conversion.recipe import Expected, Recipe

# This many values of a column show whether it can fill a field.
MAX_TRIED = 1_000


class BadRowsError(InputError):
    """Some rows are no cases, and `skip_bad` would leave them out."""


class ConvertedCases(NamedTuple):
    cases: list[Case]
    # All that was assumed, dropped or found wrong.
    notes: list[str]


class _Chosen(NamedTuple):
    file: str
    table: CaseTable
    columns: dict[str, list[str]]


def convert(files: Sequence[tuple[str, bytes]], recipe: Recipe) -> ConvertedCases:
    """From each file's name and bytes."""
    notes: list[str] = []
    chosen = [each for name, data in files for each in _choose(name, data, recipe, notes, merging=len(files) > 1)]
    _check_columns_exist(chosen, recipe)
    known, said = ({}, []) if recipe.all else meanings(_labels_by_file(chosen), recipe)
    cases, left_out = _cases(chosen, known, recipe)
    merged, repeats = merge(cases)
    classes = Counter(case.expected for case in merged)
    total = f"{plural(len(merged), 'case')}: {classes['compliant']:,} compliant and {classes['violating']:,} violating."
    if len(classes) == 1:
        total += " An evaluation needs both, so merge these with cases of the other kind."
    return ConvertedCases(merged, [*notes, *said, *left_out, *repeats, total])


def read_tables(name: str, data: bytes, recipe: Recipe) -> list[CaseTable]:
    try:
        tables = any_tables(data, name, recipe.layout())
    except EncodingError as error:
        raise EncodingError(f"{error}, or name its encoding: Excel's is --encoding cp1252 or utf-16") from error
    if not any(table.rows for table in tables):
        raise InputError(f"{name}: holds no rows")
    return [columns.prepared(table, with_part=len(tables) > 1) for table in tables if table.rows]


def _choose(name: str, data: bytes, recipe: Recipe, notes: list[str], *, merging: bool) -> list[_Chosen]:
    tables = read_tables(name, data, recipe)
    parts, wanted = [table.part for table in tables if table.part], set(map(field_name, recipe.part))
    if wanted and (parts or not merging):
        if absent := sorted(wanted - set(map(field_name, parts))):
            raise InputError(f"{name}: has no part {listing(absent)} for --part; it has {listing(parts)}")
        tables = [table for table in tables if field_name(table.part) in wanted]
    chosen, unfit = [], []
    for table in tables:
        try:
            chosen.append(_Chosen(name, table, columns.choose(table, recipe, merging=merging)))
        except InputError as error:
            unfit.append((table, str(error)))
    if unfit and (not chosen or wanted):
        table, why = max(unfit, key=lambda each: len(each[0].rows))
        raise InputError(f"{_where(name, table)}: {table.rows[0].problem if not table.columns else why}")
    notes += [f"warning: {_where(name, table)} was left out: {why}" for table, why in unfit]
    if len(chosen) > 1:
        notes.append(f"{name}: read {listing(each.table.part for each in chosen)}; choose among them with --part")
    for _, table, fields in chosen:
        for field in [field for field in fields if _is_namesake(table, field, fields[field][0])]:
            column = listing(fields.pop(field))
            notes.append(f"warning: {_where(name, table)}: left out the column {column}, as no value suits {field}")
        notes += [f"{_where(name, table)}: {note}" for note in (*table.notes, *_assumed(fields, recipe))]
    return chosen


def _is_namesake(table: CaseTable, field: str, column: str) -> bool:
    """A team's own column may have a field's name and another meaning, as a `stage` of prod or dev has."""
    if field not in ("stage", "scope"):
        return False
    values = columns.values_of(table, column)[:MAX_TRIED]
    for value in values:
        with suppress(InputError):
            to_case({"content": "x", "expected": "compliant", field: value})
            return False
    return bool(values)


def _where(name: str, table: CaseTable) -> str:
    return f"{name}, {listing([table.part])}" if table.part else name


def _assumed(fields: dict[str, list[str]], recipe: Recipe) -> Iterator[str]:
    for field in sorted(OWN_COLUMNS & fields.keys()):
        if not getattr(recipe, field) and field_of(fields[field][0]) != field:
            yield f"took the column {listing(fields[field])} for --{field}"


def _check_columns_exist(chosen: Sequence[_Chosen], recipe: Recipe) -> None:
    """One file of several may lack a column to carry. If all do, it is a slip."""
    for flag in ("context", "sources", "tags", "id", "ignore"):
        for given in getattr(recipe, flag):
            if not any(columns.find(each.table, given) for each in chosen):
                known = listing(dict.fromkeys(column for each in chosen for column in each.table.columns))
                raise InputError(f"--{flag}: there is no column {listing([given])}; the columns are {known}")


def _labels_by_file(chosen: Sequence[_Chosen]) -> list[tuple[str, Counter[str]]]:
    labels: dict[str, Counter[str]] = {}
    for file, table, fields in chosen:
        name = field_name(fields["expected"][0])
        # As `cell` reads them, so that no label is met later that was not counted here.
        for column in (column for column in table.columns if field_name(column) == name):
            labels.setdefault(file, Counter()).update(columns.labels_in(table, column))
    return list(labels.items())


def _cases(chosen: Sequence[_Chosen], known: dict[str, Expected], recipe: Recipe) -> tuple[list[PlacedCase], list[str]]:
    cases, problems, size, dropped = [], [], 0, 0
    for file, table, fields in chosen:
        for row in table.rows:
            try:
                case = _case(row, fields, known, recipe)
            except InputError as error:
                problems.append(f"{file}, {row.place}: {error}")
                continue
            if case is None:
                dropped += 1
                continue
            cases.append(PlacedCase(f"{file}, {row.place}", case))
            check_amount(len(cases), size := size + size_of(case), file)
    shown, bad = problems[:MAX_PROBLEMS], plural(len(problems), "bad row")
    if problems and not (recipe.skip_bad and cases):
        way_out = ", or leave them out with --skip-bad" if cases else ""
        raise BadRowsError("\n".join([*shown, f"Found {bad}. Correct them{way_out}."]))
    if not cases:
        raise InputError("no row is left; name the labels to keep with --violating and --compliant")
    notes = [*(f"warning: {problem}" for problem in shown), f"Left out {bad}."] if problems else []
    return cases, notes + ([f"Left out {plural(dropped, 'row')} with other labels."] if dropped else [])


def _case(row: CaseRow, chosen: dict[str, list[str]], known: dict[str, Expected], recipe: Recipe) -> Case | None:
    if row.problem:
        raise InputError(row.problem)
    fields: Json = {field: columns.cell(row, names[0]) for field, names in chosen.items()}
    for field in {"sources", "tags"} & chosen.keys():
        fields[field] = _gathered(field, [columns.cell(row, column) for column in chosen[field]])
    if not recipe.all and (label := label_of(fields["expected"])) not in known:
        if recipe.others == "drop":
            return None
        raise InputError(f"has no single label in the column {listing(chosen['expected'])}")
    if is_conversation(turns := fields["content"]):
        fields |= {"content": dict(turns[-1])["content"], "context": fields.get("context") or turns[:-1]}
    if tidy("content", fields["content"]) is None:
        raise InputError(f"has no text in the column {listing(chosen['content'])}")
    return to_case(fields | {"expected": recipe.all or known[label]})


def _gathered(field: str, cells: list[object]) -> list[object]:
    lists = [tidy(field, label_of(cell) if isinstance(cell, bool) else cell) or [] for cell in cells]
    return [item for each in lists for item in (each if isinstance(each, list) else [each])]
