"""The lessons run on the pilot unless --twin-topology names another fabric."""

from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def _pilot_by_default(pytestconfig):
    pilot = Path(__file__).parent.parent / "topologies" / "pilot"
    pytestconfig.option.twin_topology = pytestconfig.option.twin_topology or str(pilot)
