"""The scripts, run on a folder that stands for a host."""

import os
import subprocess

import pytest

from chaos.rehearsal.pack.host_scripts import script
from tests.support import with_nics


@pytest.fixture
def host(tmp_path):
    for side in ("roce_rp", "roce_np"):
        (folder := tmp_path / "sys/class/net/eth1/ecn" / side / "enable").mkdir(parents=True)
        for priority in range(8):
            (folder / str(priority)).write_text(f"{int(priority == 0)}\n")
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/nccl.conf").write_text("NCCL_DEBUG=WARN\n")
    (tmp_path / "mlnx_qos").write_text("#!/bin/sh\necho $3 $4\n")
    (tmp_path / "mlnx_qos").chmod(0o755)
    return tmp_path


def run(host, *nics, back=False):
    environment = {"TWIN_HOST_ROOT": str(host), "PATH": f"{host}:{os.environ['PATH']}"}
    command = ["sh", "-c", script(*nics, back=back), "script", "eth1"]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def contents(host):
    return {str(p.relative_to(host)): p.read_text() for p in host.rglob("*") if p.is_file()}


def test_the_reverse_script_leaves_the_host_as_the_forward_one_found_it(pilot, host):
    old = with_nics(pilot, "host1", tos=0, pfc=[], dcqcn=False, ack_timeout=14).nic("host1")
    found = contents(host)
    for _ in range(2):
        assert "--pfc 0,0,0,1,0,0,0,0" in run(host, old, pilot.nic("host1")).stdout
    assert dict(contents(host).items() - found.items()).items() >= {
        ("etc/nccl.conf", "NCCL_DEBUG=WARN\nNCCL_IB_TC=106\nNCCL_IB_TIMEOUT=20\n"),
        ("sys/class/net/eth1/ecn/roce_rp/enable/3", "1\n"),
        ("sys/class/net/eth1/ecn/roce_np/enable/3", "1\n"),
    }
    assert "--pfc 0,0,0,0,0,0,0,0" in run(host, old, pilot.nic("host1"), back=True).stdout
    assert contents(host) == found


def test_a_change_with_no_command_is_a_step_by_hand_that_the_script_insists_on(pilot, host):
    new = with_nics(pilot, "host1", pkeys=[0x8001], out_of_order=True)
    done = run(host, pilot.nic("host1"), new.nic("host1"))
    assert done.returncode == 3
    assert "set the P_Keys to 0x8001 and turn out-of-order placement on" in done.stderr
