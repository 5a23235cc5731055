"""Where results go: standard output, standard error and files."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import click
from rich.console import Console

from judgeguard.api.base import Json
from judgeguard.api.errors import InputError
from judgeguard.evaluation.formats.text import one_line, printable
from judgeguard.manifests.writing import to_yaml


def say(*lines: str) -> None:
    for line in lines:
        click.echo(printable(line))


def warn(*lines: str) -> None:
    for line in lines:
        click.echo(printable(line), err=True)


def console(*, stderr: bool = False) -> Console:
    """Markup is off, so that users' text stays text."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], *, labels: int) -> None:
    """The first `labels` columns are words. Nothing is cut to fit the terminal, since a cut number misleads."""
    lines = [list(map(one_line, row)) for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (f"{cell:{'<' if index < labels else '>'}{widths[index]}}" for index, cell in enumerate(line))
        click.echo("  ".join(cells).rstrip())


def print_file(text: str) -> None:
    # Bytes, so that a redirected file is UTF-8 whatever the terminal's encoding.
    click.echo(text.encode(), nl=False)


def print_manifests(manifests: list[Json], output: str, *, applied: bool = False, as_list: bool = False) -> None:
    if output == "json":
        print_json({"apiVersion": "v1", "kind": "List", "items": manifests} if as_list else manifests[0])
    elif applied:
        say(*(f"{m['kind']} {m['metadata']['namespace']}/{m['metadata']['name']} applied" for m in manifests))
    else:
        print_file(to_yaml(*manifests))


def replace_file(path: Path, data: bytes) -> None:
    """All at once, so that a full disk cannot leave half of the user's file."""
    target = path.resolve()
    try:
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            (draft := Path(folder, target.name)).write_bytes(data)
            shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    click.echo(f"Wrote {path}", err=True)


def write_file(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    click.echo(f"Wrote {path}", err=True)
