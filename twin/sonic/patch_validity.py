"""The faults for which SONiC's YANG models reject a whole config, as far as the twin knows them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from twin.errors import InputError
from twin.sonic.config import INDEXED_TABLES, PORT_TABLES, REFERENCES, Config, Entry, Tables
from twin.sonic.config_db import pointer

_COLOURS = ("green", "yellow", "red")
_RANGES = {
    "BUFFER_PROFILE": {"dynamic_th": (-8, 7)}
    | dict.fromkeys(("size", "xon", "xoff", "xon_offset", "static_th"), (0, 2**40)),
    "PFC_WD": {"detection_time": (100, 5000), "restoration_time": (100, 60000)},
    "PORT": {"mtu": (68, 9216)},
    "SCHEDULER": {"weight": (1, 100)},
    "WRED_PROFILE": {f"{colour}_drop_probability": (0, 100) for colour in _COLOURS},
}
_BY_PORT = (*INDEXED_TABLES, *PORT_TABLES)


class Invalid(NamedTuple):
    where: str
    problem: str
    path: str
    """What `--ignore-path` must name to excuse it."""


def invalid(tables: Tables, release: str | None) -> Iterator[Invalid]:
    config = Config(tables, "CONFIG_DB")
    for table in dict.fromkeys((*REFERENCES, *_BY_PORT, *_RANGES, "DEVICE_METADATA")):
        for entry in config.rows(table):
            for field, problem in _problems(config, entry, release):
                # No other row refers to a port's own, so all of it can be left out.
                path = pointer(table, entry.key, *[field] * (table not in _BY_PORT))
                yield Invalid(f"{table}|{entry.key}", problem, path)


def excuses(tables: Tables, release: str | None) -> tuple[str, ...]:
    """The paths to ignore, so that the faults of these tables block no patch."""
    # A profile is not valid without its pool, so ignoring that would not help.
    paths = (fault.path for fault in invalid(tables, release))
    return tuple(dict.fromkeys(path for path in paths if not path.endswith("/pool")))


def _or_zero(entry: Entry, field: str) -> int:
    try:
        return entry.number(field)
    except InputError:
        return 0


def _ranges(config: Config, entry: Entry, release: str | None) -> dict[str, tuple[int, int]]:
    """Some fields may be no less than another."""
    ranges = dict(_RANGES.get(entry.table, {}))
    if entry.table == "PFC_WD":
        poll = _or_zero(config.entry("PFC_WD", "GLOBAL"), "POLL_INTERVAL")
        ranges = {field: (max(low, poll), high) for field, (low, high) in ranges.items()}
        ranges["POLL_INTERVAL"] = (100, 3000 if release and release < "202511" else 1000)
    for colour in _COLOURS if entry.table == "WRED_PROFILE" else ():
        ranges[f"{colour}_max_threshold"] = (_or_zero(entry, f"{colour}_min_threshold"), 2**40)
    return ranges


def _problems(config: Config, entry: Entry, release: str | None) -> Iterator[tuple[str, str]]:
    if entry.table in _BY_PORT:
        if "," in entry.key:
            yield "", "SONiC's YANG models reject comma lists as keys"
        for port in entry.ports():
            if not config.has("PORT", port) and port not in ("global", "GLOBAL", "CPU"):
                yield "", f"the port {port} does not exist"
    for field, table in REFERENCES.get(entry.table, {}).items():
        for name in entry.references(field):
            if not config.has(table, name) and (entry.table, name) != ("BUFFER_PG", "NULL"):
                yield field, f"its {field} {name} does not exist"
    for field, (low, high) in _ranges(config, entry, release).items():
        try:
            entry.number(field, low, low, high)
        except InputError:
            wanted = f"from {low} to {high}" if high < 2**40 else f"{low} or more"
            yield field, f"{field} is {entry.text(field)!r}, and must be {wanted}"
    if entry.table == "DEVICE_METADATA" and entry.text("switch_type") == "switch":
        yield "switch_type", "no release's YANG models have the switch_type `switch`"
