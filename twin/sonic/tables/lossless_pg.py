"""The lossless priority groups that buffermgrd makes when a switch starts."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable

from twin.fabric import wire
from twin.fabric.parts.chip import Chip, PgLookup
from twin.sonic.config import Config, Entry, c_number, copy_tables, unresolved_reference

LOSSLESS_POOL = "ingress_lossless_pool"


def profile_name(speed: int, cable: str) -> str:
    return f"pg_lossless_{speed}_{cable}_profile"


def runs(priorities: Iterable[int]) -> list[str]:
    """Key suffixes for consecutive priorities: 2,3,4,6 gives `2-4` and `6`."""
    spans: list[list[int]] = []
    for priority in sorted(priorities):
        if spans and spans[-1][-1] == priority - 1:
            spans[-1].append(priority)
        else:
            spans.append([priority])
    return [f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans]


def from_lookup(config: Config, lookup: PgLookup, speed: int, cable: str) -> dict[str, str] | None:
    """The traditional model's profile. It matches exactly, and never rounds or interpolates."""
    row = lookup.rows.get((str(speed), cable))
    if row is None:
        return None
    mode = config.entry("BUFFER_POOL", LOSSLESS_POOL).text("mode", "dynamic")
    fields = {name: value for name, value in row.items() if name != "threshold"}
    return {"pool": LOSSLESS_POOL, **fields, f"{mode}_th": row["threshold"]}


def bound_priorities(qos: Entry) -> frozenset[int]:
    """The priorities that buffermgrd binds a profile for. Unlike orchagent, it passes over 3.0."""
    return qos.priorities("pfc_enable").intersection(map(c_number, qos.names("pfc_enable")))


def with_rebound_groups(config: Config, lookup: PgLookup) -> Config:
    """The tables once buffermgrd has overwritten the lossless groups whose profile is missing."""
    tables = copy_tables(config.tables)
    for port, qos in config.by_port("PORT_QOS_MAP").items():
        speed, cable = config.entry("PORT", port).text("speed"), config.cable(port)
        if (speed, cable) not in lookup.rows or cable == "0m" or not speed.isdecimal():
            continue
        name, made = profile_name(int(speed), cable), from_lookup(config, lookup, int(speed), cable)
        for key in (f"{port}|{run}" for run in runs(bound_priorities(qos))):
            if made and unresolved_reference(config, config.entry("BUFFER_PG", key)):
                tables.setdefault("BUFFER_PROFILE", {}).setdefault(name, dict(made))
                tables["BUFFER_PG"][key]["profile"] = name
    return Config(tables, config.source)


def shares_headroom(config: Config) -> bool:
    ratio = config.first("DEFAULT_LOSSLESS_BUFFER_PARAMETER").number("over_subscribe_ratio")
    return bool(ratio or config.entry("BUFFER_POOL", LOSSLESS_POOL).number("xoff"))


def _up(size: float) -> int:
    return math.ceil(size / 1024) * 1024


def formula_metres(cable: str) -> float | None:
    """The dynamic model drops a length's last character unread, so `40` is 4 m and `1km` fails."""
    return float(cable[:-1]) if re.fullmatch(r"\s*[0-9]+\.?[0-9]*\s*", cable[:-1]) else None


def from_formula(
    config: Config, chip: Chip, *, speed: int, metres: float, mtu: int, lanes: int
) -> dict[str, str]:
    """The dynamic model's profile, by SONiC's calculation for Spectrum."""
    pattern = config.first("LOSSLESS_TRAFFIC_PATTERN")
    typical = pattern.number("mtu", 1024, low=1)
    small = pattern.number("small_packet_percentage", 100, high=100) / 100
    worst = math.ceil(chip.cell_bytes / 64) if chip.cell_bytes > 128 else 2
    occupancy = 1 + 64 / (small * 64 + (1 - small) * typical) * (worst - 1)
    tile = 0.015 * speed if chip.spectrum in (4, 5) else 0
    reaction = wire.reaction_bytes(speed) if speed in wire.PAUSE_QUANTA else 3891.2
    flight = mtu + wire.round_trip_bytes(metres, speed) + 819.2 + reaction + tile
    xoff = _up(typical + flight * occupancy) + (18432 if chip.spectrum == 6 else 0)
    xon = (42 if chip.spectrum == 6 else 19) * 1024 * (2 if lanes == 8 else 1)
    size = xon if shares_headroom(config) else _up(xon + xoff + (mtu if lanes == 8 else 0))
    return {
        "pool": LOSSLESS_POOL,
        "size": str(size),
        "xon": str(xon),
        "xoff": str(xoff),
        "dynamic_th": config.first("DEFAULT_LOSSLESS_BUFFER_PARAMETER").text(
            "default_dynamic_th", "0"
        ),
    }
