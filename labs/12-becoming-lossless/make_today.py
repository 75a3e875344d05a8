"""Makes a small fabric that has no QoS at all: `python make_today.py FOLDER`."""

import json
import re
import subprocess
import sys
from pathlib import Path

QOS = re.compile("BUFFER_|.*_MAP$|MAP_PFC|QUEUE|SCHEDULER|WRED_|PFC_WD|CABLE_LENGTH")

folder = Path(sys.argv[1])
subprocess.run(
    [sys.executable, "-m", "chaos.cli", "new", folder, "--hosts-per-leaf=2"],
    check=True,
    stdout=subprocess.DEVNULL,
)
for path in folder.glob("configs/*/config_db.json"):
    tables = json.loads(path.read_text())
    path.write_text(
        json.dumps({t: rows for t, rows in tables.items() if not QOS.match(t)}, indent=2)
    )
(folder / "twin.yml").write_text("hosts:\n  defaults: {tos: 0, pfc: []}\n")
