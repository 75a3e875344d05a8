"""ECN and DCQCN: whether congestion gets marked, and whether the marks get answered."""

from __future__ import annotations

from collections.abc import Iterator

from twin.audit.classes import unapplied
from twin.audit.roce_path import Landing, landings
from twin.audit.spot import Spot, spot
from twin.fabric.model import Endpoint, Fabric


def _queue(at: Landing, wanted: bool) -> Iterator[Spot]:
    wred, key = at.port.queue(at.queue).wred, f"{at.port.name}|{at.queue}"
    alone = "so PFC is the only defence."
    if wred and wred.enabled and not wred.ecn:
        message = f"ecn does not cover green, so WRED drops RoCE above {wred.min_bytes} bytes."
        yield spot("wred-drops", at.end, "WRED_PROFILE", wred.name, message, "Set ecn to ecn_all.")
    elif wred and wanted and not wred.enabled:
        message = f"wred_green_enable is not true: the thresholds do nothing, {alone}"
        fix = "Set wred_green_enable to true."
        yield spot("ecn-off", at.end, "WRED_PROFILE", wred.name, message, fix, "warning")
    elif wanted and not wred:
        row = at.switch.config.by_index("QUEUE").get(at.port.name, {}).get(at.queue)
        broken = unapplied(at, row)
        message = f"RoCE's queue has no wred_profile: nothing is marked, {alone}"
        fix = "Bind a WRED profile with ecn_all."
        if broken:
            message, fix = (
                f"{broken.finding.message} Nothing is marked, {alone}",
                broken.finding.fix,
            )
        yield spot("ecn-off", at.end, "QUEUE", key, message, fix, "warning")


def audit(fabric: Fabric) -> Iterator[Spot]:
    wanted = any(nic.settings.dcqcn for nic in fabric.nics.values())
    lossless = [at for at in landings(fabric) if at.lossless]
    for at in lossless:
        yield from _queue(at, wanted)
    drops = any((wred := at.port.queue(at.queue).wred) and wred.enabled for at in lossless)
    for nic in fabric.nics.values():
        own, end = nic.settings, Endpoint(nic.host, nic.port)
        if not own.tos & 3 and (drops or own.dcqcn):
            effect = (
                "WRED drops its packets where it would mark them" if drops else "DCQCN is blind"
            )
            message = f"tos is {own.tos}, whose ECN bits say not capable, so {effect}."
            fix = f"Set tos to {own.tos | 2}."
            yield spot("nic-ect", end, "nic", "tos", message, fix, "error" if drops else "warning")
        if wanted and not own.dcqcn:
            message = (
                "dcqcn is off, though other hosts use it: this one neither sends nor obeys CNPs."
            )
            yield spot("nic-dcqcn", end, "nic", "dcqcn", message, "Turn DCQCN on.", "warning")
        if own.dcqcn and own.cnp_dscp != fabric.intent.cnp_dscp:
            message = f"cnp_dscp is {own.cnp_dscp}; the intent is {fabric.intent.cnp_dscp}."
            fix = f"Set the NIC's cnp_dscp to {fabric.intent.cnp_dscp}, and say so under hosts."
            yield spot("cnp-class", end, "nic", "cnp_dscp", message, fix, "warning")
