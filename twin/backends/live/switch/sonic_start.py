"""Waiting for SONiC-VS's programs to start, and for orchagent to program the virtual chip."""

from __future__ import annotations

import re
import time
from typing import NamedTuple

from twin.backends.live.linux.node import Node
from twin.backends.live.switch.access import database
from twin.backends.live.switch.config_store import COUNTERS_DB
from twin.errors import LabError
from twin.fabric.switch import Switch
from twin.sonic.switch import config_of

_BOOT_S, _POLL_S = 600, 3
_ASIC_DB, _STATE_DB = 1, 6
# More than any chip has. The engine keeps the real chip's pools.
_MEMORY_BYTES = 256 << 20
_NEEDED = (
    *("redis-server", "syncd", "portsyncd", "orchagent", "portmgrd", "intfmgrd", "vlanmgrd"),
    *("zebra", "buffermgrd"),
)
_LAST_ERROR = 'grep -aE " (ERR|CRIT) .*$1" /var/log/syslog | tail -n 1 | cut -d" " -f6-'
_KERNEL = "It needs a kernel with the 8021q and dummy modules, and VLAN filtering on bridges."
_CONFIGURATION = "Its configuration may hold something that this image refuses."
_INSTEAD = "Try `--switches stand-in`."


class Program(NamedTuple):
    state: str
    pid: int


def _programs(node: Node) -> dict[str, Program]:
    # It exits with 3 if any program is stopped, and some always are.
    status = node.run(["bash", "-c", "supervisorctl status || true"])
    found = re.findall(r"^(\S+) +([A-Z]+)\b(?: +pid (\d+))?", status, re.MULTILINE)
    return {name: Program(state, int(pid or 0)) for name, state, pid in found}


def interfaces_of(node: Node) -> set[str]:
    return set(node.run(["ls", "/sys/class/net"]).split())


def needed(switch: Switch) -> list[str]:
    """Some rows that stall a switch end orchagent. The tests name those rows."""
    return [name for name in _NEEDED if name != "orchagent" or not switch.stalled]


def _check_running(switch: Switch, node: Node, states: dict[str, str]) -> None:
    if stopped := [name for name in needed(switch) if states.get(name) != "RUNNING"]:
        # start.sh ends at the first program that fails, so the rest were never started.
        name = next((n for n, state in states.items() if state in ("FATAL", "BACKOFF")), stopped[0])
        said = node.run(["bash", "-c", _LAST_ERROR, "bash", name]).strip()[-300:]
        raise LabError(
            f"{switch.name}: SONiC-VS started without {name}{f' ({said})' * bool(said)}. "
            f"{_KERNEL if name == 'vlanmgrd' else _CONFIGURATION} {_INSTEAD}"
        )


def _enabled_ports(name: str, node: Node) -> set[str]:
    """The ports that orchagent has told the chip to bring up."""
    with database(name, node, COUNTERS_DB) as counters, database(name, node, _ASIC_DB) as chip:
        return {
            port
            for port, oid in counters.hgetall("COUNTERS_PORT_NAME_MAP").items()
            if chip.hget(f"ASIC_STATE:SAI_OBJECT_TYPE_PORT:{oid}", "SAI_PORT_ATTR_ADMIN_STATE")
            == "true"
        }


def _awaited(switch: Switch, node: Node, programs: dict[str, Program]) -> str | None:
    states = {name: program.state for name, program in programs.items()}
    if states.get("start.sh") != "EXITED":
        return "start.sh to end"
    _check_running(switch, node, states)
    if config_of(switch).dynamic_buffers:
        # The virtual chip does not report its memory, and buffermgrd would wait for it.
        with database(switch.name, node, _STATE_DB) as state:
            state.hsetnx("BUFFER_MAX_PARAM_TABLE|global", "mmu_size", _MEMORY_BYTES)
    if switch.stalled:
        return None
    if missing := sorted(switch.ports.keys() - interfaces_of(node)):
        return f"syncd to make {missing[0]}"
    # orchagent brings no port up until it has applied that port's buffers.
    up = _enabled_ports(switch.name, node)
    waiting = (name for name, port in switch.ports.items() if port.admin_up and name not in up)
    return next((f"orchagent to bring {name} up" for name in waiting), None)


def await_start(switch: Switch, node: Node) -> dict[str, int]:
    """Returns the process of each program that is running."""
    deadline = time.monotonic() + _BOOT_S
    while awaited := _awaited(switch, node, programs := _programs(node)):
        late = time.monotonic() > deadline and f"waited {_BOOT_S} s for {awaited}"
        if failure := node.failure() or late:
            raise LabError(f"{switch.name}: {failure}. {_INSTEAD}")
        time.sleep(_POLL_S)
    return {name: pid for name, (state, pid) in programs.items() if state == "RUNNING"}
