"""ECN and DCQCN: whether congestion gets marked, and whether senders react to the marks."""

from __future__ import annotations

from collections.abc import Iterator

from twin.audit import patches
from twin.audit.port_finding import PortFinding, port_finding
from twin.audit.roce_path import PortQos, by_switch, qos_on_path
from twin.audit.rules import cnps
from twin.audit.rules.classes import unapplied
from twin.audit.rules.pools import port_count, xoff_point
from twin.fabric.finding import nic_setting
from twin.fabric.model import Endpoint, Fabric


def _largest_pool(at: PortQos) -> int:
    """0 if a pool's size is not known."""
    pools, memory = at.switch.buffers.pools.values(), at.switch.chip.capacity_bytes
    sizes = [pool.stated_bytes or memory or 0 for pool in pools]
    return max(sizes) if all(sizes) else 0


def _queue(at: PortQos, wanted: bool, capable: bool) -> Iterator[PortFinding]:
    """Unless every host is ECN-`capable`, turning WRED on would drop RoCE, and is no fix."""
    wred, row = at.port.queue(at.queue).wred, at.port.sources.queues.at(at.queue)
    effect = "so all congestion triggers PFC, which also delays unrelated flows."
    if wred and wred.enabled and not wred.ecn:
        message = f"ecn does not cover green, so WRED drops RoCE above {wred.min_bytes} bytes."
        patch = patches.setting(at.switch, wred.source, ecn="ecn_all")
        yield port_finding(
            "wred-drops", at.end, wred.source, message, "Set ecn to ecn_all.", patch=patch
        )
    elif wred and wanted and not wred.enabled:
        message = f"wred_green_enable is not true: the thresholds do nothing, {effect}"
        fix = 'Set wred_green_enable to "true"' + ("." if wred.ecn else ", and ecn to ecn_all.")
        patch = patches.enable_marking(at, wred) if capable else ()
        yield port_finding("ecn-off", at.end, wred.source, message, fix, "warning", patch)
    elif wred and wanted and 0 < (pool := _largest_pool(at)) < wred.max_bytes:
        message = (
            f"green_max_threshold is {wred.max_bytes}, but the largest pool has {pool} bytes. "
            f"A chip may refuse such a profile: nothing is then marked, {effect}"
        )
        fix = f"Lower green_max_threshold well under {pool}."
        yield port_finding("ecn-off", at.end, wred.source, message, fix, "warning")
    elif wanted and not wred:
        broken = unapplied(at, row)
        message = f"RoCE's queue has no wred_profile: nothing is marked, {effect}"
        fix = "Bind a WRED profile with ecn_all."
        if broken:
            message, fix = (
                f"{broken.finding.message} Nothing is marked, {effect}",
                broken.finding.fix,
            )
        patch = patches.bind_wred(at) if capable and not broken else ()
        yield port_finding("ecn-off", at.end, row, message, fix, "warning", patch)


def _late(own: list[PortQos]) -> Iterator[PortFinding]:
    """With two ports sending into each queue, a queue is twice a group's limit deep at XOFF."""
    ports, seen = port_count(own), set()
    for at in own:
        wred = at.port.queue(at.queue).wred
        if not wred or not wred.marks or (wred, at.profile) in seen:
            continue
        seen.add((wred, at.profile))
        depths = {n: 2 * xoff_point(at, n) for n in range(2, max(ports, 2) + 1)}
        if busy := next((n for n, depth in depths.items() if depth <= wred.min_bytes), None):
            message = (
                f"Marking starts at {wred.min_bytes} bytes, but from {busy} busy ports of {ports} "
                "ingress can pause before a queue is that deep. "
                "Pauses then also delay flows that did not cause the congestion."
            )
            fix = f"Lower green_min_threshold well under {min(depths.values())}."
            yield port_finding("ecn-late", at.end, wred.source, message, fix, "warning")


def audit(fabric: Fabric) -> Iterator[PortFinding]:
    wanted = any(nic.settings.dcqcn for nic in fabric.nics.values())
    capable = all(nic.settings.sent_tos & 3 for nic in fabric.nics.values())
    lossless = [at for at in qos_on_path(fabric) if at.lossless]
    for at in lossless:
        yield from _queue(at, wanted, capable)
    yield from cnps.audit(fabric, lossless) if wanted else ()
    for on_switch in by_switch(fabric).values() if wanted else ():
        yield from _late(on_switch)
    drops = any((wred := at.port.queue(at.queue).wred) and wred.enabled for at in lossless)
    for nic in fabric.nics.values():
        own, end = nic.settings, Endpoint(nic.host, nic.port)
        if drops and not own.sent_tos & 3:
            message = (
                f"tos is {own.tos}, whose ECN bits say not capable, and DCQCN is off, so WRED "
                "drops its packets where it would mark them."
            )
            fix = f"Turn DCQCN on, or set {own.tos_name} to {fabric.intent.dscp << 2 | 2}."
            yield port_finding("nic-ect", end, nic_setting("tos"), message, fix)
        if wanted and not own.dcqcn:
            message = "dcqcn is off, though other hosts use it: only pauses can slow its flows."
            yield port_finding(
                "nic-dcqcn", end, nic_setting("dcqcn"), message, "Turn DCQCN on.", "warning"
            )
