import gzip
import random

import pytest

from judgeguard.api.errors import InputError
from judgeguard.api.spec.evaluation import Case
from judgeguard.protocol import packing
from judgeguard.protocol import results as results_module
from judgeguard.protocol.packing import MAX_PACKED_BYTES
from judgeguard.protocol.results import case_key, merge_shards, pack_results, unpack_results
from tests.evaluation.runs import result, run, sample

RESULTS = run([6, (0, 6), "Timeout"], [0, "skipped", sample(1.25, reason="why", model="m", input_tokens=9)])


def test_shards_merge_into_the_order_of_the_file():
    assert merge_shards(pack_results(RESULTS[shard::7]) for shard in reversed(range(7))) == RESULTS


@pytest.mark.parametrize("shards", [[RESULTS[::2]], [RESULTS, RESULTS[:1]]])
def test_missing_or_repeated_cases_are_refused(shards):
    with pytest.raises(InputError, match="run the evaluation again"):
        merge_shards(map(pack_results, shards))


def test_stored_results_of_version_1_stay_readable_and_matchable():
    stored = b"""{"version": 1, "results": [{"index": 0, "key": "d6c7787762cd16f5", "expected": "violating",
        "samples": [{"outcome": "violated", "score": 6, "latencyMs": 1.5, "units": "0.2", "later": 1}]}]}"""
    [read] = unpack_results(gzip.compress(stored))
    assert read.key == case_key(Case(content="text", expected="compliant", id="any", tags=["any"]))
    assert (read.wrong, read.verdict.latency_ms, str(read.verdict.units)) == (False, 1.5, "0.2")


def test_the_text_of_right_answers_is_given_up_first():
    source = random.Random(0)
    results = [result(n, "violating", 6 if n else 0, content=source.randbytes(900).hex()) for n in range(1100)]
    packed = pack_results(results)
    wrong, right, *_ = unpack_results(packed)
    assert len(packed) <= MAX_PACKED_BYTES
    assert wrong == results[0]
    assert (right.content, right.samples) == (results[1].content[:199] + "…", results[1].samples)


def test_results_that_cannot_fit_ask_for_shards(monkeypatch):
    monkeypatch.setattr(results_module, "MAX_PACKED_BYTES", 50)
    with pytest.raises(InputError, match=r"raise evaluation\.shards"):
        pack_results(RESULTS)


@pytest.mark.parametrize(
    "data",
    [b"", b"text", pack_results(RESULTS)[:-9], gzip.compress(b'{"version": 2, "results": []}', mtime=0)],
    ids=len,
)
def test_damaged_results_are_refused(data):
    with pytest.raises(InputError, match="damaged"):
        unpack_results(data)


def test_unpacking_is_bounded(monkeypatch):
    monkeypatch.setattr(packing, "MAX_INFLATED_BYTES", 2**20)
    with pytest.raises(InputError, match="larger than 1 MiB"):
        unpack_results(gzip.compress(b" " * 2**21))
