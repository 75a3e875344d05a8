"""The wait for SONiC-VS, on a node that answers as 202411's programs did."""

from contextlib import nullcontext
from unittest.mock import MagicMock

import pytest

from tests.support import DYNAMIC, configured, one_switch, put
from twin.backends.live.daemon import control
from twin.backends.live.switch import sonic_start
from twin.errors import LabError
from twin.sonic.config import copy_tables

PROGRAMS = "redis-server syncd portsyncd orchagent portmgrd intfmgrd vlanmgrd zebra buffermgrd"
STALL = {"BUFFER_PG/Ethernet0|0/profile": "gone"}


class Started:
    """A node, and its databases. Its chip has brought up the ports in `up`."""

    def __init__(self, up=("Ethernet0", "Ethernet4"), **states):
        self.up, self.written = up, {}
        self.states = dict.fromkeys(PROGRAMS.split(), "RUNNING   pid 377, uptime 0:14:39") | states
        self.states["start.sh"] = "EXITED    Dec 31 03:34 AM"

    def run(self, command):
        if command[0] == "ls":
            return "eth1\neth2\nEthernet0\nEthernet4\nlo\n"
        if "syslog" in command[2]:
            return f"{command[-1]}: :- main: Runtime error\n"
        return "".join(f"{name:32} {state}\n" for name, state in sorted(self.states.items()))

    def failure(self):
        return None

    def hgetall(self, _):
        return {"Ethernet0": "oid:0x2", "Ethernet4": "oid:0x3"}

    def hget(self, key, _):
        return str(any(key.endswith(self.hgetall("")[port]) for port in self.up)).lower()

    def hsetnx(self, key, field, value):
        self.written[key, field] = value


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(sonic_start, "_BOOT_S", -1)
    monkeypatch.setattr(sonic_start, "database", lambda _, node, __: nullcontext(node))


def start(node, changes=()):
    switch = configured(one_switch(2), "leaf1", dict(changes)).switches["leaf1"]
    return sonic_start.await_start(switch, node)


def test_a_switch_is_ready_only_once_the_chip_has_its_ports_up():
    assert start(Started()) == dict.fromkeys(PROGRAMS.split(), 377)
    with pytest.raises(LabError, match="for orchagent to bring Ethernet4 up"):
        start(Started(up=["Ethernet0"]))
    assert start(Started(up=["Ethernet0"]), {"PORT/Ethernet4/admin_status": "down"})


def test_the_program_that_ended_start_sh_is_named():
    node = Started(vlanmgrd="FATAL     Exited too quickly", zebra="STOPPED   Not started")
    with pytest.raises(LabError, match=r"without vlanmgrd \(vlanmgrd: .*8021q"):
        start(node)


def test_only_a_switch_that_is_known_to_stall_may_lose_orchagent():
    node = Started(up=[], orchagent="EXITED    Dec 31 03:33 AM")
    assert "orchagent" not in start(node, STALL)
    with pytest.raises(LabError, match="without orchagent"):
        start(node)


@pytest.mark.parametrize("changes", [{}, DYNAMIC])
def test_the_dynamic_buffer_model_is_told_a_memory_size(changes):
    start(node := Started(), changes)
    assert list(node.written) == [("BUFFER_MAX_PARAM_TABLE|global", "mmu_size")] * bool(changes)


def test_a_switch_that_added_rows_at_boot_is_unedited_once_a_change_is_undone(monkeypatch):
    fabric, access = one_switch(2), MagicMock()
    monkeypatch.setattr(control, "SwitchAccess", lambda *_: access)
    runtime = MagicMock(nodes={"leaf1": Started()}, connect=lambda _: {})
    plane = control.ControlPlane(fabric, runtime, MagicMock(), MagicMock(), MagicMock())
    tables = {**fabric.switches["leaf1"].config.tables, "FEATURE": {"bgp": {"state": "enabled"}}}
    changed = put(copy_tables(tables), {"SCHEDULER/roce/weight": "50"})
    seen = []
    for step, now in ((plane.boot, tables), (plane.refresh, changed), (plane.refresh, tables)):
        access.config_if_written.return_value = now, True
        step()
        seen.append(plane.fabric.switches["leaf1"])
    assert [switch is seen[0] for switch in seen] == [True, False, True]
