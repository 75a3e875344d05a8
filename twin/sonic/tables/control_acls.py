"""The control-plane ACLs, as caclmgrd turns them into iptables rules."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from ipaddress import IPv4Address, IPv4Interface, IPv4Network
from itertools import product
from typing import Literal

from twin.fabric.parts.interfaces import Interfaces, ip_prefix
from twin.fabric.parts.management import ControlRule, Firewall
from twin.fabric.source import Skipped, Source
from twin.sonic.config import Config, Entry
from twin.sonic.daemon_error import DaemonError
from twin.sonic.release import Release
from twin.sonic.tables import iptables

_PROBED = ("SSH", "SNMP", "ANY")
_SERVICES = (*_PROBED, "NTP", "EXTERNAL_CLIENT")
# RETURN leaves a packet to the chain's policy, which accepts it. LOG decides nothing.
_ACCEPTS = {"ACCEPT": True, "RETURN": True, "DROP": False, "REJECT": False}
_MEANT_TO_ACCEPT = ("ACCEPT", "FORWARD", "PERMIT", "ALLOW")
_CLOSED_TABLES = ("LOOPBACK_INTERFACE", "VLAN_INTERFACE", "PORTCHANNEL_INTERFACE", "INTERFACE")
_SSH_PORT = 22


def _sorted_rows(config: Config, table: str) -> list[Entry]:
    """caclmgrd gets rows in the order of their keys, whatever their order in the file."""
    return sorted(config.rows(table), key=lambda entry: entry.key)


def _tables(config: Config) -> Iterator[tuple[Entry, list[Entry]]]:
    """Each table that orchagent leaves to caclmgrd, and its rules with fields in capitals."""
    rules = _sorted_rows(config, "ACL_RULE")
    for table in _sorted_rows(config, "ACL_TABLE"):
        # orchagent takes the field and its value in either case.
        if any(table.text(k).upper() == "CTRLPLANE" for k in table.row if k.upper() == "TYPE"):
            own = (rule for rule in rules if rule.parts[0] == table.key)
            yield table, [r._replace(row={k.upper(): v for k, v in r.row.items()}) for r in own]


def rows(config: Config) -> Iterator[Entry]:
    for table, own in _tables(config):
        yield from (table, *own)


def _family(rule: Entry) -> set[int]:
    ends = {4: ("SRC_IP", "DST_IP"), 6: ("SRC_IPV6", "DST_IPV6")}
    return {version for version, fields in ends.items() if any(map(rule.text, fields))}


def _closed(config: Config) -> Iterator[IPv4Address]:
    """A VLAN's first address, and the subnet's own on any other interface."""
    for entry in (entry for table in _CLOSED_TABLES for entry in config.rows(table)):
        if len(entry.parts) > 1:
            network = ip_prefix(entry.where, entry.parts[1]).network
            on_vlan = entry.table == "VLAN_INTERFACE"
            if on_vlan and network.num_addresses == 1:
                fix = "Give it its subnet's prefix length, or move it to a loopback."
                raise DaemonError(entry.at(), "this VLAN's subnet has only one address", fix)
            if isinstance(network, IPv4Network):
                yield next(iter(network.hosts())) if on_vlan else network[0]


class Caclmgrd:
    """`eth0` is the switch's address there, and `in_vrf` whether that is in the management VRF."""

    def __init__(
        self,
        config: Config,
        interfaces: Interfaces,
        release: Release,
        eth0: IPv4Interface | None,
        *,
        in_vrf: bool,
    ) -> None:
        self.config, self.release, self.eth0 = config, release, eth0
        # For a port in a VRF, iptables sees the VRF's device.
        self.out_of_band = "mgmt" if in_vrf else "eth0"
        self.in_band = {interface.vrf or name for name, interface in interfaces.routed.items()}
        self.skipped: list[Skipped] = []
        self.installed: list[ControlRule] = []
        self.left_out: list[ControlRule] = []
        self.drops_rest = False
        self.client_ports = range(0)
        """EXTERNAL_CLIENT's ports: those of the last rule to name any, even in an earlier table."""

    def firewall(self) -> Firewall:
        place = Source("ACL_RULE")
        try:
            self.check_tables()
            for table, own in _tables(self.config):
                self.table(table, own)
            closed = frozenset(_closed(self.config))
        except DaemonError as error:
            source, why, fix = error.cause
            message = f"caclmgrd fails at boot because {why}, so no control-plane ACL is in force."
            self.skipped = [Skipped(source, "rejected", message, fix, "login")]
            return Firewall((), False, frozenset(), place)
        return Firewall(tuple(self.installed), self.drops_rest, closed, place, tuple(self.left_out))

    def note(
        self,
        source: Source,
        message: str,
        fix: str,
        why: Literal["ignored", "rejected"] = "ignored",
        correction: str = "",
    ) -> Skipped:
        self.skipped.append(Skipped(source, why, message, fix, "login", correction=correction))
        return self.skipped[-1]

    def check_tables(self) -> None:
        for table in _sorted_rows(self.config, "ACL_TABLE"):
            if "type" not in table.row and (
                table.row
                or not self.release.since(
                    "202511", "caclmgrd passes over an empty row", table.at(), "login"
                )
            ):
                raise DaemonError(table.at("type"), "this table has no type", 'Give it a "type".')
            if table.text("type") == "CTRLPLANE" and "services" not in table.row:
                fix = 'Add "services", such as ["SSH"].'
                raise DaemonError(table.at("services"), "this table has no services", fix)

    def knows(self, table: Entry, service: str) -> bool:
        if service == "REDFISH":
            enabled = self.config.entry("FEATURE", "redfish").text("state") == "enabled"
            at = table.at("services")
            return enabled and self.release.since("master", "caclmgrd knows REDFISH", at, "login")
        return service in _SERVICES

    def unread(self, table: Entry, service: str) -> Skipped | None:
        """Why caclmgrd passes over one of a table's services."""
        passed_over = "caclmgrd passes over the rules of this table, because"
        if table.text("type") != "CTRLPLANE":
            message = f"{passed_over} its type is not CTRLPLANE in capitals."
            return self.note(table.at("type"), message, "Write CTRLPLANE.", correction="CTRLPLANE")
        names = [name.upper() for name in table.names("services")]
        known = all(self.knows(table, name) for name in names)
        correction, written = ",".join(names) * known, '", "'.join(names if known else ["SSH"])
        fix = f'Write "services": ["{written}"].'
        if not isinstance(table.row["services"], list):
            message = f"{passed_over} services is not a list."
        elif not self.knows(table, service):
            message = f"caclmgrd does not know the service {service!r}, and has no rules for it."
            fix = fix if known else f"Use one of {', '.join(_SERVICES)}."
        else:
            return None
        return self.note(table.at("services"), message, fix, correction=correction)

    def table(self, table: Entry, own: list[Entry]) -> None:
        for service in table.text("services").split(","):
            if table.text("type") == "CTRLPLANE" and isinstance(table.row["services"], list):
                self.check_keys(table, service)
            if not own:
                continue
            if fault := self.unread(table, service):
                for rule in own:
                    self.leave_out(rule, service.strip().upper(), fault)
            else:
                self.service(own, service)

    def check_keys(self, table: Entry, service: str) -> None:
        for rule in self.config.rows("ACL_RULE"):
            if len(rule.parts) != 2 and self.knows(table, service):
                why = "this rule's key is not like TABLE|RULE"
                raise DaemonError(rule.at(), why, "Correct the key, or remove the row.")

    def leave_out(self, rule: Entry, service: str, fault: Skipped) -> None:
        """Keep what a rule was meant to let in, so that a lockout can be traced to `fault`."""
        accepts = rule.text("PACKET_ACTION", "ACCEPT").strip().upper() in _MEANT_TO_ACCEPT
        if accepts and service in _PROBED and _family(rule) != {6}:
            self.left_out += (
                ControlRule(service, True, senders, iptables.EVERYONE, rule.at(), fault=fault)
                for senders in iptables.addresses(rule, "SRC_IP").meant
            )

    def ranked(self, own: list[Entry], service: str) -> tuple[int, list[Entry]]:
        """A table's IP version, and the rules that caclmgrd keeps, in the order that they apply."""
        version, kept = 0, dict[str, Entry]()
        for rule in own:
            if "PRIORITY" not in rule.row:
                message = "caclmgrd passes over this rule, because it has no PRIORITY."
                self.leave_out(rule, service, self.note(rule.at("PRIORITY"), message, "Add one."))
                continue
            if earlier := kept.pop(priority := rule.text("PRIORITY"), None):
                message = f"caclmgrd passes over this rule, because {rule.key} has its PRIORITY."
                fix = "Give each rule of the table a PRIORITY of its own."
                self.leave_out(earlier, service, self.note(earlier.at("PRIORITY"), message, fix))
            version = version or max(_family(rule), default=0)
            if service == "EXTERNAL_CLIENT" and (ports := iptables.tcp_ports(rule)) is not None:
                self.client_ports = ports
            if _family(rule) <= {version}:
                kept[priority] = rule
            else:
                message = (
                    f"caclmgrd passes over this rule, because it takes only IPv{version} addresses "
                    "in this table, as in the first rule by name."
                )
                fix = "Keep IPv4 and IPv6 rules in separate tables."
                self.leave_out(rule, service, self.note(rule.at(), message, fix))
        # caclmgrd compares priorities as text.
        return version, [kept[priority] for priority in sorted(kept, reverse=True)]

    def service(self, own: list[Entry], service: str) -> None:
        version, rules = self.ranked(own, service)
        probed = service
        if service == "EXTERNAL_CLIENT":
            probed = "SSH" if _SSH_PORT in self.client_ports else ""
        for rule in rules:
            if not version:
                message = "caclmgrd passes over this table, because no rule in it has an address."
                fix = "Give this rule a SRC_IP, even if it is 0.0.0.0/0."
                self.leave_out(rule, probed, self.note(rule.at("SRC_IP"), message, fix))
            elif service == "EXTERNAL_CLIENT" and not self.client_ports:
                message = "caclmgrd passes over this table, because no rule in it has a port."
                self.note(rule.at("L4_DST_PORT"), message, "Add L4_DST_PORT.")
            elif "PACKET_ACTION" not in rule.row:
                message = "caclmgrd passes over this rule, because it has no PACKET_ACTION."
                fault = self.note(rule.at("PACKET_ACTION"), message, "Set it to ACCEPT or DROP.")
                self.leave_out(rule, probed, fault)
            else:
                self.drops_rest = True
                field = f"SRC_IP{'V6' * (version == 6)}"
                if rule.text("PACKET_ACTION") == "ACCEPT" and isinstance(rule.row.get(field), list):
                    fix = "Write one prefix as a string, and add a rule for each of the others."
                    raise DaemonError(rule.at(field), f"this rule's {field} is a list", fix)
                syn = service in ("ANY", "NTP") or iptables.matches_syn(rule)
                if version == 4 and probed in _PROBED:
                    self.install(rule, probed, syn=syn)

    def install(self, rule: Entry, service: str, *, syn: bool) -> None:
        action, senders = rule.text("PACKET_ACTION"), iptables.addresses(rule, "SRC_IP")
        if action not in _ACCEPTS:
            if action != "LOG":
                message = f"PACKET_ACTION is {action!r}, so iptables refuses this rule."
                fault = self.note(
                    rule.at("PACKET_ACTION"), message, "Use ACCEPT or DROP.", "rejected"
                )
                self.leave_out(rule, service, fault)
            return
        if service == "SSH" and not syn:
            if _ACCEPTS[action]:
                message = "TCP_FLAGS does not match a SYN, so this rule accepts no new login."
                fault = self.note(rule.at("TCP_FLAGS"), message, "Remove TCP_FLAGS.")
                self.leave_out(rule, service, fault)
            return
        self.note_addresses(rule, service, "SRC_IP", senders)
        plain = ControlRule(
            service, _ACCEPTS[action], iptables.EVERYONE, iptables.EVERYONE, rule.at()
        )
        narrowed = list(self.narrowed(rule, plain, senders.matched))
        self.installed += (replace(n, senders=s) for n, s in product(narrowed, senders.matched))

    def note_addresses(
        self, rule: Entry, service: str, field: str, own: iptables.Addresses
    ) -> None:
        if own.problem:
            fix = f'Write it like "{own.meant[0] if own.meant else "10.0.0.0/8"}".'
            self.leave_out(rule, service, self.note(rule.at(field), f"{own.problem}.", fix))

    def narrows(self, rule: Entry, field: str, senders: tuple[IPv4Network, ...]) -> bool:
        """Whether DST_IP and IN_PORTS reach iptables. If that is not known, nobody is shut out."""
        eth0, targets = self.eth0, iptables.addresses(rule, "DST_IP").matched
        only_on_eth0 = (
            eth0
            and all(each.subnet_of(eth0.network) for each in senders)
            and any(eth0.ip in each for each in targets)
            and iptables.matches_device(rule, self.out_of_band)
        )
        if self.release.name is None and only_on_eth0:
            return True
        difference = "caclmgrd matches on DST_IP and IN_PORTS"
        newer = self.release.since("202505", difference, rule.at(field), "login")
        return newer and bool(self.release.name or not _ACCEPTS[rule.text("PACKET_ACTION")])

    def narrowed(
        self, rule: Entry, plain: ControlRule, senders: tuple[IPv4Network, ...]
    ) -> Iterator[ControlRule]:
        """The rule with its DST_IP and IN_PORTS, where the release passes them on."""
        field = next(
            (f for f in ("DST_IP", "IN_PORTS") if rule.text(f) not in ("", "0.0.0.0/0")), ""
        )
        if not field or not self.narrows(rule, field, senders):
            if field and self.release.name:
                message = f"Before release 202505 caclmgrd ignores {field}, so this rule is wider."
                fix = "Match on SRC_IP alone, or remove the rule."
                plain = replace(plain, fault=self.note(rule.at(field), message, fix))
            yield plain
            return
        targets, ports = iptables.addresses(rule, "DST_IP"), rule.at("IN_PORTS")
        self.note_addresses(rule, plain.service, "DST_IP", targets)
        by_eth0 = iptables.matches_device(rule, self.out_of_band)
        in_band = {iptables.matches_device(rule, device) for device in self.in_band}
        if len(in_band) > 1:
            name = "a control-plane rule for some front-panel ports"
            self.skipped.append(Skipped(ports, "unsupported", name, affects="login"))
        elif not by_eth0 and True not in in_band:
            message = (
                "No packet matches this rule, because iptables takes IN_PORTS as the name of one "
                "routed interface, or of the VRF that holds it."
            )
            fix = f'Remove IN_PORTS, or write "{self.out_of_band}" for the management port.'
            self.leave_out(rule, plain.service, self.note(ports, message, fix))
        for each in targets.matched:
            yield replace(plain, targets=each, out_of_band=by_eth0, in_band=True in in_band)
