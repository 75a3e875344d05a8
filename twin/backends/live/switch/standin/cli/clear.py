"""`sonic-clear`."""

from __future__ import annotations

import re
from datetime import datetime

import click

from twin.backends.live.switch.config_store import COUNTERS_DB
from twin.backends.live.switch.standin.cli import base

CLEARED_AT = "CLEARED_AT"
_EACH_PORT = "Clear and update saved counters for {}"
_GROUP = "SAI_INGRESS_PRIORITY_GROUP_STAT_"
# The longest name that fits the arguments is taken: the fields that it clears, and what it says.
_KINDS = {
    "counters": ("SAI_PORT_STAT_IF_", "Cleared counters"),
    "pfccounters": ("SAI_PORT_STAT_PFC_", "Clear saved PFC counters and history"),
    "queuecounters": ("SAI_QUEUE_STAT_(?!WRED|.*WATERMARK)", _EACH_PORT),
    "queue wredcounters": ("SAI_QUEUE_STAT_WRED", _EACH_PORT),
    "queue": ("SAI_QUEUE_STAT_.*WATERMARK", ""),
    "priority-group drop": (f"{_GROUP}DROPPED", "Cleared PG drop counter"),
    "priority-group watermark headroom": (f"{_GROUP}XOFF_ROOM", ""),
    "priority-group watermark shared": (f"{_GROUP}SHARED", ""),
    "priority-group": (_GROUP, ""),
}


@click.command()
@click.argument("what", type=click.Choice([name for name in _KINDS if " " not in name]))
@click.argument("which", nargs=-1)
def command(what: str, which: tuple[str, ...]) -> None:
    """Set counters or watermarks back to zero."""
    kind = max((name for name in _KINDS if " ".join((what, *which)).startswith(name)), key=len)
    client, (pattern, said) = base.database(COUNTERS_DB), _KINDS[kind]
    for key in client.scan_iter():
        if fields := [field for field in client.hkeys(key) if re.match(pattern, field)]:
            client.hdel(key, *fields)
    client.hset(CLEARED_AT, kind, datetime.now().isoformat())
    for line in dict.fromkeys(said.format(port) for port in base.ports(base.running()) if said):
        click.echo(line)
