"""The doctor's answer, as JSON and as text."""

from collections import Counter

from judgeguard.cli.render.output import print_json, say
from judgeguard.doctor.diagnosis import Diagnosis
from judgeguard.evaluation.formats.text import one_line

LABELS = {"ok": "ok", "warning": "warning", "problem": "PROBLEM", "unknown": "could not check"}


def print_diagnoses(diagnoses: list[Diagnosis], output: str) -> None:
    counts = Counter[str](diagnosis.result for diagnosis in diagnoses)
    if output == "json":
        summary = {result: counts[result] for result in LABELS}
        print_json({"checks": [diagnosis._asdict() for diagnosis in diagnoses], "summary": summary})
        return
    width = max(len(LABELS[result]) for result in counts)
    for check, result, message, fix in diagnoses:
        say(f"{LABELS[result]:<{width}}  {check}: {one_line(message)}")
        if fix:
            say(f"{'':<{width}}    Fix: {one_line(fix)}")
    say("", f"Problems: {counts['problem']}. Warnings: {counts['warning']}. Not checked: {counts['unknown']}.")
