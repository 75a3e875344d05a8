"""Links that stay down, and links that come up slower than they are set to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator

from twin.audit.patches import setting
from twin.audit.port_finding import PortFinding, listed, port_finding
from twin.audit.rules.host_ip import shut_by_host
from twin.audit.rules.startup import stall_findings
from twin.fabric.model import Endpoint, Fabric, Link
from twin.fabric.negotiation import negotiate, offered
from twin.fabric.parts.ports import Port


def _switch_ends(fabric: Fabric, link: Link) -> list[Endpoint]:
    return [end for end in link.ends if end.node in fabric.switches]


def _shut(fabric: Fabric, end: Endpoint) -> PortFinding:
    port = fabric.port(end)
    found = "down" if port.admin_stated else "not set, which means down"
    message = f"admin_status is {found}, so the link to {fabric.peer(end).node} stays down."
    fix = "Set admin_status to up."
    patch = setting(fabric.switches[end.node], port.sources.link, admin_status="up")
    return port_finding("link-down", end, port.sources.link, message, fix, patch=patch)


def _without_rs(fabric: Fabric, end: Endpoint, speed: int) -> PortFinding:
    port = fabric.port(end)
    lanes = f" on {port.lanes} lane{'s' * (port.lanes > 1)}" * bool(port.lanes)
    message = (
        f"fec is {port.fec}, but {speed} Mb/s{lanes} works only with RS FEC, so the link to "
        f"{fabric.peer(end).node} stays down."
    )
    patch = setting(fabric.switches[end.node], port.sources.link, fec="rs")
    return port_finding("link-down", end, port.sources.link, message, "Set fec to rs.", patch=patch)


def _speeds(port: Port) -> str:
    if port.advertised:
        return f"autoneg with adv_speeds {listed(port.advertised)}"
    return f"speed {port.speed}"


def _unusual(fabric: Fabric, link: Link, value: Callable[[Port], object]) -> list[Endpoint]:
    """The end that departs from the two switches' other links to switches, or else both."""
    others = (k for end in link.ends for k in fabric.links_between(end.node) if k != link)
    ends = (end for k in others if len(_switch_ends(fabric, k)) == 2 for end in k.ends)
    usual = Counter(value(fabric.port(end)) for end in ends)
    counts = {end: usual[value(fabric.port(end))] for end in link.ends}
    return [end for end in link.ends if counts[end] == min(counts.values())]


def _mismatch(
    fabric: Fabric, link: Link, name: str, show: Callable[[Port], str]
) -> Iterator[PortFinding]:
    ends = _unusual(fabric, link, offered if name == "speed" else show)
    for end in ends:
        port, far = fabric.port(end), link.other(end)
        theirs = show(fabric.port(far))
        message = f"It has {show(port)}, but {far} has {theirs}, so the link stays down."
        fix = f"Give it {theirs}." if len(ends) == 1 else f"Give both ends one {name}."
        other = fabric.port(far)
        # With autoneg, the speed that a port is set to is not what it offers.
        definite = len(ends) == 1 and not (port.negotiates or other.negotiates)
        value = {name: other.speed if name == "speed" else other.fec}
        patch = setting(fabric.switches[end.node], port.sources.link, **value) if definite else ()
        yield port_finding("link-down", end, port.sources.link, message, fix, patch=patch)


def link_down(fabric: Fabric, link: Link) -> Iterator[PortFinding]:
    """Why a link that does not come up is down."""
    ends = _switch_ends(fabric, link)
    speed, conflict = negotiate([fabric.port(end) for end in ends])
    yield from (at_host := [found for end in link.ends for found in shut_by_host(fabric, end)])
    if stalled := [s for end in ends if (s := fabric.switches[end.node]).stalled]:
        yield from (found for switch in stalled for found in stall_findings(switch))
    elif shut := [end for end in ends if not fabric.port(end).admin_up]:
        yield from (_shut(fabric, end) for end in shut)
    elif conflict == "needs rs":
        wrong = (end for end in ends if fabric.port(end).fec in ("none", "fc"))
        yield from (_without_rs(fabric, end, speed) for end in wrong)
    elif conflict == "speed":
        yield from _mismatch(fabric, link, "speed", _speeds)
    elif not at_host:
        yield from _mismatch(fabric, link, "fec", lambda port: f"fec {port.fec}")


def audit(fabric: Fabric) -> Iterator[PortFinding]:
    for link in fabric.links:
        ends = _switch_ends(fabric, link)
        if not any(fabric.port(end).advertised for end in ends) or not fabric.comes_up(link):
            continue
        speed, wanted = fabric.speed(link), min(fabric.port(end).speed for end in ends)
        for end in ends if speed < wanted else ():
            port = fabric.port(end)
            if port.advertised and wanted not in port.advertised:
                message = (
                    f"adv_speeds is {listed(port.advertised)}, so autoneg brings the link to "
                    f"{link.other(end).node} up at {speed} Mb/s, and not at {wanted}."
                )
                fix = f"Add {wanted} to adv_speeds."
                yield port_finding("link-speed", end, port.sources.link, message, fix, "warning")
