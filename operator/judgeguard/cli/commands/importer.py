"""`judgeguard import`: manifests from another product's guardrails."""

import sys

import click

from judgeguard.cli import options
from judgeguard.cli.render.output import print_manifests, warn
from judgeguard.importers.uipath import Conversion, read_guardrails
from judgeguard.manifests.writing import check_namespace

NEXT_STEPS = [
    "Before you apply these:",
    "  1. Give each JudgeModel its api, endpoint, credentialKey and units, then set approved: true. "
    "Its api and endpoint cannot be edited once it is applied.",
    "  2. Add spec.evaluation to each policy. The prompt and the unit rates are not UiPath's, "
    "so neither verdicts nor costs carry over: measure them with judgeguard eval.",
    "  3. List the policies in a JudgeBinding.",
]


@click.group("import")
def importer() -> None:
    """Turn another product's judge guardrails into manifests."""


@importer.command()
@click.argument("file")
@click.option("-n", "--namespace", default="", metavar="NAME", help="Set this namespace on the policies.")
@options.output("yaml", "json")
def uipath(file: str, namespace: str, output: str) -> None:
    """Print a JudgePolicy for each judge guardrail of an agent.json, and an unapproved JudgeModel for each model.

    All that is not carried over is named on standard error. Exit status 1 if a judge guardrail was malformed.
    """
    if namespace:
        check_namespace("--namespace", namespace)
    conversion = Conversion(read_guardrails(file), namespace)
    print_manifests([*conversion.models, *conversion.policies], output, as_list=True)
    ending = NEXT_STEPS if conversion.policies else [f"{file}: no judge guardrail was imported"]
    warn(*conversion.notes, *ending)
    sys.exit(1 if conversion.failures else 0)
