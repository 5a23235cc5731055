"""Builds configurations and results for the tests of evaluation."""

from judgeguard.api.configuration import Configuration
from judgeguard.api.spec.evaluation import Case
from judgeguard.protocol.results import CaseResult, Sample
from judgeguard.protocol.sidecar_config import ResolvedPolicy


def configuration(endpoint="http://127.0.0.1:9/v1", **fields):
    return Configuration.from_json(
        {"rule": "Be about banking.", "judge": {"endpoint": endpoint, "model": "m"}} | fields
    )


def policy(endpoint="http://127.0.0.1:9/v1", credential_key=None, **fields):
    return ResolvedPolicy(
        name="banking",
        configuration=configuration(endpoint, **fields),
        model_name="judge",
        credential_key=credential_key,
    )


CONFIGURATION = configuration()


def sample(answer, **fields):
    """A number is a score, "skipped" is that outcome, and other text is a kind of error."""
    if answer == "skipped":
        return Sample(outcome="skipped")
    if isinstance(answer, str):
        return Sample(outcome="error", error_kind=answer, error="it went wrong", **fields)
    outcome = "violated" if CONFIGURATION.violates(answer) else "passed"
    return Sample(outcome=outcome, score=answer, **{"units": 1, "calls": 1, "latency_ms": 100} | fields)


def result(index, expected, answers, **case):
    answers = answers if isinstance(answers, tuple) else (answers,)
    samples = [answer if isinstance(answer, Sample) else sample(answer) for answer in answers]
    case = Case(**{"content": f"text {index}", "id": f"c{index}", "expected": expected} | case)
    return CaseResult.of(index, case, CONFIGURATION, samples)


def run(violating=(), compliant=()):
    """A result for each answer. A tuple stands for several samples."""
    labelled = [*(("violating", each) for each in violating), *(("compliant", each) for each in compliant)]
    return [result(index, expected, answers) for index, (expected, answers) in enumerate(labelled)]


def cases(count):
    """Cases that the scripted judge gets right."""
    return [
        Case(id=f"c{n}", content=f"FORBIDDEN {n}" if n % 2 else f"fine {n}", expected=("compliant", "violating")[n % 2])
        for n in range(count)
    ]
