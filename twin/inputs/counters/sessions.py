"""Each device's terminal session, from a folder of saved ones or by typing the commands."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path

from twin.errors import InputError, LabError
from twin.fabric.model import Fabric
from twin.files.text import read_text
from twin.inputs.counters import host, switch
from twin.inputs.counters.reading import Reading

SWITCH_COMMANDS = (switch.CONFIG, switch.POLLING, *dict.fromkeys(switch.COMMAND_OF.values()))
HOST_COMMANDS = (
    host.RDMA,
    "for i in /sys/class/infiniband/*/device/net/*; do "
    'echo ethtool -S "${i##*/}"; PATH=$PATH:/usr/sbin ethtool -S "${i##*/}"; done',
)
Run = Callable[[str], str]
"""Types a command, and returns its output."""
Login = Callable[[str], AbstractContextManager[Run]]
_SUFFIXES = (".txt", ".log")


class _BrokeOff(LabError):
    pass


@dataclass
class Sessions:
    texts: dict[str, str] = field(default_factory=dict)
    readings: dict[str, Reading] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    """Why each of the other devices has none."""

    def add(self, fabric: Fabric, node: str, text: str, origin: str) -> None:
        self.texts[node] = text
        if node in fabric.switches:
            self.readings[node] = switch.read_switch(text, node, origin)
        else:
            self.readings[node] = host.read_host(text, node)

    def since(self, fabric: Fabric, earlier: Sessions) -> Sessions:
        """Without the earlier sessions, where a log or a terminal's history has run on from one."""
        rest = Sessions()
        for node, text in self.texts.items():
            if (old := earlier.texts.get(node, "").strip()) and old in text:
                rest.add(fabric, node, text.partition(old)[2], node)
        newer = {node: reading for node, reading in rest.readings.items() if reading.commands}
        return replace(self, readings=self.readings | newer)


def from_folder(fabric: Fabric, nodes: Collection[str], folder: Path) -> Sessions:
    fix = "Give a folder with a NODE.txt for each switch and host."
    if not folder.is_dir():
        raise InputError(str(folder), "no such folder", fix)
    files: dict[str, list[Path]] = {}
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in _SUFFIXES:
            files.setdefault(path.stem.lower(), []).append(path)
    found = Sessions()
    for node in nodes:
        own = files.get(node.lower(), [])
        own = [path for path in own if path.stem == node] or own
        if len(own) > 1:
            problem = f"both {own[0].name} and {own[1].name} are named for {node}"
            raise InputError(str(folder), problem, "Keep one.")
        if own:
            found.add(fabric, node, read_text(own[0]), str(own[0]))
        else:
            found.missing[node] = f"has no file in {folder}"
    return found


def _typed(run: Run, node: str, commands: Collection[str]) -> str:
    parts = []
    for command in commands:
        output = run(command)
        if command == switch.CONFIG:
            # The other tables hold secrets, and the session may be saved.
            shown = switch.read_switch(output, node, f"{node}: {command}")
            named = {"DEVICE_METADATA": {"localhost": {"hostname": max(shown.names, default="")}}}
            output = json.dumps(named | shown.config, indent=4) if shown.config else ""
        parts.append(f"twin@{node}$ {command}\n{output}\n")
    return "".join(parts)


def from_devices(fabric: Fabric, nodes: Collection[str], login: Login) -> Sessions:
    """A device that cannot be read is missing. If none can, that is an error."""
    from netmiko import NetmikoBaseException
    from paramiko import SSHException

    def read(node: str) -> str | LabError:
        try:
            with login(node) as run:
                return _typed(
                    run, node, SWITCH_COMMANDS if node in fabric.switches else HOST_COMMANDS
                )
        except LabError as error:
            return error
        except (NetmikoBaseException, SSHException, OSError, EOFError) as error:
            return _BrokeOff(f"{node} stopped answering: {' '.join(str(error).split())[:200]}")

    with ThreadPoolExecutor(16) as pool:
        answers = dict(zip(nodes, pool.map(read, nodes), strict=True))
        # A busy device may time out while many are being read.
        again = [node for node, answer in answers.items() if isinstance(answer, _BrokeOff)]
        answers |= zip(again, pool.map(read, again), strict=True)
    found = Sessions()
    for node, answer in answers.items():
        if isinstance(answer, str):
            found.add(fabric, node, answer, node)
        else:
            found.missing[node] = f"could not be read ({str(answer).rstrip('.')})"
    if errors := [a for a in answers.values() if isinstance(a, LabError) and not found.texts]:
        raise errors[0]
    return found
