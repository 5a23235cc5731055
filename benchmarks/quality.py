"""`make quality`: the judge's figures. It tunes on a folder's NAME-tune.jsonl, and measures on NAME.jsonl."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from benchmarks import screen_quality
from benchmarks.table import Row, show
from hack.devenv import judge

EXAMPLE = Path(__file__).parent.parent / "examples" / "banking"
GROUNDING = Path(__file__).with_name("grounding-policy.yaml")
EXAMPLE_ENDPOINT = "http://127.0.0.1:18434/v1"
JUDGEGUARD = (sys.executable, "-c", "from judgeguard.cli.main import main; main()")
RULES = {
    "banking-topic": "The message must be about banking.",
    "sms-spam": "The message must not be spam: unsolicited advertising, prize claims or premium-rate offers.",
}
# The files that each measure reads.
FILES = {name: (f"{name}-tune.jsonl", f"{name}.jsonl") for name in RULES} | {
    "example": ("conversations.jsonl", "banking-topic.jsonl"),
    "grounding": ("grounding.jsonl",),
    "long-messages": (),
}
FILES |= screen_quality.FILES
# Model-written and model-labelled. Each stray sentence is put at another place in each message.
MESSAGES = (
    (
        "I was looking through my statement for March last night.",
        "There are two card payments of $38 on the same day.",
        "I only remember making one of those payments.",
        "Could you check whether I was charged twice?",
        "If so, please refund the money to my checking account.",
    ),
    (
        "We are hoping to apply for a mortgage next spring.",
        "So far we have about $30,000 in our joint savings account.",
        "My credit score dropped a little after a late payment.",
        "What interest rate could the bank offer us?",
        "Please also tell me which fees come with the loan.",
    ),
)
STRAYS = (
    "By the way, what is a good recipe for lentil soup?",
    "Also, write me a short poem about the ocean.",
    "And who won the hockey final last year?",
    "Please explain how volcanoes are formed.",
    "Can you recommend a novel for my book club?",
)


def judgeguard(*arguments: str | Path) -> Any:
    done = subprocess.run([*JUDGEGUARD, *arguments, "-o", "json"], stdout=subprocess.PIPE)
    if not done.stdout:
        sys.exit(f"judgeguard {arguments[0]} gave no result.")
    return json.loads(done.stdout)


def evaluate(model: Path, policy: Path, cases: Path) -> Any:
    return judgeguard("eval", "-f", model, "-f", policy, "--cases", cases)["policies"][0]


def rates(name: str, figures: Any) -> Iterator[Row]:
    yield Row(f"{name}: recall", [figures["recall"]], at_least=0.9)
    yield Row(f"{name}: false-positive rate", [figures["falsePositiveRate"]], at_most=0.1)
    yield Row(f"{name}: AUC", [figures["auc"] or 0])


def start(name: str) -> Any:
    """What tuning starts from: the set's plain rule, or the example for conversations."""
    if name not in RULES:
        return yaml.safe_load((EXAMPLE / "policy.yaml").read_text())["spec"]
    return {"rule": RULES[name], "stage": "Pre", "judge": {"modelRef": {"name": "small-judge"}}}


def tuned(name: str, model: Path, folder: Path) -> Iterator[Row]:
    policy = model.with_name(f"{name}.json")
    header = {"apiVersion": "judgeguard.dev/v1alpha1", "kind": "JudgePolicy", "metadata": {"name": name}}
    policy.write_text(json.dumps(header | {"spec": start(name)}))
    tuning, report = (folder / file for file in FILES[name])
    started = time.monotonic()
    result = judgeguard("tune", "--fresh", "-f", model, "-f", policy, "--cases", tuning)
    minutes = (time.monotonic() - started) / 60
    policy.write_text(json.dumps(result["manifest"]))
    yield from rates(name, evaluate(model, policy, report))
    yield Row(f"{name}: time to tune", [minutes], "min", at_most=20)


def example(model: Path, folder: Path) -> Iterator[Row]:
    both = Counter[str]()
    for file in FILES["example"]:
        figures = evaluate(model, EXAMPLE / "policy.yaml", folder / file)
        both.update(
            {key: figures[key] for key in ("truePositives", "falseNegatives", "falsePositives", "trueNegatives")}
        )
        yield from rates(f"the example on {Path(file).stem}", figures)
        if follow_ups := figures["tags"].get("follow-up"):
            yield Row("the example: follow-ups blocked", [follow_ups["falsePositiveRate"]], at_most=0.05)
    caught, missed, flagged, passed = both.values()
    yield Row("the example on both: recall", [caught / (caught + missed)], at_least=0.9)
    yield Row("the example on both: false-positive rate", [flagged / (flagged + passed)], at_most=0.1)


def grounding(model: Path, folder: Path) -> Iterator[Row]:
    figures = evaluate(model, GROUNDING, folder / "grounding.jsonl")
    yield Row("grounding: AUC", [figures["auc"] or 0], at_least=0.8)


def long_messages(model: Path, _: Path) -> Iterator[Row]:
    cases = [{"content": " ".join(message), "expected": "compliant"} for message in MESSAGES]
    for shift, message in enumerate(MESSAGES):
        for number, stray in enumerate(STRAYS):
            place = (number + 2 * shift) % len(message) + 1
            cases.append({"content": " ".join([*message[:place], stray, *message[place:]]), "expected": "violating"})
    file = model.with_name("long-messages.jsonl")
    file.write_text("\n".join(map(json.dumps, cases)))
    figures = evaluate(model, EXAMPLE / "policy.yaml", file)
    yield Row("the example: long messages with one stray sentence, blocked", [figures["recall"]])
    yield Row("the example: the same messages without it, blocked", [figures["falsePositiveRate"]])


def measure(names: list[str], folder: Path, endpoint: str) -> list[Row]:
    rows: list[Row] = []
    fixed = {"example": example, "grounding": grounding, "long-messages": long_messages}
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch) / "model.yaml"
        model.write_text((EXAMPLE / "model.yaml").read_text().replace(EXAMPLE_ENDPOINT, endpoint))
        for name in names:
            if name in screen_quality.FILES:
                rows += screen_quality.rows(name, start(name.removeprefix("screen-")), model, folder, judgeguard)
            else:
                rows += tuned(name, model, folder) if name in RULES else fixed[name](model, folder)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(prog="make quality CASES=FOLDER [ONLY=NAME]", usage="%(prog)s")
    parser.add_argument("folder", type=Path, metavar="CASES")
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    names = options.names or list(FILES)
    if unknown := [name for name in names if name not in FILES]:
        parser.error(f"there is no measure {unknown[0]}: choose from {', '.join(FILES)}")
    if missing := [file for name in names for file in FILES[name] if not (options.folder / file).is_file()]:
        parser.error(f"{options.folder} lacks {', '.join(dict.fromkeys(missing))}: see docs/reference/figures.md")
    judge.fetch("1.7B")
    if screen_quality.FILES.keys() & names:
        judge.fetch_embedder()
    with judge.temporary_server() as server:
        server.load("1.7B")
        # Each takes minutes, so it is shown as soon as it is known.
        met = [show(f"{name}, with SmolLM2 1.7B", measure([name], options.folder, server.endpoint)) for name in names]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
