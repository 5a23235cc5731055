"""Words, patterns, overlaps, and the work that hostile input can cause."""

import subprocess
import sys

import pytest

from judgeguard.detect import finder, patterns, words
from judgeguard.detect.detector import PIECE, Detector, Span
from judgeguard.detect.masking import mask
from tests.support.detected import wide


@pytest.mark.parametrize(
    ("listed", "text", "masked"),
    [
        (["project falcon"], "On PROJECT  \n Falcon's plan", "On [Word]'s plan"),
        (["falcon"], "falcons, gyrfalcon, falcon9, falconé", "falcons, gyrfalcon, falcon9, falconé"),
        (["falcon"], f"_falcon_ {wide('FALCON')} fal\u200bcon Falcon™", "_[Word]_ [Word] [Word] [Word]™"),
        (["new", "new york"], "New York, New Yorker", "[Word], [Word] Yorker"),
        (["Straße", "ΟΔΟΣ", "İzmir"], "STRASSE οδος izmir", "[Word] [Word] [Word]"),
        (["café"], "CAFÉ cafe\u0301 cafe cafés", "[Word] [Word] cafe cafés"),
        (["cafe"], "café", "café"),
        (["機密", "falcon", "ลับ"], "これは機密のfalconです ความลับมาก", "これは[Word]の[Word]です ความ[Word]มาก"),
        (["비밀", "하"], "비밀은 한", "[Word]은 한"),
        (["c++", "a.b"], "c++17 axb a.b", "[Word]17 axb [Word]"),
        (["red fox", "fox den"], "red fox den", "[Word][Word]"),
    ],
)
def test_words_are_whole_and_in_any_case(listed, text, masked):
    assert mask(Detector(words=listed), text) == masked


def test_a_pattern_sees_the_text_as_typed_and_in_plain_characters():
    detector = Detector(patterns=[("Ticket", r"TCK-\d{6}"), ("Dash", "a\u2014b")])
    text = f"é TCK-123456 {wide('TCK-123456')} tck-123456 a\u2014b a-b"
    assert mask(detector, text) == "é [Ticket] [Ticket] tck-123456 [Dash] a-b"


def test_spans_count_characters_of_the_original_text():
    text = "😀\ud800ß" * PIECE + " 4111\u200b111111111111"
    assert Detector(["CreditCard"]).find(text) == [Span(3 * PIECE + 1, len(text), "CreditCard")]


def test_the_first_match_wins_then_the_longer_then_a_pattern_and_no_part_is_left():
    detector = Detector(["Email"], ["ada"], [("Staff", r"\w+@bank\.com"), ("Tail", r"org today")])
    assert mask(detector, "ada@bank.com ada@bank.com.au ada@x.org today") == "[Staff] [Email] [Email][Tail]"


def test_anchors_mean_the_whole_text_however_long():
    text = "x" * 3 * PIECE
    assert Detector(patterns=[("Edge", "^x|x$")]).find(text) == [(0, 1, "Edge"), (len(text) - 1, len(text), "Edge")]


def test_a_match_is_no_longer_than_the_limit():
    detector, most = Detector(patterns=[("Tag", "<a*>"), ("Run", "b+")]), patterns.LONGEST_MATCH
    assert mask(detector, f"<{'a' * (most - 2)}>") == "[Tag]"
    assert detector.find(f"<{'a' * (most - 1)}>") == []
    assert mask(detector, "b" * (most + 1)) == "[Run][Run]"


@pytest.mark.parametrize("regex", ["a*b|a", "(a+)+$", "(a|aa)*b", "a.*b"])
def test_the_bytes_searched_grow_linearly_with_a_hostile_pattern(regex, monkeypatch):
    searched, real = [], finder.compiled

    class Counted:
        def __init__(self, source):
            self.expression = real(source)

        def __getattr__(self, method):
            def call(text, start, end):
                searched.append(min(end, len(text)) - start)
                return getattr(self.expression, method)(text, start, end)

            return call

    monkeypatch.setattr(finder, "compiled", Counted)
    Detector(patterns=[("Hostile", regex)]).find("a" * 20_000)
    assert max(searched) <= 2 * patterns.LONGEST_MATCH
    assert len(searched) <= 2 * 20_000


@pytest.mark.parametrize(
    ("regex", "cause"),
    [
        ("(a", "missing )"),
        ("(?<=a)b", "no lookaround"),
        (r"(a)\1", r"invalid escape sequence: \1"),
        ("a{1001}", "too large"),
        (r"\pL{900}", "too large"),
        ("a*", "empty text"),
        (r"\b|a", "empty text"),
        ("\ud800[", "missing ]"),
    ],
)
def test_a_bad_pattern_is_refused_with_its_cause(regex, cause):
    assert cause in patterns.problem(regex)


@pytest.mark.parametrize("regex", [r"(?i)tck-\d+", r"\Qa(b", r"^(\w+\s?)*$", r"[]a[:digit:]]{,2}", r"(?P<n>\p{Han})"])
def test_a_good_pattern_is_accepted(regex):
    assert patterns.problem(regex) is None


def test_a_word_must_show():
    assert words.problems(["a", " \u200b"]) == ["[1] has nothing visible in it: remove it"]


def test_a_library_is_loaded_only_for_an_entity_that_needs_it():
    code = (
        "import sys; from judgeguard.detect.detector import Detector; Detector(['Email'], ['a']); print(*sys.modules)"
    )
    loaded = set(subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split())
    assert loaded & {"re2", "stdnum", "phonenumbers"} == {"re2"}
