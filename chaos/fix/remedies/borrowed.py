"""The value that like ports, or like switches, have where this one differs from them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, cast

from chaos.fix.remedies.case import LIKE_SIZES, Case, Changes, Remedy
from twin.fabric.finding import Finding
from twin.fabric.model import Endpoint, Fabric
from twin.sonic.config import INDEXED_TABLES, PORT_TABLES, REFERENCES, SHARED_TABLES, Row

_BY_PORT = (*PORT_TABLES, *INDEXED_TABLES)
# The others, such as `lanes`, belong to the one port.
_LINK_FIELDS = ("speed", "fec", "mtu", "autoneg", "adv_speeds", "link_training", "pfc_asym")
_MOST_PEERS, _MOST_TRIED, _MOST_FIELDS = 16, 8, 8
_Rows = dict[tuple[str, str], Row]


def _kind(fabric: Fabric, end: Endpoint, *, link: bool) -> object:
    """Ports of one kind want the same settings. With `link`, the speed may be what is wrong."""
    switch, port = fabric.switches[end.node], fabric.port(end)
    facing = fabric.peer(end) in fabric.nic_at if end in fabric.link_at else None
    return switch.chip, switch.labels.sku, facing, link or (port.speed, port.cable)


class _PortRows(NamedTuple):
    rows: _Rows
    """By table, and by what follows the port's name in the key."""
    text: str
    kind: object
    faulty: bool


def _text(rows: _Rows) -> str:
    return repr(sorted((place, sorted(row.items())) for place, row in rows.items()))


def _commonest(values: list[tuple[str, _Rows]]) -> _Rows | None:
    counts = Counter(text for text, _ in values)
    return max(values, key=lambda pair: counts[pair[0]], default=("", None))[1]


def _by_port(case: Case, device: str, *, link: bool) -> dict[str, _PortRows]:
    """Each port's link settings, or else its QoS rows."""
    if (device, link) not in case.made:
        found: dict[str, _Rows] = {port: {} for port in case.fabric.switches[device].ports}
        for table in ("PORT",) if link else _BY_PORT:
            for key, row in case.config(device).tables.get(table, {}).items():
                port, bar, index = key.partition("|")
                own = {f: row[f] for f in _LINK_FIELDS if f in row} if link else row
                found.get(port, {})[table, bar + index] = own
        case.made[device, link] = {
            port: _PortRows(
                rows,
                _text(rows),
                _kind(case.fabric, Endpoint(device, port), link=link),
                any((device, table, port + index) in case.faulty for table, index in rows),
            )
            for port, rows in found.items()
        }
    return cast("dict[str, _PortRows]", case.made[device, link])


def _differences(own: _Rows, usual: _Rows, prefix: str = "") -> Iterator[Changes]:
    """For each table, each field alone, then each row, and then all its rows together."""
    for table in dict.fromkeys(table for table, _ in (*usual, *own)):
        whole: Changes = {}
        for place in dict.fromkeys(place for place in (*usual, *own) if place[0] == table):
            old, new, key = own.get(place), usual.get(place), (table, prefix + place[1])
            if old is None or new is None:
                whole[key] = new and dict(new)
                continue
            fields: Changes = {
                (*key, f): new.get(f) for f in {**new, **old} if old.get(f) != new.get(f)
            }
            if len(fields) <= _MOST_FIELDS:
                yield from ({keys: value} for keys, value in fields.items())
                whole |= fields
        if len(whole) > 1 or any(len(keys) == 2 for keys in whole):
            yield whole


def _peers(case: Case, device: str) -> list[str]:
    """Switches of the same hardware, with those of the same role first."""
    own, switches = case.fabric.switches[device], case.fabric.switches.values()
    alike = (
        s for s in switches if s is not own and (s.chip, s.labels.sku) == (own.chip, own.labels.sku)
    )
    return [s.name for s in sorted(alike, key=lambda s: s.role != own.role)][:_MOST_PEERS]


def _of_port(case: Case, finding: Finding, port: str) -> Iterator[Changes]:
    link = finding.table == "PORT"
    own = _by_port(case, finding.device, link=link)[port]
    for devices in ([finding.device], _peers(case, finding.device)):
        others = (each for name in devices for each in _by_port(case, name, link=link).values())
        alike = (
            o for o in others if o is not own and o.kind == own.kind and o.rows and not o.faulty
        )
        usual = _commonest([(other.text, other.rows) for other in alike])
        if usual and usual != own.rows:
            found = _differences(own.rows, usual, port)
            yield from sorted(found, key=lambda changes: next(iter(changes))[0] != finding.table)
            return


def _of_switch(case: Case, finding: Finding) -> Iterator[Changes]:
    def rows(device: str) -> _Rows:
        tables = case.config(device).tables
        found = {(t, key): row for t in SHARED_TABLES for key, row in tables.get(t, {}).items()}
        return found | {("PFC_WD", "GLOBAL"): tables.get("PFC_WD", {}).get("GLOBAL", {})}

    own, faulty = rows(finding.device), {place[:2] for place in case.faulty}
    peers = [rows(p) for p in _peers(case, finding.device) if (p, finding.table) not in faulty]
    for place in sorted(own, key=lambda place: place != (finding.table, finding.key)):
        theirs = ({place: rows[place]} for rows in peers if place in rows)
        if usual := _commonest([(_text(each), each) for each in theirs]):
            yield from _differences({place: own[place]}, usual)


def _ports_of(case: Case, finding: Finding) -> list[str]:
    """The port whose row a finding names, or the ports that refer to that row."""
    config, ports = case.config(finding.device), case.fabric.switches[finding.device].ports
    if (port := finding.key.partition("|")[0]) in ports:
        return [port]
    users = {
        entry.parts[0]: None
        for table in _BY_PORT
        for field, target in REFERENCES.get(table, {}).items()
        for entry in config.rows(table)
        if target == finding.table and entry.text(field) == finding.key and entry.parts[0] in ports
    }
    return list(users)


def _clause(changes: Changes, whose: str) -> str:
    (table, _, *field), *others = changes
    return f"copied {table if others or not field else field[0]} from {whose}"


def remedies(case: Case, finding: Finding) -> Iterator[Remedy]:
    table = finding.table
    if table not in ("PORT", "CABLE_LENGTH", *_BY_PORT, *SHARED_TABLES) or finding.rule == "no-qos":
        return
    ports = _ports_of(case, finding)
    by_port = ((own, "like ports") for port in ports for own in _of_port(case, finding, port))
    by_switch = ((own, "a like switch") for own in _of_switch(case, finding) if table != "PORT")
    for found in (by_switch, by_port) if table in SHARED_TABLES else (by_port, by_switch):
        for changes, whose in islice(found, _MOST_TRIED):
            sizes = any(keys[0] in ("BUFFER_POOL", "BUFFER_PROFILE") for keys in changes)
            yield case.remedy(finding, _clause(changes, whose), changes, [LIKE_SIZES] * sizes)
