"""The scripts that give a host's NIC its new settings, and take them back."""

from __future__ import annotations

import shlex

from twin.fabric.host import Nic, NicSettings
from twin.fabric.nic_models import NIC_MODELS

_VENDORS_OWN = ("trust", "pfc", "dscp2prio", "dcqcn", "cnp_dscp")
_NCCL = {"tos": "NCCL_IB_TC", "ack_timeout": "NCCL_IB_TIMEOUT", "retry_count": "NCCL_IB_RETRY_CNT"}
_ECN = "/sys/class/net/$IFACE/ecn"
_HEAD = """\
#!/bin/sh
set -eu
IFACE=${1:?give the interface}
ROOT=${TWIN_HOST_ROOT:-}
# The host's own values wait here for the reverse script.
SAVED=$ROOT/var/lib/roce-twin/$IFACE
NCCL=$ROOT/etc/nccl.conf
mkdir -p "$SAVED"
"""
_FORWARD = """\
put() {
  kept=$SAVED/$(echo "$1" | tr / _)
  was=$(cat "$ROOT$1")
  [ -e "$kept" ] || echo "$was" > "$kept"
  echo "$2" > "$ROOT$1"
}
nccl() {
  touch "$NCCL"
  [ -e "$SAVED/$1" ] || sed -n "/^$1=/p" "$NCCL" > "$SAVED/$1"
  others=$(sed "/^$1=/d" "$NCCL")
  printf '%s\\n' ${others:+"$others"} "$1=$2" > "$NCCL"
}
"""
_REVERSE = """\
# Each restores what the forward script saved. With nothing saved, it sets the rehearsed value.
put() {
  kept=$SAVED/$(echo "$1" | tr / _)
  value=$(cat "$kept" 2>/dev/null || echo "$2")
  echo "$value" > "$ROOT$1"
  rm -f "$kept"
}
nccl() {
  touch "$NCCL"
  line=$(cat "$SAVED/$1" 2>/dev/null || echo "$1=$2")
  others=$(sed "/^$1=/d" "$NCCL")
  printf '%s\\n' ${others:+"$others"} ${line:+"$line"} > "$NCCL"
  rm -f "$SAVED/$1"
}
"""


def _mlx5_commands(old: NicSettings, new: NicSettings, target: NicSettings) -> list[str]:
    qos = 'mlnx_qos -i "$IFACE"'
    mask = ",".join(str(int(priority in new.pfc)) for priority in range(8))
    maps = [
        f"{qos} --dscp2prio set,{dscp},{new.dscp2prio.get(dscp, dscp // 8)}"
        for dscp in sorted({*old.dscp2prio, *new.dscp2prio})
        if "dscp" in (old.trust, new.trust)
    ]
    # The map can be set only while DSCP is trusted.
    trust = [f"{qos} --trust {new.trust}"]
    lines = [*(trust + maps if new.trust == "dscp" else maps + trust), f"{qos} --pfc {mask}"]
    used = {side.priority(side.dscp) for side in (old, new)}
    if bool(old.dcqcn) != bool(new.dcqcn) or len(used) > 1:
        lines += [
            f'put "{_ECN}/{side}/enable/{priority}" {int(bool(new.dcqcn))}'
            for priority in ([target.priority(target.dscp)] if target.dcqcn else sorted(used))
            for side in ("roce_rp", "roce_np")
        ]
    if old.cnp_dscp != new.cnp_dscp:
        lines.append(f'put "{_ECN}/roce_np/cnp_dscp" {new.cnp_dscp}')
    return lines


def by_hand(before: Nic, after: Nic) -> str:
    """The changes for which there is no command that every host takes."""
    old, new = before.settings, after.settings
    keys = ", ".join(f"{key:#06x}" for key in new.pkeys)
    left = [f"set the P_Keys to {keys}"] * (old.pkeys != new.pkeys)
    model = NIC_MODELS[new.model]
    left += [f"change the NIC to {model.name}"] * (old.model != new.model)
    changed = [key for key in _VENDORS_OWN if getattr(old, key) != getattr(new, key)]
    if changed and not model.mlx5:
        left.append(f"set {', '.join(changed)} with the tools for {model.name}")
    elif old.dcqcn and new.dcqcn and old.dcqcn != new.dcqcn:
        left.append("set DCQCN's parameters")
    if old.adaptive_retransmission != new.adaptive_retransmission and old.model == new.model:
        left.append(
            f"turn adaptive retransmission {'on' if new.adaptive_retransmission else 'off'}"
        )
    if old.out_of_order != new.out_of_order:
        left.append(f"turn out-of-order placement {'on' if new.out_of_order else 'off'}")
    if (old.classes, old.cable_m) != (new.classes, new.cable_m):
        left.append("set the traffic classes and cable length as in the rehearsed mlnx_qos output")
    if old.tos != new.tos and (old.variables or new.variables):
        left.append(f"set {new.tos_name} to {new.tos} in the jobs' own variables")
    for key in ("pcp", "rx_buffer", "stack", "turned_off"):
        what = "the variable that turns RoCE off" if key == "turned_off" else key
        left += [f"make {what} as rehearsed"] * (getattr(old, key) != getattr(new, key))
    if after.bond and old.mtu != new.mtu:
        left.append(f"set the MTU of {after.bond.name} to {new.mtu}")
    if any(getattr(before, key) != getattr(after, key) for key in ("address", "bond", "tag", "ip")):
        left.append(f"set up the interface, with the address {after.address}, as rehearsed")
    return " and ".join(left)


def script(current: Nic, target: Nic, *, back: bool) -> str:
    """It takes the interface's name as its argument."""
    before, after = (target, current) if back else (current, target)
    old, new = before.settings, after.settings
    lines = [f'ip link set "$IFACE" mtu {new.mtu}'] * (old.mtu != new.mtu)
    if NIC_MODELS[new.model].mlx5:
        lines += _mlx5_commands(old, new, target.settings)
    lines += [
        f"nccl {name} {getattr(new, key)}  # {name}={getattr(new, key)}, for the next job"
        for key, name in _NCCL.items()
        if getattr(old, key) != getattr(new, key)
    ]
    if left := by_hand(before, after):
        lines += [f"echo {shlex.quote(f'Not done yet. By hand, {left}.')} >&2", "exit 3"]
    return "\n".join([_HEAD + (_REVERSE if back else _FORWARD), *lines, ""])
