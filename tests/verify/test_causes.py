"""The real fabric is not as its files say, and the counters must name the device that differs."""

import re
from collections import Counter

import pytest

from chaos import faults
from tests.support import PROFILE_5M, configured, errors, with_nics
from tests.verify.conftest import incast
from tests.verify.sessions import texts
from twin.inputs.counters import switch

MAP = "DSCP_TO_TC_MAP/ROCE/26"


def judged(verified, real, values, without=(), **options):
    sides = (texts(real, own, without) for own in (values, Counter()))
    return verified(*sides, **options)


@pytest.mark.parametrize(
    ("name", "changes", "table"),
    [
        ("spine1", {MAP: "0"}, "DSCP_TO_TC_MAP"),
        ("leaf2", {MAP: "0"}, "DSCP_TO_TC_MAP"),
        ("leaf1", {"PORT_QOS_MAP/Ethernet4/pfc_enable": "4"}, "PORT_QOS_MAP"),
        ("leaf1", {f"BUFFER_PROFILE/{PROFILE_5M}/xoff": "4096"}, "BUFFER_PROFILE"),
        ("leaf1", {"WRED_PROFILE/ROCE_ECN/ecn": "ecn_none"}, "WRED_PROFILE"),
    ],
)
def test_a_wrong_switch_is_named_with_or_without_its_config(verified, pilot, name, changes, table):
    real = configured(pilot, name, changes)
    values = incast(real)
    for without in ([], [switch.CONFIG]):
        report = judged(verified, real, values, without)
        assert (report["verdict"], {e[:2] for e in errors(report)}) == ("fail", {(name, table)})


def test_files_that_are_as_wrong_as_the_switch_do_not_excuse_it(verified, pilot):
    real = configured(pilot, "spine1", {MAP: "0"})
    report = judged(verified, real, incast(real), [switch.CONFIG], fabric=real)
    assert errors(report) == {("spine1", "DSCP_TO_TC_MAP", "ROCE")}


def test_an_error_that_no_traffic_touched_fails_and_other_drift_warns(verified, pilot, sound):
    real = configured(pilot, "leaf2", {"PORT_QOS_MAP/Ethernet12/pfc_enable": "4"})
    assert errors(judged(verified, real, sound)) == {("leaf2", "PORT_QOS_MAP", "Ethernet12")}
    real = configured(pilot, "leaf2", {"WRED_PROFILE/ROCE_ECN/green_drop_probability": "9"})
    report = judged(verified, real, sound)
    assert (report["verdict"], [f["rule"] for f in report["findings"]]) == ("pass", ["differs"])


@pytest.mark.parametrize(
    ("host", "settings", "key"),
    [("host2", {"pfc": []}, "pfc"), ("host5", {"tos": 2}, "tos")],
)
def test_a_wrong_host_is_named_and_not_the_switch_that_dropped(
    verified, pilot, host, settings, key
):
    real = with_nics(pilot, host, **settings)
    report = judged(verified, real, incast(real))
    assert errors(report) == {(host, "nic", key)}


def test_a_port_that_is_down_is_a_warning_or_the_cause_of_resends(verified, pilot, sound):
    for timeouts, verdict in ((0, "pass"), (1, "fail")):
        more = Counter({("host5", "host5", "local_ack_timeout_err", 0): timeouts})
        after = texts(pilot, sound + more)
        after["leaf2"] = re.sub("(Ethernet12 +)U ", r"\1D ", after["leaf2"])
        report = verified(after)
        assert report["verdict"] == verdict
        assert "Ethernet12" in str(report["findings" if timeouts else "warnings"])


def test_a_storm_names_the_host(verified, pilot):
    values = incast(pilot, faults.PauseStorm("host1"), dcqcn=[True], size="100KB")
    assert errors(judged(verified, pilot, values)) == {("host1", "nic", "pfc")}


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({("leaf2", "Ethernet4", "Tx PFC", 4): 2}, ("leaf2", "other-priority")),
        ({("leaf2", "Ethernet4", "Rx PFC", 0): 2}, ("host6", "other-priority")),
        ({("leaf1", "Ethernet0", "Drop/pkts", 3): 1}, ("leaf1", "egress-limit")),
        ({("leaf1", "Ethernet4", "Drop/pkts", 6): 1}, ("leaf1", "cnp-class")),
        ({("spine1", "Ethernet0", "storms", 3): 1}, ("spine1", "watchdog")),
        ({("host5", "host5", "local_ack_timeout_err", 0): 1}, ("host5", "nic-timeout")),
        ({("host1", "host1", "out_of_sequence", 0): 1}, ("host1", "silent-loss")),
        (
            {("host5", "host5", "packet_seq_err", 0): 3, ("spine2", "Ethernet4", "RX_ERR", 0): 3},
            ("spine2", "bit-errors"),
        ),
    ],
)
def test_one_counter_fails_it(verified, pilot, sound, more, cause):
    report = verified(texts(pilot, sound + Counter(more)))
    assert report["verdict"] == "fail"
    assert {(f["device"], f["rule"]) for f in report["findings"]} == {cause}


@pytest.mark.parametrize(
    ("zeroed", "cause"),
    [
        (["EcnMarked/pkts", "np_ecn_marked_roce_packets"], ("leaf1", "ecn-off")),
        (["np_cnp_sent"], ("host1", "nic-dcqcn")),
        (["rp_cnp_handled"], ("host2", "nic-dcqcn")),
        (["rp_cnp_handled", "rp_cnp_ignored"], ("host1", "cnp-class")),
    ],
)
def test_marks_and_cnps_must_flow(verified, pilot, sound, zeroed, cause):
    values = sound + Counter({("host2", "host2", "rp_cnp_ignored", 0): 50})
    report = verified(
        texts(pilot, Counter({k: n for k, n in values.items() if k[2] not in zeroed}))
    )
    first = report["findings"][0]
    assert (report["verdict"], (first["device"], first["rule"])) == ("fail", cause)


def test_best_effort_may_be_dropped_beside_roce(verified, pilot, sound):
    names = {("Ethernet8", "RX_OK"): 90_000, ("Ethernet12", "TX_OK"): 50_000}
    names |= {("Ethernet12", "Counter/pkts"): 50_000}
    names |= {("Ethernet12", name): 40_000 for name in ("Drop/pkts", "TX_DRP")}
    tcp = Counter({("leaf1", *key, 0): packets for key, packets in names.items()})
    assert verified(texts(pilot, sound + tcp))["verdict"] == "pass"
    sides = (texts(pilot, values) for values in (sound + tcp, Counter()))
    report = verified(*({n: t.replace("sent_pkts", "x") for n, t in s.items()} for s in sides))
    assert (report["verdict"], "ethtool -S" in report["said"]) == ("unproven", True)


@pytest.mark.parametrize(("packets", "verdict"), [(5, "pass"), (5000, "unproven")])
def test_discards_of_no_known_class(verified, pilot, sound, packets, verdict):
    report = verified(texts(pilot, sound + Counter({("leaf1", "Ethernet4", "RX_DRP", 0): packets})))
    assert (report["verdict"], "RX_DRP" in report["said"]) == (verdict, True)


@pytest.mark.parametrize(
    ("line", "verdict", "causes"),
    [
        ("roce_adp_retrans {}", "unproven", set()),
        ("NIC statistics:\n rx_prio3_discards: {}", "fail", {("host2", "nic", "rx_buffer")}),
        (
            "NIC statistics:\n tx_prio0_packets: {}\n tx_prio3_packets: 0",
            "fail",
            {("host2", "nic", "tos")},
        ),
    ],
)
def test_a_connectxs_other_counters(verified, pilot, sound, line, verdict, causes):
    after, before = (texts(pilot, values) for values in (sound, Counter()))
    after["host2"] += line.format(9000)
    before["host2"] += line.format(0)
    report = verified(after, before)
    assert (report["verdict"], errors(report)) == (verdict, causes)
