"""Flags that commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click


def files(text: str, *, required: bool = False) -> Callable[..., Any]:
    return click.option("-f", "--filename", "files", multiple=True, required=required, metavar="PATH", help=text)


def output(*formats: str) -> Callable[..., Any]:
    choice = click.Choice(formats, case_sensitive=False)
    return click.option("-o", "--output", type=choice, default=formats[0], help="The format.")


def calls(command: Callable[..., None]) -> Callable[..., None]:
    """The flags that choose decision records, as `Calls.of` takes them."""
    flags = [
        ("--id", "ids", "Only the record whose id starts so, as from a refusal's x-judgeguard-decision."),
        ("--request-id", "request_ids", "Only the records of the call with this x-request-id."),
        ("--user", "users", "Only this end user's records. Export the key as JUDGEGUARD_USER_HASH_KEY."),
    ]
    for flag, name, text in reversed(flags):
        command = click.option(flag, name, multiple=True, metavar="ID", help=f"{text} May be repeated.")(command)
    return command


manifests = files("A manifest, a folder of them, or - for standard input. May be repeated.", required=True)
all_namespaces = click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace.")
WRITTEN = click.Path(dir_okay=False, writable=True, readable=False, path_type=Path)
junit = click.option("--junit", type=WRITTEN, help="Write JUnit XML.")
html = click.option("--html", type=WRITTEN, help="Write a self-contained web page.")
