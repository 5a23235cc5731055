from datetime import timedelta

import pytest

from judgeguard import clock
from tests.support.control_plane import kube_fixture, server_fixture, space_fixture  # noqa: F401
from tests.support.reconcilers import Operator


@pytest.fixture
def operator(space):
    return Operator(space)


@pytest.fixture
def pass_time(monkeypatch):
    def forward(seconds):
        before = clock.now
        monkeypatch.setattr(clock, "now", lambda: before() + timedelta(seconds=seconds))

    return forward
