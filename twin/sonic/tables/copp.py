"""CoPP: the limit on logins, and changes that keep a protocol's packets from the CPU."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from twin.fabric.parts.management import USUAL_CPU_RATE, Policer
from twin.fabric.source import Affects, Skipped, Source
from twin.sonic.config import Config, Entry, Row

_LOGIN_GROUP = "queue1_group1"
_TO_CPU = ("trap", "copy", "log")


def _group(rate: int, **more: str) -> Row:
    return {"cir": str(rate), "cbs": str(rate), "red_action": "drop", **more}


# SONiC's own rows, which CONFIG_DB's override field by field.
_STOCK: dict[str, dict[str, Row]] = {
    "COPP_GROUP": {
        "default": _group(600),
        _LOGIN_GROUP: _group(USUAL_CPU_RATE),
        "queue1_group2": _group(600),
        "queue1_group3": _group(200),
        "queue2_group1": _group(1000, genetlink_name="psample"),
        "queue4_group1": _group(6000),
        "queue4_group2": _group(600),
        "queue4_group3": _group(100),
    },
    "COPP_TRAP": {
        "bgp": {"trap_ids": "bgp,bgpv6", "trap_group": "queue4_group1"},
        "lldp": {"trap_ids": "lldp", "trap_group": "queue4_group3"},
        **{
            key: {"trap_ids": ids, "trap_group": group, "always_enabled": "true"}
            for key, ids, group in (
                ("lacp", "lacp", "queue4_group1"),
                ("arp", "arp_req,arp_resp,neigh_discovery", "queue4_group2"),
                ("ip2me", "ip2me", _LOGIN_GROUP),
            )
        },
    },
}


class _Protocol(NamedTuple):
    protocol: str
    trap: str
    """The stock row that traps it, if any."""
    ids: tuple[str, ...]
    rate: int
    """The fewest packets a second that a SONiC release has given it."""
    affects: Affects = "forwarding"


_NEEDS = (
    _Protocol("BGP", "bgp", ("bgp", "bgpv6"), 600),
    _Protocol("ARP", "arp", ("arp_req", "arp_resp", "neigh_discovery"), 600),
    _Protocol("LACP", "lacp", ("lacp",), 600),
    _Protocol("LLDP", "lldp", ("lldp",), 100),
    # The rate of this one is modelled.
    _Protocol("traffic to the switch", "ip2me", ("ip2me",), 0, "forwarding and login"),
    _Protocol("SSH", "", ("ssh",), USUAL_CPU_RATE, "login"),
)


def _merged(config: Config, table: str, key: str) -> Entry:
    """An empty row in CONFIG_DB removes SONiC's own."""
    own = config.entry(table, key)
    removed = config.has(table, key) and not own.row
    return own if removed else own._replace(row={**_STOCK[table].get(key, {}), **own.row})


def _traps(config: Config, trap_id: str) -> list[Entry]:
    keys = dict.fromkeys((*config.tables.get("COPP_TRAP", ()), *_STOCK["COPP_TRAP"]))
    rows = (_merged(config, "COPP_TRAP", key) for key in keys)
    return [row for row in rows if trap_id in row.names("trap_ids")]


def policer(config: Config) -> Policer:
    """The limit on traffic to the switch's own addresses."""
    name = next((trap.text("trap_group") for trap in _traps(config, "ip2me")), _LOGIN_GROUP)
    group = _merged(config, "COPP_GROUP", name)
    rate = group.number("cir") if group.text("red_action") == "drop" else 0
    return Policer(
        rate or None, group.number("cbs"), group.text("meter_type") == "bytes", group.at()
    )


def _starving(group: Entry, rate: int) -> Iterator[str]:
    """The fields of a group that hold back what it traps."""
    if group.text("trap_action", "trap") not in _TO_CPU:
        yield "trap_action"
    if group.text("genetlink_name"):
        yield "genetlink_name"
    colours = ("green_action", "yellow_action")
    yield from (
        name for name in colours if group.text(name, "forward") not in ("forward", *_TO_CPU)
    )
    if group.text("red_action", "forward") != "forward":
        yield from (
            name for name in ("cir", "cbs", "pir", "pbs") if group.number(name, rate) < rate
        )
        if rate and group.text("meter_type") == "bytes":
            yield "meter_type"


def _changes(config: Config, need: _Protocol, trap_id: str) -> Iterator[Source]:
    traps = _traps(config, trap_id)
    if need.trap and not traps:
        own = config.entry("COPP_TRAP", need.trap)
        yield own.at("trap_ids" if own.row else "")
    for trap in traps:
        # Otherwise a trap is installed only while the container of its name runs.
        if trap.text("always_enabled") != "true" and trap.key not in ("bgp", "lldp"):
            yield trap.at("always_enabled")
        group = _merged(config, "COPP_GROUP", trap.text("trap_group"))
        written = config.entry("COPP_GROUP", group.key).row
        if not group.row:
            yield group.at() if config.has("COPP_GROUP", group.key) else trap.at("trap_group")
        for name in _starving(group, need.rate):
            yield group.at(name) if name in written else trap.at("trap_group")


def skipped(config: Config) -> Iterator[Skipped]:
    if not any(config.tables.get(table) for table in _STOCK):
        return
    for need in _NEEDS:
        if need.trap != "lacp" or config.tables.get("PORTCHANNEL_MEMBER"):
            for source in dict.fromkeys(s for i in need.ids for s in _changes(config, need, i)):
                message = f"CoPP that holds back {need.protocol}"
                yield Skipped(source, "unsupported", message, affects=need.affects)
