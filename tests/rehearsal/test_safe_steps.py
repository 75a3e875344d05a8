"""Drains, FRR's own files, and a pack's step.py on a folder that stands for a switch."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import twin
from chaos.rehearsal import drain
from chaos.rehearsal.against import compare
from chaos.rehearsal.hazards import hazards
from chaos.rehearsal.pack import Pack
from chaos.rehearsal.pack.switch_steps import SwitchSteps
from chaos.rehearsal.plan import read_plan
from tests.support import cli_json, configured, edit_config, edit_text, made, put, under_frrcfgd
from twin.errors import InputError
from twin.generate.leaf_spine import LeafSpine

POOL = {"BUFFER_POOL/egress_lossless_pool/size": "34000000"}
WEIGHT = {"SCHEDULER/roce/weight": "50"}
STAMP = "VERSIONS/DATABASE/VERSION"
SECRETS = {"TACPLUS/global/passkey": "s3cret", "SNMP_COMMUNITY/s3cret/TYPE": "RO"}
BLACKHOLE = "ip route 10.1.2.0/24 blackhole\n"


class Site:
    """Two fabrics that start alike, and one wave that changes leaf1."""

    def __init__(self, folder, **options):
        self.folder, self.current, self.target = folder, folder / "current", folder / "target"
        LeafSpine(hosts_per_leaf=2, **options).write(self.current)
        shutil.copytree(self.current, self.target)
        self.frr = folder / "frr"

    def edit(self, current=(), target=()):
        edit_config(self.current, "leaf1", dict(current))
        edit_config(self.target, "leaf1", dict(target))

    def tables(self, side):
        return json.loads((side / "configs/leaf1/config_db.json").read_text())

    def plan(self, node="leaf1", gates=("audit", "change"), **wave):
        waves = [{"name": "one", "nodes": [node], **wave}]
        data = {"format": 1, "current": "current", "target": "target", "waves": waves}
        (self.folder / "plan.yml").write_text(json.dumps(data | {"gates": gates}))
        return self.folder / "plan.yml"

    def rehearse(self, **wave):
        pack = ("--pack", self.folder / "pack")
        return cli_json("rehearse", self.plan(**wave), "--workers=1", *pack)[1]

    def steps(self, drained=False):
        steps = SwitchSteps(read_plan(self.plan()), "leaf1", drained)
        for name, text in steps.files():
            (self.folder / name).write_text(text)
        return steps

    def step(self, running, *words):
        (self.folder / "running.json").write_text(json.dumps(running))
        (self.folder / "sonic-cfggen").write_text("#!/bin/sh\ncat running.json\n")
        (self.folder / "sonic-cfggen").chmod(0o755)
        own = {"PATH": f"{self.folder}:{os.environ['PATH']}", "FRR_FOLDER": str(self.frr)}
        command = [sys.executable, "-IS", "step.py", *words]
        return subprocess.run(command, cwd=self.folder, env=own, capture_output=True, text=True)

    def route_by_file(self):
        """Returns the text of leaf1's frr.conf."""
        tables = self.tables(self.current)
        lines = [f"router bgp {tables['DEVICE_METADATA']['localhost']['bgp_asn']}"]
        lines += [" no bgp ebgp-requires-policy", " bgp bestpath as-path multipath-relax"]
        lines += [f" neighbor {peer} remote-as external" for peer in tables["BGP_NEIGHBOR"]]
        lines += [" address-family ipv4 unicast", "  redistribute connected", "exit", "exit", ""]
        mode = {"DEVICE_METADATA/localhost/docker_routing_config_mode": "split-unified"}
        self.edit(*[mode | {"BGP_NEIGHBOR": None}] * 2)
        for side in (self.current, self.target):
            (side / "configs/leaf1/frr.conf").write_text("\n".join(lines))
        return "\n".join(lines)


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def typed(stages):
    return [line for _, lines in stages for line in lines]


def test_a_reload_keeps_the_switchs_stamp_secrets_and_drain(site):
    old = {STAMP: "version_202311_03", "TACPLUS/global": {"timeout": "5"}}
    site.edit(old, POOL | {"TACPLUS/global": {"timeout": "9"}})
    steps = site.steps(drained=True)
    peer = next(iter(site.tables(site.current)["BGP_NEIGHBOR"]))
    own = SECRETS | {f"BGP_NEIGHBOR/{peer}/admin_status": "down"}
    running = put(site.tables(site.current), own)
    assert site.step(running, "check", "before").returncode == 1
    assert [site.step(running, word).returncode for word in ("merge", "save", "merge")] == [1, 0, 0]
    assert json.loads((site.folder / "saved/config_db.json").read_text()) == running
    wanted = put(running, POOL | {"TACPLUS/global/timeout": "9"})
    assert json.loads((site.folder / "next.json").read_text()) == wanted
    assert site.step(wanted, "save").returncode == 1
    assert "sudo config reload -y next.json" in typed(steps.forward())
    assert "sudo config reload -y saved/config_db.json" in typed(steps.reverse())
    assert "version_202605" not in (site.folder / "forward.config_db.json").read_text()


def test_the_rollback_file_is_the_original_even_if_the_twin_migrates_it(site):
    old = {"VERSIONS": None, "QUEUE/Ethernet0|3/scheduler": "[SCHEDULER|roce]"}
    site.edit(old, old | POOL)
    site.steps()
    assert json.loads((site.folder / "reverse.config_db.json").read_text()) == site.tables(
        site.current
    )


@pytest.mark.parametrize(
    ("drift", "place"),
    [
        ({"PORT/Ethernet0/mtu": "1500"}, "PORT|Ethernet0 mtu"),
        ({"QUEUE/Ethernet0|3": None}, "QUEUE|Ethernet0|3"),
        ({"STATIC_ROUTE/a": {"blackhole": "true"}}, "STATIC_ROUTE|a"),
        ({STAMP: "version_202411_02"}, "VERSIONS|DATABASE"),
    ],
)
def test_a_step_stops_on_a_switch_that_is_not_as_rehearsed(site, drift, place):
    site.edit(target=WEIGHT)
    steps = site.steps()
    done = site.step(put(site.tables(site.current), drift), "save")
    assert (done.returncode, place in done.stderr) == (1, True)
    assert typed(steps.forward())[0].endswith("step.py save")
    assert "sudo config rollback before-twin-change" in typed(steps.reverse())


def test_a_target_without_the_secrets_does_not_remove_them(site):
    scrubbed = {"TACPLUS/global": {"timeout": "9"}, "DEVICE_METADATA/localhost/mac": None}
    site.edit(SECRETS | {"DEVICE_METADATA/localhost/mac": "02:00:00:00:00:09"}, scrubbed)
    rollout = read_plan(site.plan())
    assert [op["path"] for op in rollout.change("leaf1").patch] == ["/TACPLUS/global/timeout"]
    (said,) = hazards(rollout, rollout.waves[0])
    assert ("passkey" in said, "s3cret" in said) == (True, False)


def test_no_pack_writes_a_placeholder_to_a_switch(site):
    site.edit(target={"BGP_NEIGHBOR/10.1.1.9": {"asn": "1", "auth_password": "removed-1"}})
    with pytest.raises(InputError, match="in place of a secret"):
        Pack(site.folder / "pack", read_plan(site.plan()))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"MGMT_VRF_CONFIG/vrf_global/mgmtVrfEnabled": "true"}, "management VRF"),
        ({("MGMT_INTERFACE", "eth0|192.0.2.9/24"): {"gwaddr": "192.0.2.1"}}, "gateway"),
        ({"PFC_WD/Ethernet0/action": "forward"}, "watchdog"),
        (WEIGHT, None),
    ],
)
def test_hazardous_live_changes_are_called_out(site, change, words):
    site.edit(target=change)
    rollout = read_plan(site.plan())
    assert [words in text for text in hazards(rollout, rollout.waves[0])] == [True] * bool(words)


def test_a_drain_leaves_a_shut_neighbour_alone(pilot):
    first, second = pilot.switches["leaf1"].config.tables["BGP_NEIGHBOR"]
    fabric = configured(pilot, "leaf1", {f"BGP_NEIGHBOR/{first}/admin_status": "down"})
    undo = drain.commands(fabric.switches["leaf1"], undo=True)
    assert undo == [f"sudo config bgp startup neighbor {second}"]
    (line,) = drain.commands(under_frrcfgd(fabric).switches["leaf1"])
    assert (f"-c 'neighbor {second} shutdown'" in line, first in line) == (True, False)


@pytest.mark.parametrize(
    ("options", "verdict"),
    [({}, "pass"), ({"spines": 1}, "fail"), ({"in_band": True}, "unproven")],
)
def test_a_drain_must_leave_a_path_and_a_login(options, verdict):
    assert drain.judge(made(**options), "spine1", set()).verdict == verdict


def test_a_drain_keeps_traffic_off_a_change_that_would_drop_it(site):
    edit_config(site.target, "spine1", {f"PORT/Ethernet{n}/mtu": "1500" for n in (0, 4)})
    reports = (site.rehearse(node="spine1", gates=["change"], drain=on) for on in (False, True))
    assert [report["verdict"] for report in reports] == ["fail", "pass"]


def test_a_change_to_frr_conf_takes_a_drain_and_is_compared_afterwards(site):
    text = site.route_by_file()
    file = site.target / "configs/leaf1/frr.conf"
    file.write_text(text + "ip route 192.0.2.0/24 blackhole\n")
    assert {f["rule"] for f in site.rehearse()["findings"]} >= {"undrained-reload"}
    report = site.rehearse(drain=True)
    assert (report["verdict"], report["waves"][0]["steps"][0]["method"]) == ("pass", "restart")
    runbook = (site.folder / "pack/RUNBOOK.md").read_text()
    assert ("sudo vtysh" in runbook, "config bgp" in runbook) == (True, False)

    def against():
        return [str(result.verdict) for result in compare(site.target, site.folder / "pack", None)]

    assert against() == ["pass"]
    file.write_text("ip route 192.0.2.0/24 blackhole\n" + text)
    assert against() == ["pass", "unproven"]
    file.write_text(text + BLACKHOLE)
    assert against() == ["fail"]
    assert site.rehearse(drain=True)["verdict"] == "fail"


def test_frr_conf_is_edited_in_place_so_that_it_keeps_its_passwords(site):
    peer = " neighbor 10.9.9.9 remote-as 1\n neighbor 10.9.9.9 password removed-1\n"
    text = site.route_by_file().replace(" addr", f"{peer} addr")
    (site.current / "configs/leaf1/frr.conf").write_text(text)
    (site.target / "configs/leaf1/frr.conf").write_text(text + BLACKHOLE)
    edit_text(site.target / "configs/leaf1/frr.conf", "connected", "static")
    site.steps()
    site.frr.mkdir()
    own, running = (
        "! ours\n! leaf9 was removed\n" + text.replace("removed-1", "s3cret"),
        site.tables(site.current),
    )
    (site.frr / "frr.conf").write_text(own + BLACKHOLE)
    assert "frr.conf" in site.step(running, "save").stderr
    (site.frr / "frr.conf").write_text(own)
    for words in (["save"], ["edit-frr"], ["check", "after"]):
        assert site.step(running, *words).returncode == 0
    assert (site.frr / "frr.conf").read_text() == own.replace("connected", "static") + BLACKHOLE
    site.step(running, "restore-frr")
    assert (site.frr / "frr.conf").read_text() == own


def test_a_pack_gets_round_what_frrcfgd_needs_and_yang_lacks(tmp_path):
    site = Site(tmp_path, tenants=1)
    assert twin.load(site.current).switches["leaf1"].routing.owner == "frrcfgd"
    site.edit(target=WEIGHT)
    steps = site.steps()
    option = "--ignore-path '/BGP_GLOBALS_AF/Vrf1|l2vpn_evpn/advertise-ipv4-unicast'"
    assert all(option in " ".join(typed(way)) for way in (steps.forward(), steps.reverse()))
    patching, replacing = (line for line in typed(steps.forward()) if ".json" in line)
    assert replacing.startswith("sudo config replace --ignore-path ")
    running = put(site.tables(site.current), SECRETS)
    assert site.step(running, *patching.split()[3:]).returncode == 0
    result = tmp_path / replacing.split()[-1]
    assert json.loads(result.read_text()) == put(running, WEIGHT)
    stopped = site.step(put(running, {"SCHEDULER/roce": None}), *patching.split()[3:])
    assert ("no /SCHEDULER/roce/weight" in stopped.stderr, result.exists()) == (True, False)
    site.edit(target=POOL)
    assert "sudo config reload -y" in typed(site.steps().forward())
