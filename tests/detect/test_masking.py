"""However a stream is cut, the masked text is the same, and no match is released."""

import random
from typing import get_args

import pytest

from judgeguard.detect import finder, patterns
from judgeguard.detect.detector import Detector
from judgeguard.detect.masking import Masker, mask
from judgeguard.detect.names import Entity
from tests.support.detected import FOUND, NOT_FOUND

WORDS = ["project falcon", "project", "falcon nest", "機密", "Straße"]
EVERYTHING = Detector(get_args(Entity), WORDS, [("Ticket", r"\bTCK-\d{6}\b")])
SCRAPS = [
    *(part for _, *parts in FOUND for part in (*parts, "".join(parts))),
    *NOT_FOUND,
    *WORDS,
    *("STRASSE", "TCK-123456", "  ", "\u0301", "\u200b", " office", " x12", *"019 -.:@+()\nas"),
]
ATOMS = [*"ab .^$é", r"\b", r"\B", r"\d", "[^a]", "[]a-]", r"\Qa.\E", r"\x61", r"\x{e9}", r"\pL", "(?m:$)", "{", r"\z"]


def streamed(detector, text, draw):
    """Fails as soon as anything is released that the masking of the whole text does not begin with."""
    whole, masker, released, at = mask(detector, text), Masker(detector), "", 0
    while at < len(text):
        size = draw.choice([0, 1, 1, 1, 2, 3, 7, 40, len(text) // 5])
        released += masker.feed(text[at : at + size])
        at += size
        assert whole.startswith(released), text
    assert released + masker.feed("", last=True) == whole, text
    return masker


def expression(draw, depth=2):
    parts = [
        f"({expression(draw, depth - 1)}|{expression(draw, depth - 1)})"
        if depth and draw.random() < 0.25
        else draw.choice(ATOMS)
        for _ in range(draw.randint(1, 3))
    ]
    return "".join(part + draw.choice(["", "", "", "*", "+", "?", "+?", "{2}", "{1,3}"]) for part in parts)


@pytest.mark.parametrize("seed", range(2))
def test_entities_and_words_are_masked_alike_however_the_text_is_cut(seed):
    draw, names = random.Random(seed), set()
    for _ in range(100):
        text = "".join(scrap + draw.choice(["", " ", " "]) for scrap in draw.choices(SCRAPS, k=draw.randint(1, 8)))
        names |= set(streamed(EVERYTHING, text, draw).counts)
        # Alone, no other entity's holding back can hide a fault.
        streamed(Detector([draw.choice(get_args(Entity))]), text, draw)
        streamed(Detector(words=WORDS), text, draw)
    assert names >= set(get_args(Entity))


@pytest.mark.parametrize("longest", [5, patterns.LONGEST_MATCH])
def test_any_pattern_is_masked_alike_however_the_text_is_cut(longest, monkeypatch):
    monkeypatch.setattr(patterns, "LONGEST_MATCH", longest)
    monkeypatch.setattr(finder, "STRIDE", 12)
    draw, matched = random.Random(longest), 0
    for _ in range(200):
        if not patterns.problem(regex := expression(draw)):
            text = "".join(draw.choices("aaab .é1\uff11\n{\u200b", k=draw.choice([10, 150])))
            matched += bool(streamed(Detector(patterns=[("P", regex)]), text, draw).counts)
    assert matched > 50


@pytest.mark.parametrize(("entity", "before", "value", "after"), FOUND)
def test_no_character_of_a_match_is_released(entity, before, value, after):
    masker = Masker(Detector([entity]))
    released = "".join(map(masker.feed, before + value + after)) + masker.feed("", last=True)
    assert (released, masker.counts) == (f"{before}[{entity}]{after}", {entity: 1})


@pytest.mark.parametrize(
    "prose",
    [
        "Your transfer of 250 euros should arrive in 2 days. If it does not, call us, and we will look into it.\n",
        "お振込みは二営業日以内に完了します。届かない場合はご連絡ください。",
    ],
)
def test_prose_keeps_flowing(prose):
    masker = Masker(EVERYTHING)
    for character in prose * 3:
        masker.feed(character)
        assert masker.held <= len("transfer.")


@pytest.mark.parametrize("size", [1, 2, 3, 7, 100])
def test_a_match_that_is_kept_whole_is_masked_if_and_only_if_a_mask_touches_it(size):
    text = "one two three, four-five six, two three four-five, seven-eight"
    wholes = [Detector(words=["two three", "four-five"]), Detector(patterns=[("Pair", "three four")])]
    masker = Masker(Detector(patterns=[("Dash", "-")]), wholes=wholes, watchers=[Detector(words=["six"])])
    pieces = [masker.feed(text[start : start + size]) for start in range(0, len(text), size)]
    masked = "".join(pieces) + masker.feed("", last=True)
    assert masked == "one two three, [Word] six, [Word][Pair][Word], seven[Dash]eight"
    assert masker.matches == [{"Dash": 3}, {"Word": 1}]
