"""What is done for SONiC-VS. tests/test_sonic_vs_image.py runs the image itself."""

import fcntl
import json
import os
import socket
import struct
import subprocess
from pathlib import Path

import pytest

from tests.support import configured, corpus
from twin.backends.live.linux import kernel
from twin.backends.live.runtime.containerlab.deployment import Container
from twin.backends.live.runtime.containerlab.nodes import ContainerNode
from twin.backends.live.switch import sku, sonic_vs
from twin.errors import InputError

TUNSETIFF, TAP_NO_PI = 0x400454CA, 0x1002


def test_only_the_metadata_of_the_pilot_is_rewritten(pilot):
    leaf = pilot.switches["leaf1"]
    fitted = sku.fit(leaf)
    changed = {name for name, rows in fitted.tables.items() if rows != leaf.config.tables[name]}
    assert changed == {"DEVICE_METADATA"}
    assert fitted.rewrites[2:] == (
        "DEVICE_METADATA|localhost hwsku: roce-twin-reference becomes Force10-S6000",
        "DEVICE_METADATA|localhost platform: unset becomes x86_64-kvm_x86_64-r0",
        "DEVICE_METADATA|localhost switch_type: unset becomes npu",
    )
    assert fitted.files["lanemap.ini"].splitlines()[4] == "eth5:33,34,35,36"
    assert fitted.files["port_config.ini"].splitlines()[5].startswith("Ethernet16 33,34,35,36 ")


def test_a_production_switch_keeps_its_port_names_and_lanes(pilot):
    tables = json.loads(corpus("sonic/configs/whole-s6000-t0-pfcwd.json").read_text())
    fitted = sku.fit(pilot.switches["leaf1"].with_tables(tables))
    assert fitted.tables["PORT"] == tables["PORT"]
    assert len(fitted.files["lanemap.ini"].splitlines()) == len(tables["PORT"])


@pytest.mark.parametrize("lanes", [None, "1,2,3,4", "9,10,11", "a"])
def test_lanes_that_the_virtual_switch_refuses_are_renumbered_and_listed(pilot, lanes):
    fitted = sku.fit(configured(pilot, "leaf1", {"PORT/Ethernet4/lanes": lanes}).switches["leaf1"])
    assert f"PORT|Ethernet4 lanes: {lanes or 'unset'} becomes 9,10,11,12" in fitted.rewrites


def test_lanes_that_would_stall_the_switch_are_not_renumbered_out_of_sight(pilot):
    sku.check_lanes(pilot.switches["leaf1"])
    twice = configured(pilot, "leaf1", {"PORT/Ethernet4/lanes": "1,2,3,4"}).switches["leaf1"]
    with pytest.raises(InputError, match="lanes of Ethernet0"):
        sku.check_lanes(twice)


def test_a_container_has_failed_once_a_watched_program_ends():
    node = ContainerNode("leaf1", Container("none", os.getpid()), None, has_snmp=False)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as program:
        node.watch({"orchagent": program.pid})
        assert node.failure() is None
    assert node.failure() == "orchagent has stopped"


class Here:
    """A node that is this thread's own namespace."""

    def run(self, command, text):
        subprocess.run(command, input=text, text=True, check=True)


def test_a_taps_carrier_can_be_lowered_and_a_bridges_table_read(machine):
    mac = bytes.fromhex("020000000001")
    # A namespace that ends with this process, where a named one would leave a mount.
    command = ["unshare", "--net", "sh", "-c", "echo; cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        path = Path(f"/proc/{holder.pid}/ns/net")
        with kernel.netlink(path) as ip, Path("/dev/net/tun").open("r+b", buffering=0) as tap:
            fcntl.ioctl(tap, TUNSETIFF, struct.pack("16sH22x", b"Ethernet0", TAP_NO_PI))
            ip.link("add", ifname="Bridge", kind="bridge", state="up")
            index = socket.if_nametoindex("Ethernet0")
            ip.link("set", index=index, master=socket.if_nametoindex("Bridge"), state="up")
            subprocess.run(["bridge", "fdb", "add", mac.hex(":"), "dev", "Ethernet0", "master"])
            assert sonic_vs.learned_on(path, mac, 100) == "Ethernet0"
            assert sonic_vs.learned_on(path, bytes(5) + b"\2", 100) is None
            for up in (False, True):
                sonic_vs.set_tap_carrier(Here(), {"Ethernet0": up})
                assert ip.get_links(index)[0].get("IFLA_CARRIER") == up
