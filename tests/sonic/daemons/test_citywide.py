"""The citywide runbook, as SONiC's own programs took it. docs/fidelity.md has the method.

For each release and switch, `forward` and `reverse` are what was typed, without the drain, and
`changed` is a digest of what the forward step did to CONFIG_DB. The reverse step undid all of it.
"""

import hashlib
import json
import runpy
import shutil
from pathlib import Path

import pytest

from chaos.rehearsal.pack.switch_steps import SwitchSteps
from chaos.rehearsal.plan import read_plan
from tests.support import ROOT, edit_config
from twin.sonic.diff import diff
from twin.sonic.release import STAMPS

DATA = json.loads(Path(__file__).with_name("citywide.json").read_text())
LESSON = ROOT / "labs/citywide-cutover"


def digest(before, after):
    rows = [
        (*row[:2], [(f, (row.new or {}).get(f)) for f in row.fields]) for row in diff(before, after)
    ]
    return hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:16]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("citywide")
    runpy.run_path(str(LESSON / "make_fabrics.py"))["make_fabrics"](folder)
    shutil.copy(LESSON / "sound.yml", folder)
    return folder


@pytest.mark.parametrize("release", DATA["commits"])
def test_the_pack_types_and_changes_what_sonic_accepted(folder, release):
    recorded = DATA["results"][release]
    for side in ("current", "target"):
        for name in recorded:
            edit_config(folder / side, name, {"VERSIONS/DATABASE/VERSION": STAMPS[release]})
    rollout = read_plan(folder / "sound.yml")
    assert recorded.keys() == rollout.current.switches.keys()
    for name, result in recorded.items():
        steps = SwitchSteps(rollout, name, False)
        states = json.loads(dict(steps.files())["states.json"])
        assert result == {
            "forward": [line for _, lines in steps.forward() for line in lines],
            "reverse": [line for _, lines in steps.reverse() for line in lines],
            "changed": digest(states["before"], states["after"]),
        }
