"""The commands of single features, which write to CONFIG_DB what a patch may not."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Sequence

from twin.sonic.config import Config, Tables, port_number
from twin.sonic.diff import RowChange, diff

ECN_OPTIONS = {
    f"{colour}_{field}": f"-{colour[0]}{option}"
    for colour in ("green", "yellow", "red")
    for field, option in (
        ("min_threshold", "min"),
        ("max_threshold", "max"),
        ("drop_probability", "drop"),
    )
}
MMU_OPTIONS = {"dynamic_th": "-a", "static_th": "-s"}
_WATCHDOG = ("action", "restoration_time", "detection_time")
_Lines = list[list[str]] | None


def _watchdog(rows: Sequence[RowChange], after: Config) -> _Lines:
    stopped: list[str] = []
    started: dict[tuple[str, ...], list[str]] = {}
    interval = []
    for row in sorted(rows, key=lambda row: port_number(row.key)):
        entry = after.entry("PFC_WD", row.key)
        if row.key == "GLOBAL":
            if set(entry.row) != {"POLL_INTERVAL"}:
                return None
            interval = [["pfcwd", "interval", entry.text("POLL_INTERVAL")]]
        elif not after.has("PORT", row.key):
            return None
        elif row.new is None:
            stopped.append(row.key)
        elif (
            set(entry.row) - {"pfc_stat_history"} == set(_WATCHDOG)
            and entry.text("pfc_stat_history", "disable") == "disable"
            and "pfc_stat_history" not in row.fields
            # `pfcwd start` skips a port without PFC.
            and "pfc_enable" in after.entry("PORT_QOS_MAP", row.key).row
        ):
            started.setdefault(tuple(map(entry.text, _WATCHDOG)), []).append(row.key)
        else:
            return None
    starts = [
        ["pfcwd", "start", "--action", action, "--restoration-time", restoration, *ports, detection]
        for (action, restoration, detection), ports in started.items()
    ]
    # The interval goes last, because it is checked against the timers that are running.
    return [["pfcwd", "stop", *stopped]] * bool(stopped) + starts + interval


def _ecn(rows: Sequence[RowChange], after: Config) -> _Lines:
    lines = []
    for table, key, old, new, fields in rows:
        if not old or not new or not all(f in ECN_OPTIONS and f in new for f in fields):
            return None
        was, now = Config({table: {key: old}}).entry(table, key), after.entry(table, key)
        if not all(row.text(f, "0").isdecimal() for row in (was, now) for f in fields):
            return None
        # A minimum may at no time be above its maximum.
        for field in sorted(
            fields, key=lambda f: ("_min_" in f) == (now.number(f) > was.number(f))
        ):
            lines.append(["ecnconfig", "-p", key, ECN_OPTIONS[field], now.text(field)])
    return lines


def _thresholds(rows: Sequence[RowChange], after: Config) -> _Lines:
    lines = []
    for table, key, old, new, fields in rows:
        if (
            not old
            or not new
            or not all(f in MMU_OPTIONS and f in old and f in new for f in fields)
        ):
            return None
        entry = after.entry(table, key)
        lines += [["mmuconfig", "-p", key, MMU_OPTIONS[f], entry.text(f)] for f in fields]
    return lines


_FEATURES: dict[str, Callable[[Sequence[RowChange], Config], _Lines]] = {
    "BUFFER_PROFILE": _thresholds,
    "WRED_PROFILE": _ecn,
    "PFC_WD": _watchdog,
}


def commands(before: Tables, after: Tables) -> dict[str, list[str]]:
    """For each table whose whole change its feature's commands can make, those commands."""
    rows, found = diff(before, after), {}
    for table, feature in _FEATURES.items():
        if lines := feature([row for row in rows if row.table == table], Config(after)):
            found[table] = [shlex.join(["sudo", *line]) for line in lines]
    return found
