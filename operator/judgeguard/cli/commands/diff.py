"""`judgeguard diff`: how two sets of policies would decide differently."""

import sys
from collections.abc import Iterator

import click

from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.api.errors import InputError
from judgeguard.changes.pairs import Pair, pair_up
from judgeguard.changes.sides import Side, Sources, Version
from judgeguard.cli import cluster, options
from judgeguard.cli.render import words


@click.command()
@click.argument("a")
@click.argument("b")
@click.option(
    "-f", "--filename", "files", multiple=True, metavar="PATH", help="JudgeModels or exported revisions for both sides."
)
@click.option("--policy", metavar="NAME", help="Only this policy.")
@cluster.flags
@options.output
def command(a: str, b: str, files: tuple[str, ...], policy: str | None, target: cluster.Target, output: str) -> None:
    """Compare A and B field by field, after resolving each judge. Exit status 1 if they differ.

    \b
    Each side is the first of these that fits. A prefix settles it:
      file:PATH      a file or folder that exists, or - for standard input
      sha256:DIGEST  4 or more hexadecimal digits: a revision in -f or in the cluster
      ns:NAME        a namespace: the revisions that its bindings enforce
    """
    sides = Side.parse(a), Side.parse(b)
    if [*(side.name for side in sides), *files].count("-") > 1:
        raise InputError("standard input can be read once; put one of them in a file")
    sources = Sources(files, target, online=any(side.kind == "namespace" for side in sides))
    pairs = _chosen(pair_up(*map(sources.read, sides)), sides, policy)
    if output == "json":
        described = {key: side._asdict() for key, side in zip("ab", sides, strict=True)}
        options.print_json(described | {"same": all(p.same for p in pairs), "policies": list(map(_json, pairs))})
    else:
        words.say([f"A: {sides[0]}", f"B: {sides[1]}"])
        words.say([line for pair in pairs for line in _lines(pair)] or ["Neither side enforces a policy."])
    sys.exit(0 if all(pair.same for pair in pairs) else 1)


def _chosen(pairs: list[Pair], sides: tuple[Side, Side], policy: str | None) -> list[Pair]:
    if any(side.kind == "digest" for side in sides):
        # A digest names one configuration, so it says nothing of other policies.
        pairs = [pair for pair in pairs if pair.a and pair.b] or pairs
    chosen = [pair for pair in pairs if any(version and policy in (None, version.policy) for version in pair)]
    if policy and not chosen:
        known = ", ".join(sorted({pair.name for pair in pairs})) or "none"
        raise InputError(f"--policy: neither side has {policy}; they have: {known}")
    return chosen


def _lines(pair: Pair) -> Iterator[str]:
    a, b = pair
    if a is None or b is None:
        yield from (f"{pair.name}: only in {'A' if a else 'B'}, {_label(version)}" for version in pair if version)
        return
    name = a.policy if a.policy == b.policy else f"{a.policy} / {b.policy}"
    yield f"{name}: the same, {names.short(a.digest)}" if pair.same else f"{name}: {_label(a)} -> {_label(b)}"
    yield from words.indented(words.changes(a.configuration, b.configuration))


def _label(version: Version) -> str:
    where = f", in {', '.join(version.bindings)}" if version.bindings else ""
    return f"{names.short(version.digest)} (judge {version.judge}{where})"


def _json(pair: Pair) -> Json:
    a, b = pair
    found = words.changes_json(a.configuration, b.configuration) if a and b else {}
    entry = {"name": pair.name, "same": pair.same, "a": _version_json(a), "b": _version_json(b)}
    return entry | {"differences": [], "sameRuleDifferentJudge": False} | found


def _version_json(version: Version | None) -> Json | None:
    if version is None:
        return None
    return {"policy": version.policy, "digest": version.digest, "judge": version.judge, "bindings": version.bindings}
