"""Data ACLs that drop RoCE, and who can log in."""

from __future__ import annotations

import re
from collections.abc import Iterator
from ipaddress import IPv4Interface

from chaos.fix.remedies.case import Case, Changes, Remedy
from twin.fabric.access import accesses
from twin.fabric.finding import Finding
from twin.fabric.parts.acls import ROCE_PORT, UDP
from twin.fabric.rules import RULES
from twin.sonic.config import Config

_Found = Iterator[tuple[str, Changes]]
_HIGHEST = 999_999
_ODD_MATCHES = ("TCP_FLAGS", "IN_PORTS")
# The fields of a rule that say whose packets it matches, and those that say of what kind.
_WHOSE = re.compile("_IP|_MAC|(IN|OUT)_PORT|VLAN|VNI", re.I)
_KIND = re.compile("L4_|IP_PROTOCOL|DSCP", re.I)


def is_login(finding: Finding) -> bool:
    return finding.rule in RULES and RULES[finding.rule].family in ("management", "login")


def _priorities(config: Config, table: str) -> set[int]:
    texts = (e.text("PRIORITY") for e in config.rows("ACL_RULE") if e.parts[0] == table)
    return {int(text) for text in texts if text.isdecimal()}


def _new_rule(config: Config, table: str, name: str, above: int, row: dict[str, object]) -> Changes:
    """A rule with the first free priority over `above`, and a name that no rule has."""
    taken = _priorities(config, table)
    priority = next((n for n in range(above + 1, _HIGHEST + 1) if n not in taken), above)
    keys = (f"{table}|{name}{n or ''}" for n in range(len(config.tables.get("ACL_RULE", ())) + 1))
    key = next(key for key in keys if not config.has("ACL_RULE", key))
    return {("ACL_RULE", key): {"PRIORITY": str(priority), **row}}


def _let_roce_through(case: Case, finding: Finding) -> _Found:
    """A table that sorts by address, or drops all else, keeps hosts apart on purpose."""
    config = case.config(finding.device)
    rule = config.entry(finding.table, finding.key)
    table = [e for e in config.rows("ACL_RULE") if e.parts[0] == rule.parts[0]]
    stopping = (e for e in table if e.text("PACKET_ACTION").upper() != "FORWARD")
    by_kind = all(any(map(_KIND.match, e.row)) for e in stopping)
    by_address = any(_WHOSE.search(f) and e.text(f) != "0.0.0.0/0" for e in table for f in e.row)
    if rule.text("PRIORITY").isdecimal() and by_kind and not by_address:
        row: dict[str, object] = {"PACKET_ACTION": "FORWARD", "IP_PROTOCOL": str(UDP)}
        row["L4_DST_PORT"] = str(ROCE_PORT)
        changes = _new_rule(config, rule.parts[0], "ROCE", rule.number("PRIORITY"), row)
        yield f"added a rule above it that forwards UDP port {ROCE_PORT}", changes


def _accepting(config: Config, service: str, sources: str) -> Changes:
    own = (e for e in config.rows("ACL_TABLE") if e.text("type") == "CTRLPLANE")
    table = next((e.key for e in own if service in e.items("services")), "")
    changes: Changes = {}
    if not table and not config.has("ACL_TABLE", table := f"{service}_ONLY"):
        changes["ACL_TABLE", table] = {
            "type": "CTRLPLANE",
            "stage": "ingress",
            "services": [service],
        }
    above = max(_priorities(config, table), default=9998)
    row: dict[str, object] = {"PACKET_ACTION": "ACCEPT", "SRC_IP": sources}
    return {**changes, **_new_rule(config, table, "MANAGEMENT", above, row)}


def _logins(case: Case, finding: Finding) -> _Found:
    fabric, config = case.fabric, case.config(finding.device)
    switch, row, jump = (
        fabric.switches[finding.device],
        config.entry(finding.table, finding.key),
        fabric.oobm_jump,
    )
    if finding.rule == "locked-out":
        for field in (field for field in _ODD_MATCHES if field in row.row):
            yield f"removed {field}", {row.at(field): None}
        for way in accesses(fabric, switch)[:1]:
            for service in ("SSH", "SNMP"):
                if switch.management.firewall.refusal(way, service):
                    changes = _accepting(config, service, f"{way.source}/32")
                    yield f"accepted {service} from the jump host", changes
    elif finding.rule == "management-exposed" and jump:
        both = [_accepting(config, service, str(jump.network)) for service in ("SSH", "SNMP")]
        yield "accepted SSH and SNMP from the management network alone", {**both[0], **both[1]}
    elif finding.table == "MGMT_PORT":
        yield "brought eth0 up", {row.at("admin_status"): "up"}
    elif finding.table == "MGMT_INTERFACE" and jump and row.row:
        if planned := case.context.topology.nodes[switch.name].mgmt_ipv4:
            key = f"eth0|{IPv4Interface((planned, jump.network.prefixlen))}"
            changes = {(row.table, row.key): None, (row.table, key): dict(row.row)}
            yield "gave eth0 the address that the topology has for it", changes
    elif finding.rule == "vrf-lockout" and finding.table.endswith("_SERVER"):
        yield "put the server in the management VRF", {row.at("vrf"): "mgmt"}
    elif finding.rule == "aaa-in-band":
        eth0 = next((e for e in config.rows("MGMT_INTERFACE") if "." in e.key), None)
        if eth0:
            routes = [*eth0.items("forced_mgmt_routes"), f"{finding.key}/32"]
            yield "routed the server by eth0", {eth0.at("forced_mgmt_routes"): routes}


def remedies(case: Case, finding: Finding) -> Iterator[Remedy]:
    notes, jump = [], case.fabric.oobm_jump
    if finding.rule == "acl-drop":
        notes = [f"{finding.device} {finding.table}|{finding.key} was not meant to stop RoCE"]
    elif finding.rule == "management-exposed" and jump:
        notes = [
            f"operators log in only from {jump.network}, and no other service needs a rule: the "
            "first control-plane rule closes whatever no rule accepts"
        ]
    if is_login(finding) or finding.rule == "acl-drop":
        kind = _logins if is_login(finding) else _let_roce_through
        yield from (case.remedy(finding, how, own, notes) for how, own in kind(case, finding))
