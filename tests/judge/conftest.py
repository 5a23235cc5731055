import pytest

from judgeguard.judge.client import JudgeClient
from tests.support.scripted_judge import ScriptedJudge


@pytest.fixture
async def judge():
    async with ScriptedJudge() as judge:
        yield judge


@pytest.fixture
async def client():
    async with JudgeClient({"KEY": "sk-secret"}.get) as client:
        yield client


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr("judgeguard.judge.pacing.attempts.FIRST_BACKOFF", 0.001)
    monkeypatch.setattr("judgeguard.judge.failures.DEFAULT_PAUSE", 0.001)
