"""Fixtures of the stock suites."""

from __future__ import annotations

import pytest

import twin
from chaos.lab import Lab
from chaos.plugin import _option
from chaos.suites.plan import Plan, plans

_PARTS = pytest.StashKey[int]()


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Where rails are not joined, each test runs once for each."""
    config = metafunc.config
    if "plan" not in metafunc.fixturenames:
        return
    if _PARTS not in config.stash:
        try:
            config.stash[_PARTS] = len(plans(twin.load(_option(config, "topology"))))
        except twin.TwinError:
            # The lab fixture reports it.
            config.stash[_PARTS] = 0
    if (parts := config.stash[_PARTS]) > 1:
        metafunc.parametrize("plan", range(parts), ids=lambda n: f"rail{n + 1}", indirect=True)


@pytest.fixture
def plan(lab: Lab, request: pytest.FixtureRequest) -> Plan:
    found = lab.fabric.remember(plans)
    if not found:
        pytest.skip("not applicable: no two hosts are joined")
    return found[int(getattr(request, "param", 0))]
