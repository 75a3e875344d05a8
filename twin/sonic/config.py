"""A switch's CONFIG_DB, with the look-ups that SONiC's daemons make in it."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from twin.errors import InputError, unknown
from twin.fabric.source import Source
from twin.sonic.release import NEWEST, STAMPS

CURRENT_VERSION = STAMPS[NEWEST]
_WHOLE = re.compile(r"\s*(-?[0-9]{1,18})(\.0+)?\s*")
# SONiC's templates write an unset BGP value as None. In these QoS tables it stalls the switch,
# which the audit reports. Anywhere else it is an error.
_NONE_READ = re.compile("DEVICE_METADATA|BGP_|PORT$|BUFFER_|SCHEDULER|WRED_|.*(TC|PRIORITY)_")
C_NUMBER = r"\s*\+?(?:0[xX][0-9a-fA-F]{1,16}|0[0-7]{0,21}|[1-9][0-9]{0,18})"
Row = Mapping[str, str | list[str]]
Tables = Mapping[str, Mapping[str, Row]]
MutableTables = dict[str, dict[str, dict[str, str | list[str]]]]

# The QoS tables keyed by port, and those keyed by port and queue or priority group.
PORT_TABLES = (
    "PORT_QOS_MAP",
    "BUFFER_PORT_INGRESS_PROFILE_LIST",
    "BUFFER_PORT_EGRESS_PROFILE_LIST",
    "PFC_WD",
)
INDEXED_TABLES = ("QUEUE", "BUFFER_PG", "BUFFER_QUEUE")


def copy_tables(tables: Tables) -> MutableTables:
    return {
        table: {
            key: {name: list(v) if isinstance(v, list) else v for name, v in row.items()}
            for key, row in rows.items()
        }
        for table, rows in tables.items()
    }


def filled(tables: Tables) -> Tables:
    """The tables that have rows. CONFIG_DB cannot hold an empty one."""
    return {name: rows for name, rows in tables.items() if rows}


@lru_cache(maxsize=4096)
def port_number(name: str) -> int:
    digits = re.search(r"\d+$", name)
    return int(digits[0]) if digits else 0


def c_number(text: str) -> int | None:
    """As orchagent's strict parser reads it: 0x11 and 021 are 17, and nothing may follow."""
    if not re.fullmatch(C_NUMBER, text):
        return None
    digits = text.strip().lstrip("+").lower()
    return int(digits, 16 if digits.startswith("0x") else 8 if digits.startswith("0") else 10)


class Entry(NamedTuple):
    """One row, with its file, table and key, so that a bad value can be reported in place."""

    source: str
    table: str
    key: str
    row: Row

    @property
    def where(self) -> str:
        return f"{self.source}: {self.table}|{self.key}"

    def at(self, field: str = "") -> Source:
        return Source(self.table, self.key, field)

    @property
    def parts(self) -> list[str]:
        return self.key.split("|")

    def text(self, name: str, default: str = "") -> str:
        value = self.row.get(name, default)
        return ",".join(value) if isinstance(value, list) else value

    def items(self, name: str) -> list[str]:
        """A list field, written either as a list or with commas."""
        return [item.strip() for item in self.text(name).split(",") if item.strip()]

    def names(self, name: str) -> list[str]:
        """A list of names. SONiC's daemons take a space beside a comma as part of the name."""
        return [item for item in self.text(name).split(",") if item]

    def references(self, name: str) -> list[str]:
        """The rows that a field of REFERENCES names."""
        if name == "profile_list":
            return self.names(name)
        return [text] if (text := self.text(name)) else []

    def number(self, name: str, default: int = 0, low: int = 0, high: int = 2**40) -> int:
        if name not in self.row or (self.row[name] == "None" and _NONE_READ.match(self.table)):
            return default
        return self.whole(self.text(name), name, low, high)

    def whole(self, text: str, name: str, low: int, high: int) -> int:
        found = _WHOLE.fullmatch(text)
        if found and found[2] and self.table not in _FRACTION_READ:
            raise InputError(self.where, f"{name} is {text!r}", f"Write it as {found[1]}.")
        if found and low <= int(found[1]) <= high:
            return int(found[1])
        wanted = f"from {low} to {high}" if high < 2**40 else f"of {low} or more, with no unit"
        raise InputError(self.where, f"{name} is {text!r}", f"Give a whole number {wanted}.")

    def choice(self, name: str, default: str, *others: str) -> str:
        value = self.text(name, default)
        if value != default and value not in others:
            raise unknown(self.where, name, value, (default, *others))
        return value

    def priorities(self, name: str, high: int = 7) -> frozenset[int]:
        return frozenset(self.whole(item, name, 0, high) for item in self.items(name))

    def indexes(self) -> range:
        """The queues or priority groups of a key that ends in `3` or `3-4`."""
        first, dash, last = self.parts[-1].partition("-")
        high = 7 if self.table == "BUFFER_PG" else 63
        start = self.whole(first, "the index in the key", 0, high)
        return range(start, self.whole(last if dash else first, "the last index", start, high) + 1)

    def ports(self) -> list[str]:
        """The ports of a key such as `Ethernet0,Ethernet4|3`, or a chassis's `lc|asic|port|3`."""
        parts = self.parts
        # orchagent takes a space after a comma as part of the name.
        return parts[-2 if len(parts) > 1 else 0].removesuffix(",").split(",")

    @property
    def is_range_of_one(self) -> bool:
        """orchagent refuses a key that ends like `3-3`."""
        first, _, last = self.parts[-1].partition("-")
        return first == last


@dataclass(frozen=True)
class Config:
    """CONFIG_DB: `{table: {key: {field: value}}}`. `source` names it in messages."""

    tables: Tables
    source: str = field(default="config_db.json", compare=False)
    stamp: str | None = field(default=None, compare=False)
    """If the tables were migrated, the VERSIONS stamp that they had before."""
    unmigrated: Tables | None = field(default=None, compare=False, repr=False, kw_only=True)
    """The file's own tables, if migrating them changed more than the stamp."""

    @cached_property
    def unresolved_rows(self) -> dict[tuple[str, str], tuple[str, str] | None]:
        """What `unresolved_reference` has already worked out."""
        return {}

    @cached_property
    def qos(self) -> Qos:
        return Qos(self)

    def rows(self, table: str) -> Iterator[Entry]:
        for key, row in self.tables.get(table, {}).items():
            yield Entry(self.source, table, key, row)

    def has(self, table: str, key: str) -> bool:
        return key in self.tables.get(table, {})

    def entry(self, table: str, key: str) -> Entry:
        """The row, or an empty one, whose fields then take their defaults."""
        return Entry(self.source, table, key, self.tables.get(table, {}).get(key, {}))

    def first(self, table: str) -> Entry:
        return next(self.rows(table), self.entry(table, ""))

    @property
    def metadata(self) -> Entry:
        return self.entry("DEVICE_METADATA", "localhost")

    @property
    def dynamic_buffers(self) -> bool:
        return self.metadata.choice("buffer_model", "traditional", "dynamic") == "dynamic"

    @cached_property
    def lists_lanes(self) -> bool:
        """A PORT table with no lanes at all is a lab's, which is merged over its SKU's."""
        return any("lanes" in port.row for port in self.rows("PORT"))

    def by_port(self, table: str) -> dict[str, Entry]:
        return {port: entry for entry in self.rows(table) for port in entry.ports()}

    def indexed(self, table: str) -> Iterator[Entry]:
        """The rows of QUEUE, BUFFER_PG or BUFFER_QUEUE."""
        for entry in self.rows(table):
            if len(entry.parts) < 2:
                raise InputError(
                    entry.where, "the key has no index", "Write it like Ethernet0|3-4."
                )
            yield entry

    def by_index(self, table: str) -> dict[str, dict[int, Entry]]:
        """The same, as port -> index -> row."""
        found: dict[str, dict[int, Entry]] = {}
        for entry in self.indexed(table):
            for port in entry.ports():
                found.setdefault(port, {}).update(dict.fromkeys(entry.indexes(), entry))
        return found

    def cable(self, port: str) -> str:
        """The port's CABLE_LENGTH as written, or an empty string."""
        return next((e.text(port) for e in self.rows("CABLE_LENGTH") if port in e.row), "")


# table -> field -> the table that the field refers to
REFERENCES = {
    "PORT_QOS_MAP": {
        "dscp_to_tc_map": "DSCP_TO_TC_MAP",
        "dot1p_to_tc_map": "DOT1P_TO_TC_MAP",
        "tc_to_queue_map": "TC_TO_QUEUE_MAP",
        "tc_to_pg_map": "TC_TO_PRIORITY_GROUP_MAP",
        "pfc_to_queue_map": "MAP_PFC_PRIORITY_TO_QUEUE",
        "pfc_to_pg_map": "PFC_PRIORITY_TO_PRIORITY_GROUP_MAP",
        "tc_to_dscp_map": "TC_TO_DSCP_MAP",
        "scheduler": "SCHEDULER",
    },
    "QUEUE": {"scheduler": "SCHEDULER", "wred_profile": "WRED_PROFILE"},
    "BUFFER_PROFILE": {"pool": "BUFFER_POOL"},
    "BUFFER_PG": {"profile": "BUFFER_PROFILE"},
    "BUFFER_QUEUE": {"profile": "BUFFER_PROFILE"},
    "BUFFER_PORT_INGRESS_PROFILE_LIST": {"profile_list": "BUFFER_PROFILE"},
    "BUFFER_PORT_EGRESS_PROFILE_LIST": {"profile_list": "BUFFER_PROFILE"},
}
# The QoS tables that belong to no one port.
SHARED_TABLES = (
    *REFERENCES["PORT_QOS_MAP"].values(),
    "WRED_PROFILE",
    "BUFFER_POOL",
    "BUFFER_PROFILE",
    "DEFAULT_LOSSLESS_BUFFER_PARAMETER",
    "LOSSLESS_TRAFFIC_PATTERN",
)

QOS_TABLES = ("PORT", "CABLE_LENGTH", *PORT_TABLES, *INDEXED_TABLES, *SHARED_TABLES)
# Their daemons read 40.0 as 40, or the front end knows what they do instead. Elsewhere it is an
# error: `ip link` refuses an MTU of 9100.0, and FRR takes 65001.0 for a four-byte AS number.
_FRACTION_READ = frozenset((*QOS_TABLES, "COPP_GROUP", "VRF", "VXLAN_TUNNEL_MAP"))


class Qos:
    """The tables that determine ports and buffers, used as the cache key for parsing them.

    Most switches of a fabric have the same tables, and so share one result.
    """

    def __init__(self, config: Config) -> None:
        tables = {name: config.tables[name] for name in QOS_TABLES if name in config.tables}
        tables["PORT"] = {
            key: {name: value for name, value in row.items() if name != "description"}
            for key, row in tables.get("PORT", {}).items()
        }
        model = config.metadata.text("buffer_model", "traditional")
        tables["DEVICE_METADATA"] = {"localhost": {"buffer_model": model}}
        self.config = Config(tables, config.source)
        self._digest = hashlib.sha256(repr(tables).encode()).digest()

    def __hash__(self) -> int:
        return hash(self._digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Qos) and self._digest == other._digest


def unresolved_reference(config: Config, entry: Entry) -> tuple[str, str] | None:
    """The first reference that does not resolve, as (field, name). SONiC leaves such a row out."""
    fields = REFERENCES.get(entry.table)
    if not fields:
        return None
    # Most rows of a table are alike.
    key = (entry.table, str(entry.row))
    if key not in config.unresolved_rows:
        config.unresolved_rows[key] = _unresolved_reference(config, entry, fields)
    return config.unresolved_rows[key]


def _unresolved_reference(
    config: Config, entry: Entry, fields: Mapping[str, str]
) -> tuple[str, str] | None:
    for name, table in fields.items():
        if entry.table in ("PORT_QOS_MAP", "QUEUE") and entry.row.get(name) == "":
            return name, ""
        for target in entry.references(name):
            if target == "NULL" and entry.table == "BUFFER_PG" and config.dynamic_buffers:
                continue
            if not config.has(table, target) or unresolved_reference(
                config, config.entry(table, target)
            ):
                return name, target
            if entry.table == "BUFFER_PG" and egress_pool(config, target):
                return name, target
            if table == "WRED_PROFILE" and wred_fault(config.entry(table, target)):
                return name, target
    return None


def wred_fault(wred: Entry) -> tuple[str, str, str] | None:
    """Why orchagent makes no such profile, used or not: the field, a clause, and the fix."""
    for colour in ("green", "yellow", "red"):
        if (value := wred.text(flag := f"wred_{colour}_enable", "true")) not in ("true", "false"):
            fix = f'Set {flag} to "true" or "false", in quotes and in lower case.'
            return flag, f"{flag} is {value!r}", fix
        low, high = f"{colour}_min_threshold", f"{colour}_max_threshold"
        # Two green thresholds are checked where they are read.
        if colour == "green" and high in wred.row:
            continue
        least, most = _WHOLE.fullmatch(wred.text(low)), _WHOLE.fullmatch(wred.text(high, "0"))
        if least and most and int(least[1]) > int(most[1]):
            if high not in wred.row:
                return low, f"{high} is missing, and so 0", f"Set {high} to {low} or more."
            return low, f"{low} is above {high}", f"Set {low} to {high} or less."
    return None


def egress_pool(config: Config, profile: str) -> Entry | None:
    """The profile's pool, if it is for egress only. No priority group can then use the profile."""
    pool = config.entry("BUFFER_POOL", config.entry("BUFFER_PROFILE", profile).text("pool"))
    return pool if pool.text("type") == "egress" else None
