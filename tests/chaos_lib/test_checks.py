"""Each check passes, fails, and declines to pass without evidence."""

from dataclasses import replace

import pytest

import chaos
from chaos import checks, faults, traffic
from tests.chaos_lib.test_fabric_checks import FAILING
from tests.support import PROFILE_5M, causes, configured, lab_of, made, with_cables, with_nics
from twin.fabric.parts.chip import Chip

SENDERS = ["host2", "host3", "host5", "host6", "host7", "host8"]
INCAST = traffic.Incast(SENDERS, "host1", "10MB")
PFC_ONLY = replace(INCAST, dcqcn=False)
PING = traffic.Write("host1", "host5", 64)
FLAP = faults.LinkFlap("leaf1", "spine1", at="200us", down_for="1ms")
STORM = [faults.PauseStorm("host1"), traffic.Write("host2", "host1", "8MB", dcqcn=False)]
LATER = traffic.Write("host2", "host1", "1MB", at="2s")
WRED = "WRED_PROFILE/ROCE_ECN"


def judge(fabric, check, *items, **options):
    return lab_of(fabric).run(*items, **options).judge(check)[0]


@pytest.mark.parametrize(
    ("check", "items"),
    [
        (checks.Lossless(), [INCAST]),
        (checks.Lossless(), [PFC_ONLY, FLAP]),
        (checks.Lossless(), STORM),
        (checks.Completes(), [INCAST, FLAP]),
        (checks.Completes(except_hosts=["host8"]), [INCAST, faults.LinkDown("host8")]),
        (checks.MarkingsPreserved(), [PING]),
        (checks.CnpsReturn(), [INCAST]),
        (checks.PauseOnRoceOnly(), [PFC_ONLY, faults.Saturate()]),
        (checks.EcnBeforePfc(), [PFC_ONLY]),
        (checks.Throughput("97%"), [PFC_ONLY]),
        (checks.Throughput("90G"), [PFC_ONLY]),
        (checks.Recovers(), [INCAST, FLAP]),
        (checks.Recovers(), [*STORM, LATER]),
        (checks.StormContained(), [*STORM, traffic.Write("host2", "host3", "1MB", at="5ms")]),
        (checks.ManagementReachable(), [INCAST, faults.LinkDown("leaf1"), faults.Saturate()]),
    ],
)
def test_passes(pilot, check, items):
    assert judge(pilot, check, items).verdict == "pass"


@pytest.mark.parametrize(
    ("check", "items"),
    [
        (checks.Lossless(), [PING]),
        (checks.Lossless(), [traffic.Write("host1", "host5", "50MB")]),
        (checks.Lossless(), [PING, faults.PauseStorm("host5", duration="1ms"), faults.Saturate()]),
        (checks.Completes(), [FLAP]),
        (checks.MarkingsPreserved(), [FLAP]),
        (checks.CnpsReturn(), [PING]),
        (checks.PauseOnRoceOnly(), [PING]),
        (checks.EcnBeforePfc(), [PING]),
        (checks.Throughput(), [PING]),
        (checks.Recovers(), [PING, FLAP]),
        (checks.Recovers(), [PING, faults.LinkDown("leaf1", "spine1", at="1ms")]),
        (checks.StormContained(), [faults.PauseStorm("host1", duration="1ms")]),
    ],
)
def test_is_unproven_without_evidence(pilot, check, items):
    assert judge(pilot, check, items).verdict == "unproven"


# check, traffic and faults, the switch to change, the changes, the table that must be named
BROKEN_SWITCH = [
    (checks.Lossless(), [PFC_ONLY], "spine1", {"DSCP_TO_TC_MAP/ROCE/26": "0"}, "DSCP_TO_TC_MAP"),
    (
        checks.Lossless(),
        [PFC_ONLY],
        "leaf1",
        {"TC_TO_PRIORITY_GROUP_MAP/ROCE/3": "0"},
        "TC_TO_PRIORITY_GROUP_MAP",
    ),
    (checks.Lossless(), [PFC_ONLY], "spine1", {"TC_TO_QUEUE_MAP/ROCE/3": "2"}, "TC_TO_QUEUE_MAP"),
    (
        checks.Lossless(),
        [PFC_ONLY],
        "spine1",
        {"MAP_PFC_PRIORITY_TO_QUEUE/ROCE/3": "2"},
        "MAP_PFC_PRIORITY_TO_QUEUE",
    ),
    (
        checks.Lossless(),
        [PFC_ONLY],
        "spine1",
        {"PORT_QOS_MAP/Ethernet0/pfc_enable": ""},
        "PORT_QOS_MAP",
    ),
    (
        checks.Lossless(),
        [PFC_ONLY],
        "leaf1",
        {"PORT_QOS_MAP/Ethernet4/tc_to_pg_map": "GONE"},
        "PORT_QOS_MAP",
    ),
    (
        checks.Lossless(),
        [PFC_ONLY],
        "leaf1",
        {f"BUFFER_PROFILE/{PROFILE_5M}/xoff": "0"},
        "BUFFER_PROFILE",
    ),
    (
        checks.Lossless(),
        [PFC_ONLY],
        "leaf1",
        {f"BUFFER_PROFILE/{PROFILE_5M}/xoff": "20000"},
        "BUFFER_PROFILE",
    ),
    (
        checks.Lossless(),
        [PFC_ONLY],
        "leaf1",
        {"BUFFER_POOL/ingress_lossless_pool/xoff": "40000"},
        "BUFFER_POOL",
    ),
    (
        checks.Lossless(),
        [PFC_ONLY],
        "leaf1",
        {"BUFFER_POOL/egress_lossless_pool/size": "4000000"},
        "BUFFER_POOL",
    ),
    (checks.Lossless(), [INCAST], "leaf1", {f"{WRED}/ecn": "ecn_none"}, "WRED_PROFILE"),
    (checks.Completes(), [INCAST], "leaf1", {"PORT/Ethernet0/mtu": "1500"}, "PORT"),
    (checks.Completes(), [INCAST], "leaf1", {"PORT/Ethernet0/admin_status": None}, "PORT"),
    (
        checks.MarkingsPreserved(),
        [PING],
        "leaf2",
        {"DSCP_TO_TC_MAP/ROCE/26": "0"},
        "DSCP_TO_TC_MAP",
    ),
    (
        checks.MarkingsPreserved(),
        [PING],
        "leaf2",
        {"TC_TO_DSCP_MAP/R": {"3": "0"}, "PORT_QOS_MAP/Ethernet0/tc_to_dscp_map": "R"},
        "TC_TO_DSCP_MAP",
    ),
    (
        checks.CnpsReturn(),
        [INCAST],
        "leaf1",
        {
            "BUFFER_PROFILE/egress_lossy_profile": {
                "pool": "egress_lossy_pool",
                "size": "0",
                "static_th": "1",
            }
        },
        "DSCP_TO_TC_MAP",
    ),
    (
        checks.PauseOnRoceOnly(),
        [faults.Saturate()],
        "leaf1",
        {"DSCP_TO_TC_MAP/ROCE/0": "3", f"{WRED}/wred_green_enable": "false"},
        "DSCP_TO_TC_MAP",
    ),
    (checks.EcnBeforePfc(), [INCAST], "leaf1", {f"{WRED}/wred_green_enable": None}, "WRED_PROFILE"),
    (
        checks.EcnBeforePfc(),
        [INCAST],
        "leaf1",
        {f"{WRED}/green_min_threshold": "20000000", f"{WRED}/green_max_threshold": "30000000"},
        "WRED_PROFILE",
    ),
    (
        checks.Throughput(),
        [INCAST, faults.Saturate(["host4"], target="host1", duration="10ms")],
        "leaf1",
        {"SCHEDULER/best_effort/type": "STRICT"},
        "SCHEDULER",
    ),
    (
        checks.Recovers(),
        [*STORM, LATER],
        "leaf1",
        {"PFC_WD/Ethernet0/restoration_time": None},
        "PFC_WD",
    ),
    (checks.StormContained(), STORM, "leaf1", {"PFC_WD/Ethernet0": None}, "PFC_WD"),
    (checks.StormContained(), STORM, "leaf1", {"PFC_WD/Ethernet0/action": "alert"}, "PFC_WD"),
    (
        checks.StormContained(),
        STORM,
        "leaf1",
        {"PORT_QOS_MAP/Ethernet0/pfcwd_sw_enable": None},
        "PORT_QOS_MAP",
    ),
    (
        checks.ManagementReachable(),
        [PING],
        "leaf1",
        {"MGMT_PORT/eth0/admin_status": "down"},
        "MGMT_PORT",
    ),
]


@pytest.mark.parametrize(("check", "items", "switch", "changes", "table"), BROKEN_SWITCH)
def test_fails_and_names_the_switch_and_table_alone(pilot, check, items, switch, changes, table):
    result = judge(configured(pilot, switch, changes), check, items)
    assert (result.verdict, causes(result)) == ("fail", {(switch, table)}), result


def test_every_check_has_a_failing_case():
    elsewhere = {"Check", "causes_of_drops", "ManagementIsolated"}
    elsewhere |= {type(case[0]).__name__ for case in FAILING}
    # These fail in tests/cluster.
    elsewhere |= {"BusBandwidth", "Goodput", "TokenLatency", "NoResends"}
    elsewhere |= {"BgpEstablished", "EvpnHealthy", "TenantsIsolated"}
    assert {type(case[0]).__name__ for case in BROKEN_SWITCH} == set(checks.__all__) - elsewhere


@pytest.mark.parametrize(
    ("check", "items", "settings", "key"),
    [
        (checks.Lossless(), [PFC_ONLY], {"dscp2prio": {26: 0}}, "dscp2prio"),
        (checks.Lossless(), [PFC_ONLY], {"trust": "pcp"}, "trust"),
        (checks.Lossless(), [PFC_ONLY], {"pfc": []}, "pfc"),
        (checks.Lossless(), [PFC_ONLY], {"tos": 26}, "tos"),
        (checks.Lossless(), [INCAST], {"tos": 104, "dcqcn": False}, "tos"),
        (checks.CnpsReturn(), [INCAST], {"dcqcn": False}, "dcqcn"),
        (
            checks.Completes(),
            [INCAST, faults.PauseStorm("host1", duration="50ms")],
            {"ack_timeout": 8},
            "ack_timeout",
        ),
        (
            checks.Throughput(),
            [traffic.Write("host1", "host2", "9MB")],
            {"rx_rate": "10G"},
            "rx_rate",
        ),
    ],
)
def test_fails_and_names_the_nics_setting(pilot, check, items, settings, key):
    result = judge(with_nics(pilot, "host2", **settings), check, items)
    assert result.verdict == "fail"
    assert {(f.device, f.table, f.key) for f in result.findings} == {("host2", "nic", key)}


def test_a_cable_longer_than_its_headroom_allows_is_named_with_the_bytes_short(pilot):
    result = judge(with_cables(pilot, 1000), checks.Lossless(), PFC_ONLY)
    assert all("bytes short" in f.message and "CABLE_LENGTH" in f.fix for f in result.findings)
    assert result.verdict == "fail"


def test_a_faults_losses_must_stop_within_the_convergence_time(pilot):
    slow = replace(pilot, timing=replace(pilot.timing, convergence_ps=10**8))
    result = judge(slow, checks.Lossless(), PFC_ONLY, FLAP)
    assert result.verdict == "fail"
    assert "convergence" in result.findings[0].message


def test_a_fault_does_not_excuse_drops_elsewhere(pilot):
    fabric = configured(pilot, "leaf1", {f"BUFFER_PROFILE/{PROFILE_5M}/xoff": "20000"})
    assert causes(judge(fabric, checks.Lossless(), PFC_ONLY, FLAP)) == {("leaf1", "BUFFER_PROFILE")}


def test_a_watchdog_that_trips_upstream_of_the_storm_is_not_excused(pilot):
    hasty = {f"PFC_WD/Ethernet{n}/detection_time": "200" for n in (0, 4)}
    far = traffic.Write("host5", "host1", "20MB", dcqcn=False)
    assert judge(pilot, checks.Lossless(), STORM[0], far)
    result = judge(configured(pilot, "spine1 spine2", hasty), checks.Lossless(), STORM[0], far)
    assert {finding.table for finding in result.findings} == {"PFC_WD"}


def test_limits_on_time_and_stall(pilot):
    run = lab_of(pilot).run(PING, faults.LinkFlap("host5", down_for="1ms"))
    limits = [{}, {"max_stall": "1ms"}, {"within": "1ms"}, {"within": "5ms"}]
    assert [bool(r) for r in run.judge(*(checks.Completes(**x) for x in limits))] == [
        True,
        False,
        False,
        True,
    ]
    assert judge(pilot, checks.Completes(), INCAST, until="1ms").verdict == "unproven"


@pytest.mark.parametrize(
    ("changes", "feature"),
    [
        ({"DEVICE_METADATA/localhost/switch_type": "voq"}, "VOQ"),
        ({"MUX_CABLE/Ethernet0": {"state": "auto"}}, "MUX_CABLE"),
        ({"MCLAG_DOMAIN/1": {}}, "MCLAG"),
        (
            {
                "ACL_TABLE/D": {"type": "L3", "ports": ["Ethernet4"]},
                "ACL_RULE/D|R": {"IP_PROTOCOL": "17", "REDIRECT_ACTION": "Ethernet8"},
            },
            "data ACL D",
        ),
        ({"SCHEDULER/roce/pir": "1000"}, "shaper"),
        ({"BUFFER_QUEUE/Ethernet0|3": None}, "BUFFER_QUEUE"),
    ],
)
def test_an_unmodelled_feature_on_the_path_leaves_a_pass_unproven(pilot, changes, feature):
    result = judge(configured(pilot, "leaf1", changes), checks.Lossless(), INCAST)
    assert result.verdict == "unproven"
    assert feature in result.summary
    local = traffic.Incast(["host6", "host7"], "host5", "10MB")
    assert judge(configured(pilot, "leaf1", changes), checks.Lossless(), local)


def test_a_verdict_that_flips_on_the_assumed_cell_size_is_unproven(pilot):
    def verdict(chip):
        fabric = with_nics(pilot, "*", mtu=1500)
        for switch in fabric.switches.values():
            fabric = fabric.with_switch(switch.with_hardware(chip=chip))
        fabric = configured(fabric, "*", {f"BUFFER_PROFILE/{PROFILE_5M}/xoff": "36000"})
        return judge(fabric, checks.Lossless(), STORM)

    assert verdict(Chip("trident3", 256)).verdict == "pass"
    assert (
        "it would fail if buffer cells are 512 bytes"
        in verdict(Chip("unknown", 256, assumed=True)).summary
    )


def test_a_recording_that_cannot_be_trusted_proves_nothing(pilot):
    recording = lab_of(pilot).run(INCAST).recording
    leaking = replace(recording, ledger=replace(recording.ledger, delivered=1))
    for bad in (leaking, replace(recording, doubts=("the lab lost a frame",))):
        assert checks.Lossless()(bad).verdict == "unproven"


def test_expect_raises_the_worst_verdict(pilot):
    run = lab_of(pilot).run(PING)
    with pytest.raises(chaos.Unproven, match="no pause and no ECN mark"):
        run.expect(checks.Completes(), checks.Lossless())
    with pytest.raises(chaos.Failed):
        run.expect(checks.Lossless(), checks.Completes(within="1ns"))


def test_a_watchdog_may_take_whole_polls_to_restore_its_queue(pilot):
    """200 ms is two polls of 150, and the storm ends just after one."""
    fabric = configured(pilot, "leaf1", {"PFC_WD/GLOBAL/POLL_INTERVAL": "150"})
    storm = faults.PauseStorm("host1", duration="610ms")
    late = traffic.Write("host2", "host1", 4096, at="1040ms")
    recording = lab_of(fabric).run(storm, late).recording
    assert [(drop.reason, drop.excused) for drop in recording.drops] == [("watchdog", True)]


def test_resends_after_a_short_flap_are_not_blamed_on_slow_convergence():
    flap = faults.LinkFlap("host1", "leaf1", at="20us", down_for="100us")
    run = lab_of(made()).run(traffic.Write("host1", "host5", "1MB"), flap)
    (result,) = run.judge(checks.NoResends())
    assert result.findings
    assert all("as such a fault does" in finding.message for finding in result.findings)
