import json
import runpy
import shutil
from dataclasses import replace

import pytest

import twin
from chaos import Lab, faults, traffic
from chaos.rehearsal import pairs
from chaos.rehearsal.plan import read_plan
from chaos.rehearsal.shortcuts import conditions
from chaos.rehearsal.shortcuts.busy_stage import BusyStage
from chaos.rehearsal.waves import rehearse
from chaos.workers import Workers
from tests.support import ROOT, edit_config

INCAST = traffic.Incast(["host2", "host3", "host4"], "host1", "2MB")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    lesson = runpy.run_path(str(ROOT / "labs/citywide-cutover/make_fabrics.py"))
    lesson["make_fabrics"](folder, leaves=10, hosts_per_leaf=2)
    return folder


@pytest.fixture(scope="module")
def fabric(folder):
    return twin.load(folder / "target")


def both(fabric, *items):
    stages = BusyStage(fabric, fabric), twin.open(fabric)
    return [Lab(stage).run(*items).recording for stage in stages]


def put(fabric, switch, path, value):
    return fabric.patched(switch, [{"op": "add", "path": path, "value": value}])


@pytest.mark.parametrize(
    "fault",
    [
        faults.LinkFlap("leaf1", "spine1", at="50us", down_for="1ms"),
        faults.PauseStorm("host1", duration="1ms"),
    ],
)
def test_a_run_without_the_idle_leaves_is_the_same_run(fabric, fault):
    part, whole = both(fabric, INCAST, fault)
    assert set(part.fabric.switches) == {"leaf1", "leaf2", "spine1", "spine2"}
    assert part.flows == whole.flows
    assert part.drops == whole.drops
    assert (part.pause_frames, part.ecn_marks) == (whole.pause_frames, whole.ecn_marks)
    assert part.ecn_marks


def test_an_idle_leaf_that_attracts_the_traffic_is_played(fabric):
    # It announces a longer prefix for host1 than leaf1 does.
    address = fabric.nic("host1").address.ip
    subnet = f"{address + 1}/30" if int(address) % 4 == 1 else f"{address - 1}/30"
    for key in ("Vlan100", f"Vlan100|{subnet}"):
        fabric = put(fabric, "leaf9", f"/VLAN_INTERFACE/{key.replace('/', '~1')}", {})
    part, whole = both(fabric, traffic.Write("host3", "host1", "10KB"))
    assert "leaf9" in part.fabric.switches
    assert part.flows == whole.flows
    assert part.roce_lost


@pytest.mark.parametrize(
    ("path", "value", "sides", "holds"),
    [
        ("/SCHEDULER/roce/weight", "50", 1, True),
        ("/PORT/Ethernet0/admin_status", "down", 1, False),
        ("/ACL_RULE/SSH_ONLY|JUMP/SRC_IP", "192.0.2.0/24", 2, False),
        ("/DEVICE_METADATA/localhost/switch_type", "voq", 2, False),
    ],
)
def test_no_shortcut_where_an_idle_leaf_could_matter(fabric, path, value, sides, holds):
    changed = put(fabric, "leaf9", path, value)
    assert conditions.hold(changed if sides == 2 else fabric, changed) is holds


def test_every_probe_that_crosses_the_wave_is_kept(fabric):
    new = {"host1", "host2", "host3"}
    every, kept = (pairs.probe_traffic(fabric, new, near) for near in (None, {"leaf2"}))
    crossing = [write for write in every if {write.src, write.dst} & {"host3", "host4"}]
    assert [write for write in kept if write in crossing] == crossing
    assert len(crossing) < len(kept) <= len(crossing) + 3 < len(every)
    slow = replace(fabric.nic("host9").settings, rx_mbps=1000)
    assert conditions.nothing_queues(fabric)
    assert not conditions.nothing_queues(fabric.with_nic("host9", slow))


@pytest.mark.parametrize(
    ("edit", "verdict"),
    [({"SCHEDULER/roce/weight": "50"}, "pass"), ({"DSCP_TO_TC_MAP/ROCE/26": "0"}, "fail")],
)
def test_a_wave_has_the_same_checks_with_the_shortcuts(folder, tmp_path, edit, verdict):
    edit_config(shutil.copytree(folder / "target", tmp_path / "new"), "leaf5", edit)
    waves = [{"name": "one", "nodes": ["leaf5"], "drain": True}]
    gates = ["change", "pairs", "suites" if verdict == "pass" else "audit"]
    plan = {"current": str(folder / "target"), "target": "new", "waves": waves, "gates": gates}
    (tmp_path / "plan.yml").write_text(json.dumps(plan))
    rollout, plain = (read_plan(tmp_path / "plan.yml") for _ in range(2))
    vars(plain)["routed"] = None
    (short,), (whole,) = (list(rehearse(each, Workers(1))) for each in (rollout, plain))
    assert (short["verdict"], short["findings"]) == (verdict, whole["findings"])
    assert {(c["name"], c["verdict"]) for c in short["checks"]} == {
        (c["name"], c["verdict"]) for c in whole["checks"]
    }
    hops = [wave["evidence"]["data_packet_hops"] for wave in (short, whole)]
    assert (hops[0] < hops[1]) == (verdict == "pass")
