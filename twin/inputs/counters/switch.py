"""The counters in the output of SONiC's show commands.

Cells are taken by their order and not their position, because port aliases shift the columns.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from twin.inputs.counters import terminal
from twin.inputs.counters.reading import Key, Reading
from twin.sonic.config import QOS_TABLES
from twin.sonic.config_db import normalise

CONFIG = "show runningconfiguration all"
POLLING = "counterpoll show"
PORTS = "show interfaces counters"
PFC = "show pfc counters"
QUEUES = "show queue counters"
WRED = "show queue wredcounters"
GROUPS = "show priority-group drop counters"
WATCHDOG = "show pfcwd stats"
WATERMARKS = {
    "headroom_peak": "show priority-group watermark headroom",
    "shared_peak": "show priority-group watermark shared",
    "queue_peak": "show queue watermark unicast",
}
COMMAND_OF = {
    **dict.fromkeys(("RX_OK", "RX_ERR", "RX_DRP", "TX_OK", "TX_DRP", "down"), PORTS),
    **dict.fromkeys(("Rx PFC", "Tx PFC"), PFC),
    **dict.fromkeys(("Counter/pkts", "Counter/bytes", "Drop/pkts", "multicast"), QUEUES),
    **dict.fromkeys(("WredDrp/pkts", "EcnMarked/pkts"), WRED),
    "PG drops": GROUPS,
    **dict.fromkeys(("storms", "restored", "stormed"), WATCHDOG),
    **WATERMARKS,
}
"""The command that prints each counter."""
GAUGES = (*WATERMARKS, "down", "stormed")
"""The values that may fall."""
POLLED_AS = {
    PORTS: "PORT_STAT",
    PFC: "PORT_STAT",
    QUEUES: "QUEUE_STAT",
    WRED: "WRED_ECN_QUEUE_STAT",
    GROUPS: "PG_DROP_STAT",
}
_TITLES = {
    "Ingress PG dropped packets": "PG drops",
    "Ingress headroom per PG": "headroom_peak",
    "Ingress shared pool occupancy per PG": "shared_peak",
    "Egress shared pool occupancy per unicast queue": "queue_peak",
    "Egress shared pool occupancy per all queues": "queue_peak",
}
_IN_JSON = {
    "totalpacket": "Counter/pkts",
    "totalbytes": "Counter/bytes",
    "droppacket": "Drop/pkts",
    "wreddroppacket": "WredDrp/pkts",
    "ecnmarkedpacket": "EcnMarked/pkts",
}
_RULE = re.compile(r"-{3,}(\s+-{2,})+")
_UNIT = re.compile(r"(?<=[0-9])\s[KMG]?B/s")
_ZEROED = re.compile(r"Last cached time.* was (.*)")
_CLEARS = {
    PORTS: re.compile(r"sonic-clear counters|portstat -c|^Cleared counters"),
    PFC: re.compile(r"sonic-clear pfc|pfcstat -c|^Clear saved "),
    QUEUES: re.compile(r"sonic-clear queuec|queuestat -c|^Clear and update saved "),
    WRED: re.compile(r"sonic-clear queue wred|wredstat -c"),
    GROUPS: re.compile(r"sonic-clear priority-group drop|pg-drop -c clear|^Cleared PG drop"),
}
_OPENS_TABLE = re.compile(r'"[A-Z_]{4,}": ?\{')
_POLLED = re.compile(r"(\w+_STAT)\s+(?:default \()?([0-9]{1,9})\)?\s+(enable|disable)")
_Cells = Iterator[tuple[Key, object]]


def _by_column(port: str, row: Mapping[str, object]) -> _Cells:
    """A row of the port counters, or of either table of queues."""
    queue = re.fullmatch(r"(UC|ALL|MC)([0-9]{1,2})", str(row.get("TxQ", "UC0")))
    if row.get("STATE") in ("U", "D", "X") and "RX_DRP" in row:
        yield Key("down", port), int(row["STATE"] != "U")
    for column, cell in row.items():
        if queue and queue[1] != "MC" and column in COMMAND_OF:
            yield Key(column, port, int(queue[2])), cell
        elif queue and column == "Counter/pkts":
            yield Key("multicast", port, int(queue[2])), cell


def _from_json(value: Any) -> _Cells:
    for port, row in value.items() if isinstance(value, dict) else ():
        if isinstance(row, dict):
            yield from _by_column(port, row)
            for queue, own in row.items():
                if isinstance(own, dict):
                    named = {_IN_JSON.get(name, ""): cell for name, cell in own.items()}
                    yield from _by_column(port, {"TxQ": queue, **named})


class _Table:
    def __init__(self, header: str, above: str) -> None:
        self._columns = re.sub(r"^Port\s+([RT]x)\s", r"\1 ", header).split()
        first, self._rows = self._columns[0], dict[str, list[str]]()
        self._matrix = f"{first} PFC" if first in ("Rx", "Tx") else ""
        if first == "Port":
            self._matrix = next((name for text, name in _TITLES.items() if text in above), "")
        self.command = ""
        if self._matrix:
            self.command = COMMAND_OF[self._matrix]
        elif first == "QUEUE" and "DETECTED/RESTORED" in self._columns:
            self.command = WATCHDOG
        # `show dropcounters` has RX_ERR too, and `show interfaces counters rif` has RX_OK.
        elif (first == "IFACE" and "RX_DRP" in self._columns) or self._columns[1:2] == ["TxQ"]:
            self.command = next((COMMAND_OF[c] for c in self._columns if c in COMMAND_OF), "")

    def cells(self, line: str) -> _Cells:
        words = _UNIT.sub("", line).split()
        if self.command == WATCHDOG:
            if queue := re.fullmatch(r"(.+):([0-9]{1,2})", words[0]):
                pair = next((word for word in words[1:] if "/" in word and word != "N/A"), "")
                detected, _, restored = pair.partition("/")
                yield Key("storms", queue[1], int(queue[2])), detected
                yield Key("restored", queue[1], int(queue[2])), restored
                # After a restart in a storm, the two counts differ for good.
                stormed = "stormed" in words or ("N/A" in words[1:2] and detected != restored)
                yield Key("stormed", queue[1], int(queue[2])), int(stormed)
            return
        if len(words) != len(self._columns):
            return
        # A pager may repeat a row. One that differs is from other output, whose header was cut.
        row = " ".join(words[: 1 + ("TxQ" in self._columns)])
        if self._rows.setdefault(row, words) != words:
            return
        named = dict(zip(self._columns[1:], words[1:], strict=True))
        if not self._matrix:
            yield from _by_column(words[0], named)
            return
        for column, cell in named.items():
            if index := re.fullmatch(r"(?:PFC|PG|UC|ALL)([0-9]{1,2})", column):
                yield Key(self._matrix, words[0], int(index[1])), cell


class _Session:
    def __init__(self, origin: str) -> None:
        self.reading, self._origin = Reading(), origin
        self._table: _Table | None = None
        self._host = self._zeroed = ""
        self._watchdogs = 0

    def _begin(self, command: str) -> None:
        reading = self.reading
        if command in reading.cleared_after:
            reading.cleared_after.remove(command)
            reading.cleared_before.add(command)
            reading.zeroed.pop(command, None)
            for key in [key for key in reading.counters if COMMAND_OF[key.name] == command]:
                del reading.counters[key], reading.earliest[key]
        self._watchdogs += command == WATCHDOG
        reading.commands.add(command)
        reading.names.add(self._host)
        if self._zeroed:
            reading.zeroed.setdefault(command, set()).add(self._zeroed)

    def _keep(self, cells: _Cells) -> None:
        for key, cell in cells:
            if key.name == "storms" and self._watchdogs > 1:
                self.reading.earliest.setdefault(key, 0)
            self.reading.note(key, cell)

    def value(self, value: Any) -> None:
        if isinstance(value, dict) and "PORT" in value:
            own = {name: value[name] for name in QOS_TABLES if name in value}
            self.reading.config = normalise(own, self._origin)
            with suppress(LookupError, TypeError):
                self.reading.names.add(str(value["DEVICE_METADATA"]["localhost"]["hostname"]))
        elif cells := list(_from_json(value)):
            times = (
                str(row.get("cached_time", "")) for row in value.values() if hasattr(row, "get")
            )
            self._zeroed = self._zeroed or max(times)
            self._begin(COMMAND_OF[cells[0][0].name])
            self._keep(iter(cells))
        self._table, self._zeroed = None, ""

    def line(self, above: str, line: str, below: str) -> None:
        self.reading.cleared_after.update(c for c, said in _CLEARS.items() if said.search(line))
        if (host := terminal.prompt(line)) is not None:
            self._host, self._table = host, None
        elif zeroed := _ZEROED.search(line):
            self._zeroed = zeroed[1]
        elif polled := _POLLED.fullmatch(line):
            self.reading.polls_ms[polled[1]] = int(polled[2]) * (polled[3] == "enable")
        elif _OPENS_TABLE.match(line):
            self.reading.config_damaged = True
        elif line.startswith(("Ingress ", "Egress ")):
            self._table = None
        elif _RULE.fullmatch(below):
            self._table = _Table(line, above)
            if self._table.command:
                self._begin(self._table.command)
            self._zeroed = ""
        elif self._table and self._table.command and not _RULE.fullmatch(line):
            self._keep(self._table.cells(line))


def read_switch(text: str, node: str, origin: str) -> Reading:
    """If a command was typed twice, its later output counts."""
    session, items = _Session(origin), list(terminal.with_json(terminal.lines_of(text, node)))
    lines = ["", *(item if isinstance(item, str) else "" for item in items), ""]
    for at, item in enumerate(items):
        if isinstance(item, str):
            session.line(*lines[at : at + 3])
        else:
            session.value(item)
    return session.reading
