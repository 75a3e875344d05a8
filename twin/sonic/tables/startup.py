"""The rows that keep a switch from finishing its start-up.

orchagent programs no route, neighbour, ACL or QoS until every port of PORT exists and has had each
of its BUFFER_PG and BUFFER_QUEUE rows applied, whether or not the port is cabled or up.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

from twin.fabric.source import Skipped, Source
from twin.sonic.config import C_NUMBER, Config, Entry, Qos, c_number
from twin.sonic.tables.fatal_rows import fatal_rows
from twin.sonic.tables.lossless_pg import formula_metres
from twin.sonic.tables.ports import QUEUES
from twin.sonic.tables.references import why_range_refused, why_unresolved

_BINDINGS = ("BUFFER_PG", "BUFFER_QUEUE")
_NUMBER = C_NUMBER, "a whole number, with no decimal point, space or leading zero"
_NUMBERS = f"{C_NUMBER}(?:,{C_NUMBER})*,?"
_GIGABITS = (1, 5, 10, 20, 25, 40, 50, 100, 200, 400, 800, 1600, 3200)
_SPEEDS = frozenset((10, 100, 2500, *(1000 * each for each in _GIGABITS)))
_MEDIA = "(?:none|[cskl]r[48]?|[csk]r2|caui4?|x?gmii|[sx]fi|xl?aui)"
_ON_OFF = "on|off", "on or off"
# field -> the values that orchagent can parse, and how to say that
_PORT_VALUES = {
    "speed": (C_NUMBER, "a whole number of Mb/s, such as 100000"),
    "lanes": (_NUMBERS, "numbers with commas between them"),
    "index": _NUMBER,
    "mtu": _NUMBER,
    "alias": (".+", "a name"),
    "fec": ("rs|fc|none|auto", "rs, fc, none or auto"),
    "autoneg": _ON_OFF,
    "link_training": _ON_OFF,
    "pfc_asym": _ON_OFF,
    "adv_speeds": (f"(?i:all)|{_NUMBERS}", "all, or Mb/s such as 40000,100000"),
    "interface_type": (f"(?i:{_MEDIA})", "a type such as CR4, SR4 or none"),
    "adv_interface_types": (f"(?i:all|{_MEDIA}(?:,{_MEDIA})*)", "all, or types such as CR4,KR4"),
    "tpid": ("0x[0-9a-fA-F]{1,4}", "a hexadecimal number such as 0x8100"),
    "learn_mode": (
        "drop|disable|hardware|cpu_trap|cpu_log|notification",
        "a mode such as hardware",
    ),
    "role": ("Ext|Int|Inb|Rec|Dpc", "Ext, Int, Inb, Rec or Dpc"),
}


def _left_to_the_sku(port: Entry) -> bool:
    return not port.row.keys() - {"admin_status"}


def _unparsed(port: Entry) -> Iterator[Skipped]:
    for name, value in port.row.items():
        if name in _PORT_VALUES:
            pattern, wanted = _PORT_VALUES[name]
            text = value if isinstance(value, str) else ",".join(value)
            if not re.fullmatch(pattern, text):
                message = f"{name} is {text!r}, which orchagent cannot parse, so it makes no port."
                yield Skipped(port.at(name), "rejected", message, f"Set {name} to {wanted}.")


def _ports(config: Config) -> Iterator[Skipped]:
    ports = [port for port in config.rows("PORT") if not _left_to_the_sku(port)]
    stated = {name for port in ports for name in port.row} if config.lists_lanes else set()
    fix = "Copy the port's {} from the SKU's port_config.ini or platform.json."
    owners: dict[frozenset[str], str] = {}
    for port in ports:
        yield from _unparsed(port)
        for name in (n for n in ("lanes", "speed") if n in stated and n not in port.row):
            message = f"The row has no {name}, so orchagent makes no port."
            yield Skipped(port.at(name), "rejected", message, fix.format(name))
        # Some of SONiC's own SKUs give one lane to two ports, so only equal lists clash.
        lanes = frozenset(port.items("lanes"))
        if lanes and (other := owners.setdefault(lanes, port.key)) != port.key:
            message = f"It has the lanes of {other}, so the two names are one port of the chip."
            yield Skipped(port.at("lanes"), "rejected", message, fix.format("lanes"))


def _pool(config: Config, pool: Entry) -> Skipped | None:
    # Only buffermgrd's dynamic model works a size out.
    for name in ("type", "mode") if config.dynamic_buffers else ("type", "size"):
        if name not in pool.row:
            message = f"The pool has no {name}, so it is not made."
            return Skipped(pool.at(name), "rejected", message, f"Give it a {name}.")
    if (mode := pool.row.get("mode", "dynamic")) not in ("static", "dynamic"):
        message = f"mode is {mode!r}, so the pool is not made."
        return Skipped(pool.at("mode"), "rejected", message, "Set mode to static or dynamic.")
    return None


def _profile(config: Config, profile: Entry, pool: Entry) -> Skipped | None:
    def refused(field: str, reason: str, fix: str) -> Skipped:
        return Skipped(profile.at(field), "rejected", f"{reason}, so the profile is not made.", fix)

    thresholds, mode = profile.row.keys() & {"dynamic_th", "static_th"}, pool.row.get("mode")
    if config.dynamic_buffers:
        if wrong := thresholds - {f"{mode}_th"}:
            reason = f"It has {min(wrong)}, but the mode of {pool.key} is {mode}"
            return refused(min(wrong), reason, f"Give it {mode}_th instead.")
        if profile.text("headroom_type") == "dynamic":
            return None
    if "size" not in profile.row:
        return refused("size", "It has no size", "Give it a size, which may be 0.")
    if not thresholds:
        return refused("", "It has neither dynamic_th nor static_th", "Give it one of them.")
    return None


def _binding(config: Config, row: Entry) -> Skipped | None:
    """Why the profile that this row names cannot be bound."""
    name, fix = row.text("profile"), "Name a BUFFER_PROFILE row in `profile`, or remove this row."
    if not name:
        return Skipped(row.at("profile"), "rejected", "The row names no profile.", fix)
    if config.dynamic_buffers and row.table == "BUFFER_PG" and len(row.row) > 1:
        extra = min(row.row.keys() - {"profile"})
        message = f"The dynamic buffer model refuses a row that has the field {extra}."
        return Skipped(row.at(extra), "rejected", message, f"Remove {extra}.")
    if (found := why_unresolved(config, row)) or name == "NULL":
        return found
    profile = config.entry("BUFFER_PROFILE", name)
    pool = config.entry("BUFFER_POOL", profile.text("pool"))
    if row.table == "BUFFER_PG" and profile.row.get("packet_discard_action") == "trim":
        message = f"{name} trims packets, which orchagent allows only on queues."
        return Skipped(row.at("profile"), "rejected", message, "Bind a profile that drops.")
    if row.table == "BUFFER_QUEUE" and config.dynamic_buffers and pool.text("type") == "ingress":
        message = f"{name} is in an ingress pool, so no queue can be bound to it."
        return Skipped(row.at("profile"), "rejected", message, "Bind a profile of an egress pool.")
    return _pool(config, pool) or _profile(config, profile, pool)


def _key(config: Config, row: Entry) -> Skipped | None:
    if refused := why_range_refused(row):
        return refused
    names = row.ports()
    if len(names) > 1 and config.dynamic_buffers:
        message = "The dynamic buffer model applies a list of ports one by one, never as this row."
        return Skipped(row.at(), "rejected", message, "Write one row for each port.")
    missing = [name for name in names if not config.has("PORT", name)]
    if missing and config.lists_lanes:
        message = f"PORT has no {missing[0]!r}, so the row is refused for its other ports too."
        return Skipped(row.at(), "unresolved", message, "Take that name out of the key.")
    return None


def _is_computed(config: Config, row: Entry) -> bool:
    kind = config.entry("BUFFER_PROFILE", name := row.text("profile")).text("headroom_type")
    return config.dynamic_buffers and (name == "NULL" or kind == "dynamic")


def _without_cable(config: Config, row: Entry) -> Skipped | None:
    """The dynamic model works out no headroom for a port that is up until it knows the length."""
    port = config.entry("PORT", row.parts[0])
    if not _is_computed(config, row) or port.text("admin_status") != "up":
        return None
    cable, source = config.cable(port.key), config.entry("CABLE_LENGTH", port.key).at()
    if formula_metres(cable) is not None:
        return None
    if cable:
        message = f"The dynamic buffer model cannot read the length {cable!r}, and orchagent exits."
        return Skipped(source, "rejected", message, "Write it in metres, such as 5m.")
    message = "The port has no cable length, so its lossless priority group is never applied."
    return Skipped(source, "unresolved", message, "Give the port a length in CABLE_LENGTH.")


def _unused_too(config: Config) -> Iterator[Skipped | None]:
    """The chip refuses an incomplete pool or profile, used or not, and orchagent then exits."""
    if config.dynamic_buffers:
        return
    pools = {pool.key: pool for pool in config.rows("BUFFER_POOL")}
    for pool in pools.values():
        yield _pool(config, pool) if not pool.row.keys() >= {"type", "size"} else None
    for profile in config.rows("BUFFER_PROFILE"):
        if (own := pools.get(profile.text("pool"))) and not _pool(config, own):
            yield _profile(config, profile, own)


def _dynamic_parameters(config: Config) -> Iterator[Skipped]:
    """What the dynamic model needs before it applies buffer rows."""
    rows = [row for table in _BINDINGS for row in _awaited(config, table)]
    if not config.dynamic_buffers or not rows:
        return
    if not config.first(table := "DEFAULT_LOSSLESS_BUFFER_PARAMETER").text("default_dynamic_th"):
        message = "The dynamic buffer model applies no buffer row until it has default_dynamic_th."
        fix = "Add the row AZURE, with default_dynamic_th 0."
        yield Skipped(Source(table, "AZURE", "default_dynamic_th"), "unresolved", message, fix)
    computed = any(_is_computed(config, row) for row in rows)
    if computed and not config.tables.get(table := "LOSSLESS_TRAFFIC_PATTERN"):
        message = "The dynamic buffer model cannot work headroom out without this table."
        fix = "Add the row AZURE, with mtu 1024 and small_packet_percentage 100."
        yield Skipped(Source(table, "AZURE"), "unresolved", message, fix)


def _awaited(config: Config, table: str) -> Iterator[Entry]:
    """The rows that a port waits for. Those for ports that PORT lacks hold nothing back."""
    for row in config.rows(table):
        if len(row.parts) == 2 and any(config.has("PORT", p) for p in row.parts[0].split(",")):
            yield row


@lru_cache(maxsize=64)
def stalls(part: Qos) -> tuple[Skipped, ...]:
    """Each setting that orchagent would wait for without end, or exit on."""
    config = part.config
    found: list[Skipped | None] = list(_ports(config))
    found += (*fatal_rows(config), *_unused_too(config), *_dynamic_parameters(config))
    faults = [
        (row, _key(config, row) or _binding(config, row) or _without_cable(config, row))
        for table in _BINDINGS
        for row in _awaited(config, table)
    ]
    # orchagent ticks rows off by key alone, so either table's row will do for both.
    applied = {row.key for row, fault in faults if not fault}
    # A fault of another kind is still reported, because the model does not leave its row out.
    found += (
        fault
        for row, fault in faults
        if not (row.key in applied and fault and fault.why == "unresolved")
    )
    return tuple(dict.fromkeys(filter(None, found)))


@lru_cache(maxsize=64)
def possible_stalls(part: Qos) -> tuple[Skipped, ...]:
    """The settings that stall a switch or not, depending on what its files do not show."""
    config = part.config
    found = [
        Skipped(row.at(), "unsupported", f"queues above {QUEUES - 1}, which a chip may not have")
        for row in _awaited(config, "BUFFER_QUEUE")
        if row.indexes()[-1] >= QUEUES
    ]
    found += (
        Skipped(port.at(), "unsupported", "a port whose lanes and speed are left to its SKU")
        for port in config.rows("PORT")
        if _left_to_the_sku(port) and config.lists_lanes
    )
    found += (
        Skipped(port.at("speed"), "unsupported", f"{speed} Mb/s, which is no speed of Ethernet")
        for port in config.rows("PORT")
        if (speed := c_number(port.text("speed"))) and speed not in _SPEEDS
    )
    # On 202411, buffermgrd handed such a profile on with no size, and orchagent exited.
    found += (
        Skipped(row.at("headroom_type"), "unsupported", "a profile that can end orchagent at boot")
        for row in config.rows("BUFFER_PROFILE")
        if config.dynamic_buffers
        and row.text("headroom_type") == "dynamic"
        and "size" not in row.row
    )
    found += (
        Skipped(row.at(name), "unsupported", "a buffer value of None, which can end orchagent")
        for table in ("BUFFER_POOL", "BUFFER_PROFILE")
        for row in config.rows(table)
        for name, value in row.row.items()
        if config.dynamic_buffers and value == "None"
    )
    return tuple(found)
