"""`judgeguard cases`: a team's own labelled files, as cases."""

from collections.abc import Callable
from typing import Any

import click

from judgeguard.api.errors import InputError
from judgeguard.cli.render.output import print_file, warn
from judgeguard.evaluation.conversion.convert import convert
from judgeguard.evaluation.conversion.output import to_config_map, to_jsonl
from judgeguard.evaluation.conversion.recipe import Recipe
from judgeguard.manifests.reading import read_file, source_name
from judgeguard.manifests.writing import check_namespace, to_yaml

CLASSES = ["violating", "compliant"]


def _repeated(flag: str, metavar: str, text: str) -> Callable[..., Any]:
    return click.option(flag, multiple=True, metavar=metavar, help=text)


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@_repeated("--content", "COL", "The column of the text to judge. Repeat it for files that differ.")
@_repeated("--expected", "COL", "The column of the label. Repeat it for files that differ.")
@_repeated("--violating", "LABEL", "A label that means violating. May be repeated.")
@_repeated("--compliant", "LABEL", "A label that means compliant. May be repeated.")
@click.option("--others", type=click.Choice([*CLASSES, "drop"], False), help="What the labels not named mean.")
@click.option("--all", type=click.Choice(CLASSES, False), help="Give every row this label.")
@click.option("--no-header", is_flag=True, help="The first row is a case.")
@_repeated("--context", "COL", "The column of the earlier turns.")
@_repeated("--sources", "COL", "A column of reference texts. May be repeated.")
@_repeated("--tags", "COL", "A column of tags. May be repeated.")
@_repeated("--id", "COL", "The column that names each case.")
@_repeated("--ignore", "COL", "Leave out a column that has a field's name. May be repeated.")
@_repeated("--part", "NAME", "Only this sheet of a workbook, or key of a JSON object. May be repeated.")
@click.option("--encoding", metavar="NAME", help="The text's encoding, such as cp1252. Default: UTF-8.")
@click.option("--skip-bad", is_flag=True, help="Leave out and name the rows that are no cases, instead of stopping.")
@click.option("--config-map", metavar="NAME", help="Print a ConfigMap of this name, with the key cases.jsonl.")
@click.option("-n", "--namespace", default="", metavar="NAME", help="Set this namespace on the ConfigMap.")
def cases(files: tuple[str, ...], config_map: str | None, namespace: str, **recipe: Any) -> None:
    """Print labelled CSV, TSV, JSON, JSON Lines, YAML or .xlsx files as one set of cases, in JSON Lines.

    COL is a name, or a number from 1. Of two labels, naming one is enough. Exact repeats are dropped, and all that is
    dropped or assumed is said on standard error. Example: judgeguard cases sms.csv --violating spam > cases.jsonl
    """
    if namespace:
        check_namespace("--namespace", namespace)
        if config_map is None:
            raise InputError("--namespace needs --config-map NAME")
    converted = convert([(source_name(path), read_file(path)) for path in files], Recipe(**recipe))
    if config_map is None:
        text, notes = to_jsonl(converted.cases), list[str]()
    else:
        manifest, notes = to_config_map(converted.cases, config_map, namespace)
        text = to_yaml(manifest)
    print_file(text)
    warn(*converted.notes, *notes)
