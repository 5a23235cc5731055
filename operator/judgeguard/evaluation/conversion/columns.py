"""Which column of a table fills which field of a case."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from judgeguard.api.errors import InputError
from judgeguard.evaluation.cases.case_files import FIELDS, field_of
from judgeguard.evaluation.cases.rows import MAX_DEPTH, CaseRow, CaseTable, Pairs, field_name, is_blank, listing
from judgeguard.evaluation.cases.vocabulary import OWN_COLUMNS, USUAL_COLUMNS, label_of
from judgeguard.evaluation.conversion.recipe import Recipe

# The column that holds each row's sheet or key, in a file of several.
PART = "(part)"
# Only this many columns are looked into for one that was not named.
MAX_SEARCHED = 100


def prepared(table: CaseTable, *, with_part: bool) -> CaseTable:
    """With a column for each value of a nested object, as `meta.label`, and for the part."""
    extra = [(PART, table.part)] if with_part else []
    rows = [row._replace(fields=[*_flat(row.fields, "", MAX_DEPTH), *extra]) for row in table.rows]
    nested = any(isinstance(value, Pairs) for row in table.rows for _, value in row.fields)
    columns = [column for column in CaseTable.of(rows).columns if column != PART] if nested else table.columns
    return table._replace(rows=rows, columns=[*columns, *dict(extra)])


def _flat(fields: Sequence[tuple[str, Any]], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, value in fields:
        if isinstance(value, Pairs) and depth:
            yield from _flat(value, f"{prefix}{key}.", depth - 1)
        else:
            yield prefix + key, value


def find(table: CaseTable, given: str) -> str | None:
    if given.isdecimal() and len(given) < 6 and 1 <= int(given) <= len(table.columns):
        return table.columns[int(given) - 1]
    if given in table.columns:
        return given
    return next((column for column in table.columns if field_name(column) == field_name(given)), None)


def cell(row: CaseRow, column: str) -> Any:
    values = [value for key, value in row.fields if key == column]
    if len(values) > 1:
        raise InputError(f"{listing([column])} is set twice; rename one")
    # Keys that are typed by hand vary in their letter case from row to row.
    values = values or [value for key, value in row.fields if field_name(key) == field_name(column)]
    return values[0] if values else None


def values_of(table: CaseTable, column: str) -> list[Any]:
    return [value for row in table.rows for key, value in row.fields if key == column and not is_blank(value)]


def labels_in(table: CaseTable, column: str) -> Counter[str]:
    return Counter(filter(None, map(label_of, values_of(table, column))))


def choose(table: CaseTable, recipe: Recipe, *, merging: bool) -> dict[str, list[str]]:
    """The columns of each field. Those with a field's own name need no flag."""
    own = {field_of(column): column for column in reversed(table.columns) if field_of(column) in FIELDS}
    # When files are merged, the flags are for those that are not cases yet.
    ready = merging and own.keys() >= OWN_COLUMNS
    chosen: dict[str, list[str]] = {}
    for field in ("content", "expected", "context", "sources", "tags", "id"):
        given: tuple[str, ...] = getattr(recipe, field)
        found = [column for each in given if not (ready and each.isdecimal()) and (column := find(table, each))]
        if found:
            chosen[field] = found if field in ("sources", "tags") else found[:1]
        elif given and field in OWN_COLUMNS and not ready:
            raise InputError(f"has no column {listing(given)} for --{field}; it has {_described(table)}")
    taken = {column for field in chosen if field != "tags" for column in chosen[field]}
    taken |= {column for each in recipe.ignore if (column := find(table, each))}
    for field, column in own.items():
        if column not in taken and (field not in chosen or field == "tags"):
            chosen[field] = list(dict.fromkeys([column, *chosen.get(field, [])]))
            taken.add(column)
    for field in ("content",) if recipe.all else ("expected", "content"):
        if field not in chosen:
            free = [column for column in table.columns[:MAX_SEARCHED] if column not in taken]
            chosen[field] = [_evident(table, field, free, recipe)]
            taken.update(chosen[field])
    if chosen["content"] == chosen.get("expected"):
        raise InputError(f"--content and --expected both name {listing(chosen['content'])}; it has {_described(table)}")
    return {field: columns for field, columns in chosen.items() if not (recipe.all and field == "expected")}


def _evident(table: CaseTable, field: str, free: list[str], recipe: Recipe) -> str:
    """The one column that it can be."""
    usual = [column for column in free if field_name(column) in USUAL_COLUMNS[field]]
    if field == "expected":
        named = recipe.named_labels().keys() or {"compliant", "violating"}
        holding = [column for column in free if named & labels_in(table, column).keys()]
        candidates = [column for column in usual if column in holding] or usual or holding
    else:
        candidates = usual or [column for column in free if column != PART and values_of(table, column)]
    if len(candidates) != 1:
        what = "text with --content" if field == "content" else "label with --expected, or label every row with --all"
        raise InputError(f"name the column of the {what}; it has {_described(table)}")
    return candidates[0]


def _described(table: CaseTable) -> str:
    if not table.headless:
        return f"the columns {listing(table.columns)}"
    first = [str(value) for _, value in table.rows[0].fields]
    return f"no header, and the columns 1 to {len(table.columns)}, which start with {listing(first)}"
