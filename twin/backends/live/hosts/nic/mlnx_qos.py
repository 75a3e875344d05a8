#!/usr/bin/python3 -IB
"""`mlnx_qos`, for the trust mode, the DSCP map and PFC. It runs on a lab's host."""

import argparse
import json
import re
from pathlib import Path
from typing import Any


def _show(qos: dict[str, Any]) -> None:
    print(f"DCBX mode: OS controlled\nPriority trust state: {qos['trust']}")
    if qos["trust"] == "dscp":
        print("dscp2prio mapping:")
        for priority in range(8):
            own = [d for d in range(64) if qos["dscp2prio"].get(str(d), d // 8) == priority]
            if own:
                print(f"\tprio:{priority} dscp:{''.join(f'{d:02},' for d in reversed(own))}")
    print("PFC configuration:")
    print("\tpriority    " + "".join(f"{priority:<4}" for priority in range(8)))
    print("\tenabled     " + "".join(f"{int(priority in qos['pfc']):<4}" for priority in range(8)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="mlnx_qos")
    parser.add_argument("-i", "--interface", required=True)
    parser.add_argument("--trust", choices=["dscp", "pcp"])
    parser.add_argument("-f", "--pfc", metavar="0,0,0,1,0,0,0,0")
    parser.add_argument("--dscp2prio", metavar="set,DSCP,PRIORITY")
    given = parser.parse_args()
    path = Path("/sys/class/net", given.interface, "qos.json")
    if not path.is_file():
        parser.error(f"{given.interface} is not a RoCE NIC of this host")
    qos = json.loads(before := path.read_text())
    qos["trust"] = given.trust or qos["trust"]
    if given.pfc:
        if not re.fullmatch("[01](,[01]){7}", given.pfc):
            parser.error("--pfc takes eight of 0 or 1, with commas between them")
        qos["pfc"] = [n for n, bit in enumerate(given.pfc.split(",")) if bit == "1"]
    if given.dscp2prio:
        entry = re.fullmatch("set,([0-5]?[0-9]|6[0-3]),([0-7])", given.dscp2prio)
        if not entry or qos["trust"] != "dscp":
            parser.error("--dscp2prio takes set,DSCP,PRIORITY, and needs --trust dscp")
        qos["dscp2prio"][str(int(entry[1]))] = int(entry[2])
    if json.dumps(qos) != before:
        path.write_text(json.dumps(qos))
    _show(qos)


if __name__ == "__main__":
    main()
