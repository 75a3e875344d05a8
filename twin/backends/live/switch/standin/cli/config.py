"""`config`. Changes touch the running database only, until they are saved."""

from __future__ import annotations

import json
import re
import time
from pathlib import Path

import click

from twin.backends.live.switch import config_store
from twin.backends.live.switch.standin.cli import base
from twin.files.text import read_json
from twin.sonic.config import Config, MutableTables, copy_tables
from twin.sonic.config_db import dump, migrate, patched, read_tables
from twin.sonic.patch_cost import STEP_PS, outages
from twin.sonic.patch_rules import Updater, stand_in
from twin.units import SECOND

_STARTUP = Path("/etc/sonic/config_db.json")
_CHECKPOINTS = Path("/etc/sonic/checkpoints")
_RELEASE = Path("/etc/sonic/release")
_RELOAD_S = 30
_yes = click.option("-y", "--yes", is_flag=True, help="Do not ask.")
_dry_run = click.option("-d", "--dry-run", is_flag=True, help="Check, and change nothing.")
_ignore = click.option(
    "-i", "--ignore-path", "ignored", multiple=True, help="Do not validate this JSON Pointer."
)
_file = click.argument("file", type=click.Path(path_type=Path), default=_STARTUP)


@click.group("config", cls=base.Abbreviated)
def command() -> None:
    """Change the switch's configuration."""


def _set_ports(names: str, field: str, value: str) -> None:
    with base.editing() as tables:
        if names in tables.get("PORTCHANNEL", {}):
            tables["PORTCHANNEL"][names][field] = value
            return
        for name in base.ports(tables, names):
            tables["PORT"][name][field] = value


@command.group()
def interface() -> None:
    """Ports."""


@interface.command()
@click.argument("port")
def shutdown(port: str) -> None:
    """Take a port down."""
    _set_ports(port, "admin_status", "down")


@interface.command()
@click.argument("port")
def startup(port: str) -> None:
    """Bring a port up."""
    _set_ports(port, "admin_status", "up")


@interface.command()
@click.argument("port")
@click.argument("size", type=click.IntRange(68, 9216))
def mtu(port: str, size: int) -> None:
    """Set a port's MTU."""
    _set_ports(port, "mtu", str(size))


@interface.group()
def pfc() -> None:
    """Priority flow control."""


@pfc.command()
@click.argument("port")
@click.argument("priority", type=click.IntRange(0, 7))
@click.argument("state", type=click.Choice(["on", "off"]))
def priority(port: str, priority: int, state: str) -> None:
    """Turn PFC on or off for one priority."""
    with base.editing() as tables:
        for name in base.ports(tables, port):
            if not Config(tables).has("PORT_QOS_MAP", name):
                raise click.ClickException(f"Cannot find interface {name} in PORT_QOS_MAP.")
            enabled = Config(tables).entry("PORT_QOS_MAP", name).priorities("pfc_enable")
            enabled = enabled | {priority} if state == "on" else enabled - {priority}
            tables["PORT_QOS_MAP"][name]["pfc_enable"] = ",".join(map(str, sorted(enabled)))


@pfc.command()
@click.argument("port")
@click.argument("state", type=click.Choice(["on", "off"]))
def asymmetric(port: str, state: str) -> None:
    """Obey pauses on every priority, or only on the lossless ones."""
    _set_ports(port, "pfc_asym", state)


@command.group()
def bgp() -> None:
    """BGP sessions."""


def _sessions(name: str, verb: str, status: str) -> None:
    @bgp.group(name, help=f"{verb} {status} BGP sessions.")
    def group() -> None: ...

    @group.command()
    @click.argument("peer")
    def neighbor(peer: str) -> None:
        """One neighbour, by its address or its name."""
        with base.editing() as tables:
            rows = tables.get("BGP_NEIGHBOR", {})
            keys = [key for key in rows if key == peer.lower() or rows[key].get("name") == peer]
            if not keys:
                raise click.ClickException(f"Could not locate neighbor '{peer}'")
            for key in keys:
                click.echo(f"{verb} {status} BGP session with neighbor {key}...")
                rows[key]["admin_status"] = status


_sessions("shutdown", "Shutting", "down")
_sessions("startup", "Starting", "up")


@command.group()
def pfcwd() -> None:
    """The PFC watchdog."""


def _watch(
    tables: MutableTables, ports: list[str], action: str, detection: int, restoration: int
) -> None:
    for port in ports:
        if Config(tables).entry("PORT_QOS_MAP", port).text("pfc_enable"):
            row = {"action": action, "detection_time": detection, "restoration_time": restoration}
            tables.setdefault("PFC_WD", {})[port] = {field: str(v) for field, v in row.items()}
        else:
            click.echo(f"SKIPPED: PFC is not enabled on port: {port}")


@pfcwd.command()
@click.option("-a", "--action", type=click.Choice(["drop", "forward", "alert"]), default="drop")
@click.option("-r", "--restoration-time", type=click.IntRange(100, 60000))
@click.argument("ports", nargs=-1)
@click.argument("detection_time", type=click.IntRange(100, 5000))
def start(
    action: str, restoration_time: int | None, ports: tuple[str, ...], detection_time: int
) -> None:
    """Start the PFC watchdog on these ports, or on all."""
    with base.editing() as tables:
        chosen = base.ports(tables, ",".join(p for p in ports if p not in ("all", "ports")))
        _watch(tables, chosen, action, detection_time, restoration_time or 2 * detection_time)


@pfcwd.command("start_default")
def start_default() -> None:
    """Start the PFC watchdog on every port, if default_pfcwd_status is enable."""
    with base.editing() as tables:
        if Config(tables).metadata.text("default_pfcwd_status").lower() == "enable":
            ports = base.ports(tables)
            timer = 200 * -(-len(ports) // 32)
            _watch(tables, ports, "drop", timer, timer)
            tables.setdefault("PFC_WD", {})["GLOBAL"] = {"POLL_INTERVAL": str(min(timer, 1000))}


@pfcwd.command()
@click.argument("ports", nargs=-1)
def stop(ports: tuple[str, ...]) -> None:
    """Stop the PFC watchdog on these ports, or on all."""
    with base.editing() as tables:
        for port in base.ports(tables, ",".join(ports)):
            tables.get("PFC_WD", {}).pop(port, None)


@pfcwd.command()
@click.argument("milliseconds", type=click.IntRange(100, 1000))
def interval(milliseconds: int) -> None:
    """Set how often the watchdog polls."""
    with base.editing() as tables:
        for entry in Config(tables).rows("PFC_WD"):
            for timer in ("detection_time", "restoration_time"):
                if entry.number(timer, milliseconds) < milliseconds:
                    raise click.ClickException(
                        f"The interval is longer than {entry.key}'s {timer}. Choose a shorter one."
                    )
        tables.setdefault("PFC_WD", {}).setdefault("GLOBAL", {})["POLL_INTERVAL"] = str(
            milliseconds
        )


@command.command()
@_yes
@_file
def save(yes: bool, file: Path) -> None:
    """Write the running configuration to a file."""
    if yes or click.confirm("Existing files will be overwritten, continue?", abort=True):
        file.write_text(dump(base.running()))


@command.command()
@_yes
@_file
def load(yes: bool, file: Path) -> None:
    """Merge a file into the running configuration. Nothing is removed."""
    if yes or click.confirm(f"Load config from the file {file} ?", abort=True):
        with base.editing() as tables:
            for table, rows in read_tables(file).items():
                for key, row in rows.items():
                    tables.setdefault(table, {}).setdefault(key, {}).update(row)


@command.command()
@_yes
@click.option("-f", "--force", is_flag=True, expose_value=False, help="Accepted, as on SONiC.")
@click.argument("named", metavar="[FILE]", type=click.Path(path_type=Path), required=False)
def reload(yes: bool, named: Path | None) -> None:
    """Replace the whole configuration. Ports and BGP go down meanwhile."""
    file = named or _STARTUP
    tables = migrate(read_tables(file))
    if named and (updater := _updater(tables)).validates_reload:
        updater.check_valid(tables)
    if not yes:
        click.confirm(f"Clear current config and reload config from the file {file} ?", abort=True)
    ports = set(base.ports(base.running()))
    click.echo("Stopping SONiC target ...")
    base.database(config_store.CONFIG_DB).flushdb()
    try:
        _await_down(ports)
    finally:
        base.store({}, tables)
    base.database(config_store.COUNTERS_DB).flushdb()
    click.echo("Restarting SONiC target ...")


def _await_down(ports: set[str]) -> None:
    deadline = time.monotonic() + _RELOAD_S
    while ports & base.with_carrier() and time.monotonic() < deadline:
        time.sleep(0.1)


def _updater(tables: MutableTables) -> Updater:
    release = _RELEASE.read_text() if _RELEASE.exists() else None
    return stand_in(release, Config(tables).metadata.text("hwsku"))


def _apply(before: MutableTables, after: MutableTables) -> None:
    """Go through each outage that SONiC's updater causes, though more quickly."""
    now = before
    try:
        for outage in outages(before, after):
            during = copy_tables(before)
            for port in outage.ports:
                during["PORT"][port]["admin_status"] = "down"
            for table, key in outage.rows:
                if table != "PORT":
                    del during[table][key]
            base.store(now, during)
            now = during
            _await_down(set(outage.ports))
            time.sleep(STEP_PS / SECOND * bool(outage.rows))
    finally:
        base.store(now, after)


def _update(after: MutableTables, ignored: tuple[str, ...], dry_run: bool, done: str) -> None:
    before = base.running()
    _updater(before).check(before, after, ignored)
    if not dry_run:
        _apply(before, after)
    click.secho(done, fg="cyan")


@command.command("apply-patch")
@_dry_run
@_ignore
@click.argument("file", type=click.Path(path_type=Path))
def apply_patch(dry_run: bool, ignored: tuple[str, ...], file: Path) -> None:
    """Apply a JSON Patch."""
    patch, before = read_json(file), base.running()
    if not isinstance(patch, list) or not all(isinstance(step, dict) for step in patch):
        raise click.ClickException(
            f"{file} is not a JSON Patch. Write a list of objects, each with an op and a path."
        )
    after = patched(Config(before, "CONFIG_DB"), patch, str(file))
    if empty := [table for table, rows in after.items() if not rows]:
        raise click.ClickException(
            f"The patch would leave an empty table, which ConfigDb cannot hold: {empty[0]}"
        )
    if not (updater := _updater(before)).patch_can_ignore:
        updater.check_valid(after, fix="Correct that, or use `config replace --ignore-path`.")
    _update(after, ignored, dry_run, "Patch applied successfully.")


@command.command()
@_dry_run
@_ignore
@click.argument("file", type=click.Path(path_type=Path))
def replace(dry_run: bool, ignored: tuple[str, ...], file: Path) -> None:
    """Replace the running configuration with a file's, without a reload."""
    _update(read_tables(file), ignored, dry_run, "Config replaced successfully.")


def _checkpoint(name: str, *, existing: bool = True) -> Path:
    path = _CHECKPOINTS / f"{name}.cp.json"
    if not re.fullmatch(r"[\w.-]+", name):
        raise click.ClickException(
            "A checkpoint's name has only letters, digits, '.', '-' and '_'."
        )
    if existing and not path.exists():
        raise click.ClickException(f"Checkpoint '{name}' does not exist")
    return path


@command.command()
@click.argument("name")
def checkpoint(name: str) -> None:
    """Save the running configuration as a named checkpoint."""
    _CHECKPOINTS.mkdir(exist_ok=True)
    _checkpoint(name, existing=False).write_text(dump(base.running()))
    click.secho("Checkpoint created successfully.", fg="cyan")


@command.command()
@_dry_run
@_ignore
@click.argument("name")
def rollback(dry_run: bool, ignored: tuple[str, ...], name: str) -> None:
    """Restore a checkpoint, without a reload."""
    _update(read_tables(_checkpoint(name)), ignored, dry_run, "Config rolled back successfully.")


@command.command("list-checkpoints")
def list_checkpoints() -> None:
    """List the checkpoints."""
    names = sorted(path.name.removesuffix(".cp.json") for path in _CHECKPOINTS.glob("*.cp.json"))
    click.echo(json.dumps(names, indent=4))


@command.command("delete-checkpoint")
@click.argument("name")
def delete_checkpoint(name: str) -> None:
    """Remove a checkpoint."""
    _checkpoint(name).unlink()
    click.secho("Checkpoint deleted successfully.", fg="cyan")
