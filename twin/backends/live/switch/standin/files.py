"""The files that turn the lab image into a node."""

from __future__ import annotations

import os
import shutil
from importlib import resources
from pathlib import Path

from twin.backends.live.linux.credentials import USER, Credentials
from twin.backends.live.linux.image import ADMIN_UID
from twin.fabric.switch import Switch
from twin.sonic.config_db import dump
from twin.sonic.routing.files import sonic_name
from twin.sonic.switch import config_of

START = "/usr/local/sbin/start-node"
REDIS_SOCKET = "run/redis/redis.sock"
_LIBRARY = "opt/roce-twin"
_COMMANDS = {"show": "show", "config": "config", "sonic-db-cli": "db_cli", "sonic-clear": "clear"}
_COMMANDS |= {name: name for name in ("pfcwd", "ecnconfig", "mmuconfig", "counterpoll")}
_COMMANDS["sonic-cfggen"] = "cfggen"
_LAUNCHER = """#!/usr/bin/python3 -IB
import sys
sys.path.insert(0, "/{library}")
from twin.backends.live.switch.standin.cli import base, {module}
base.main({module}.command)
"""
SSHD_CONFIG = (
    f"HostKey /etc/ssh/host_key\nAllowUsers {USER}\nAuthorizedKeysFile /etc/ssh/authorized_keys\n"
    "AuthenticationMethods publickey\nUsePAM no\nPrintLastLog no\nLogLevel ERROR\n"
    "MaxStartups 512\nSubsystem sftp internal-sftp\n"
)
FIXED = {
    # This sudo grants nothing. Root in a node is root on the machine, and no command needs it.
    "usr/local/bin/sudo": '#!/bin/sh\nwhile [ "${1#-}" != "$1" ]; do shift; done\nexec "$@"\n',
    "etc/ssh/sshd_config": SSHD_CONFIG,
    "etc/motd": "A roce-twin stand-in, not SONiC. Try `show --help` and `config --help`.\n",
    # Without this, vtysh prints a PAM warning before all its output.
    "etc/pam.d/frr": "auth sufficient pam_permit.so\naccount sufficient pam_permit.so\n",
    "etc/inputrc": "set enable-bracketed-paste off\n",
    "etc/snmp/snmp.conf": "mibs :\n",
    "etc/lldpd.conf": "configure lldp portidsubtype ifname\nconfigure lldp tx-interval 10\n",
}


def write(path: Path, text: str, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode)
    path.write_text(text)


def install(layer: Path) -> None:
    """Write what every node has on top of the image."""
    package = Path(str(resources.files("twin")))
    for source in package.rglob("*.py"):
        copy = layer / _LIBRARY / "twin" / source.relative_to(package)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, copy)
    write(layer / START.lstrip("/"), Path(__file__).with_name("start-node").read_text(), 0o755)
    for name, module in _COMMANDS.items():
        write(
            layer / "usr/local/bin" / name, _LAUNCHER.format(library=_LIBRARY, module=module), 0o755
        )
    for name, text in FIXED.items():
        write(layer / name, text, 0o755 if text.startswith("#!") else 0o644)


def personalise(root: Path, keys: Credentials, switch: Switch | None) -> None:
    """Write one node's keys and, for a switch, its start-up configuration."""
    write(root / "etc/ssh/host_key", keys.host_key, 0o600)
    write(root / "etc/ssh/authorized_keys", keys.authorized_key + "\n")
    if switch:
        text = f"rocommunity {keys.community}\ndontLogTCPWrappersConnects yes\n"
        write(root / "etc/snmp/snmpd.conf", text)
        startup = root / "etc/sonic/config_db.json"
        write(startup, dump(config_of(switch).tables))
        write(root / "etc/sonic/release", config_of(switch).release(switch.hardware) or "")
        for path in (startup, startup.parent):
            os.chown(path, ADMIN_UID, -1)
        write_frr_files(root, switch)


def write_frr_files(root: Path, switch: Switch) -> None:
    """Put the FRR files where SONiC keeps them, for users to read. ConfigSync loads them."""
    for file in config_of(switch).frr:
        write(root / "etc/sonic/frr" / sonic_name(file.name), file.text)
