"""The QoS rows on which orchagent exits, whether or not anything uses them.

From 202605 on it catches the exception, and then never gets to the table's later rows.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from twin.fabric.source import Skipped
from twin.sonic.config import REFERENCES, Config, Entry
from twin.sonic.tables.ports import ECN_MODES

_MAPS = [table for table in REFERENCES["PORT_QOS_MAP"].values() if table != "SCHEDULER"]
# C++ reads the digits that a value begins with, and throws if there are none.
_NUMERIC = re.compile(r"\s*[-+]?[0-9]")
# table -> the fields that are read as numbers
_NUMBERS = {
    "SCHEDULER": "weight|[cp]ir|[cp]bs",
    "WRED_PROFILE": "(green|yellow|red)_(m(in|ax)_threshold|drop_probability)",
    "BUFFER_POOL": "size|xoff",
    "BUFFER_PROFILE": "size|xon|xon_offset|xoff|dynamic_th|static_th",
}
_CHOICES = {("WRED_PROFILE", "ecn"): ECN_MODES, ("SCHEDULER", "meter_type"): ("bytes", "packets")}


def _fatal(entry: Entry, field: str, reason: str, fix: str) -> Skipped:
    return Skipped(entry.at(field), "rejected", f"{reason}, on which orchagent exits.", fix)


def _of_map(entry: Entry) -> Iterator[Skipped]:
    if not entry.row:
        yield _fatal(entry, "", "The map has no entries", "Give it one, or remove it.")
    for key in entry.row:
        if not (_NUMERIC.match(key) and _NUMERIC.match(entry.text(key))):
            reason = f"The map has {key!r}: {entry.text(key)!r}"
            yield _fatal(entry, key, reason, "Map only numbers to numbers.")


def _of_values(entry: Entry) -> Iterator[Skipped]:
    for field in entry.row:
        reason = f"{field} is {(value := entry.text(field))!r}"
        if re.fullmatch(_NUMBERS[entry.table], field) and not _NUMERIC.match(value):
            yield _fatal(entry, field, reason, f"Give {field} a number, or remove it.")
        elif (known := _CHOICES.get((entry.table, field))) and value not in known:
            yield _fatal(entry, field, reason, f"Set {field} to one of {', '.join(known)}.")
    if entry.table == "BUFFER_PROFILE" and entry.row.keys() >= {"dynamic_th", "static_th"}:
        reason = "It has both dynamic_th and static_th"
        yield _fatal(entry, "static_th", reason, "Keep the one that fits its pool's mode.")


def _of_priorities(entry: Entry) -> Iterator[Skipped]:
    for field in ("pfc_enable", "pfcwd_sw_enable"):
        value = entry.text(field)
        if value and not all(map(_NUMERIC.match, value.removesuffix(",").split(","))):
            fix = "Give priorities with one comma between them, such as 3,4."
            yield _fatal(entry, field, f"{field} is {value!r}", fix)


def fatal_rows(config: Config) -> Iterator[Skipped]:
    for entry in config.rows("PORT_QOS_MAP"):
        if entry.key != "global":
            yield from _of_priorities(entry)
    for table in _MAPS:
        for entry in config.rows(table):
            yield from _of_map(entry)
    for table in _NUMBERS:
        # The dynamic model writes its own buffer rows for orchagent.
        if not (table.startswith("BUFFER_") and config.dynamic_buffers):
            for entry in config.rows(table):
                # A profile whose pool is missing only waits.
                if table != "BUFFER_PROFILE" or config.has("BUFFER_POOL", entry.text("pool")):
                    yield from _of_values(entry)
