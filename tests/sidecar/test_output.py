import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from judgeguard.sidecar import limits
from judgeguard.sidecar.telemetry.records import RecordWriter


@pytest.mark.parametrize("blocking", [True, False])
@pytest.mark.parametrize("backlog", [limits.RECORD_BACKLOG_BYTES, 200_000])
def test_a_stalled_reader_blocks_nothing_and_gets_whole_lines_in_order(monkeypatch, blocking, backlog):
    monkeypatch.setattr(limits, "RECORD_BACKLOG_BYTES", backlog)
    reading, writing = os.pipe()
    os.set_blocking(writing, blocking)
    drops = []
    writer = RecordWriter(writing, lambda: drops.append(1))
    for number in range(600):
        writer.write({"id": number, "content": "é\n" * (30_000 if number % 100 == 99 else 200)})

    with os.fdopen(reading, "rb") as pipe, ThreadPoolExecutor() as pool:
        lines = pool.submit(pipe.readlines)
        writer.close(30)
        os.close(writing)
        numbers = [json.loads(line)["id"] for line in lines.result()]
    assert numbers == sorted(numbers)
    assert len(numbers) + len(drops) == 600
    assert bool(drops) == (backlog == 200_000)
