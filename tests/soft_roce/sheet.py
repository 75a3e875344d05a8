"""A change pack's leaf-pair sheet, typed on a lab."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile

from tests.live.support import on
from tests.support import cli, edit_config

# The lab's links carry 20 Mb/s of wall time, so the ACK timeout is longer.
FOR_THE_LAB = {"mlx5_0": "rxe0", "-u 20": "-u 23"}


class Sheet:
    def __init__(self, fabric, home):
        for side in ("current", "target"):
            shutil.copytree(fabric, home / side)
        edit_config(home / "current", "leaf1", {"DSCP_TO_TC_MAP/ROCE/1": "1"})
        waves = [{"name": "all", "nodes": ["leaf1"], "gates": ["audit"]}]
        plan = {"current": "current", "target": "target", "waves": waves}
        (home / "plan.yml").write_text(json.dumps(plan))
        assert cli("rehearse", home / "plan.yml", "--pack", home / "pack").returncode == 0
        self.home, self.text = home, (home / "pack/LEAF-PAIR.md").read_text()

    def _lines(self, step, seconds):
        part = self.text.split(f"## {step}.")[1].split("## ")[0]
        for old, new in (FOR_THE_LAB | {"-D 20": f"-D {seconds}"}).items():
            assert old in part
            part = part.replace(old, new)
        return re.findall(r"# on (\S+)\n(ib_write_bw.*?)(?: &)?\n", part)

    def send(self, step, seconds):
        lines = self._lines(step, seconds)
        servers, clients = lines[::2], lines[1::2]
        with ThreadPoolExecutor() as pool:
            started = [pool.submit(on, host, f"timeout 300 {line}") for host, line in servers]
            listening = "until [ $(ss -ltn | grep -c :1851) = {} ]; do sleep 0.3; done"
            on(servers[0][0], f"timeout 120 sh -c '{listening.format(len(servers))}'")
            started += [pool.submit(on, host, f"timeout 300 {line}") for host, line in clients]
        assert all(" 1048576 " in program.result() for program in started)

    def verify(self, steps):
        """The sheet's first command, with the lab for SSH, around {step: seconds} of perftest."""
        words = shlex.split(re.search(r"twin (verify .*) --ssh", self.text)[1])
        command = [sys.executable, "-m", "chaos.cli", *words, "--lab", "--json"]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(command, cwd=self.home, text=True, **pipes) as twin:
            first = list(takewhile(lambda line: "Run the traffic" not in line, twin.stderr))
            assert len(first) == 1, "".join(first)
            for step, seconds in steps.items():
                self.send(step, seconds)
            out, said = twin.communicate("\n")
        assert out, said
        return twin.returncode, json.loads(out)
