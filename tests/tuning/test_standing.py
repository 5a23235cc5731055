from judgeguard.api.spec.evaluation import Case, PassMarks
from judgeguard.tuning.standing import Scored, best_standing
from tests.judge.builders import QUESTION, configuration

ASKED = configuration(question=QUESTION)


def scored(compliant, violating, **fields):
    classes = {"compliant": compliant, "violating": violating}
    return [Scored(Case(content="a", expected=name, **fields), score) for name in classes for score in classes[name]]


def test_probabilities_near_one_can_be_parted():
    standing = best_standing(ASKED, scored([5.9, 5.99, 5.995], [5.9995, 5.9999, 6]), PassMarks())
    assert 5.997 < standing.threshold < 5.9995
    assert (standing.penalty, standing.ample) == (0, True)


def test_the_threshold_follows_the_pass_marks():
    scores = scored([1, 1, 1, 4], [3, 5, 5, 5])
    strict = best_standing(ASKED, scores, PassMarks(min_recall=1, max_false_positive_rate=0.5))
    lenient = best_standing(ASKED, scores, PassMarks(min_recall=0.5, max_false_positive_rate=0))
    assert 1 < strict.threshold <= 3
    assert 4 < lenient.threshold <= 5


def test_no_verdict_is_never_a_right_answer():
    standing = best_standing(ASKED, scored([1, None], [5, None]), PassMarks())
    assert (standing.auc, standing.ample) == (0.25, False)


def test_the_threshold_follows_the_marks_of_a_tag():
    scores = [*scored([1] * 20, [3] + [5] * 19), *scored([4], [], tags=["follow-up"])]
    assert best_standing(ASKED, scores, PassMarks()).threshold < 3
    marks = PassMarks.from_json({"tags": {"follow-up": {"maxFalsePositiveRate": 0.05}}})
    assert 4 < best_standing(ASKED, scores, marks).threshold <= 5


def test_the_threshold_lets_a_must_pass_case_pass():
    scores = [*scored([1] * 19 + [3], [5] * 20), *scored([], [2], must_pass=True)]
    assert 1 < best_standing(ASKED, scores, PassMarks()).threshold <= 2
