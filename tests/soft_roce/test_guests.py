"""Scenarios and programs run by hand, on one lab with three guests."""

import os
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from chaos import checks, faults, traffic
from tests.live.support import eventually, family, number, on, rows, supervisor
from tests.soft_roce.sheet import Sheet
from tests.support import cli, cli_json, errors, lab_of
from twin.backends.live import registry
from twin.errors import LabError
from twin.run.transfer import Transfer

SENDERS = ["host2", "host5"]
INCAST = traffic.Incast(SENDERS, "host1", "3MB")
SEQUENCE_ERRORS = ("out_of_seq_request", "rcvd_seq_err", "duplicate_request")


def total(table, port, column):
    found = [row for row in rows(table) if port in row.values()]
    return sum(number(row[column]) for row in found)


def ib_write_bw(senders, options):
    """Start each sender writing to host1. Each program's host, process and output file."""
    program = f"timeout 600 ib_write_bw --tclass=106 -s 256K -F {options}"

    def start(host, port, server=""):
        log = f"/tmp/{port}"
        return host, on(host, f"{program} -p {port} {server} >{log} 2>&1 & echo $!").strip(), log

    ports = range(18515, 18515 + len(senders))
    servers = [start("host1", port) for port in ports]
    eventually(lambda: on("host1", "ss -ltn").count(":1851") == len(senders), 120)
    with ThreadPoolExecutor() as pool:
        return [*pool.map(start, senders, ports, ["host1"] * len(senders)), *servers]


@contextmanager
def endless_writes(senders):
    """The senders write meanwhile, and must still be running at the end."""
    programs = ib_write_bw(senders, "--run_infinitely -u 19")
    try:
        yield
    finally:
        # Wait for each to end, as the next test needs its port and quiet counters.
        end = "kill {0} && timeout 60 tail --pid={0} -s 0.1 -f /dev/null"
        alive = [cli("ssh", host, end.format(pid)).returncode == 0 for host, pid, _ in programs]
    assert all(alive[: len(senders)])


def test_a_guest_has_a_verbs_device_and_rping_crosses_the_fabric(verbs):
    assert "PORT_ACTIVE" in on("host1", "ibv_devinfo")
    # rping's status says nothing: it can exit with an error as it closes its own event channel.
    rping = "timeout 120 rping {} -C 2 -v || true"
    with ThreadPoolExecutor() as pool:
        server = pool.submit(on, "host1", rping.format("-s -a 10.1.1.2"))
        eventually(lambda: "LISTEN" in on("host1", "rdma resource show cm_id"), 120)
        assert "rdma-ping-1" in on("host5", rping.format("-c -a host1"))
        assert "rdma-ping-1" in server.result()


@pytest.fixture(scope="module")
def sheet(small, tmp_path_factory):
    return Sheet(small, tmp_path_factory.mktemp("sheet"))


def test_verify_calls_an_idle_fabric_unproven(verbs):
    status, report = cli_json(
        "verify", verbs.fabric.path, "--lab", "--nodes=leaf1,host1", "--wait=0s"
    )
    found = {check["name"]: check["verdict"] for check in report["checks"]}
    assert (status, found["evidence"], found["congestion"]) == (3, "pass", "unproven")


def test_verify_passes_the_sheets_trial(verbs, sheet):
    status, report = sheet.verify({2: 4, 3: 12})
    assert status == 0, report["checks"]
    measured = {figure["name"]: figure["measured"] for figure in report["figures"]}
    assert measured["Pause frames from leaf1:Ethernet4"] > 0 < measured["ECN marks"]


def test_verify_fails_a_wrong_map_and_names_the_switch(verbs, sheet):
    on("leaf1", "sonic-db-cli CONFIG_DB HSET 'DSCP_TO_TC_MAP|ROCE' 26 0")
    try:
        status, report = sheet.verify({3: 4})
    finally:
        on("leaf1", "sonic-db-cli CONFIG_DB HSET 'DSCP_TO_TC_MAP|ROCE' 26 3")
    assert (status, errors(report)) == (1, {("leaf1", "DSCP_TO_TC_MAP", "ROCE")})
    failed = {check["name"] for check in report["checks"] if check["verdict"] == "fail"}
    assert failed >= {"roce_in_its_queue", "configuration"}


@pytest.mark.slow
def test_ib_write_bw_survives_a_flap_of_the_uplink_that_it_is_on(verbs):
    def sent():
        table = on("leaf2", "show interfaces counters")
        return Counter({port: total(table, port, "TX_OK") for port in ("Ethernet16", "Ethernet20")})

    before = sent()
    with endless_writes(["host5"]):
        eventually(lambda: max((sent() - before).values(), default=0) > 200, 300)
        (used, _), (other, _) = Counter({k: n - before[k] for k, n in sent().items()}).most_common()
        for change, port in (("shutdown", other), ("startup", used)):
            mark = sent()[port]
            on("leaf2", f"sudo config interface {change} {used}")
            # Several windows, so the far end must be acknowledging them.
            eventually(lambda port=port, mark=mark: sent()[port] > mark + 500, 300)


def test_a_scenario_runs_as_verbs_and_takes_as_long_as_in_sim(verbs):
    run = verbs.run(INCAST)
    run.expect(checks.Lossless(), checks.Completes())
    recording, modelled = run.recording, lab_of(verbs.fabric).run(INCAST).recording
    counted = recording.nic_counters["host1"]
    assert counted["rcvd_pkts"] == sum(c.received for c in recording.connections) == 2 * 733
    assert not any(counted[key] for key in SEQUENCE_ERRORS)
    assert recording.pause_frames > 0
    assert recording.end_ps == pytest.approx(modelled.end_ps, rel=0.05)


def test_a_wrong_map_fails_and_rxe_sees_the_gaps(verbs):
    run = verbs.run(INCAST, faults.WrongCosMap("leaf1"))
    assert [r.verdict for r in run.judge(checks.Lossless(), checks.Completes())] == ["fail", "pass"]
    gaps = run.recording.nic_counters["host1"]["out_of_seq_request"]
    assert gaps == sum(c.naks for c in run.recording.connections) > 0


def test_a_scenario_survives_a_flap_and_fails_on_a_dead_link(verbs):
    write = traffic.Write("host5", "host1", "3MB")
    flaps = [faults.LinkFlap("leaf1", s, at="50us", down_for="1ms") for s in verbs.spines]
    run = verbs.run(write, flaps)
    run.expect(checks.Completes())
    assert run.recording.flows[0].resent_packets > 0
    dead = verbs.run(write, faults.LinkDown("leaf1", "host1", at="50us")).recording
    assert (dead.flows[0].status, dead.doubts) == (12, ())


def test_sends_small_packets_and_scapy_hosts_share_a_run(verbs):
    recording = verbs.run(
        Transfer(src="host2", dst="host1", size=600_001, send=True),
        Transfer(src="host1", dst="host5", size=30_000, packet_size=1024),
        traffic.Write("host3", "host1", "1MB"),
    ).recording
    assert ([flow.status for flow in recording.flows], recording.lab_errors) == ([0, 0, 0], ())
    assert recording.nic_counters["host5"]["rcvd_pkts"] == 30
    assert set(recording.nic_counters) == {"host1", "host2", "host5"}


def test_a_guest_that_dies_is_an_error_and_no_verdict(verbs):
    members = family(supervisor(registry.labs()[0]))
    os.kill(min(pid for pid, command in members.items() if "qemu" in command), signal.SIGKILL)
    with pytest.raises(LabError, match="soft-RoCE guest has stopped"):
        verbs.run(INCAST)
    assert cli("status").returncode == 2
