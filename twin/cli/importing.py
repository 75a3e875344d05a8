"""`twin import`."""

from __future__ import annotations

import shlex
from ipaddress import AddressValueError, IPv4Address
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from twin.cli.options import option
from twin.cli.output import say
from twin.errors import InputError

if TYPE_CHECKING:
    from twin.inputs.importer.source import ImportedSwitch
    from twin.run.backend import Backend


def running_lab() -> Backend:
    """The lab that `--lab` means."""
    from twin.backends.live import registry
    from twin.backends.live.client.backend import LiveBackend

    entry = registry.choose(None)
    if entry is None:
        raise InputError("--lab", "no lab is up", "Start one with `make lab-up`.")
    return LiveBackend("", entry, timelines=False)


def _from_lab() -> list[ImportedSwitch]:
    from twin.inputs.importer.running import from_shell

    live, found = running_lab(), []
    for name in live.fabric.switches:
        with live.ssh(name) as shell:
            found.append(from_shell(shell, name))
    return found


def import_fabric(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    configs: Annotated[
        Path | None, option("FOLDER", "Read the config_db.json files under it.")
    ] = None,
    cabling: Annotated[
        Path | None, option("FILE", "The cables: a containerlab topology, or a CSV.")
    ] = None,
    ssh: Annotated[
        list[str] | None,
        option("[USER@]HOST[:PORT]", "Read a running switch, with show commands. Repeatable."),
    ] = None,
    lab: Annotated[
        bool, typer.Option("--lab", help="Read the switches of the running lab, in the same way.")
    ] = False,
    key: Annotated[
        Path | None, option("FILE", "The SSH key. Default: your agent's and your own.")
    ] = None,
    ask_password: Annotated[
        bool, typer.Option("--ask-password", help="Log in with a password.")
    ] = False,
    ssh_config: Annotated[Path | None, option("FILE", "An ssh_config, as for a jump host.")] = None,
    pilot: Annotated[
        str | None, option("LEAF,LEAF", "Keep only these leaves and their spines.")
    ] = None,
    pg_lookup: Annotated[
        Path | None, option("FILE", "pg_profile_lookup.ini, for switches that have none.")
    ] = None,
    mlnx_qos: Annotated[
        Path | None, option("FILE", "What `mlnx_qos -i IFACE` prints on a host.")
    ] = None,
    nccl: Annotated[Path | None, option("FILE", "The job's script, env file or nccl.conf.")] = None,
    jump: Annotated[str | None, option("ADDRESS", "Where operators log in from.")] = None,
) -> None:
    """Make a fabric from production's saved configs, or from its running switches."""
    from twin.files.folder import lab_name, refuse_occupied, write_folder
    from twin.files.host_list import host_list
    from twin.files.text import peek_text
    from twin.inputs.importer.assemble import Assembly
    from twin.inputs.importer.files import from_folder
    from twin.inputs.importer.nics import read_nics
    from twin.inputs.importer.running import from_ssh
    from twin.inputs.loader import load

    refuse_occupied(folder)
    if not (configs or ssh or lab):
        raise InputError(
            "", "there is nothing to import", "Give --configs FOLDER, --ssh HOST, or --lab."
        )
    try:
        source = IPv4Address(jump) if jump else None
    except AddressValueError:
        raise InputError(
            "--jump", f"{jump!r} is not an IPv4 address", "Write it like 192.0.2.7."
        ) from None
    for path in filter(None, (key, ssh_config)):
        peek_text(path)  # Under sudo, this refuses a file that the user could not read.
    notes: list[str] = []
    nics = read_nics(mlnx_qos, nccl, notes)
    found = from_folder(configs, notes) if configs else []
    password = typer.prompt("Password", hide_input=True, err=True) if ask_password else None
    for target in ssh or ():
        say(f"Reading {target}...", err=True)
        found.append(from_ssh(target, key=key, password=password, ssh_config=ssh_config))
    found += _from_lab() if lab else []
    leaves = host_list(pilot or "", "--pilot")
    assembly = Assembly(
        found=found,
        cabling=cabling,
        pilot=leaves,
        lookup=pg_lookup,
        nics=nics,
        jump=source,
        notes=notes,
    )
    write_folder(folder, assembly.files(lab_name(folder)), load)
    for line in (*dict.fromkeys(notes), *assembly.report()):
        say(line)
    if assembly.uncabled:
        say(f"\nMade {folder}, but found no cable between its switches.", colour="yellow")
        say("It cannot show that hosts reach each other until the cables are given.")
        raise typer.Exit(3)
    say(f"Made {folder}. Check the intent in {folder / 'twin.yml'}, then run:")
    say(f"  twin check {shlex.quote(str(folder))}")
