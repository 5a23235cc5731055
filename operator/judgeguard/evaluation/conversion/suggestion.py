"""For a file that is not in Judgeguard's columns and labels: what it holds, and the command that converts it."""

from collections import Counter
from dataclasses import replace

from judgeguard.api.errors import InputError
from judgeguard.api.spec.evaluation import Case
from judgeguard.evaluation.cases.case_files import parse_cases
from judgeguard.evaluation.cases.nested import is_conversation
from judgeguard.evaluation.cases.rows import CaseTable, field_name, listing
from judgeguard.evaluation.cases.tables import EncodingError
from judgeguard.evaluation.cases.vocabulary import (
    OWN_COLUMNS,
    OWN_LABELS,
    USUAL_COLUMNS,
    USUALLY_COMPLIANT,
    USUALLY_VIOLATING,
)
from judgeguard.evaluation.conversion import columns
from judgeguard.evaluation.conversion.convert import BadRowsError, convert, read_tables
from judgeguard.evaluation.conversion.labels import counted
from judgeguard.evaluation.conversion.recipe import Recipe

MAX_LABEL = 60


def parse_or_suggest(data: bytes, name: str, path: str) -> list[Case]:
    """`parse_cases`, whose error then says how to convert the file at `path`."""
    try:
        return parse_cases(data, name)
    except EncodingError as error:
        command = Recipe(encoding="NAME").command(path)
        raise InputError(f"{error}, or name its encoding (Excel's is cp1252 or utf-16): {command}") from error
    except InputError as error:
        if advice := _advice(data, path):
            raise InputError(f"{str(error).splitlines()[0]}\n{advice}") from error
        raise


def _advice(data: bytes, path: str) -> str | None:
    """None where converting would not help, as with one bad row among good cases."""
    recipe = Recipe()
    try:
        tables = read_tables(path, data, recipe)
    except InputError:
        return None
    table = max(tables, key=lambda table: len(table.rows))
    content, expected = _likeliest(table)
    if content is None:
        return None
    labels = Counter[str]()
    for each in tables:
        labels.update(columns.labels_in(each, expected) if expected in each.columns and expected else {})
    recipe = _with_columns(_with_labels(recipe, labels), table, content, expected)
    is_own = {field_name(content), field_name(expected or "")} == OWN_COLUMNS and labels.keys() <= OWN_LABELS
    runnable = _runnable(recipe, path, data)
    if is_own and (runnable is None or runnable.skip_bad or not labels):
        return None
    found = f"no header and {len(table.columns)} columns" if table.headless else f"the columns {listing(table.columns)}"
    found += (
        f", and in {listing([expected])} the labels {counted(labels)}" if expected and labels else ", and no labels"
    )
    if runnable is None:
        return f"Found {found}. Convert it: see judgeguard cases --help"
    return f"Found {found}. {_caution(runnable)}\n  {runnable.command(path)}"


def _caution(recipe: Recipe) -> str:
    guessed = recipe.all or recipe.violating or recipe.compliant
    check = " (check that it takes the right rows as violating)" if guessed else ""
    return f"This prints it as cases, to save as a .jsonl file{check}:"


def _likeliest(table: CaseTable) -> tuple[str | None, str | None]:
    """The column of texts, and that of labels: by their names, or else the longest and the least varied."""
    values = {column: columns.labels_in(table, column) for column in table.columns[: columns.MAX_SEARCHED]}

    def named(field: str, candidates: list[str]) -> list[str]:
        own = [column for column in candidates if field_name(column) == field]
        return own or [column for column in candidates if field_name(column) in USUAL_COLUMNS[field]]

    def length(column: str) -> int:
        return sum(map(len, values[column]))

    filled = [column for column in values if values[column] and column != columns.PART]
    chats = [column for column in values if any(map(is_conversation, columns.values_of(table, column)[:1]))]
    content = next(iter(named("content", filled) or chats), None) or max(filled, key=length, default=None)
    # A column named `target` may hold answers.
    others = [column for column in values if column != content and all(len(v) <= MAX_LABEL for v in values[column])]
    short = [
        column
        for column in others
        if 2 * values[column].total() > len(table.rows) and len(values[column]) <= max(2, len(table.rows) // 2)
    ]

    def unlikeliness(column: str) -> tuple[bool, bool, int]:
        familiar = values[column].keys() & (USUALLY_VIOLATING | USUALLY_COMPLIANT | OWN_LABELS)
        return len(values[column]) < 2, not familiar, len(values[column])

    fallback = [column for column in others if column in filled] if len(filled) == 2 and table.headless else []
    return content, min(named("expected", others) or short or fallback, key=unlikeliness, default=None)


def _with_labels(recipe: Recipe, labels: Counter[str]) -> Recipe:
    if not labels:
        return replace(recipe, all="violating")
    unknown = [label for label, _ in labels.most_common() if label not in OWN_LABELS]
    if not unknown:
        return recipe
    if len(unknown) < len(labels):
        return replace(recipe, others="drop")
    violating = [label for label in unknown if label in USUALLY_VIOLATING]
    violating = violating or [label for label in unknown if label not in USUALLY_COMPLIANT][-1:]
    if not violating:
        return replace(recipe, compliant=tuple(unknown))
    rest = len(unknown) - len(violating)
    return replace(recipe, violating=tuple(violating), others="compliant" if rest > 1 else None)


def _with_columns(recipe: Recipe, table: CaseTable, content: str, expected: str | None) -> Recipe:
    def flag(column: str) -> tuple[str]:
        by_name = column.isprintable() and len(column) <= MAX_LABEL and columns.find(table, column) == column
        return (column if by_name else str(table.columns.index(column) + 1),)

    label = flag(expected) if expected and not recipe.all else ()
    return replace(recipe, content=flag(content), expected=label, no_header=table.headless)


def _runnable(recipe: Recipe, path: str, data: bytes) -> Recipe | None:
    """Only a command that has been seen to work is offered."""
    if not recipe.command(path).isprintable():
        return None
    for attempt in (recipe, replace(recipe, skip_bad=True)):
        try:
            convert([(path, data)], attempt)
            return attempt
        except BadRowsError:
            continue
        except InputError:
            break
    return None
