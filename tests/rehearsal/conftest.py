import json
import runpy
import shutil

import pytest

from tests.support import ROOT

WAVES = [
    {"name": "spines", "nodes": ["spine"]},
    {"name": "leaves", "nodes": ["leaf[1-2]"], "drain": True},
    {"name": "hosts", "nodes": ["hosts"]},
]


@pytest.fixture(scope="session")
def _fabrics(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fabrics")
    lesson = runpy.run_path(str(ROOT / "labs/citywide-cutover/make_fabrics.py"))
    lesson["make_fabrics"](folder, leaves=2, hosts_per_leaf=2)
    return folder


@pytest.fixture
def city(_fabrics, tmp_path):
    """A small lossy `current` and a lossless `target`, to edit."""
    return shutil.copytree(_fabrics, tmp_path / "city")


@pytest.fixture
def plan(city):
    def write(waves=WAVES, **keys):
        data = {"format": 1, "current": "current", "target": "target", "waves": waves, **keys}
        (city / "plan.yml").write_text(json.dumps(data, indent=1))
        return city / "plan.yml"

    return write
