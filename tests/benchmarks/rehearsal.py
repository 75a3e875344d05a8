"""The citywide cutover's sound plan, and a leaf to each wave. Whole processes."""

import json
import runpy
import shutil
import tempfile
from pathlib import Path

from tests.benchmarks._timing import best, children_cpu
from tests.support import ROOT, cli_json, edit_config

LESSON = ROOT / "labs/citywide-cutover"


def one_leaf_waves(leaves):
    """The CPU time to change a scheduler's weight on every leaf, with all five gates."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, names = Path(scratch), [f"leaf{n + 1}" for n in range(leaves)]
        runpy.run_path(str(LESSON / "make_fabrics.py"))["make_fabrics"](folder, leaves)
        shutil.copytree(folder / "target", folder / "next")
        for name in names:
            edit_config(folder / "next", name, {"SCHEDULER/roce/weight": "50"})
        waves = [{"name": name, "nodes": [name]} for name in names]
        plan = folder / "plan.yml"
        plan.write_text(json.dumps({"current": "target", "target": "next", "waves": waves}))
        seconds, (status, _) = best(
            lambda: cli_json("rehearse", plan, "--workers=1", fresh=True), children_cpu, rounds=1
        )
    assert status == 0
    return seconds


def benchmarks():
    with tempfile.TemporaryDirectory() as scratch:
        runpy.run_path(str(LESSON / "make_fabrics.py"))["make_fabrics"](Path(scratch))
        plan = shutil.copy(LESSON / "sound.yml", scratch)
        seconds, (status, _) = best(lambda: cli_json("rehearse", plan, fresh=True), rounds=1)
    name = "twin rehearse, 5 waves on 8 leaves and 32 hosts"
    yield name, f"{seconds:.0f} s", "180 s or less", seconds <= 180 and status == 0
    fewer, more = one_leaf_waves(20), one_leaf_waves(40)
    name = "twin rehearse, 40 one-leaf waves against 20, CPU"
    yield name, f"{more:.0f} s, {more / fewer:.2f} x", "2.5 x or less", more <= 2.5 * fewer
