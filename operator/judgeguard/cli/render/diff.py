"""How two sides differ, as JSON and as text."""

from collections.abc import Iterator

from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.changes import words
from judgeguard.changes.pairs import RevisionPair
from judgeguard.changes.sides import Revision, Side
from judgeguard.cli.render.output import print_json, say
from judgeguard.evaluation.stopping import stopped_share, stopping_sentence, stops_fewer


def print_diff(pairs: list[RevisionPair], a: Side, b: Side, output: str) -> None:
    if output == "json":
        same = all(pair.same for pair in pairs)
        print_json({"a": a._asdict(), "b": b._asdict(), "same": same, "policies": list(map(_json, pairs))})
    else:
        lines = [line for pair in pairs for line in (*_lines(pair), *words.indented(_stopping(pair)))]
        say(f"A: {a}", f"B: {b}", *(lines or ["Neither side enforces a policy."]))


def _lines(pair: RevisionPair) -> Iterator[str]:
    a, b = pair
    if a is None or b is None:
        yield from (f"{pair.name}: only in {'A' if a else 'B'}, {_label(revision)}" for revision in pair if revision)
        return
    name = a.policy if a.policy == b.policy else f"{a.policy} / {b.policy}"
    yield f"{name}: the same, {names.short(a.digest)}" if pair.same else f"{name}: {_label(a)} -> {_label(b)}"
    yield from words.indented(words.changes(a.configuration, b.configuration))


def _stopping(pair: RevisionPair) -> Iterator[str]:
    if any(revision and stops_fewer(revision.configuration) for revision in pair):
        for side, revision in zip("AB", pair, strict=True):
            if revision:
                yield f"{side}: {stopping_sentence(revision.configuration, pair.recall(revision))}"


def _label(revision: Revision) -> str:
    where = f", in {', '.join(revision.bindings)}" if revision.bindings else ""
    return f"{names.short(revision.digest)} (judge {revision.judge or 'none'}{where})"


def _json(pair: RevisionPair) -> Json:
    a, b = pair
    found = words.changes_json(a.configuration, b.configuration) if a and b else {}
    entry = {"name": pair.name, "same": pair.same, "a": _revision_json(a, pair), "b": _revision_json(b, pair)}
    return entry | {"differences": [], "sameRuleDifferentJudge": False} | found


def _revision_json(revision: Revision | None, pair: RevisionPair) -> Json | None:
    if revision is None:
        return None
    return {
        "policy": revision.policy,
        "digest": revision.digest,
        "judge": revision.judge,
        "bindings": revision.bindings,
        "stoppedShare": stopped_share(revision.configuration, pair.recall(revision)),
        "maxStoppedShare": stopped_share(revision.configuration, 1),
    }
