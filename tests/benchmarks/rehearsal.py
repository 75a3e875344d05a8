"""The citywide cutover's sound plan, and a leaf to each wave. Whole processes."""

import json
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.benchmarks._timing import best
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
        command = [sys.executable, "-m", "chaos.cli", "rehearse", plan, "--workers=1"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            _, status, used = os.wait4(process.pid, 0)
    assert status == 0
    return used.ru_utime + used.ru_stime


def benchmarks():
    with tempfile.TemporaryDirectory() as scratch:
        runpy.run_path(str(LESSON / "make_fabrics.py"))["make_fabrics"](Path(scratch))
        plan = shutil.copy(LESSON / "sound.yml", scratch)
        seconds, (status, _) = best(lambda: cli_json("rehearse", plan, fresh=True), rounds=1)
    name = "twin rehearse, 5 waves on 8 leaves and 32 hosts"
    yield name, f"{seconds:.0f} s", "180 s or less", seconds <= 180 and status == 0
    # Side by side, because a machine's speed drifts by more than the target's margin.
    with ThreadPoolExecutor(2) as pool:
        more, *shorter = pool.map(one_leaf_waves, (40, 20, 20))
    fewer = sum(shorter) / 2
    name = "twin rehearse, 40 one-leaf waves against 20, CPU"
    yield name, f"{more:.0f} s, {more / fewer:.2f} x", "2.5 x or less", more <= 2.5 * fewer
