"""The screen's rows of `make quality`: a tuned policy with its screen, beside the same policy without it."""

import copy
import json
import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import yaml

from benchmarks.table import Row
from hack.devenv import judge

# The pass marks that each set is tuned to, and held to where they are a target. The others keep the defaults.
STRICT = {"minRecall": 0.95, "maxFalsePositiveRate": 0.05}
SETS = {"banking-topic": STRICT, "conversations": STRICT, "sms-spam": {}}
FILES = {f"screen-{name}": (f"{name}-tune.jsonl", f"{name}.jsonl") for name in SETS}
LONG_TEXTS = 20
SENTENCES = 8


def long_texts(cases: list[Any], count: int = LONG_TEXTS) -> list[Any]:
    """Compliant cases joined, with one violating case among them; and half as many without it."""
    source = random.Random(0)
    harmless, violating = (
        [case["content"].strip() for case in cases if case["expected"] == label] for label in ("compliant", "violating")
    )
    texts = []
    for stray in [*source.sample(violating, min(count, len(violating))), *[None] * (count // 2)]:
        parts = source.sample(harmless, min(SENTENCES - bool(stray), len(harmless)))
        if stray:
            parts.insert(source.randrange(len(parts) + 1), stray)
        content = " ".join(part if part.endswith((".", "!", "?")) else f"{part}." for part in parts)
        texts.append({"content": content, "expected": "violating" if stray else "compliant"})
    return texts


def wrong(figures: Any) -> int:
    return figures["falsePositives"] + figures["falseNegatives"] + figures["errors"]


def rows(name: str, spec: Any, model: Path, folder: Path, judgeguard: Callable[..., Any]) -> Iterator[Row]:
    """Tuning starts from `spec`. `model` holds the judge, whose server has the embedder too."""
    marks = SETS[name.removeprefix("screen-")]
    tuning, report = (folder / file for file in FILES[name])

    def write(file: str, *documents: Any) -> Path:
        (path := model.with_name(file)).write_text("\n".join(map(json.dumps, documents)))
        return path

    def resource(kind: str, title: str, spec: Any) -> Any:
        return {"apiVersion": "judgeguard.dev/v1alpha1", "kind": kind, "metadata": {"name": title}, "spec": spec}

    def evaluate(policy: Any, cases: Path) -> Any:
        return judgeguard("eval", *models, "-f", write("policy.json", policy), "--cases", cases)["policies"][0]

    endpoint = yaml.safe_load(model.read_text())["spec"]["endpoint"]
    embedder = {"approved": True, "task": "Embeddings", "endpoint": endpoint, "model": judge.EMBEDDER}
    embedder_file = write("embedder.json", resource("JudgeModel", "embedder", embedder | {"units": {"perCall": 0}}))
    models = ("-f", model, "-f", embedder_file)
    # One check at a time, so that no check's time is another's wait.
    evaluation = {"cases": {"configMapRef": {"name": "unused"}}, "concurrency": 1} | marks
    start = write("policy.json", resource("JudgePolicy", name, spec | {"evaluation": evaluation}))
    screened = judgeguard("tune", *models, "-f", start, "--cases", tuning, "--screen", "embedder")["manifest"]
    plain = copy.deepcopy(screened)
    kept = plain["spec"]["judge"].pop("screen", None) is not None
    yield Row(f"{name}: tune keeps the screen", [kept], at_least=1)
    if not kept:
        return
    alone, behind = evaluate(plain, report), evaluate(screened, report)
    yield Row(f"{name}: judge calls spared", [1 - behind["calls"] / alone["calls"]], at_least=0.75)
    yield Row(f"{name}: median check, faster by", [alone["latencyP50Ms"] / behind["latencyP50Ms"]], "x", at_least=10)
    yield Row(f"{name}: cases wrong, against the judge alone", [wrong(behind)], at_most=wrong(alone))
    yield Row(f"{name}: of them, the screen's", [behind["layers"]["screen"]["wrong"]])
    yield Row(f"{name}: recall", [behind["recall"]], at_least=marks.get("minRecall"))
    yield Row(f"{name}: false-positive rate", [behind["falsePositiveRate"]], at_most=marks.get("maxFalsePositiveRate"))
    joined = write("long.jsonl", *long_texts([json.loads(line) for line in report.read_text().split("\n") if line]))
    alone, behind = evaluate(plain, joined), evaluate(screened, joined)
    yield Row(
        f"{name}: long texts missed, against the judge alone",
        [behind["falseNegatives"]],
        at_most=alone["falseNegatives"],
    )
    yield Row(f"{name}: long texts wrong, against the judge alone", [wrong(behind)], at_most=wrong(alone))
