"""Whether CNPs get back to the senders while best-effort traffic floods the same ports."""

from __future__ import annotations

from collections.abc import Iterator

from twin.audit.patches import map_entry, separate_cnps
from twin.audit.port_finding import PortFinding, port_finding
from twin.audit.roce_path import PortQos
from twin.fabric.finding import Severity, nic_setting
from twin.fabric.model import Endpoint, Fabric
from twin.units import show_bytes

_FLOODED_QUEUES = 4
_DROPPED = "A flood fills it, so CNPs are dropped and senders do not slow down."


def _with_dscp(at: PortQos, dscp: int) -> PortQos:
    return PortQos(at.end, at.switch, at.port, dscp, 0)


def _in_best_effort_queue(at: PortQos, dscp: int) -> bool:
    return not at.port.trusts_dot1p and _with_dscp(at, dscp).queue == _with_dscp(at, 0).queue


def _queue(fabric: Fabric, at: PortQos, *, sent: bool) -> Iterator[PortFinding]:
    cnps, plain = _with_dscp(at, fabric.intent.cnp_dscp), _with_dscp(at, 0)
    bound, fix = at.port.dscp_to_tc, f'Map "{cnps.dscp}" to a class with a queue of its own.'
    if cnps.traffic_class not in (plain.traffic_class, at.traffic_class):
        bound, fix = at.port.tc_to_queue, f"Give class {cnps.traffic_class} its own queue."
    if not cnps.dscp:
        fix = "Give CNPs a DSCP of their own, such as 48, on the NICs and in twin.yml."
    if _in_best_effort_queue(at, cnps.dscp):
        message = f"CNPs (DSCP {cnps.dscp}) share queue {cnps.queue} with best effort. {_DROPPED}"
        severity: Severity = "error" if sent else "warning"
    elif cnps.queue == at.queue and not at.port.trusts_dot1p:
        message = (
            f"CNPs (DSCP {cnps.dscp}) wait behind RoCE's own backlog in queue {cnps.queue}, so "
            "senders slow down late."
        )
        severity = "warning"
    else:
        return
    patch = separate_cnps(at, cnps, bound)
    yield port_finding("cnp-class", at.end, bound.source, message, fix, severity, patch)


def _rewritten(fabric: Fabric, at: PortQos) -> Iterator[PortFinding]:
    bound, peer = at.port.tc_to_dscp, fabric.peer(at.end)
    cnps = _with_dscp(at, fabric.intent.cnp_dscp)
    dscp = bound.entries.get(cnps.traffic_class, cnps.dscp)
    if dscp != cnps.dscp and peer.node in fabric.switches:
        far = PortQos(peer, fabric.switches[peer.node], fabric.port(peer), dscp, 0)
        if _in_best_effort_queue(far, dscp):
            message = (
                f"CNPs leave as DSCP {dscp}, which {peer.node} puts in best effort's queue. "
                f"{_DROPPED}"
            )
            fix = f'Set "{cnps.traffic_class}" to "{cnps.dscp}".'
            patch = map_entry(at, bound, cnps.traffic_class, cnps.dscp)
            yield port_finding("cnp-class", at.end, bound.source, message, fix, patch=patch)


def _group(fabric: Fabric, at: PortQos) -> Iterator[PortFinding]:
    """A flood should be dropped at its egress queue, and not in a group that CNPs share."""
    cnps, plain = _with_dscp(at, fabric.intent.cnp_dscp), _with_dscp(at, 0)
    buffers = at.switch.buffers
    queue, pool = buffers.queue(at.port.name, plain.queue), buffers.pools[cnps.profile.pool]
    admits, held = (
        buffers.limit(cnps.profile),
        _FLOODED_QUEUES * buffers.limit(queue, _FLOODED_QUEUES),
    )
    if cnps.group != plain.group or cnps.lossless or held <= admits / 2:
        return
    message = (
        f"CNPs share priority group {cnps.group} with best effort. It admits up to "
        f"{show_bytes(admits)}, and {_FLOODED_QUEUES} flooded egress queues hold "
        f"{show_bytes(held)}, so CNPs can be dropped as they arrive."
    )
    if admits < min(held, pool.shared_bytes // 3):
        fix = "Raise this profile's threshold, or map CNPs to a priority group of their own."
        yield port_finding("cnp-buffer", at.end, cnps.profile.source, message, fix)
        return
    # SONiC's own settings for Spectrum let a flood take most of the pool, but never all of it.
    severity: Severity = "error" if buffers.limit(queue) >= pool.shared_bytes else "warning"
    source = queue.source if queue.name else at.port.sources.queue_buffers.at(plain.queue)
    fix = f"Give queue {plain.queue} a lower limit, or map CNPs to a priority group of their own."
    yield port_finding("cnp-buffer", at.end, source, message, fix, severity)


def _nics(fabric: Fabric, ports: list[PortQos]) -> Iterator[PortFinding]:
    wanted = fabric.intent.cnp_dscp
    others = {nic.settings.cnp_dscp for nic in fabric.nics.values()} - {wanted}
    flooded = {dscp for dscp in others if any(_in_best_effort_queue(at, dscp) for at in ports)}
    for nic in fabric.nics.values():
        if nic.settings.dcqcn and (dscp := nic.settings.cnp_dscp) != wanted:
            message = f"cnp_dscp is {dscp}; the intent is {wanted}. "
            severity: Severity = "error" if dscp in flooded else "warning"
            if dscp in flooded:
                message += f"Its CNPs share best effort's queue. {_DROPPED}"
            else:
                message += "CNPs may come late."
            fix = f"Set the NIC's cnp_dscp to {wanted}, also under hosts in twin.yml."
            end, source = Endpoint(nic.host, nic.port), nic_setting("cnp_dscp")
            yield port_finding("cnp-class", end, source, message, fix, severity)


def audit(fabric: Fabric, ports: list[PortQos]) -> Iterator[PortFinding]:
    """`ports` are those at which RoCE is lossless."""
    sent = {nic.settings.cnp_dscp for nic in fabric.nics.values() if nic.settings.dcqcn}
    for at in ports:
        yield from _queue(fabric, at, sent=fabric.intent.cnp_dscp in sent)
        yield from _rewritten(fabric, at)
        yield from _group(fabric, at)
    yield from _nics(fabric, ports)
