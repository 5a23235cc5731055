"""Answers that are paid for, kept on disk so that a run which is started again does not pay for them twice."""

import os
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path

from pydantic import ValidationError

from judgeguard.api.base import Model
from judgeguard.api.errors import InputError
from judgeguard.judge.check import Spend, Verdict

# The model behind a name can change, so old answers are not trusted.
KEPT_SECONDS = 24 * 3600


class Answer(Model):
    verdict: Verdict | None = None
    # What a writer wrote.
    text: str = ""
    spend: Spend
    seconds: float
    # How much longer it made the run, given the calls that were under way beside it.
    added_seconds: float


def default_path() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "judgeguard" / "tune.sqlite"


class Journal:
    """Its keys are hashes of requests. With no path, it lasts as long as the run."""

    def __init__(self, path: Path | None, *, fresh: bool = False) -> None:
        self._since = time.time() - (0 if fresh else KEPT_SECONDS)
        try:
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch(mode=0o600)
            self._database = sqlite3.connect(path or ":memory:", isolation_level=None, timeout=60)
            self._database.execute(
                "CREATE TABLE IF NOT EXISTS answers (request TEXT PRIMARY KEY, at REAL, answer TEXT)"
            )
            self._database.execute("DELETE FROM answers WHERE at < ?", [time.time() - KEPT_SECONDS])
        except (OSError, sqlite3.Error) as error:
            problem = error.strerror if isinstance(error, OSError) else error
            raise InputError(f"{path}: {problem}; delete it, or set XDG_CACHE_HOME to a folder of yours") from error

    def get(self, request: str) -> Answer | None:
        query = "SELECT answer FROM answers WHERE request = ? AND at >= ?"
        row = self._database.execute(query, [request, self._since]).fetchone()
        try:
            return Answer.model_validate_json(row[0]) if row else None
        except ValidationError:
            # Another version of Judgeguard wrote it.
            return None

    def put(self, request: str, answer: Answer) -> None:
        row = [request, time.time(), answer.model_dump_json()]
        self._database.execute("INSERT OR REPLACE INTO answers VALUES (?, ?, ?)", row)

    def close(self) -> None:
        self._database.close()


def open_journal(*, fresh: bool, warn: Callable[[str], None]) -> Journal:
    try:
        return Journal(default_path(), fresh=fresh)
    except InputError as error:
        warn(f"warning: answers cannot be kept, so an interrupted run would start anew: {error}")
        return Journal(None)
