"""Digests as users give them, and revisions that are what their digest says."""

from collections.abc import Iterable

import click

from judgeguard.api import names
from judgeguard.api.errors import InputError
from judgeguard.api.revision import JudgeRevision


class Refused(click.ClickException):
    """The input is sound, but a check says no. Exit status 1."""

    def show(self, file: object = None) -> None:
        click.echo(f"refused: {self.message}", err=True)


def starts_with(digest: str, given: str) -> bool:
    start = given.lower().removeprefix("sha256:")
    return bool(start) and digest.removeprefix("sha256:").startswith(start)


def listed(digests: Iterable[str]) -> str:
    return ", ".join(sorted(set(map(names.short, digests)))) or "none"


def verified(revision: JudgeRevision, where: str = "") -> JudgeRevision:
    actual = revision.spec.configuration.digest
    if actual != revision.spec.digest:
        raise InputError(
            f"{where or f'JudgeRevision {revision.name}'}: its configuration has the digest {names.short(actual)}, "
            f"not {names.short(revision.spec.digest)}. It was edited, or written by a newer Judgeguard: "
            "export it again, or upgrade this command"
        )
    return revision
