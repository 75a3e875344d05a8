"""`counterpoll`. The engine's counters are always copied, so there is nothing to set."""

from __future__ import annotations

import click
from tabulate import tabulate

_GROUPS = (
    *("QUEUE_STAT", "PORT_STAT", "QUEUE_WATERMARK_STAT", "PG_WATERMARK_STAT", "PG_DROP_STAT"),
    *("BUFFER_POOL_WATERMARK_STAT", "WRED_ECN_QUEUE_STAT"),
)


@click.group("counterpoll")
def command() -> None:
    """How often the counters are read."""


@command.command()
def show() -> None:
    """Each group's interval and state."""
    rows = [(name, 1000, "enable") for name in _GROUPS]
    click.echo(tabulate(rows, ("Type", "Interval (in ms)", "Status")))
