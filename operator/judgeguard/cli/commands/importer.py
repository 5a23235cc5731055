"""`judgeguard import`: manifests from another product's guardrails."""

import json
import sys
from typing import Any

import click

from judgeguard.api.errors import InputError
from judgeguard.changes import git
from judgeguard.cli import options
from judgeguard.cli.render import words
from judgeguard.importers.uipath import Conversion
from judgeguard.manifests.reading import read_file

MAX_GUARDRAILS = 1000
NEXT_STEPS = [
    "Before you apply these:",
    "  1. Give each JudgeModel its api, endpoint, credentialKey and units, then set approved: true. "
    "Its api and endpoint cannot be edited once it is applied.",
    "  2. Add spec.evaluation to each policy. The prompt and the unit rates are not UiPath's, "
    "so neither verdicts nor costs carry over: measure them with judgeguard eval.",
    "  3. List the policies in a JudgeBinding.",
]


@click.group()
def command() -> None:
    """Turn another product's judge guardrails into manifests."""


@command.command()
@click.argument("file")
@click.option("-n", "--namespace", default="", metavar="NAME", help="Set this namespace on the policies.")
@git.output
def uipath(file: str, namespace: str, output: str) -> None:
    """Print a JudgePolicy for each judge guardrail of an agent.json, and an unapproved JudgeModel for each model.

    All that is not carried over is named on standard error. Exit status 1 if a judge guardrail was malformed.
    """
    if namespace:
        options.check_namespace("--namespace", namespace)
    conversion = Conversion(_guardrails(file), namespace)
    git.show([*conversion.models, *conversion.policies], output, as_list=True)
    ending = NEXT_STEPS if conversion.policies else [f"{file}: no judge guardrail was imported"]
    words.say([*conversion.notes, *ending], stderr=True)
    sys.exit(1 if conversion.failures else 0)


def _guardrails(file: str) -> list[Any]:
    try:
        agent = json.loads(read_file(file))
        # Half of a surrogate pair is valid JSON, but no manifest can hold it.
        json.dumps(agent, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        raise InputError(f"{file}, line {error.lineno}: not valid JSON: {error.msg}") from error
    except UnicodeError as error:
        raise InputError(f"{file}: not readable text; save it as UTF-8") from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{file}: nested too deeply, or holds too long a number; is it an agent.json?") from error
    guardrails = agent.get("guardrails") if isinstance(agent, dict) else False
    if not isinstance(guardrails, list | None):
        raise InputError(f'{file}: not an agent.json, which is an object with a list: {{"guardrails": [...]}}')
    if len(guardrails or []) > MAX_GUARDRAILS:
        raise InputError(f"{file}: more than {MAX_GUARDRAILS:,} guardrails; split it")
    return guardrails or []
