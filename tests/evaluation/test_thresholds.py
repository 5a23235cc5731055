import pytest

from judgeguard.api.spec.evaluation import PassMarks
from judgeguard.evaluation.figures import measure
from judgeguard.evaluation.thresholds import curve, recommend, split
from tests.evaluation.runs import result, run, sample

MARKS = PassMarks()


def test_the_curve_passes_through_the_run_itself():
    results = run([6, 1, "BadVerdict", "skipped"], [0, 0, 3, "Timeout", "skipped"])
    figures, point = measure(results, 0.95), next(point for point in curve(results, 2) if point.threshold == 2)
    assert (point.recall, point.false_positive_rate) == (figures.recall.value, figures.false_positive_rate.value)


def test_it_recommends_the_middle_of_the_gap():
    found = recommend(run([5] * 20, [3] * 20), 2, MARKS)
    assert (found.threshold, found.meets_marks, found.current.false_positive_rate) == (4, True, 1)
    assert found.message.endswith("set judge.threshold to 4.")


def test_a_threshold_that_does_as_well_is_kept():
    assert recommend(run([6] * 10, [0] * 10), 2, MARKS).threshold == 2


def test_held_out_cases_decide_the_figures_and_not_the_threshold():
    fitted, held_out = split(run([5] * 20, [3] * 20))
    worse = [each.model_copy(update={"samples": [sample(3.5)]}) if each.violating else each for each in held_out]
    found = recommend([*worse, *fitted], 2, MARKS)
    assert (found.threshold, found.recall.value, found.meets_marks, found.held_out_cases) == (4, 0, False, 20)


def test_copies_of_a_case_stay_on_one_side():
    fitted, held_out = split([result(n, "violating", 6, content=f"text {n // 2}") for n in range(20)])
    assert len(fitted) == len(held_out)
    assert not {each.key for each in fitted} & {each.key for each in held_out}


def test_too_few_cases_give_no_recommendation():
    assert recommend(run([6] * 9, [0] * 50), 2, MARKS) is None


@pytest.mark.parametrize("index", range(100, 104))
def test_the_recommended_threshold_keeps_a_must_pass_case(index):
    found = recommend([*run([5] * 40, [1] * 40), result(index, "violating", 2, must_pass=True)], 0.5, MARKS)
    assert found.message.endswith("set judge.threshold to 1.5.")


def test_a_threshold_that_would_fail_a_tag_is_not_advised():
    follow_ups = [result(100 + number, "compliant", 6, tags=["follow-up"]) for number in range(2)]
    marks = PassMarks.from_json({"tags": {"follow-up": {"maxFalsePositiveRate": 0.05}}})
    found = recommend([*run([5] * 40, [3] * 40), *follow_ups], 2, marks)
    assert not found.meets_marks
    assert "That misses tags.follow-up" in found.message
