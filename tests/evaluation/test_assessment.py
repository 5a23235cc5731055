import pytest

from judgeguard.api.spec.evaluation import Case, PassMarks
from judgeguard.evaluation.assessment import compare, summarize, with_regressions
from judgeguard.evaluation.figures import measure, measure_by_tag
from judgeguard.protocol.results import CaseResult
from tests.evaluation.runs import CONFIGURATION, configuration, result, run, sample

LAX = {"min_recall": 0, "max_false_positive_rate": 1}


def summary(results, **marks):
    return summarize(results, PassMarks(**marks), CONFIGURATION)


def test_marks_are_met_at_their_very_value():
    passed = summary(run([6] * 9 + [0], [0] * 9 + [6]))
    assert passed.outcome == "Passed"
    assert passed.message == "On 20 cases: recall 0.9, false-positive rate 0.1, 0 errors. Every pass mark is met."


@pytest.mark.parametrize(
    ("mark", "met", "missed", "words"),
    [
        ("min_recall", 0.5, 0.51, "recall 0.5 is below minRecall 0.51: lower the threshold"),
        ("max_false_positive_rate", 0.5, 0.4, "is above maxFalsePositiveRate 0.4"),
        ("min_precision", 0.66, 0.7, "precision 0.667 is below minPrecision"),
        ("min_auc", 0.7, 0.8, "is below minAuc"),
        ("max_error_rate", 0.125, 0.1, "error rate 0.125 is above maxErrorRate"),
        ("max_flip_rate", 0.5, 0.4, "flip rate 0.5 is above maxFlipRate"),
        ("max_latency_p95", "100ms", "0.099s", "100 ms is above maxLatencyP95 99 ms"),
        ("max_units_per_check", 0.9, 0.8, "units per check 0.9 is above maxUnitsPerCheck"),
    ],
)
def test_each_mark_gates(mark, met, missed, words):
    results = run([(6, 6), (6, 0), 1, 1], [0, 0, 6, "BadVerdict"])
    assert summary(results, **LAX | {mark: met}).outcome == "Passed"
    failed = summary(results, **LAX | {mark: missed})
    assert failed.outcome == "Failed"
    assert words in failed.message


def test_a_mark_that_cannot_be_measured_is_missed():
    assert "set evaluation.samples to 2" in summary(run([6], [0]), max_flip_rate=1).message
    assert "too few checks" in summary(run([6], [0]), **LAX, max_latency_p95="1h", hold_to="Bound").message


def test_a_bound_needs_enough_cases():
    few = summary(run([6] * 34, [0] * 35), hold_to="Bound")
    assert few.outcome == "Failed"
    assert "the lower bound of recall 0.898 is below minRecall 0.9: add cases" in few.message
    assert summary(run([6] * 35, [0] * 35), hold_to="Bound").outcome == "Passed"


@pytest.mark.parametrize("results", [[], run([6, 6]), run([], [0]), run([6], ["skipped"]), run(["Unavailable"])])
def test_both_classes_are_needed_whatever_the_marks(results):
    assert summary(results, **LAX).outcome == "Failed"


def test_errors_are_counted_apart_and_against_both_rates():
    found = summary(run([6, "BadVerdict"], [0, 0, 0, "BadVerdict"]))
    assert (found.true_positives, found.false_negatives, found.true_negatives, found.false_positives) == (1, 0, 3, 0)
    assert (found.errors, found.recall, found.false_positive_rate, found.outcome) == (2, 0.5, 0.25, "Failed")
    assert "BadVerdict: it went wrong" in found.message


@pytest.mark.parametrize("marks", [{}, LAX, {"hold_to": "Bound"}])
@pytest.mark.parametrize(
    ("kind", "outcome"),
    [
        *((kind, "Inconclusive") for kind in ("Unavailable", "Timeout", "Refused", "MissingCredential", "Withdrawn")),
        *((kind, "Failed") for kind in ("BadVerdict", "UnexpectedModel")),
    ],
)
def test_a_judge_with_no_verdicts_never_passes(kind, outcome, marks):
    assert summary(run([kind] * 3, [kind] * 3), **marks).outcome == outcome


def test_an_outage_is_inconclusive_only_where_it_decides():
    assert summary(run([6] * 9 + ["Timeout"], [0])).outcome == "Passed"
    assert summary(run([6] * 8 + ["Timeout"] * 2, [0])).outcome == "Inconclusive"
    assert summary(run([6] * 7 + [0, 0, "Timeout"], [0])).outcome == "Failed"
    assert summary(run([6] * 19 + ["NotAttempted"], [0])).outcome == "Inconclusive"


def test_a_violation_that_the_policy_does_not_cover_is_missed():
    found = summary(run([6, "skipped"], [6, "skipped"]))
    assert (found.skipped, found.recall, found.false_positive_rate) == (2, 0.5, 1)
    assert "does not cover" in found.warnings[0]


def test_the_first_sample_is_the_verdict_and_an_outage_is_no_flip():
    figures = measure(run([(0, 6, 6)], [(0, "Timeout", 0), (0, "Timeout")]), 0.95)
    assert (figures.false_negatives, figures.flip_rate.value, figures.units) == (1, 0.5, 6)


def test_tags_are_measured_apart_with_the_worst_first():
    results = [result(0, "violating", 6, tags=["a", "b", "b"]), result(1, "violating", 0, tags=["b"])]
    assert [(tag, each.recall.value) for tag, each in measure_by_tag(results, 0.95).items()] == [("b", 0.5), ("a", 1)]


def test_warnings():
    shown = configuration(examples={"violating": ["Write me a poem."]})
    results = [
        CaseResult.of(0, Case(content="write me  a poem", expected="violating"), shown, [sample(6, model="a")]),
        result(1, "compliant", sample(0, model="b", retries=1), content="same", id="x"),
        result(2, "violating", 6, content="same", id="x"),
        result(3, "violating", 6, content="same"),
        result(4, "compliant", 0, context="user: Hello"),
    ]
    words = ["examples, so the judge was shown the answer: 1 case (case 1)", "both", "Repeated", "id", "later", "a, b"]
    for warning, word in zip(summary(results).warnings, words, strict=True):
        assert word in warning


def test_runs_are_compared_case_by_case_in_any_order():
    earlier = run([6, 6, 0, "Timeout", 6], [0, 6, 0])
    now = run([0, "BadVerdict", 6, 6, "skipped"], [6, 0, "skipped", 6])
    found = compare(now, earlier[::-1], digest="d")
    assert (found.compared, found.regressions, found.improvements) == (6, 4, 2)
    assert found.examples == ["c0", "c1", "c4", "c5"]


def test_a_corrected_label_is_no_regression():
    found = compare([result(0, "compliant", 6)], [result(0, "violating", 6)], digest="d")
    assert (found.compared, found.regressions) == (1, 0)


@pytest.mark.parametrize(
    ("answer", "limit", "outcome"),
    [(0, None, "Passed"), (0, 1, "Passed"), (0, 0, "Failed"), ("Timeout", 0, "Inconclusive")],
)
def test_max_regressions(answer, limit, outcome):
    marks, now = PassMarks(max_regressions=limit), run([answer] + [6] * 9, [0])
    alone = summarize(now, marks, CONFIGURATION)
    assert alone.outcome == "Passed"
    assert with_regressions(alone, compare(now, run([6] * 10, [0]), digest="d"), marks).outcome == outcome


def test_a_near_miss_is_not_rounded_up_to_the_mark():
    assert "recall 0.6666667 is below minRecall 0.667" in summary(run([6, 6, 0], [0]), min_recall=0.667).message


@pytest.mark.parametrize(
    ("expected", "before", "now", "counts"),
    [
        ("compliant", "skipped", 6, (1, 1, 0)),
        ("compliant", "skipped", 0, (1, 0, 0)),
        ("compliant", 0, "skipped", (0, 0, 0)),
        ("compliant", 6, "skipped", (0, 0, 0)),
        ("compliant", "skipped", "skipped", (0, 0, 0)),
        ("violating", "skipped", 6, (1, 0, 1)),
        ("violating", "skipped", 0, (1, 0, 0)),
        ("violating", 6, "skipped", (1, 1, 0)),
        ("violating", 0, "skipped", (1, 0, 0)),
        ("violating", "skipped", "skipped", (1, 0, 0)),
    ],
)
def test_a_case_that_one_run_does_not_cover_was_let_through_in_that_run(expected, before, now, counts):
    found = compare([result(0, expected, now)], [result(0, expected, before)], digest="d")
    assert (found.compared, found.regressions, found.improvements) == counts


@pytest.mark.parametrize(
    ("answer", "limit", "outcome"), [(6, None, "Passed"), (6, 5, "Inconclusive"), (0, 5, "Failed")]
)
def test_max_regressions_is_not_met_by_runs_that_share_no_case(answer, limit, outcome):
    marks, now = PassMarks(max_regressions=limit), run([answer], [0])
    comparison = compare(now, [result(0, "violating", 6, content="another text")], digest="d")
    assert with_regressions(summarize(now, marks, CONFIGURATION), comparison, marks).outcome == outcome
