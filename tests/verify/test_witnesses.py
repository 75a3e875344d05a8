"""Sessions that are stale, copied or run on, and RoCE where a quick look would miss it."""

import re
from collections import Counter

import pytest

import twin
from tests.support import ROOT, configured, errors
from tests.verify.sessions import texts
from twin.inputs.counters import switch
from twin.inputs.counters.host import read_host

DROPS = ("leaf1", "Ethernet4", "PG drops", 3)


@pytest.fixture(scope="module")
def long(sound):
    """As many packets as a few seconds of a real trial have."""
    return Counter({key: 1000 * n for key, n in sound.items()})


def scaled(values, share, node, names=""):
    own = (key for key in values if key[0] == node and re.match(names, key[2]))
    return Counter(dict(values) | {key: int(values[key] * share) for key in own})


def outcome(report, words):
    return report["verdict"], words in report["said"]


def ethtool(before, after, host, interface, **grown):
    for side, on in ((before, 0), (after, 1)):
        rows = "".join(f" {name}: {n * on}\n" for name, n in grown.items())
        side[host] += f"$ ethtool -S {interface}\nNIC statistics:\n{rows}"


@pytest.mark.parametrize(
    ("node", "names", "share", "verdict", "words"),
    [
        ("spine1", "", 0.001, "unproven", "spine1 counted"),
        ("leaf2", "", 0.8, "unproven", "leaf2 counted"),
        ("leaf1", "Counter/", 0.8, "unproven", "in its queues"),
        ("host1", "", 0.8, "unproven", "host1 was sent RoCE"),
        ("spine1", "", 0.99, "pass", ""),
    ],
)
def test_a_reading_that_missed_some_traffic(
    verified, pilot, long, node, names, share, verdict, words
):
    report = verified(texts(pilot, scaled(long, share, node, names)))
    assert outcome(report, words) == (verdict, True)


def test_a_stale_reading_still_shows_a_drop(verified, pilot, long):
    values = scaled(long, 0.3, "leaf1", "Counter/")
    values["leaf1", "Ethernet0", "Drop/pkts", 3] = 1
    assert verified(texts(pilot, values))["verdict"] == "fail"


def test_a_leaf_that_shows_none_of_its_hosts_traffic(verified, pilot, sound):
    local = Counter({("host7", "host7", "sent_pkts", 0): 9000})
    local["host8", "host8", "rcvd_pkts", 0] = 9000
    assert outcome(verified(texts(pilot, sound + local)), "leaf2 sent host8 0") == (
        "unproven",
        True,
    )


@pytest.mark.parametrize(
    ("host", "still", "verdict"),
    [("host1", "none", "pass"), ("host1", "rcvd", "unproven"), ("host2", "", "unproven")],
)
def test_a_connectx_must_show_the_job(verified, pilot, sound, host, still, verdict):
    """It has no count of packets. A VF's job moves the PF's CNPs, and not its writes."""

    def connectx(values):
        return {
            node: text.replace("rcvd_pkts", "rx_write_requests").replace("sent_pkts", "x")
            for node, text in texts(pilot, values).items()
        }

    report = verified(connectx(scaled(sound, 0, host, still)), connectx(Counter()))
    assert (report["verdict"], report["findings"]) == (verdict, [])


@pytest.mark.parametrize(
    ("first", "second", "verdict", "words"),
    [
        ("Host2.example.com", "host5", "unproven", "typed on host2"),
        ("gpu5", "gpu6", "unproven", "on gpu5, and one on gpu6"),
        ("gpu5.example.com", "gpu5", "pass", ""),
    ],
)
def test_whose_session_it_is(verified, pilot, sound, first, second, verdict, words):
    after, before = (texts(pilot, values) for values in (sound, Counter()))
    for side, name in ((before, first), (after, second)):
        side["host5"] = side["host5"].replace("@host5", f"@{name}")
    assert outcome(verified(after, before), words) == (verdict, True)


@pytest.mark.parametrize(
    ("node", "copy", "words"),
    [("host2", "host5", "same counters as host2"), ("spine1", "spine2", "typed on spine1")],
)
def test_a_copy_that_has_no_prompts(verified, pilot, sound, node, copy, words):
    after = {n: re.sub("admin@.*", "", text) for n, text in texts(pilot, sound).items()}
    assert outcome(verified(after | {copy: after[node]}), words) == ("unproven", True)


def test_a_log_that_ran_on_into_the_second_reading(verified, pilot, sound):
    before = texts(pilot, Counter())
    before["leaf1"] = "admin@leaf1:~$ sonic-clear counters\n" + before["leaf1"]
    for without, verdict in (([], "pass"), ([switch.GROUPS], "unproven")):
        after = texts(pilot, sound, without)
        after["leaf1"] = before["leaf1"] + after["leaf1"]
        assert verified(after, before)["verdict"] == verdict


@pytest.mark.parametrize(
    ("key", "command"),
    [
        (DROPS, switch.GROUPS),
        (("leaf1", "Ethernet4", "storms", 3), switch.WATCHDOG),
        (("host1", "host1", "out_of_sequence", 0), ""),
    ],
)
def test_a_first_session_that_ran_on_into_the_trial(verified, pilot, sound, key, command):
    before, lost = texts(pilot, Counter()), Counter({key: 5})
    before[key[0]] += texts(pilot, lost, {*switch.COMMAND_OF.values()} - {command})[key[0]]
    report = verified(texts(pilot, sound + lost), before)
    assert outcome(report, "as 0 and then as 5") == ("unproven", True)


def test_looking_clearing_and_looking_again_before_the_trial(verified, pilot, sound):
    before, clear = texts(pilot, Counter()), "$ sonic-clear priority-group drop counters\n"
    looked = texts(pilot, Counter({DROPS: 5}))["leaf1"] + clear
    assert verified(before=before | {"leaf1": looked + before["leaf1"]})["verdict"] == "pass"
    report = verified(before=before | {"leaf1": before["leaf1"] + clear})
    assert outcome(report, "cleared between") == ("unproven", True)


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        ("stormed 1/0", "operational 1/1", "fail"),
        ("stormed 1/0", "stormed 1/0", "fail"),
        ("operational 2/1", "operational 2/1", "pass"),
    ],
)
def test_a_storm_that_began_before_the_trial(verified, pilot, sound, first, second, verdict):
    after, before = (texts(pilot, values) for values in (sound, Counter()))
    before["leaf1"] += f"Ethernet0:3 {first} 0/0\n"
    after["leaf1"] += f"Ethernet0:3 {second} 0/0\n"
    assert verified(after, before)["verdict"] == verdict


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("rx_roce_discards", "fail"),
        ("missing_resp", "fail"),
        ("rx_icrc_encapsulated", "fail"),
        ("rnr_nak_retry_err", "unproven"),
    ],
)
def test_a_nics_other_losses(verified, pilot, sound, name, verdict):
    after, before = (texts(pilot, values) for values in (sound, Counter()))
    before["host1"] += f"{name} 0"
    after["host1"] += f"{name} 3"
    assert verified(after, before)["verdict"] == verdict


def test_a_hosts_line_folded_at_any_width():
    names = ("out_of_sequence", "packet_seq_err", "local_ack_timeout_err", "link_downed")
    pairs = " ".join(f"{name} 123456" for name in names)
    text = f"link mlx5_0/1 {pairs}\nlink mlx5_1/1 {pairs}\n"
    for width in range(20, 100):
        folded = re.sub(rf"(.{{{width}}})(?=.)", "\\1\n", text)
        assert read_host(folded, "").counters == read_host(text, "").counters


@pytest.mark.parametrize("queue", ["UC6", "MC8"])
def test_roce_in_the_cnps_queue_or_flooded(verified, pilot, sound, queue):
    after, before = (texts(pilot, values) for values in (sound, Counter()))
    for side in (after, before):
        swap = {"UC3": queue, queue: "UC3"}
        text = re.sub("UC3|UC6", lambda m, swap=swap: swap.get(m[0], m[0]), side["spine1"])
        side["spine1"] = re.sub(r"(?m)^( *Eth\S+ +)UC1 ", r"\1UC3 ", text) if "M" in queue else text
    report = verified(after, before)
    assert (report["verdict"], report["findings"][0]["device"]) == ("fail", "spine1")
    assert queue in report["findings"][0]["message"]


def test_one_ports_roce_in_another_queue_is_not_lost_in_the_sum(verified, pilot, sound):
    def local(sender, source, to, queue, packets):
        own = {(source, "RX_OK", 0), (to, "TX_OK", 0), (to, "Counter/pkts", queue)}
        keys = [(sender, sender, "sent_pkts", 0), *(("leaf1", *key) for key in own)]
        return Counter(dict.fromkeys(keys, packets))

    busy = local("host3", "Ethernet8", "Ethernet12", 3, 12_000_000)
    busy += local("host4", "Ethernet12", "Ethernet8", 3, 12_000_000)
    wrong = local("host3", "Ethernet8", "Ethernet12", 0, 300_000)
    assert verified(texts(pilot, sound + busy))["verdict"] == "pass"
    report = verified(texts(pilot, sound + busy + wrong))
    assert outcome(report, "left in other queues") == ("unproven", True)


def test_a_host_that_heard_none_of_its_pauses(verified, pilot, sound):
    for heard, verdict in (({"rx_prio3_pause": 9}, "pass"), ({}, "unproven")):
        after, before = (texts(pilot, values) for values in (sound, Counter()))
        ethtool(before, after, "host2", "eth1", rx_prio3_packets=9, **heard)
        assert verified(after, before)["verdict"] == verdict


def test_a_running_configuration_that_is_in_one_reading_or_is_cut(verified, pilot, sound):
    real = configured(pilot, "leaf2", {"PORT_QOS_MAP/Ethernet12/pfc_enable": "4"})
    after, before = texts(real, sound, [switch.CONFIG]), texts(real, Counter())
    assert errors(verified(after, before)) == {("leaf2", "PORT_QOS_MAP", "Ethernet12")}
    before["leaf2"] = before["leaf2"].replace('"VLAN": {', 'a log message\n"VLAN": {')
    assert outcome(verified(after, before), "cut short") == ("unproven", True)


def test_each_of_a_hosts_nics_counts(verified):
    rail = twin.load(ROOT / "topologies/rail")
    host = next(name for name, own in rail.hosts.items() if len(own.nics) > 1)
    after, before = (texts(rail, Counter()) for _ in range(2))
    for interface, priority, packets in (("a", 3, 70_000), ("b", 0, 10_000)):
        counts = {"tx_prio3_packets": 0, f"tx_prio{priority}_packets": packets}
        ethtool(before, after, host, interface, tx_vport_rdma_unicast_packets=packets, **counts)
    nodes = [rail.attachment(rail.hosts[host].nics[0]).node, host]
    assert errors(verified(after, before, rail, nodes)) == {(host, "nic", "tos")}


def test_an_interface_with_no_cable_may_be_on_another_network(verified, pilot, sound):
    after, before = (texts(pilot, values) for values in (sound, Counter()))
    for interface, priority in (("a", 3), ("b", 4)):
        counts = {"tx_prio3_packets": 0, f"tx_prio{priority}_packets": 5000}
        ethtool(before, after, "host2", interface, tx_vport_rdma_unicast_packets=5000, **counts)
    assert outcome(verified(after, before), "on another network") == ("unproven", True)


def test_ethtool_for_some_of_a_hosts_nics_is_not_all_that_it_sent(verified):
    rail = twin.load(ROOT / "topologies/rail")
    host, own = next((name, own) for name, own in rail.hosts.items() if len(own.nics) > 1)
    end = rail.attachment(own.nics[0])
    names = ("RX_OK", "TX_OK", "Counter/pkts")
    after = texts(rail, Counter({(*end, name, 0): 9000 for name in names}))
    before = texts(rail, Counter())
    ethtool(before, after, host, "b", tx_vport_rdma_unicast_packets=0)
    assert "nothing shows how much RoCE" in verified(after, before, rail)["said"]


def test_unknown_counters_are_not_called_uncongested(verified, pilot, sound):
    report = verified(texts(pilot, Counter()), texts(pilot, sound))
    assert "swapped" in report["said"]
    assert "Send more" not in report["said"]
