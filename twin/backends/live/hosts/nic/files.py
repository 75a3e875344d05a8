"""The files through which a host's user sets its NICs, and reads their counters.

The user owns the files but not their folders, and so cannot make the supervisor follow a link.
"""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from twin.backends.live.hosts.nic import counts
from twin.backends.live.linux.image import ADMIN_UID
from twin.backends.live.switch.standin.files import write
from twin.errors import InputError
from twin.fabric.host import Nic, NicSettings
from twin.fabric.model import Fabric
from twin.inputs.host_settings import change_nic
from twin.run.recording import Recording

_NCCL = {"NCCL_IB_TC": "tos", "NCCL_IB_TIMEOUT": "ack_timeout", "NCCL_IB_RETRY_CNT": "retry_count"}
_NCCL_FILE, _COUNTERS = "etc/nccl.conf", "run/rdma-statistic"
_RDMA = f"""#!/bin/sh
case "$*" in stat*) exec cat /{_COUNTERS} ;; esac
echo "A scapy host has only \\`rdma statistic show\\`. Use --hosts soft-roce for the rest." >&2
exit 1
"""
_SIDES = ("roce_rp", "roce_np")
_LONGEST = 65_536


def _booted(nic: Nic) -> dict[str, str]:
    own, folder = nic.settings, f"sys/class/net/{nic.port}"
    qos = {"trust": own.trust, "pfc": sorted(own.pfc), "dscp2prio": dict(own.dscp2prio)}
    on = f"{int(bool(own.dcqcn))}\n"
    return {
        f"{folder}/qos.json": json.dumps(qos),
        f"{folder}/ecn/roce_np/cnp_dscp": f"{own.cnp_dscp}\n",
        **{f"{folder}/ecn/{side}/enable/{n}": on for side in _SIDES for n in range(8)},
    }


class Nics:
    def __init__(self, fabric: Fabric, roots: Mapping[str, Path]) -> None:
        """`roots` has the root folder of each host that gets these files."""
        self._roots, self._totals = roots, Counter[tuple[str, str]]()
        self._nics = [nic for nic in fabric.nics.values() if nic.host in roots]
        self._first: dict[tuple[str, str], str] = {}
        for nic in self._nics:
            self._first |= {(nic.host, name): text for name, text in _booted(nic).items()}
            lines = (f"{name}={getattr(nic.settings, key)}\n" for name, key in _NCCL.items())
            self._first.setdefault((nic.host, _NCCL_FILE), "".join(lines))
        for (host, name), text in self._first.items():
            write(roots[host] / name, text)
            os.chown(roots[host] / name, ADMIN_UID, -1)
        program = Path(__file__).with_name("mlnx_qos.py").read_text()
        for root in roots.values():
            write(root / "usr/local/bin/mlnx_qos", program, 0o755)
            write(root / "usr/local/bin/rdma", _RDMA, 0o755)
            # A change pack's scripts keep the old values here, and `sudo` grants nothing.
            (root / "var/lib/roce-twin").mkdir()
            os.chown(root / "var/lib/roce-twin", ADMIN_UID, -1)
        self._write_counters()

    def _read(self, host: str, name: str) -> str:
        with (self._roots[host] / name).open(errors="replace") as file:
            return file.read(_LONGEST)

    def _edited(self, host: str, name: str) -> str | None:
        text = self._read(host, name)
        return None if text == self._first[host, name] else text

    def _changed(self, nic: Nic) -> NicSettings:
        folder, changes = f"sys/class/net/{nic.port}", dict[str, Any]()
        where = f"{nic.host}'s settings"
        if qos := self._edited(nic.host, f"{folder}/qos.json"):
            try:
                given = json.loads(qos)
                changes = {"trust": given["trust"], "pfc": given["pfc"]}
                changes["dscp2prio"] = {int(d): p for d, p in given["dscp2prio"].items()}
            except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
                raise InputError(
                    where, f"/{folder}/qos.json is damaged", "Restart the lab."
                ) from None
        numbers = re.findall(
            r"^(\w+)=([0-9]{1,9})\s*$", self._edited(nic.host, _NCCL_FILE) or "", re.M
        )
        changes |= {_NCCL[name]: int(value) for name, value in numbers if name in _NCCL}
        if dscp := (self._edited(nic.host, f"{folder}/ecn/roce_np/cnp_dscp") or "").strip():
            changes["cnp_dscp"] = int(dscp) if re.fullmatch("[0-9]{1,9}", dscp) else dscp
        own = change_nic(nic.settings, changes, where) if changes else nic.settings
        switches = (f"{folder}/ecn/{side}/enable/{own.priority(own.dscp)}" for side in _SIDES)
        on = all(self._read(nic.host, name).strip() == "1" for name in switches)
        return own if on == bool(own.dcqcn) else change_nic(own, {"dcqcn": on}, where)

    def applied_to(self, fabric: Fabric) -> Fabric:
        """The fabric with each NIC as its files set it. It is the same object if none changed."""
        for nic in self._nics:
            if (settings := self._changed(nic)) != fabric.nics[nic.name].settings:
                fabric = fabric.with_nic(nic.name, settings)
        return fabric

    def count(self, recording: Recording) -> None:
        self._totals += counts.counts(recording)
        self._write_counters()

    def _write_counters(self) -> None:
        lines: dict[str, list[str]] = {}
        for nic in self._nics:
            own = lines.setdefault(nic.host, [])
            pairs = (f"{name} {self._totals[nic.name, name]}" for name in counts.NAMES)
            own.append(f"link standin_{len(own)}/1 {' '.join(pairs)}\n")
        for host, own in lines.items():
            write(self._roots[host] / _COUNTERS, "".join(own))
