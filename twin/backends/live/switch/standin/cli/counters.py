"""The `show` commands that read COUNTERS_DB. What the engine does not count reads N/A."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

import click

from twin.backends.live.switch.config_store import COUNTERS_DB
from twin.backends.live.switch.standin.cli import base
from twin.backends.live.switch.standin.cli.clear import CLEARED_AT

_INDEXES = range(8)
_GROUP = "SAI_INGRESS_PRIORITY_GROUP_STAT"
_as_json = click.option("-j", "--json", "as_json", is_flag=True, help="Print JSON.")
_port = click.argument("port", required=False)


class Rows:
    def __init__(self, table: str = "COUNTERS") -> None:
        self._client, self._table = base.database(COUNTERS_DB), table

    def __call__(self, *key: object) -> Counter[str]:
        row = self._client.hgetall(":".join(map(str, (self._table, *key))))
        return Counter({field: int(value) for field, value in row.items()})


def _say_cleared(kind: str, port: str = "") -> None:
    if time := base.database(COUNTERS_DB).hget(CLEARED_AT, kind):
        click.echo(f"{port} Last cached time was {time}".lstrip())


def _text(headers: Sequence[str], cells: Sequence[object]) -> dict[str, str]:
    return {
        h: f"{c:,}" if isinstance(c, int) else str(c) for h, c in zip(headers, cells, strict=True)
    }


@click.command("counters")
@click.option("-i", "--interface", "names", help="Only these ports.")
@_as_json
def interfaces(names: str | None, as_json: bool) -> None:
    """Packets and drops, by port."""
    tables, read, with_carrier, rows = base.running(), Rows(), base.with_carrier(), []
    for port in base.ports(tables, names):
        enabled = tables["PORT"][port].get("admin_status") == "up"
        row: list[object] = [port, "U" if port in with_carrier else "D" if enabled else "X"]
        for direction in ("IN", "OUT"):
            ok, dropped = (
                read(port)[f"SAI_PORT_STAT_IF_{direction}_{x}"] for x in ("UCAST_PKTS", "DISCARDS")
            )
            row += [ok, "N/A", "N/A", 0, dropped, 0]
        rows.append(row)
    kinds = ("OK", "BPS", "UTIL", "ERR", "DRP", "OVR")
    headers = [
        "IFACE",
        "STATE",
        *(f"{direction}_{kind}" for direction in ("RX", "TX") for kind in kinds),
    ]
    if as_json:
        click.echo(json.dumps({row[0]: _text(headers[1:], row[1:]) for row in rows}, indent=4))
    else:
        _say_cleared("counters")
        base.table(headers, rows)


@click.command("counters")
def pfc() -> None:
    """Pause frames received and sent."""
    ports, read = base.ports(base.running()), Rows()
    for direction in ("Rx", "Tx"):
        fields = [f"SAI_PORT_STAT_PFC_{n}_{direction.upper()}_PKTS" for n in _INDEXES]
        rows = ([port, *map(read(port).__getitem__, fields)] for port in ports)
        click.echo("\n" * (direction == "Tx"), nl=False)
        _say_cleared("pfccounters")
        base.table([f"Port {direction}", *(f"PFC{n}" for n in _INDEXES)], rows)


def _by_queue(port: str | None, columns: dict[str, str]) -> list[list[int | str]]:
    read, rows = Rows(), []
    for name in base.ports(base.running(), port):
        for index in range(16):
            row = read(name, index)
            if index in _INDEXES or row:
                cells = (row[f"SAI_QUEUE_STAT_{f}"] if f else "N/A" for f in columns.values())
                rows.append([name, f"UC{index}", *cells])
    return rows


def _say_queues(kind: str, port: str | None, columns: dict[str, str]) -> None:
    for name, rows in groupby(_by_queue(port, columns), key=lambda row: str(row[0])):
        _say_cleared(kind, "" if port else name)
        base.table(["Port", "TxQ", *columns], rows)
        click.echo()


@click.command("counters")
@_port
@_as_json
def queues(port: str | None, as_json: bool) -> None:
    """Packets sent and dropped, by egress queue."""
    columns = {"Counter/pkts": "PACKETS", "Counter/bytes": "BYTES"}
    columns |= {"Drop/pkts": "DROPPED_PACKETS", "Drop/bytes": "DROPPED_BYTES"}
    if not as_json:
        _say_queues("queuecounters", port, columns)
        return
    found: dict[object, dict[object, object]] = {}
    for name, queue, *cells in _by_queue(port, columns):
        keys = ("totalpacket", "totalbytes", "droppacket", "dropbytes")
        found.setdefault(name, {})[queue] = _text(keys, cells)
    click.echo(json.dumps(found, indent=4))


@click.command("wredcounters")
@_port
def wred(port: str | None) -> None:
    """WRED drops and ECN marks, by egress queue."""
    columns = {"WredDrp/pkts": "WRED_DROPPED_PACKETS", "WredDrp/bytes": "WRED_DROPPED_BYTES"}
    columns |= {"EcnMarked/pkts": "WRED_ECN_MARKED_PACKETS", "EcnMarked/bytes": ""}
    _say_queues("queue wredcounters", port, columns)


def _matrix(name: str, title: str, table: str, field: str, prefix: str) -> click.Command:
    def show() -> None:
        read = Rows(table)
        ports = base.ports(base.running())
        rows = ([port, *(str(read(port, n)[field]) for n in _INDEXES)] for port in ports)
        click.echo(f"{title}:")
        base.table(["Port", *(f"{prefix}{n}" for n in _INDEXES)], rows)

    return click.Command(name, callback=show, help=f"{title}.")


headroom = _matrix(
    "headroom", "Ingress headroom per PG", "WATERMARKS", f"{_GROUP}_XOFF_ROOM_WATERMARK_BYTES", "PG"
)
shared = _matrix(
    "shared",
    "Ingress shared pool occupancy per PG",
    "WATERMARKS",
    f"{_GROUP}_SHARED_WATERMARK_BYTES",
    "PG",
)
group_drops = _matrix(
    "counters", "Ingress PG dropped packets", "COUNTERS", f"{_GROUP}_DROPPED_PACKETS", "PG"
)
unicast = _matrix(
    "unicast",
    "Egress shared pool occupancy per unicast queue",
    "WATERMARKS",
    "SAI_QUEUE_STAT_SHARED_WATERMARK_BYTES",
    "UC",
)


@click.command("watermark")
def pools() -> None:
    """The peak occupancy of each buffer pool."""
    read, names = Rows("WATERMARKS"), base.running().get("BUFFER_POOL", {})
    click.echo("Shared pool maximum occupancy:")
    rows = ([name, str(read(name)["SAI_BUFFER_POOL_STAT_WATERMARK_BYTES"])] for name in names)
    base.table(["Pool", "Bytes"], rows)


@click.command("stats")
def watchdog() -> None:
    """The queues on which the watchdog has seen a storm."""
    read, rows = Rows(), []
    for port in base.ports(base.running()):
        for index in _INDEXES:
            row = read(port, index)
            names = ("DEADLOCK_DETECTED", "DEADLOCK_RESTORED", "TX_DROPPED_PACKETS")
            detected, restored, dropped = (row[f"PFC_WD_QUEUE_STATS_{name}"] for name in names)
            if detected:
                status = "stormed" if detected > restored else "operational"
                # SONiC prints 0 for a count that the chip does not keep.
                pairs = f"{detected}/{restored}", f"0/{dropped}", *["0/0"] * 3
                rows.append([f"{port}:{index}", status, *pairs])
    counts = ("TX OK/DROP", "RX OK/DROP", "TX LAST OK/DROP", "RX LAST OK/DROP")
    base.table(["QUEUE", "STATUS", "STORM DETECTED/RESTORED", *counts], rows)
