"""Data ACLs: which of ACL_TABLE's tables orchagent binds to each port, with their rules.

A rule that is not understood is modelled so that it drops nothing, and is reported if it could
match RoCE, BGP, SSH or ARP. So neither a failure nor a pass depends on such a rule.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby

from twin.fabric.parts import acls
from twin.fabric.parts.acls import Acl, Acls, Match, Rule
from twin.fabric.parts.interfaces import Interfaces
from twin.fabric.source import Skipped
from twin.sonic.config import Config, Entry
from twin.sonic.tables.acl_rules import MATCH_FIELDS, RejectedError, Row, read_rule, upper_case

_L4 = {"L4_SRC_PORT", "L4_DST_PORT", "L4_SRC_PORT_RANGE", "L4_DST_PORT_RANGE", "TCP_FLAGS"}
_V4 = {"IP_TYPE", "ETHER_TYPE", "SRC_IP", "DST_IP", "IP_PROTOCOL", "ICMP_TYPE", "ICMP_CODE"}
_V6 = {"IP_TYPE", "SRC_IPV6", "DST_IPV6", "NEXT_HEADER", "IP_PROTOCOL"}
_V6 |= {"ICMPV6_TYPE", "ICMPV6_CODE"}
# The matches that community SONiC gives each of its own types.
_TYPES = {"L3": _V4 | _L4, "L3V6": _V6 | _L4, "L3V4V6": _V4 | _V6 | _L4 | {"IN_PORTS"}}
_WATCHING_TYPES = ("MIRROR", "MIRRORV6", "MIRROR_DSCP", "DTEL_FLOW_WATCHLIST")
_TABLE_FIELDS = {"POLICY_DESC", "TYPE", "PORTS", "STAGE", "SERVICES"}
_ONLY_IPV6 = Match("kind", mask=~acls.IPV6)


def _needed(protocol: int, **ports: int) -> Iterator[dict[str, int | None]]:
    """The headers of one kind of traffic. None stands for any value."""
    free = dict.fromkeys(("source", "destination", "dscp", "source_port", "port"))
    own = {"protocol": protocol, **ports} | ({"tcp_flags": None} if protocol == acls.TCP else {})
    yield {**free, "kind": acls.IPV4, "ether_type": 0x0800, **own}


_NEEDED: list[Mapping[str, int | None]] = [
    *(h for port in (acls.ROCE_PORT, acls.VXLAN_PORT) for h in _needed(acls.UDP, port=port)),
    *(
        header
        for port in (acls.BGP_PORT, acls.SSH_PORT)
        for side in ("port", "source_port")
        for header in _needed(acls.TCP, **{side: port})
    ),
    *acls.ARP,
]


def _can_hold(match: Match, header: Mapping[str, int | None]) -> bool:
    if match.field not in header or header[match.field] is not None:
        return match.holds(header.get(match.field))
    return match.high >= acls.EPHEMERAL_PORTS.start or not match.field.endswith("port")


def _match_needed_traffic(*rows: Row) -> bool:
    """Whether some packet that the fabric needs could match all of these rules."""
    matches = [match for row in rows for match in row.matches]
    return not any(a.excludes(b) for a in matches for b in matches) and any(
        all(_can_hold(match, header) for match in matches) for header in _NEEDED
    )


@dataclass
class _Table:
    entry: Entry
    stage: str
    ports: list[str]
    rows: list[Row]
    """The highest priority first, and among equals those that forward."""


class _Reader:
    def __init__(self, config: Config, interfaces: Interfaces) -> None:
        self.config, self.interfaces = config, interfaces
        self.skipped: list[Skipped] = []
        self.rules: dict[str, list[Entry]] = {}
        for entry in config.rows("ACL_RULE"):
            self.rules.setdefault(entry.parts[0], []).append(upper_case(entry))

    def reject(self, entry: Entry, why: str) -> None:
        message = f"The switch leaves this row out, so it filters nothing: {why}."
        fix = "Correct it, then check that `show acl table` and `show acl rule` say Active."
        self.skipped.append(Skipped(entry.at(), "rejected", message, fix))

    def unsupported(self, entry: Entry, what: str, ports: list[str] | frozenset[str]) -> None:
        if ports:
            name = f"{what} in the data ACL {entry.parts[0]}"
            self.skipped.append(Skipped(entry.at(), "unsupported", name, ports=frozenset(ports)))

    def members(self, name: str) -> list[str]:
        channel = self.interfaces.channels.get(name)
        return list(channel.members) if channel else [name] * (name in self.interfaces.bundle)

    def bound(self, entry: Entry) -> tuple[list[str], list[tuple[str, list[str]]]]:
        """The physical ports behind a table's bindings, and the bindings that are not modelled."""
        interfaces, found, others = self.interfaces, [], []
        for name in entry.names("PORTS"):
            if vlan := interfaces.vlans.get(name):
                own = [port for member in vlan.tagged for port in self.members(member)]
                trunks = [port for port in own if len(interfaces.vlans_on(port)) > 1]
                others.append(("one VLAN of a trunk", trunks))
                found += [port for port in own if port not in trunks]
            elif interfaces.bundle.get(name, name) != name:
                # orchagent refuses the table, unless it comes before the port joins its channel.
                others.append(("a member of a port channel", [name]))
            elif sub := interfaces.subs.get(name):
                others.append(("a sub-interface", self.members(sub.parent)))
            elif name.lower() == "switch":
                others.append(("the whole switch", list(interfaces.bundle)))
            else:
                found += self.members(name)
        return found, others

    def rows(self, table: Entry, stage: str) -> Iterator[Row]:
        kind = table.text("TYPE")
        own = upper_case(self.config.entry("ACL_TABLE_TYPE", kind))
        allowed = set(own.items("MATCHES")) if own.row else _TYPES.get(kind.upper(), MATCH_FIELDS)
        for entry in self.rules[table.key]:
            try:
                row = read_rule(entry, stage, self.interfaces.bundle)
            except RejectedError as error:
                self.reject(entry, str(error))
                continue
            if extra := sorted(MATCH_FIELDS.intersection(entry.row) - allowed):
                if own.row:
                    self.reject(entry, f"ACL_TABLE_TYPE|{kind} does not list {extra[0]}")
                    continue
                row.nonstandard = f"a match on {extra[0]} in a table of type {kind}"
            if row.drops and (acts := own.items("ACTIONS")) and "PACKET_ACTION" not in acts:
                self.reject(entry, f"ACL_TABLE_TYPE|{kind} does not list PACKET_ACTION")
                continue
            if not own.row and kind.upper() == "L3V6":
                row.matches.append(_ONLY_IPV6)
            if not row.watches or row.drops or row.unknown_actions:
                yield row

    def table(self, entry: Entry) -> _Table | None:
        kind, stage = entry.text("TYPE"), entry.text("STAGE", "ingress").lower()
        custom = self.config.has("ACL_TABLE_TYPE", kind)
        if entry.key not in self.rules or (kind.upper() == "CTRLPLANE" and not custom):
            return None
        rows = sorted(self.rows(entry, stage), key=lambda row: (-row.priority, row.drops))
        if not any(row.drops or row.unknown_actions for row in rows):
            return None
        if kind in _WATCHING_TYPES and not custom and not any(row.drops for row in rows):
            return None
        ports, others = self.bound(entry)
        matters = any(
            _match_needed_traffic(row) for row in rows if row.drops or row.unknown_actions
        )
        for what, own in others if matters else ():
            self.unsupported(entry, f"a binding to {what}", own)
        unknown = [f"the field {name}" for name in entry.row if name not in _TABLE_FIELDS]
        unknown += [f"the stage {stage}"] * (stage not in ("ingress", "egress"))
        unknown += [f"the type {kind or '(none)'}"] * (not custom and kind.upper() not in _TYPES)
        if not unknown:
            return _Table(entry, stage, ports, rows)
        if matters:
            # Some of SONiC's own types are bound to the whole switch.
            self.unsupported(entry, unknown[0], ports or list(self.interfaces.bundle))
        return None

    def report(self, table: _Table) -> None:
        """Name each rule whose effect on the fabric's own traffic is not certain."""
        drops = [row for row in table.rows if row.drops]
        tied = {p: list(own) for p, own in groupby(drops, key=lambda row: row.priority)}
        for row in table.rows:
            ports = [port for port in table.ports if row.ports is None or port in row.ports]
            unsure = [f"the match {name}" for name in row.unknown_matches]
            if row.unknown_actions or (row.drops and unsure):
                if _match_needed_traffic(row):
                    self.unsupported(row.entry, (row.unknown_actions or unsure)[0], ports)
            elif not row.drops:
                unsure += [row.nonstandard] * bool(row.nonstandard)
                rivals = drops if unsure else tied.get(row.priority, [])
                if any(
                    d.priority <= row.priority and _match_needed_traffic(row, d) for d in rivals
                ):
                    what = unsure[0] if unsure else "rules of one PRIORITY that disagree"
                    self.unsupported(row.entry, what, ports)


def _rule(row: Row) -> Rule:
    note = f" Community SONiC rejects {row.nonstandard}, but other builds apply it." * bool(
        row.nonstandard
    )
    return Rule(tuple(row.matches), row.drops and not row.unknown_actions, row.entry.at(), note)


def resolve_acls(config: Config, interfaces: Interfaces) -> tuple[Acls, list[Skipped]]:
    reader = _Reader(config, interfaces)
    stages: dict[str, dict[str, list[tuple[Rule, ...]]]] = {"ingress": {}, "egress": {}}
    for table in filter(None, (reader.table(upper_case(e)) for e in config.rows("ACL_TABLE"))):
        reader.report(table)
        kept = [(r.ports, _rule(r)) for r in table.rows if not (r.drops and r.unknown_matches)]
        for port in dict.fromkeys(table.ports):
            rules = tuple(rule for only, rule in kept if only is None or port in only)
            if any(rule.drops for rule in rules):
                stages[table.stage].setdefault(port, []).append(rules)
    ingress, egress = (
        {port: Acl(tuple(tables)) for port, tables in stage.items()} for stage in stages.values()
    )
    return Acls(ingress, egress), reader.skipped
