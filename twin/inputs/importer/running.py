"""Switches from their running state, over SSH. Only `show` commands are sent."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from twin.errors import InputError, LabError
from twin.fabric.finding import Finding
from twin.files.text import parse_json
from twin.inputs.importer.lldp import read_lldp
from twin.inputs.importer.source import ImportedSwitch, node_name, switch_name
from twin.sonic.config import Config, MutableTables
from twin.sonic.config_db import migrate, normalise
from twin.sonic.differences import differences
from twin.sonic.frr import FrrFile
from twin.sonic.switch import boots_from_files


class Shell(Protocol):
    """The part of a netmiko connection that is used."""

    def send_command(self, command_string: str, *, read_timeout: float) -> Any: ...


def _tables(text: str, origin: str) -> MutableTables:
    if not (match := re.search(r"\{.*\}", text, re.S)):
        problem = f"it answered {text.strip()[:100]!r} instead of a configuration"
        raise InputError(origin, problem, "Log in as a user whose shell has SONiC's show commands.")
    return normalise(parse_json(match[0], origin), origin)


def running_tables(shell: Shell, origin: str) -> MutableTables:
    return _tables(
        str(shell.send_command("show runningconfiguration all", read_timeout=120)), origin
    )


def unsaved_changes(shell: Shell, name: str) -> list[Finding]:
    text = str(shell.send_command("cat /etc/sonic/config_db.json", read_timeout=120))
    saved = migrate(_tables(text, f"{name}:/etc/sonic/config_db.json"))
    found = differences(
        "unsaved-change", name, saved, running_tables(shell, name), "is saved", "warning"
    )
    return [replace(f, fix="Run `sudo config save -y`, or a reboot will undo it.") for f in found]


def _running_frr(shell: Shell, origin: str) -> FrrFile:
    for command in ("show runningconfiguration bgp", 'vtysh -c "show running-config"'):
        text = str(shell.send_command(command, read_timeout=120))
        if re.search(r"^(frr version|hostname|router bgp) ", text, re.M):
            return FrrFile("frr.conf", f"{text.rstrip()}\n", f"{origin}: {command}")
    problem = "FRR keeps its own configuration, and `show runningconfiguration bgp` did not show it"
    raise InputError(origin, problem, "Start the bgp container, or log in as an administrator.")


def from_shell(shell: Shell, origin: str) -> ImportedSwitch:
    tables = running_tables(shell, origin)
    text = str(shell.send_command("show lldp table", read_timeout=60))
    reached_by = origin.rpartition("@")[2]
    return ImportedSwitch(
        switch_name(tables, reached_by),
        origin,
        tables,
        read_lldp(text, f"{origin}: show lldp table"),
        frr=(_running_frr(shell, origin),) if boots_from_files(Config(tables)) else (),
        filed_as=node_name(reached_by),
    )


@contextmanager
def logged_in(
    target: str, *, key: Path | None, password: str | None, ssh_config: Path | None
) -> Iterator[Shell]:
    """`target` is `[user@]host[:port]`. Its host key must already be in known_hosts."""
    import netmiko
    import paramiko

    match = re.fullmatch(r"(?:([^@\s]+)@)?([\w.-]+)(?::([0-9]{1,5}))?", target)
    if not match:
        raise InputError(
            "--ssh", f"{target!r} is not a switch's address", "Write [user@]host[:port]."
        )
    try:
        listed = (
            paramiko.SSHConfig.from_path(str(ssh_config)).lookup(match[2]) if ssh_config else {}
        )
        shell = netmiko.ConnectHandler(
            device_type="linux",
            host=match[2],
            port=int(match[3] or 22),
            username=match[1] or listed.get("user", "admin"),
            password=password,
            allow_agent=password is None,
            key_file=str(key) if key else None,
            ssh_config_file=str(ssh_config) if ssh_config else None,
            system_host_keys=True,
            ssh_strict=True,
            auto_connect=False,
        )
        # As an argument, this insists on a key file, and so never tries the default keys.
        shell.use_keys = password is None
        with shell:
            shell.establish_connection()
            shell.session_preparation()
            yield shell
    except (netmiko.NetmikoBaseException, paramiko.SSHException, OSError, ValueError) as error:
        reason = " ".join(str(error).split())[:200]
        raise LabError(
            f"{target}: could not log in ({reason}). Check that `ssh` reaches it with a known host "
            "key, and give --key or --ask-password."
        ) from None


def from_ssh(
    target: str, *, key: Path | None, password: str | None, ssh_config: Path | None
) -> ImportedSwitch:
    with logged_in(target, key=key, password=password, ssh_config=ssh_config) as shell:
        return from_shell(shell, target)
