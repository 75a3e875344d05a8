"""Switches of one role that treat packets differently. Names do not count, only effects."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from twin.audit.roce_path import Landing, by_switch
from twin.audit.spot import Spot, anywhere
from twin.fabric.model import Fabric

Effects = dict[tuple[str, str], tuple[str, str]]
"""(table, what) -> (key, value)"""


def _effects(at: Landing, side: str) -> Effects:
    port, buffers = at.port, at.switch.buffers
    queue, profile = port.queue(at.queue), at.profile
    pool = at.switch.config.entry("BUFFER_POOL", profile.pool)
    threshold = profile.static_th if profile.dynamic_th is None else profile.dynamic_th
    egress = buffers.queue(port.name, at.queue)
    found: Effects = {
        ("PORT_QOS_MAP", f"pfc_enable {side}"): (port.name, ",".join(map(str, sorted(port.pfc)))),
        ("BUFFER_POOL", "the ingress pool's size"): (pool.key, pool.text("size")),
        ("BUFFER_PROFILE", f"RoCE's ingress threshold {side}"): (profile.name, str(threshold)),
        ("BUFFER_PROFILE", f"RoCE's egress threshold {side}"): (
            egress.name,
            str(egress.static_th or egress.dynamic_th),
        ),
        ("SCHEDULER", f"RoCE's weight {side}"): (
            queue.scheduler,
            "strict" if queue.strict else str(queue.weight),
        ),
    }
    if wred := queue.wred:
        curve = f"{wred.min_bytes} to {wred.max_bytes} bytes at {wred.percent} %"
        found["WRED_PROFILE", f"RoCE's ECN curve {side}"] = wred.name, curve
    if dog := port.watchdog:
        found["PFC_WD", f"the watchdog {side}"] = (
            port.name,
            f"{dog.action} after {dog.detection_ps // 10**9} ms",
        )
    for dscp in range(64):
        found["DSCP_TO_TC_MAP", f"the class of DSCP {dscp} {side}"] = (
            port.dscp_to_tc.name,
            str(port.dscp_to_tc(dscp)),
        )
    return found


def audit(fabric: Fabric) -> Iterator[Spot]:
    peers: dict[tuple[str, str], dict[str, Effects]] = {}
    for name, own in by_switch(fabric).items():
        switch = own[0].switch
        effects = peers.setdefault(
            (switch.role, switch.config.metadata.text("hwsku")), {}
        ).setdefault(name, {})
        sides = {fabric.peer(at.end) in fabric.nic_at: at for at in reversed(own)}
        for to_hosts, at in sides.items():
            effects |= _effects(at, "towards hosts" if to_hosts else "towards switches")
    for switches in peers.values():
        told = set()
        for aspect in dict.fromkeys(aspect for effects in switches.values() for aspect in effects):
            values = {
                name: effects[aspect] for name, effects in switches.items() if aspect in effects
            }
            usual = Counter(value for _, value in values.values()).most_common(1)[0][0]
            example = next(name for name, (_, value) in values.items() if value == usual)
            for name, (key, value) in values.items():
                if value != usual and (name, aspect[0]) not in told:
                    told.add((name, aspect[0]))
                    what = (
                        aspect[1]
                        if aspect[1].startswith("pfc")
                        else aspect[1][0].upper() + aspect[1][1:]
                    )
                    message = (
                        f"{what} is {value}, but {usual} on {example}, so flows fare "
                        f"differently by path."
                    )
                    yield anywhere(
                        "drift", name, aspect[0], key, message, "Make them agree.", "warning"
                    )
