"""Fixtures of the stock suites."""

from __future__ import annotations

import pytest

from chaos.lab import Lab
from chaos.suites.plan import Plan


@pytest.fixture(scope="session")
def plan(lab: Lab) -> Plan:
    if len(lab.hosts) < 2:
        pytest.skip("not applicable: the fabric has fewer than two hosts")
    return Plan(lab.fabric)
