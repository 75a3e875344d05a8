"""Giving SONiC-VS the ports of a production switch.

The image has its own SKU, with 32 ports of 40G. This rewrites that SKU's files to list the switch's
ports, so that the ports keep their names and the configuration changes very little.
"""

from __future__ import annotations

import zlib
from dataclasses import dataclass

from twin.errors import InputError
from twin.fabric.switch import Switch
from twin.sonic.config import MutableTables, copy_tables
from twin.sonic.switch import config_of

PLATFORM, HWSKU = "x86_64-kvm_x86_64-r0", "Force10-S6000"
FOLDER = f"usr/share/sonic/device/{PLATFORM}/{HWSKU}"
_LANE_COUNTS = (1, 2, 4, 8)
"""The numbers of lanes per port that the virtual switch's lanemap.ini accepts."""


def interfaces(switch: Switch) -> dict[str, str]:
    """The container's interface behind each port."""
    return {port: f"eth{number}" for number, port in enumerate(switch.ports, 1)}


@dataclass(frozen=True)
class Fitted:
    tables: MutableTables
    files: dict[str, str]
    """The SKU's files, by name."""
    rewrites: tuple[str, ...]
    """A description of each change, for the user."""


def _lanes(switch: Switch) -> dict[str, str]:
    given = {port: config_of(switch).entry("PORT", port).items("lanes") for port in switch.ports}
    every = [lane for lanes in given.values() for lane in lanes]
    sound = len(set(every)) == len(every) and all(map(str.isdecimal, every))
    if sound and all(len(lanes) in _LANE_COUNTS for lanes in given.values()):
        return {port: ",".join(lanes) for port, lanes in given.items()}
    # Dynamic headroom depends on whether a port has eight lanes, so that much is kept.
    return {
        port: ",".join(str(8 * n + lane + 1) for lane in range(8 if len(lanes) == 8 else 4))
        for n, (port, lanes) in enumerate(given.items())
    }


def check_lanes(switch: Switch) -> None:
    """Refuse a switch whose lanes would stall it, since renumbering them would hide that."""
    for stall in switch.stalls:
        if (stall.source.table, stall.source.field) == ("PORT", "lanes"):
            raise InputError(f"{switch.name}: {stall.source}", stall.message.rstrip("."), stall.fix)


def fit(switch: Switch) -> Fitted:
    tables, lanes, behind = (
        copy_tables(config_of(switch).tables),
        _lanes(switch),
        interfaces(switch),
    )
    rewrites = [
        f"{HWSKU}'s port_config.ini and lanemap.ini list this switch's {len(lanes)} ports",
        f"{HWSKU}'s pg_profile_lookup.ini is emptied, so that buffermgrd replaces no headroom",
    ]

    def put(table: str, key: str, field: str, value: str) -> None:
        row = tables.setdefault(table, {}).setdefault(key, {})
        if (old := row.get(field, "unset")) != value:
            rewrites.append(f"{table}|{key} {field}: {old} becomes {value}")
            row[field] = value

    put("DEVICE_METADATA", "localhost", "hwsku", HWSKU)
    put("DEVICE_METADATA", "localhost", "platform", PLATFORM)
    if config_of(switch).metadata.text("switch_type", "switch") == "switch":
        # start.sh would fill in `switch`, for which the YANG models refuse every patch.
        put("DEVICE_METADATA", "localhost", "switch_type", "npu")
    if not config_of(switch).metadata.text("mac"):
        # Without one, SONiC-VS takes eth0's MAC, and a switch managed in-band has no eth0.
        own = zlib.crc32(switch.name.encode()).to_bytes(4, "big")
        put("DEVICE_METADATA", "localhost", "mac", f"02:76:{own.hex(':')}")
    for port in lanes:
        put("PORT", port, "lanes", lanes[port])
    # No index column: start.sh picks rows by their lanes, and an index can look like one.
    ports = [f"{port} {lanes[port]} {port} {switch.ports[port].speed}" for port in lanes]
    files = {
        "port_config.ini": ["# name lanes alias speed", *ports],
        "lanemap.ini": [f"{behind[port]}:{lanes[port]}" for port in lanes],
        "pg_profile_lookup.ini": ["# speed cable size xon xoff threshold xon_offset"],
    }
    texts = {name: "\n".join([*lines, ""]) for name, lines in files.items()}
    return Fitted(tables, texts, tuple(rewrites))
