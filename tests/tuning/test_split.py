import pytest

from judgeguard.api.errors import InputError
from judgeguard.api.spec.evaluation import Case
from judgeguard.tuning.split import split_cases


def conversation(number, *, greeting=(), window=99):
    turns = list(greeting)
    for step, expected in enumerate(["compliant", "compliant", "violating", "violating"]):
        content = f"Turn {step} of talk {number}."
        yield Case(content=content, context="\n".join(turns[-window:]) or None, expected=expected, id=str(number))
        turns += [f"user: {content}", f"assistant: Answer {step} in talk {number}."]


@pytest.mark.parametrize(
    "shape", [{}, {"greeting": ["assistant: Hello!", "user: Hi", "assistant: Yes?"]}, {"window": 3}, {"window": 2}]
)
def test_a_conversation_stays_on_one_side(shape):
    search, held_out = split_cases([case for number in range(12) for case in conversation(number, **shape)])
    assert (len(search), len(held_out)) == (32, 16)
    assert not {case.id for case in search} & {case.id for case in held_out}


def test_cases_with_the_same_sources_stay_on_one_side():
    cases = [
        Case(content=f"{expected} {number}", sources=[f"passage {number}"], expected=expected)
        for number in range(15)
        for expected in ("compliant", "violating")
    ]
    search, held_out = split_cases(cases)
    assert not {case.sources[0] for case in search} & {case.sources[0] for case in held_out}


def test_the_order_of_the_file_and_repeats_play_no_part():
    cases = [case for number in range(6) for case in conversation(number)]
    assert split_cases(cases) == split_cases(cases[::-1] + cases)


def test_a_rare_class_is_on_both_sides_and_comes_early():
    cases = [Case(content=str(number), expected="violating" if number < 4 else "compliant") for number in range(200)]
    for side in split_cases(cases):
        assert {case.expected for case in side[:2]} == {"compliant", "violating"}


def test_classes_that_each_come_from_one_conversation_cannot_be_split():
    cases = [
        Case(content=str(number), context=f"user: {expected}", expected=expected)
        for number in range(5)
        for expected in ("compliant", "violating")
    ]
    with pytest.raises(InputError, match="too few conversations"):
        split_cases(cases)


def test_a_first_turn_stays_with_its_conversation_whatever_the_speakers_are_called():
    cases = [
        case.model_copy(update={"context": case.context.replace("user:", "Customer:").replace("assistant:", "Agent:")})
        if case.context
        else case
        for number in range(12)
        for case in conversation(number)
    ]
    search, held_out = split_cases(cases)
    assert not {case.id for case in search} & {case.id for case in held_out}
