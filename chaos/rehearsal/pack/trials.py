"""The trials on hardware that end in `twin verify`: of a leaf pair, and after each wave."""

from __future__ import annotations

import os
import shlex
from collections.abc import Collection
from typing import Any

from chaos.analysis import TrafficPlan, traffic_plans
from chaos.rehearsal.plan import Rollout
from chaos.verify.prediction import QUEUE_PAIRS
from twin.audit.roce_path import port_qos
from twin.fabric import wire
from twin.files.host_list import folded
from twin.inputs.counters.sessions import SWITCH_COMMANDS


def _command(rollout: Rollout, nodes: Collection[str]) -> str:
    """To be typed in the plan's folder, with the source of the counters after it."""
    target = rollout.target
    words = ["twin", "verify", os.path.relpath(target.path or ".", rollout.path.parent)]
    if not {*target.switches, *(nic.host for nic in target.nics.values())} <= set(nodes):
        words += ["--nodes", folded(nodes)]
    return shlex.join(words)


def after_wave(rollout: Rollout, index: int) -> dict[str, Any]:
    """It reads the devices that are by then as the target has them."""
    done, target = rollout.done_before(index + 1), rollout.target
    switches = [name for name in target.switches if name in done or name not in rollout.changed]
    nics = [target.nics[name] for name in rollout.new_nics(done)]
    hosts = {nic.host for nic in nics if target.attachment(nic).node in switches}
    return {
        "command": _command(rollout, [*switches, *hosts]) if switches else "",
        "provable": len(hosts) > 1,
    }


def leaf_pair(rollout: Rollout) -> dict[str, Any] | None:
    """Hosts, ports and expected figures for a trial on the first two leaves."""
    fabric = rollout.target
    for plan in traffic_plans(fabric):
        (first, *near), *others = list(plan.racks.values())[:2]
        far = others[0] if others else []
        names = [*near[:1], *far, *near[1:]][:2]
        receiver, senders = fabric.nics[first], [fabric.nics[name] for name in names]
        end, own = fabric.attachment(receiver), receiver.settings
        at = port_qos(fabric, end)
        nodes = {port.node for port in TrafficPlan(fabric, [first, *names]).routable_ports}
        return {
            "leaves": list(plan.racks)[:2],
            "receiver": receiver,
            "senders": senders,
            "port": end,
            "sender_ports": [fabric.attachment(nic) for nic in senders],
            "tos": own.tos,
            "timeout": own.ack_timeout,
            "path_mtu": own.path_mtu,
            "queue_pairs": QUEUE_PAIRS,
            "priority": fabric.intent.priority,
            "queue": at.queue,
            "group": at.group,
            "xoff": at.profile.xoff,
            "gbps": round(at.port.speed * wire.payload_share(own.path_mtu) / 1000, 1),
            "nodes": folded(nodes),
            "shows": SWITCH_COMMANDS,
            "verify": _command(rollout, nodes),
        }
    return None
