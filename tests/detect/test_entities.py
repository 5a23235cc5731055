"""Each entity as people type it, and the things that only look like one."""

from typing import get_args

import pytest

from judgeguard.detect.detector import Detector
from judgeguard.detect.masking import mask
from judgeguard.detect.names import Entity
from tests.support.detected import FOUND, NOT_FOUND

EVERYTHING = Detector(get_args(Entity))


@pytest.mark.parametrize(("entity", "before", "value", "after"), FOUND)
def test_an_entity_is_found_whole_alone_or_among_the_others(entity, before, value, after):
    for detector in (Detector([entity]), EVERYTHING):
        assert mask(detector, before + value + after) == f"{before}[{entity}]{after}"


@pytest.mark.parametrize("text", NOT_FOUND)
def test_what_only_looks_like_an_entity_is_left(text):
    assert EVERYTHING.find(text) == []


@pytest.mark.parametrize(
    ("entity", "value"),
    [
        ("CreditCard", "4111 1111 1111 1111"),
        ("CreditCard", "5555555555554444"),
        ("Iban", "DE89 3704 0044 0532 0130 00"),
        ("UsSsn", "536-90-4399"),
        ("Phone", "212-555-0187"),
        ("Phone", "+44 20 7946 0958"),
        ("IpAddress", "203.0.113.7"),
        ("Email", "ada@example.org"),
    ],
)
@pytest.mark.parametrize("between", [" ", ",", "\n"])
def test_each_of_a_long_list_is_found(entity, value, between):
    assert mask(EVERYTHING, between.join([value] * 100)) == between.join([f"[{entity}]"] * 100)
