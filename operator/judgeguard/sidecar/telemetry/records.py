"""Writes decision records as whole lines, without ever making traffic wait for their reader."""

import os
import select
import threading
from collections import deque
from collections.abc import Callable

import orjson

from judgeguard.protocol.record import DecisionRecord
from judgeguard.sidecar import limits


class RecordWriter:
    def __init__(self, descriptor: int, on_drop: Callable[[], None]) -> None:
        self._descriptor = descriptor
        self._on_drop = on_drop
        # A line stays here until it is written whole, so an empty backlog means that the thread is idle.
        self._backlog: deque[bytes] = deque()
        self._backlog_bytes = 0
        self._closed = False
        self._changed = threading.Condition()
        threading.Thread(target=self._write_backlog, name="records", daemon=True).start()

    def write(self, record: DecisionRecord) -> None:
        line = orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)
        # A pipe that is ready takes this much without blocking, which saves waking the thread.
        if not self._backlog and len(line) <= select.PIPE_BUF and select.select([], [self._descriptor], [], 0)[1]:
            self._write(line)
        elif self._backlog_bytes >= limits.RECORD_BACKLOG_BYTES:
            self._on_drop()
        else:
            with self._changed:
                self._backlog.append(line)
                self._backlog_bytes += len(line)
                self._changed.notify_all()

    def close(self, timeout: float) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._backlog, timeout)

    def _write_backlog(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._backlog or self._closed)
            if not self._backlog:
                return
            self._write(self._backlog[0])
            with self._changed:
                self._backlog_bytes -= len(self._backlog.popleft())
                self._changed.notify_all()

    def _write(self, line: bytes) -> None:
        rest = memoryview(line)
        while rest:
            try:
                rest = rest[os.write(self._descriptor, rest) :]
            except BlockingIOError:
                select.select([], [self._descriptor], [])
            except OSError:
                self._on_drop()
                return
