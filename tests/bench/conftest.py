import pytest

from tests.models.conftest import in_process as in_process


@pytest.fixture
def unrendered(monkeypatch):
    """Figures are built, but not turned into pixels, which takes most of their time."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)


@pytest.fixture
def brief_samples(monkeypatch):
    """For timings that are checked, but not read."""
    monkeypatch.setattr("bench.clocks.stopwatch.SAMPLE_SECONDS", 1e-4)
    monkeypatch.setattr("gc.collect", lambda: 0)
