import pytest

from twin.backends.sim import skipping


@pytest.fixture
def at_once(monkeypatch):
    """Skip from the first packet, so that short runs put fast-forward to the test."""
    monkeypatch.setattr(skipping, "SETTLING_PACKETS", 0)
