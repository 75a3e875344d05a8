"""Hosts whose own addresses, routes, ARP settings or GIDs keep RoCE from the fabric."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from ipaddress import IPv4Network

from twin.audit.host_coverage import nics_at
from twin.audit.port_finding import PortFinding
from twin.fabric import gids
from twin.fabric.finding import CoverageGap, Finding, Severity, finding, nic_setting
from twin.fabric.host import Nic
from twin.fabric.ip_stack import LOOKUP, NicIp
from twin.fabric.model import Endpoint, Fabric
from twin.routing.host_paths import HostPaths, Obstacle, host_paths

RULES = ("host-address", "host-route", "host-arp", "host-gid")
_CONF = "net.ipv4.conf"


def _run(nic: Nic, *commands: str) -> str:
    return f"On {nic.host}, run `{'; '.join(commands)}`."


def commands_in(found: Finding) -> list[str]:
    """The commands that a finding's fix says to run on its host."""
    before, _, rest = found.fix.partition("`")
    return rest.partition("`")[0].split("; ") if before == f"On {found.device}, run " else []


def _on(
    rule: str, nic: Nic, key: str, message: str, fix: str, severity: Severity = "error"
) -> Finding:
    return finding(rule, nic.host, nic_setting(key), message, fix, severity)


def _everyone(fabric: Fabric) -> IPv4Network:
    """The smallest prefix that holds every host's address."""
    addresses = [int(nic.address.ip) for nic in fabric.nic_at.values()]
    length = 32 - (min(addresses) ^ max(addresses)).bit_length()
    return IPv4Network((addresses[0], length - length % 8), strict=False)


def _no_address(fabric: Fabric, nic: Nic, ip: NicIp) -> Finding:
    commands = [f"ip addr add {nic.address} dev {ip.device}"]
    if gateway := host_paths(fabric).gateway(nic):
        commands.append(
            f"ip route append {fabric.cached(_everyone)} via {gateway.ip} dev {ip.device}"
        )
    message = " ".join(
        [f"{ip.device} has no IPv4 address, so RoCE has no GID for it.", *ip.refused]
    )
    return _on("host-address", nic, "address", message, _run(nic, *commands))


def _taken(found: Obstacle, ip: NicIp) -> Finding:
    device = ip.stack.devices[found.address]
    own = next(address for address in ip.stack.addresses[device] if address.ip == found.address)
    message = f"{device} has {own.ip}, which is {found.other}'s address, so its packets go astray."
    fix = _run(found.nic, f"ip addr del {own} dev {device}")
    return _on("host-address", found.nic, "address", message, fix)


def _route(fabric: Fabric, found: Obstacle, ip: NicIp) -> Finding:
    nic, (hop, route, rule), device = found.nic, found.lookup, ip.device
    paths = host_paths(fabric)
    gateway, (switch, segment) = paths.gateway(nic), paths.segments[nic.name]
    target, key, commands, other = f"{found.other} ({found.address})", "route", [], ""
    wanted = fabric.cached(_everyone)
    added = str(
        wanted if found.address in wanted else IPv4Network((found.address, 24), strict=False)
    )
    asks = (
        f"{nic.host} asks ARP for that address itself, and nothing on {switch}'s {segment} answers"
    )
    if found.kind == "broadcast":
        key, message = "address", f"{device}'s netmask makes {target} its broadcast address."
    elif hop and route and route.protocol == "kernel" and gateway:
        key = "address"
        message = f"{device} is {nic.address}, and that subnet takes in {target}. So {asks}."
    elif hop and route:
        commands, added = [f"ip route del {route.spelled(hop)}"], route.spelled()
        message = f"The route to {target}, `{route.spelled(hop)}`, has no gateway. So {asks}."
        if hop.router:
            has = f"is {gateway.ip}" if gateway else "has no address in that subnet"
            message = (
                f"{nic.host} sends to {target} by the gateway {hop.router}, for which no switch "
                f"answers ARP on {device}: {switch}'s {segment} {has}."
            )
            other = f" Or give {switch}'s {segment} the address {hop.router}."
    elif route:
        commands = [f"ip route del {route.spelled()}"]
        message = f"The route `{route.spelled()}` leaves {nic.host} with no gateway for {target}."
    elif rule and rule.action != LOOKUP:
        commands = [f"ip rule del priority {rule.priority} {rule.action}"]
        message = f"Its rule {rule.priority} ({rule.action}) leaves it no gateway for {target}."
    else:
        message = f"{nic.host} has no route to {target} by {device}."
        if usual := ip.stack.lookup(found.address, nic.address.ip).hop:
            message += (
                f" RoCE uses only its own device, so the route by {usual.device} does not help."
            )
    if gateway and (key == "address" or gateway.ip not in nic.address.network):
        right = f"{nic.address.ip}/{gateway.network.prefixlen}"
        commands += [f"ip addr add {right} dev {device}", f"ip addr del {nic.address} dev {device}"]
    routed = any(
        r.table == "main"
        and len(r.hops) == 1
        and found.address in r.network
        and gateway
        and r.hops[0][:2] == (device, gateway.ip)
        for r in ip.stack.routes
    )
    if gateway and not routed:
        commands.append(f"ip route append {added} via {gateway.ip} dev {device}")
    message = " ".join([message, *ip.refused])
    return _on("host-route", nic, key, message, _run(nic, *commands) + other)


def _arp(found: Obstacle, ip: NicIp) -> Finding:
    nic, stack, device = found.nic, ip.stack, ip.device
    settings = [f"{_CONF}.all.arp_ignore=1", f"{_CONF}.all.arp_announce=2"]
    for name, most in (("arp_ignore", 1), ("arp_filter", 0), ("rp_filter", 0)):
        over = (s for s in ("all", device) if stack.sysctls.get(f"{s}.{name}", 0) > most)
        if name != "rp_filter" or stack.sysctl(device, name) == 1:
            settings += (f"{_CONF}.{scope.replace('.', '/')}.{name}={most}" for scope in over)
    fix = _run(nic, f"sysctl -w {' '.join(dict.fromkeys(settings))}")
    rivals = " and ".join(found.rivals)
    if silent := stack.ignores_arp(device, nic.address.ip, found.address):
        message = (
            f"With {silent} at {stack.sysctl(device, silent)}, {device} does not answer ARP from "
            f"{found.address} for its own address, {nic.address.ip}, so RoCE cannot reach it."
        )
        message += f" {rivals}, in the same subnet, answers in its place." * bool(rivals)
    else:
        message = (
            f"{device} shares a VLAN with {rivals}, and Linux answers ARP for {nic.address.ip} "
            "on each of them. RoCE that is sent to the wrong NIC is dropped."
        )
    if not found.certain:
        fix += f" If {nic.host} is set up for this already, {_show_arp(nic)}."
        return _on("arp-flux", nic, "sysctl", message, fix, "warning")
    return _on("host-arp", nic, "sysctl", message, fix)


def _show_arp(nic: Nic) -> str:
    return f"paste its sysctl, ip_rule and ip_route under hosts.{nic.host} in twin.yml"


def _announces(paths: HostPaths, nic: Nic, ip: NicIp) -> Iterator[Finding]:
    """TCP from a NIC's address may leave by another NIC, whose ARP requests then claim it."""
    if (siblings := paths.siblings(nic)) and (gateway := paths.gateway(nic)):
        hop = ip.stack.lookup(gateway.ip, nic.address.ip).hop
        if hop and hop.device in siblings and ip.stack.sysctl(hop.device, "arp_announce") < 2:
            message = (
                f"TCP and ping from {nic.address.ip} leave by {hop.device}, whose ARP requests can "
                f"then make neighbours send {ip.device}'s RoCE to {hop.device} for a time."
            )
            fix = _run(nic, f"sysctl -w {_CONF}.all.arp_announce=2")
            yield _on("arp-flux", nic, "sysctl", message, fix, "warning")


def _uses(nic: Nic, own: gids.Choice) -> str:
    return f"{own.why}, so {nic.name} uses GID {own.number}, which is {own.kind}"


def _gid(fabric: Fabric, found: Obstacle) -> Finding:
    nic, paths = found.nic, host_paths(fabric)
    own, theirs = paths.choices[nic.name], paths.choices.get(found.other)
    message = f"{_uses(nic, own)}."
    if own.gid and not own.routable and paths.segments[nic.name] != paths.segments[found.other]:
        message += f" That does not cross a router, so it cannot reach {found.other}."
    elif own.gid:
        kind = theirs.kind if theirs else gids.USUAL
        message += f" {found.other} uses {kind}, and both ends must agree."
    right = (
        g.number for g in gids.table(nic) if (g.version, g.address) == (2, str(nic.address.ip))
    )
    if (index := next(right, None)) is None:
        fix = f"Give the NIC {nic.address} and turn RoCEv2 on, then run `show_gids` again."
    elif own.variable == gids.INDEX:
        fix = f"Set {gids.INDEX}={index}, which `show_gids` lists as v2 with {nic.address.ip}."
    else:
        fix = f"Remove {own.variable} from the job's environment."
    return _on("host-gid", nic, own.variable, message, fix)


def _explained(fabric: Fabric, found: Obstacle) -> Finding:
    if found.kind == "gid" or (ip := found.nic.ip) is None:
        return _gid(fabric, found)
    if found.kind == "address":
        return _no_address(fabric, found.nic, ip)
    if found.kind == "taken":
        return _taken(found, ip)
    return _arp(found, ip) if found.kind == "arp" else _route(fabric, found, ip)


def shut_by_host(fabric: Fabric, end: Endpoint) -> Iterator[PortFinding]:
    """A host's port that the host itself keeps down."""
    if (nic := fabric.nic_at.get(end)) and nic.ip and (device := nic.ip.shut.get(end.port)):
        message = f"{device} is down, so the link to {fabric.peer(end)} carries nothing."
        fix = _run(nic, f"ip link set {device} up") + " Then add its routes again."
        yield PortFinding(_on("link-down", nic, device, message, fix), end)


def gaps(fabric: Fabric, crossed: Collection[Endpoint]) -> Iterator[CoverageGap]:
    """What the files leave open about the NICs that are cabled to these switch ports."""
    paths = host_paths(fabric)
    for nic in nics_at(fabric, crossed) if paths.choices or paths.obstacles else ():
        if own := paths.choices.get(nic.name):
            reason = f"{_uses(nic, own)}. The twin models only {gids.USUAL}, from {nic.address.ip}"
            if not own.certain:
                reason = (
                    f"{own.why} on {nic.host}, and only its GID table can show whether that gives "
                    f"{gids.USUAL}. Paste what `show_gids` prints as "
                    f"hosts.{nic.host}.show_gids in twin.yml"
                )
            yield CoverageGap(nic.host, "a GID of its own", reason=reason)
        if (found := paths.obstacles.get((nic.name, "arp"))) and not found.certain:
            reason = (
                f"the files do not show which of {nic.host}'s NICs answers ARP for each address "
                f"in one subnet: {_show_arp(nic)}"
            )
            yield CoverageGap(nic.host, "ARP settings of its own", reason=reason)


def audit(fabric: Fabric) -> Iterator[PortFinding]:
    paths = host_paths(fabric)
    for found in paths.obstacles.values():
        nic = found.nic
        # Routes go with a link that is down, and the link is the cause.
        if not nic.ip or len(nic.ip.shut) < len(nic.ports):
            end = Endpoint(nic.host, nic.port) if nic.name in fabric.nics else None
            yield PortFinding(_explained(fabric, found), end)
    for nic in fabric.nics.values():
        if nic.ip and nic.ip.arp_known and (nic.name, "arp") not in paths.obstacles:
            yield from (PortFinding(each, None) for each in _announces(paths, nic, nic.ip))
    for name, own in paths.unset.items():
        message = (
            f"{_uses(nic := fabric.nics[name], own)}. That works only within this VLAN, and only "
            f"if every host does the same. The twin has judged {gids.USUAL} instead."
        )
        fix = f"Set {gids.INDEX} to the entry that `show_gids` lists as v2 with {nic.address.ip}."
        yield PortFinding(_on("host-gid", nic, gids.INDEX, message, fix, "warning"), None)
    for host in fabric.hosts.values():
        for refusal in host.refused:
            fix = "Correct the line in the topology, or remove it."
            found_there = Finding("host-command", "warning", host.name, "exec", "", refusal, fix)
            yield PortFinding(found_there, None)
