"""One row of ACL_RULE, as orchagent reads it for a data ACL."""

from __future__ import annotations

import re
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from ipaddress import IPv4Address, IPv4Interface, IPv6Interface

from twin.fabric.parts import acls
from twin.fabric.parts.acls import Match
from twin.sonic.config import Entry, c_number

_ARP, _IP = acls.ARP_REQUEST | acls.ARP_REPLY, acls.IPV4 | acls.IPV6
_IP_TYPES = {
    "ANY": _IP | _ARP,
    "IP": _IP,
    "NON_IP": _ARP,
    "IPV4ANY": acls.IPV4,
    "NON_IPV4": acls.IPV6 | _ARP,
    "IPV6ANY": acls.IPV6,
    "NON_IPV6": acls.IPV4 | _ARP,
    "ARP": _ARP,
    "ARP_REQUEST": acls.ARP_REQUEST,
    "ARP_REPLY": acls.ARP_REPLY,
}
# These only copy or count a packet.
_WATCHING = frozenset(
    """MIRROR_ACTION MIRROR_INGRESS_ACTION MIRROR_EGRESS_ACTION FLOW_OP INT_SESSION COUNTER
    DROP_REPORT_ENABLE TAIL_DROP_REPORT_ENABLE FLOW_SAMPLE_PERCENT REPORT_ALL_PACKETS
    """.split()  # noqa: SIM905
)


def _number(text: str, most: int) -> int:
    number = c_number(text)
    if number is None or number > most:
        raise ValueError(text)
    return number


def _exact(name: str, most: int, text: str) -> Match:
    return Match(name, low=_number(text, most), high=_number(text, most))


def _masked(name: str, text: str) -> Match:
    value, slash, mask = text.partition("/")
    return Match(name, _number(value, 63), _number(mask, 63) if slash else 63)


def _between(name: str, text: str) -> Match:
    low, high = map(int, text.split("-"))
    if not low <= high <= 0xFFFF:
        raise ValueError(text)
    return Match(name, low=low, high=high)


@lru_cache(maxsize=4096)
def _prefix(name: str, text: str) -> Match:
    parsed = (IPv6Interface if name.endswith("6") else IPv4Interface)(text.strip())
    return Match(name, int(parsed.ip), int(parsed.netmask))


_MATCHES: dict[str, Callable[[str], Match]] = {
    "SRC_IP": partial(_prefix, "source"),
    "DST_IP": partial(_prefix, "destination"),
    "SRC_IPV6": partial(_prefix, "source6"),
    "DST_IPV6": partial(_prefix, "destination6"),
    "IP_PROTOCOL": partial(_exact, "protocol", 0xFF),
    "NEXT_HEADER": partial(_exact, "protocol", 0xFF),
    "L4_SRC_PORT": partial(_exact, "source_port", 0xFFFF),
    "L4_DST_PORT": partial(_exact, "port", 0xFFFF),
    "L4_SRC_PORT_RANGE": partial(_between, "source_port"),
    "L4_DST_PORT_RANGE": partial(_between, "port"),
    "DSCP": partial(_masked, "dscp"),
    "TCP_FLAGS": partial(_masked, "tcp_flags"),
    "ETHER_TYPE": partial(_exact, "ether_type", 0xFFFF),
    "IP_TYPE": lambda text: Match("kind", mask=(_IP | _ARP) & ~_IP_TYPES[text.upper()]),
    "ICMP_TYPE": partial(_exact, "icmp_type", 0xFF),
    "ICMP_CODE": partial(_exact, "icmp_code", 0xFF),
    "ICMPV6_TYPE": partial(_exact, "icmpv6_type", 0xFF),
    "ICMPV6_CODE": partial(_exact, "icmpv6_code", 0xFF),
}
_PORT_LISTS = {"IN_PORTS": "ingress", "OUT_PORTS": "egress", "OUT_PORT": "egress"}
_OTHER_MATCHES = re.compile(
    r"(IN|OUT)_PORTS?|VLAN_ID|TC|(TUNNEL|INNER)_\w+|BTH_OPCODE|AETH_SYNDROME|META_DATA|\w+_MASK"
)
MATCH_FIELDS = frozenset({*_MATCHES, *_PORT_LISTS})


class RejectedError(Exception):
    """Why orchagent leaves a row out."""


@dataclass
class Row:
    entry: Entry
    priority: int = 0
    matches: list[Match] = field(default_factory=list)
    ports: frozenset[str] | None = None
    """The only ports on which it matches."""
    drops: bool = False
    watches: bool = False
    unknown_matches: list[str] = field(default_factory=list)
    unknown_actions: list[str] = field(default_factory=list)
    nonstandard: str = ""
    """What only some builds of SONiC accept in it."""


def upper_case(entry: Entry) -> Entry:
    return entry._replace(row={name.upper(): value for name, value in entry.row.items()})


def _action(row: Row, name: str, text: str) -> None:
    if name in _WATCHING:
        row.watches = True
    elif name != "PACKET_ACTION":
        row.unknown_actions.append(name)
    elif text.upper() == "DROP":
        row.drops = True
    elif text.upper() == "ACCEPT":
        row.nonstandard = "PACKET_ACTION ACCEPT in place of FORWARD"
    elif text.upper() not in ("FORWARD", "COPY", "DO_NOT_NAT", "DISABLE_TRIM"):
        row.unknown_actions.append(f"PACKET_ACTION {text.upper().partition(':')[0]}")


def _match(entry: Entry, name: str) -> Match:
    text = entry.text(name)
    with suppress(ValueError, KeyError):
        found = _MATCHES[name](text)
        if f"{name}_MASK" not in entry.row:
            return found
        if "/" not in text:
            return found._replace(mask=int(IPv4Address(entry.text(f"{name}_MASK"))))
    raise RejectedError(f"{name} cannot be {text!r}")


def read_rule(entry: Entry, stage: str, ports: Container[str]) -> Row:
    """`entry` has its fields' names in upper case. Raises RejectedError."""
    row, acts = Row(entry), False
    for name in entry.row:
        text = entry.text(name)
        if name == "PRIORITY":
            if not (text.isascii() and text.strip().isdecimal()):
                raise RejectedError(f"PRIORITY cannot be {text!r}")
            row.priority = int(text[:18])
        elif name in _MATCHES:
            row.matches.append(_match(entry, name))
        elif _PORT_LISTS.get(name) == stage:
            row.ports = frozenset(entry.items(name))
            if wrong := sorted(port for port in row.ports if port not in ports):
                raise RejectedError(f"{name} holds {wrong[0]}, which is not a physical port")
        elif name.endswith("_ACTION") or name in _WATCHING:
            acts = True
            _action(row, name, text)
        elif name in ("DESCRIPTION", "RULE_DESCRIPTION"):
            row.nonstandard = f"the field {name}"
        elif not _OTHER_MATCHES.fullmatch(name):
            # An unknown field could be either an action or a match.
            acts = True
            row.unknown_actions.append(f"the field {name}")
        elif name not in ("SRC_IP_MASK", "DST_IP_MASK") or name[:-5] not in entry.row:
            row.unknown_matches.append(name)
    if not acts:
        raise RejectedError("it has no action")
    if not (row.matches or row.ports or row.unknown_matches or row.unknown_actions or row.watches):
        raise RejectedError("it has nothing to match (write SRC_IP 0.0.0.0/0 for all of IPv4)")
    return row
