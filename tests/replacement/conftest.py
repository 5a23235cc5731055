import pytest

from tests.replacement.judges import Judges


@pytest.fixture
def judges(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with Judges() as judges:
        yield judges
