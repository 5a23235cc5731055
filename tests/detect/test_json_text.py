"""Masking keeps JSON valid, however it is cut."""

import random

import pytest

from judgeguard.detect.detector import Detector
from judgeguard.detect.masking import Masker

DETECTOR = Detector(["CreditCard", "Email"], ["café"])


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ('{"a": [4111111111111111 , -4111111111111111.0, true]}', '{"a": ["[CreditCard]" , "[CreditCard]", true]}'),
        (r'["\ud83d\ude00\nada\u0040example.org\"", "caf\u00e9\\"]', r'["\ud83d\ude00\n[Email]\"", "[Word]\\"]'),
        (r'{"a": "{\n \"n\": 4111111111111111\n}"}', r'{"a": "{\n \"n\": \"[CreditCard]\"\n}"}'),
        (r'{"a": "[\"x\\n\\u0034111111111111111\\\"\"]"}', r'{"a": "[\"x\\n[CreditCard]\\\"\"]"}'),
        (r'{"a": "C:\\nancy@example.org"}', r'{"a": "C:\\[Email]"}'),
        ('{"ada@example.org": "[urgent] 4111 1111 1111 1111"}', '{"[Email]": "[urgent] [CreditCard]"}'),
        ("[1] Pay 4111111111111111, [4111 1111 1111 1111]", "[1] Pay [CreditCard], [[CreditCard]]"),
        (
            'So:\n```json\n{"a": 4111111111111111}\n```\n[4111111111111111]\n```json\r\n [4111111111111111]\n```',
            'So:\n```json\n{"a": "[CreditCard]"}\n```\n[[CreditCard]]\n```json\r\n ["[CreditCard]"]\n```',
        ),
        ("Got: \\u0034111111111111111 \\u00", "Got: [CreditCard] \\u00"),
    ],
)
def test_it_gives_the_same_valid_text(text, masked):
    chance = random.Random(0)
    for longest in (1, 2, 3, 5, 9, 1000):
        masker, at, released = Masker(DETECTOR), 0, ""
        while at < len(text):
            released += masker.feed(text[at : (at := at + chance.randint(1, longest))])
        assert released + masker.feed("", last=True) == masked


def test_no_detector_hides_a_part_of_anothers_match():
    masker = Masker(Detector(words=["ada"]), Detector(["Email"]), watchers=[Detector(words=["ask"])])
    assert masker.feed("ask ada@example.org", last=True) == "ask [Email]"
    assert masker.matches == [{"Word": 1}, {"Email": 1}, {"Word": 1}]
