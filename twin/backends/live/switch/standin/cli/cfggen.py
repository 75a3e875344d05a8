"""`sonic-cfggen`, only to print the running configuration."""

from __future__ import annotations

import json

import click

from twin.backends.live.switch.standin.cli import base


@click.command()
@click.option("-d", "--from-db", is_flag=True, help="Read CONFIG_DB.")
@click.option("--print-data", is_flag=True, help="Print it as JSON.")
def command(from_db: bool, print_data: bool) -> None:
    """Print CONFIG_DB."""
    if not (from_db and print_data):
        raise click.ClickException("The stand-in has only `sonic-cfggen -d --print-data`.")
    click.echo(json.dumps(base.running(), indent=4))
