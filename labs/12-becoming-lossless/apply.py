"""Types a change pack's runbook on the running lab: `python apply.py PACK [--roll-back]`."""

import re
import subprocess
import sys
from pathlib import Path

LEFT_BY_HAND = 3


def steps(text):
    """Each device's name, folder and commands, from one half of a wave."""
    for name, folder, body in re.findall(r"(?s)#### (\S+), in `(.*?)`\n(.*?)(?=\n##|\Z)", text):
        blocks = re.findall(r"(?m)(?:^    .*\n)+", body + "\n")
        yield name, folder, " && ".join(block.strip() for block in blocks)
    yield from re.findall(r"(?m)^\| (\S+) \| `(\S+/)` \| `(.*?)(?:  #.*)?` \|$", text)


def type_on(name, folder, commands):
    print(f"{name}:", flush=True)
    files = subprocess.run(["tar", "-cC", folder, "."], check=True, stdout=subprocess.PIPE).stdout
    typed = f"mkdir -p change && cd change && tar -x && {commands}"
    done = subprocess.run([sys.executable, "-m", "chaos.cli", "ssh", name, typed], input=files)
    if done.returncode not in (0, LEFT_BY_HAND):
        sys.exit(f"Stopped at {name}.")


pack, back = Path(sys.argv[1]), sys.argv[2:] == ["--roll-back"]
waves = (pack / "RUNBOOK.md").read_text().split("\n## Wave ")[1:]
for wave in reversed(waves) if back else waves:
    for name, folder, commands in steps(wave.split("### Roll back if")[back]):
        type_on(name, pack / folder, commands)
