"""What an operator types on a switch, and what the fabric then does."""

import json
import shlex
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from chaos import checks, faults, traffic
from tests.live.support import PFC_ONLY, SENDERS, eventually, number, on, rows
from tests.support import PROFILE_5M, causes, cli, cli_json
from twin.backends.live import registry
from twin.backends.live.client.backend import Client
from twin.errors import LabError

ACROSS = [traffic.Write("host1", "host5", "20KB", source_port=50000 + n) for n in range(16)]


def patch(path, value=None, op="replace"):
    text = json.dumps([{"op": op, "path": path, "value": value}])
    return f"echo {shlex.quote(text)} > /tmp/p.json && sudo config apply-patch /tmp/p.json"


def uplinks_used(lab):
    ports = lab.run(ACROSS).recording.counters.ports
    return {p.end.port for p in ports if p.end.node == "leaf1" and p.data_packets}


def test_a_map_changed_by_hand_makes_the_next_incast_drop(editable):
    on("leaf1", "sudo sonic-clear queuecounters")
    on("leaf1", "sonic-db-cli CONFIG_DB HSET 'DSCP_TO_TC_MAP|ROCE' 26 0")
    run = editable.run(PFC_ONLY)
    (result,) = run.judge(checks.Lossless())
    assert (result.verdict, causes(result)) == ("fail", {("leaf1", "DSCP_TO_TC_MAP")})
    assert "leaf1's CONFIG_DB was edited" in " ".join(run.recording.basis["measured"])
    queues = {row["TxQ"]: row for row in rows(on("leaf1", "show queue counters Ethernet0"))}
    dropped = sum(d.packets for d in run.recording.drops if str(d.end) == "leaf1:Ethernet0")
    assert number(queues["UC0"]["Drop/pkts"]) == dropped > 0
    assert queues["UC3"]["Counter/pkts"] == "0"
    assert [n["name"] for n in cli_json("status")[1]["nodes"] if n["edited"]] == ["leaf1"]
    on("leaf1", "sudo config reload -y")
    editable.run(PFC_ONLY).expect(checks.Lossless())


def test_show_has_the_engines_counters(live):
    on(
        "leaf1",
        "for what in counters pfccounters 'queue wredcounters' priority-group; "
        "do sonic-clear $what; done",
    )
    counters = live.run(PFC_ONLY).recording.counters
    port, pause, group = (
        next(c for c in kind if str(c.end) == "leaf1:Ethernet4")
        for kind in (counters.ports, counters.pauses, counters.groups)
    )
    assert number(rows(on("leaf1", "show int counters"))[1]["RX_OK"]) == port.rx_packets
    assert (
        number(rows(on("leaf1", "show pfc counters").partition("\n\n")[2])[1]["PFC3"]) == pause.sent
    )
    assert (
        number(rows(on("leaf1", "show priority-group watermark headroom"))[1]["PG3"])
        == group.peak_headroom
        > 0
    )
    marks = sum(q.marks for q in counters.queues if str(q.end) == "leaf1:Ethernet0")
    assert (
        number(rows(on("leaf1", "show queue wredcounters Ethernet0"))[3]["EcnMarked/pkts"])
        == marks
        > 0
    )
    live.run(faults.PauseStorm("host3"), traffic.Write("host2", "host3", "1MB"))
    (storm,) = rows(on("leaf1", "show pfcwd stats"))
    assert (storm["QUEUE"], storm["STORM DETECTED/RESTORED"]) == ("Ethernet8:3", "1/1")


@pytest.mark.parametrize(
    ("command", "column", "expected"),
    [
        ("interfaces status Ethernet16", "Oper", ["up"]),
        ("pfc priority Ethernet0", "Lossless priorities", ["3"]),
        ("pfcwd config", "DETECTION TIME", ["200"] * 4 + ["600"] * 2),
        ("ip bgp summary", "NeighborName", ["spine1", "spine2"]),
        ("lldp table", "RemoteDevice", ["spine1", "spine2"]),
        ("priority-group drop counters", "PG3", ["0"] * 6),
        ("queue watermark unicast", "UC5", ["0"] * 6),
        (
            "buffer_pool watermark",
            "Pool",
            ["egress_lossless_pool", "egress_lossy_pool", "ingress_lossless_pool"],
        ),
    ],
)
def test_show_has_sonics_columns(live, command, column, expected):
    eventually(
        lambda: [row[column] for row in rows(on("leaf1", f"show {command}"))] == expected, 30
    )


def test_the_running_configuration_is_the_files(live, pilot):
    shown = json.loads(on("leaf1", "show runningconfiguration all"))
    assert "router bgp 65001" in shown.pop("bgpraw")
    assert shown == pilot.switches["leaf1"].config.tables
    assert "green_min_threshold" in on("leaf1", "show ecn")


def test_a_port_shut_by_hand_leaves_ecmp_until_it_is_rolled_back(editable):
    with editable.ssh("leaf1") as leaf:
        leaf.send_command("sudo config checkpoint before")
        leaf.send_command("sudo config interface shutdown Ethernet16")
        assert uplinks_used(editable) == {"Ethernet20"}
        assert rows(on("spine1", "show interfaces status Ethernet0"))[0]["Oper"] == "down"
        assert "successfully" in leaf.send_command("sudo config rollback before")
    assert uplinks_used(editable) == {"Ethernet16", "Ethernet20"}


@contextmanager
def pinned(*gateways):
    """Meanwhile leaf1 has a static route to leaf2's hosts, of which CONFIG_DB knows nothing."""

    def configure(verb, protocol):
        lines = " ".join(f"-c '{verb} 10.1.2.0/24 {gateway}'" for gateway in gateways)
        on("leaf1", f"vtysh -c 'configure terminal' {lines}")
        eventually(lambda: protocol in on("leaf1", "ip -N route show 10.1.2.0/24"))

    configure("ip route", "proto 196")
    try:
        yield
    finally:
        configure("no ip route", "proto 186")


def test_frr_and_not_the_model_decides_the_paths(editable):
    with pinned("10.192.0.0"):
        assert uplinks_used(editable) == {"Ethernet16"}
        assert "leaf1's routes differ from those" in " ".join(
            editable.run(ACROSS).recording.basis["measured"]
        )


def test_routes_that_ignore_a_fault_leave_the_run_unproven(editable):
    with pinned("10.192.0.0", "10.192.0.2"):
        run = editable.run(ACROSS, faults.BgpReset("leaf1", "spine1", down_for="1ms"))
    (result,) = run.judge(checks.ManagementReachable())
    assert result.verdict == "unproven"
    assert "leaf1's routes did not change when a fault" in result.summary


def test_config_commands_reach_the_running_fabric(editable):
    on(
        "leaf1",
        "sudo config interface pfc priority Ethernet0 4 on && sudo config pfcwd stop Ethernet4",
    )
    on(
        "leaf1",
        "sudo config pfcwd start -a alert Ethernet0 400 && sudo config save -y /tmp/saved.json",
    )
    on("leaf1", patch(f"/BUFFER_PROFILE/{PROFILE_5M}/xoff", "60000"))
    switch = editable.fabric.switches["leaf1"]
    first = switch.ports["Ethernet0"]
    assert (first.pfc, first.watchdog.action, first.watchdog.queues) == ({3, 4}, "alert", {3})
    assert switch.ports["Ethernet4"].watchdog is None
    assert switch.buffers.group("Ethernet0", 3).xoff == 60000
    on("leaf1", "sudo config reload -y && sudo config load -y /tmp/saved.json")
    ports = editable.fabric.switches["leaf1"].ports
    assert (ports["Ethernet0"].pfc, ports["Ethernet4"].watchdog.action) == ({3, 4}, "drop")


def test_features_own_commands_and_a_patch_that_shuts_a_port(editable):
    on("leaf1", "sudo ecnconfig -p ROCE_ECN -gmin 200000 && sudo pfcwd stop Ethernet4")
    on("leaf1", f"sudo mmuconfig -p {PROFILE_5M} -a -1")

    def carrier_changes():
        (link,) = json.loads(on("leaf1", "ip -s -s -json link show Ethernet0"))
        return link["stats64"]["tx"]["carrier_changes"]

    before = carrier_changes()
    on("leaf1", patch("/QUEUE/Ethernet0|0/scheduler", "cnp"))
    assert carrier_changes() > before
    tables = editable.fabric.switches["leaf1"].config.tables
    assert tables["WRED_PROFILE"]["ROCE_ECN"]["green_min_threshold"] == "200000"
    assert tables["BUFFER_PROFILE"][PROFILE_5M]["dynamic_th"] == "-1"
    assert ("Ethernet4" in tables["PFC_WD"], tables["PORT"]["Ethernet0"]["admin_status"]) == (
        False,
        "up",
    )


@pytest.mark.parametrize(
    ("command", "said"),
    [
        (patch("/BUFFER_POOL/ingress_lossless_pool/size", "1000000"), "config reload"),
        (patch(f"/BUFFER_PROFILE/{PROFILE_5M}/xon", "1"), "may not change xon"),
        (patch(f"/BUFFER_PROFILE/{PROFILE_5M}/dynamic_th", "9"), "from -8 to 7"),
        (patch("/WRED_PROFILE", op="remove"), "ROCE_ECN does not exist"),
        (patch("/PORT/Ethernet0", op="remove"), "Ethernet0 does not exist"),
        (patch("/PORT/Ethernet99/mtu", "1500"), "does not apply"),
        ("sudo config interface shutdown Ethernet99", "is invalid"),
        ("sudo config rollback never", "does not exist"),
        ("sudo config reload -y /nowhere.json", "no such file"),
    ],
)
def test_what_sonic_refuses_changes_nothing(live, command, said):
    assert said in on("leaf1", command, status=1)


def test_a_value_that_cannot_be_read_stops_runs_until_it_is_fixed(editable):
    on("leaf1", "sonic-db-cli CONFIG_DB HSET 'PORT|Ethernet0' mtu huge")
    done = cli("status")
    assert (done.returncode, "PORT|Ethernet0: mtu is 'huge'" in done.stderr) == (2, True)
    on("leaf1", "sudo config interface mtu Ethernet0 9100")
    assert cli("status").returncode == 0


def test_nodes_are_unprivileged_and_have_no_way_out(live):
    assert on("leaf1", "sudo id -un").strip() == "admin"
    assert "default" not in on("leaf1", "ip route show table all")
    assert " 0% packet loss" in on("host1", "ping -c 1 -w 10 10.1.2.2")


def during_a_run(lab, switch, command, *others):
    """Type a command while a capture that nobody reads holds an incast. The run's Recording."""
    with ThreadPoolExecutor() as pool:
        with Client(registry.labs()[0]).request("capture", port="host1") as (capture, _):
            incast = traffic.Incast(SENDERS, "host1", "12MB", dcqcn=False)
            run = pool.submit(lab.run, incast, *others)
            capture.recv(100_000, socket.MSG_WAITALL)
            on(switch, f"{command} && sleep 1")
        return run.result().recording


def test_a_fault_is_undone_while_another_switch_reloads(editable):
    reloading = "sonic-db-cli CONFIG_DB DEL CONFIG_DB_INITIALIZED"
    with pytest.raises(LabError, match=r"^spine1 is reloading"):
        during_a_run(editable, "spine1", reloading, faults.WrongCosMap("leaf2"))
    assert on("leaf2", "sonic-db-cli CONFIG_DB HGET 'DSCP_TO_TC_MAP|ROCE' 26").strip() == "3"


def test_a_change_typed_during_a_run_takes_effect_in_it(editable):
    recording = during_a_run(
        editable, "leaf1", "sonic-db-cli CONFIG_DB HSET 'DSCP_TO_TC_MAP|ROCE' 26 0"
    )
    _, edited = recording.states
    assert min(drop.first_ps for drop in recording.drops) >= edited.at_ps > 0
    assert causes(checks.Lossless()(recording)) == {("leaf1", "DSCP_TO_TC_MAP")}


def test_routes_that_are_not_restored_leave_a_run_unproven(live):
    vtysh = "vtysh -c 'configure terminal' -c '{}ip route 10.1.2.0/24 10.192.0.0'"
    try:
        result = checks.Lossless()(during_a_run(live, "leaf1", vtysh.format("")))
    finally:
        on("leaf1", vtysh.format("no "))
    assert (result.verdict, "leaf1 were not restored" in result.summary) == ("unproven", True)
