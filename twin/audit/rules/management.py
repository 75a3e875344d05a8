"""Whether operators can reach each switch without the fabric, and whether hosts cannot."""

from __future__ import annotations

from collections.abc import Iterator

from twin.audit.patches import correction
from twin.audit.port_finding import PortFinding, switch_finding
from twin.fabric.access import accesses, oob_unreachable_reason
from twin.fabric.finding import Severity
from twin.fabric.host import Nic
from twin.fabric.model import Fabric
from twin.fabric.parts.management import Access, Firewall, Lockout
from twin.fabric.source import Source
from twin.fabric.switch import Switch
from twin.routing.delivery import home_of
from twin.routing.fib import trace_states
from twin.routing.routes import routes


def _exposed(switch: Switch, firewall: Firewall, nics: list[Nic]) -> Iterator[PortFinding]:
    # One address of each kind is enough: the stock filter treats them by kind.
    targets = {
        (interface.source.table, address.ip in firewall.closed): address.ip
        for interface in switch.interfaces.routed.values()
        for address in interface.addresses
    }
    tries = (
        Access(switch.name, nic.address.ip, ip, nic) for nic in nics for ip in targets.values()
    )
    if way := next((a for a in tries for s in ("SSH", "SNMP") if not firewall.refusal(a, s)), None):
        message = f"Hosts such as {way.source} may open SSH or SNMP here, over the data plane."
        fix = "Add CTRLPLANE ACLs that accept SSH and SNMP from the management network only."
        source = switch.management.sources.acls
        yield switch_finding("management-exposed", switch.name, source, message, fix, "warning")


def _locked_out(switch: Switch, service: str, lockout: Lockout, severity: Severity) -> PortFinding:
    source, reason, fault = lockout
    message = f"The jump host is locked out: {reason}."
    if fault is None:
        fix = f"Accept {service} from it, or set its address as management.jump in twin.yml."
        return switch_finding("locked-out", switch.name, source, message, fix, severity)
    message, patch = f"{message} {fault.message}", correction(switch, fault)
    return switch_finding("locked-out", switch.name, source, message, fault.fix, severity, patch)


def routed(fabric: Fabric, way: Access) -> bool:
    """Whether routes lead from a jump host to the switch, and back."""
    if way.nic is None:
        return True
    tables = fabric.cached(routes)
    out = trace_states(fabric, tables, [home_of(fabric, way.nic)], int(way.target))
    arrived = [at for at, hops in out if at.node == way.switch and hops and not hops[0].ports]
    back = trace_states(fabric, tables, arrived, int(way.source))
    return any(at.node == way.nic.host for at, _ in back)


def _unrouted(way: Access) -> PortFinding:
    message = (
        f"No route leads from the jump host ({way.source}) to {way.target} and back, so nobody "
        "can log in."
    )
    fix = "Announce the switch's address and the jump host's subnet, and let both routes through."
    source = Source("LOOPBACK_INTERFACE", "Loopback0")
    return switch_finding("unmanaged", way.switch, source, message, fix)


def audit(fabric: Fabric) -> Iterator[PortFinding]:
    # Most switches have the same rules.
    sample_nics: dict[object, list[Nic]] = {}
    for name, switch in fabric.switches.items():
        ways = accesses(fabric, switch)
        if unreachable := oob_unreachable_reason(fabric, switch):
            source, reason = unreachable
            rule = "managed-in-band" if ways else "unmanaged"
            effect = "management goes down with the fabric" if ways else "nobody can log in"
            fix = "Connect eth0 to an out-of-band network, and give it an address there."
            yield switch_finding(rule, name, source, f"{reason}, so {effect}.", fix)
        if ways and not any(routed(fabric, way) for way in ways):
            yield _unrouted(ways[0])
        services: dict[str, Severity] = {"SSH": "error", "SNMP": "warning"}
        for service, severity in services.items():
            refusals = [switch.management.firewall.refusal(way, service) for way in ways]
            if refusals and all(refusals) and refusals[0]:
                yield _locked_out(switch, service, refusals[0], severity)
        firewall = switch.management.firewall
        if (senders := firewall.senders) not in sample_nics:
            sample_nics[senders] = firewall.one_per_acl_match(fabric.nics.values())
        yield from _exposed(switch, firewall, sample_nics[senders])
