import pytest

from judgeguard.sidecar.usage import reporter
from tests.support import sidecar_rig
from tests.support.scripted_upstream import ScriptedUpstream
from tests.support.sidecar_process import ScriptedOperator


@pytest.fixture
async def operator(tmp_path, monkeypatch):
    for name in ("USAGE_INTERVAL", "FIRST_RETRY", "LAST_RETRY"):
        monkeypatch.setattr(reporter, name, 0.01)
    (tmp_path / "token").write_text("token")
    async with ScriptedOperator(tmp_path) as running:
        yield running


@pytest.fixture
async def rig(tmp_path, monkeypatch):
    # A keepalive turns an HTTP error into one inside the stream, which must not depend on how busy the machine is.
    monkeypatch.setattr("judgeguard.sidecar.proxy.exchange.KEEPALIVE_INTERVAL", 3600)
    async with sidecar_rig.running(tmp_path) as running:
        yield running


@pytest.fixture
async def reviewer():
    """A review webhook that gives the responses in its queue."""
    async with ScriptedUpstream() as webhook:
        yield webhook
