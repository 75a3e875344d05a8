"""Makes the two fabrics of this lesson: `python make_fabrics.py [FOLDER]`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def edit_switch(fabric, name, edit):
    path = fabric / "configs" / name / "config_db.json"
    tables = json.loads(path.read_text())
    edit(tables)
    path.write_text(json.dumps(tables, indent=2))


def make_lossy(tables):
    """Today's switch: one class, and no PFC, ECN or watchdog."""
    tables["DSCP_TO_TC_MAP"]["ROCE"] = dict.fromkeys(tables["DSCP_TO_TC_MAP"]["ROCE"], "0")
    for row in tables["PORT_QOS_MAP"].values():
        del row["pfc_enable"], row["pfcwd_sw_enable"]
    for table in ("QUEUE", "BUFFER_PG"):
        tables[table] = {key: row for key, row in tables[table].items() if key.endswith("|0")}
    del tables["PFC_WD"], tables["WRED_PROFILE"]
    # The leaves have no shared headroom yet. That is a pool change, and so takes a reload.
    if tables["DEVICE_METADATA"]["localhost"]["type"] == "ToRRouter":
        del tables["BUFFER_POOL"]["ingress_lossless_pool"]["xoff"]


def make_fabrics(folder, leaves=8, hosts_per_leaf=4):
    target, current = folder / "target", folder / "current"
    shape = [f"--leaves={leaves}", f"--hosts-per-leaf={hosts_per_leaf}"]
    subprocess.run(
        [sys.executable, "-m", "chaos.cli", "new", target, *shape],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    shutil.copytree(target, current)
    for switch in (current / "configs").iterdir():
        edit_switch(current, switch.name, make_lossy)
    (current / "twin.yml").write_text("hosts:\n  defaults: {tos: 0, pfc: [], dcqcn: false}\n")


if __name__ == "__main__":
    make_fabrics(Path(sys.argv[1]) if sys.argv[1:] else HERE)
