"""A counter that cannot be trusted is never taken for zero."""

import re
from collections import Counter

import pytest

from tests.support import configured
from tests.verify.conftest import incast
from tests.verify.sessions import texts
from twin.errors import InputError
from twin.inputs.counters import switch

TRIAL = ["leaf1", "leaf2", "spine1", "spine2", "host1", "host2", "host5"]


def test_a_congested_fabric_that_lost_nothing_passes(verified):
    report = verified()
    assert (report["verdict"], report["findings"], report["warnings"]) == ("pass", [], [])
    assert {check["verdict"] for check in report["checks"]} == {"pass"}


def test_an_idle_or_uncongested_fabric_is_unproven(verified, pilot, sound):
    light = texts(pilot, incast(pilot, size="8KB"))
    for report in (verified(before=texts(pilot, sound)), verified(light)):
        assert (report["verdict"], report["findings"]) == ("unproven", [])
        assert "nothing was congested" in report["said"]


@pytest.mark.parametrize("node", ["leaf1", "spine2", "host1", "host8"])
def test_a_missing_device_is_unproven(verified, pilot, sound, node):
    after = texts(pilot, sound)
    del after[node]
    report = verified(after)
    assert (report["verdict"], f"{node} has no file" in report["said"]) == ("unproven", True)


def test_nodes_may_be_left_out_only_if_no_roce_reached_them(verified):
    assert verified(nodes=TRIAL)["verdict"] == "pass"
    for node in ("spine1", "host5", "leaf2"):
        report = verified(nodes=[name for name in TRIAL if name != node])
        assert (report["verdict"], f"{node}, which --nodes" in report["said"]) == ("unproven", True)


@pytest.mark.parametrize(
    "command",
    [
        switch.PORTS,
        switch.PFC,
        switch.QUEUES,
        switch.GROUPS,
        switch.WATCHDOG,
        "rdma statistic show",
    ],
)
def test_a_missing_command_is_unproven(verified, pilot, sound, command):
    for side, values in (("after", sound), ("before", Counter())):
        report = verified(**{side: texts(pilot, values, without=[command])})
        assert (report["verdict"], f"`{command}`" in report["said"]) == ("unproven", True)


def test_the_commands_that_some_releases_lack_are_not_needed(verified, pilot, sound):
    optional = [switch.CONFIG, switch.POLLING, switch.WRED, *switch.WATERMARKS.values()]
    sides = (texts(pilot, values, without=optional) for values in (sound, Counter()))
    assert verified(*sides)["verdict"] == "pass"


@pytest.mark.parametrize("cell", ["N/A", "-5", "1.234", "1,2", "0 0"])
@pytest.mark.parametrize(
    "key",
    [
        ("leaf1", "Ethernet4", "PG drops", 3),
        ("leaf1", "Ethernet0", "Drop/pkts", 3),
        ("leaf2", "Ethernet0", "Tx PFC", 4),
        ("spine1", "Ethernet0", "RX_DRP", 0),
    ],
)
def test_a_cell_that_is_no_count_is_unproven(verified, pilot, sound, key, cell):
    after = texts(pilot, Counter(dict(sound) | {key: cell}))
    assert verified(after)["verdict"] == "unproven"


@pytest.mark.parametrize(
    ("node", "old", "new", "words"),
    [
        ("leaf1", "(.*Port Rx)", r"Last cached time was 2026-01-01T10:00:00\n\1", "cleared"),
        ("leaf1", "^", "admin@leaf1:~$ sonic-clear priority-group drop counters\n", "cleared"),
        ("leaf1", "(PG_DROP_STAT.*)enable", r"\1disable", "does not poll PG_DROP_STAT"),
        ("spine1", "@spine1:", "@spine2:", "typed on spine2"),
        ("host2", "local_ack_timeout_err 0", "", "local_ack_timeout_err"),
        ("host1", "out_of_sequence 0", "out_of_sequence N/A", "out_of_sequence"),
        ("host1", "link .*", "rdma: command not found", "rdma statistic show"),
        ("leaf1", '"26": "3"', '"25": "3", "26": "3"', "changed between the readings"),
    ],
)
def test_a_session_that_casts_doubt_is_unproven(verified, pilot, sound, node, old, new, words):
    after = texts(pilot, sound)
    after[node] = re.sub(old, new, after[node])
    report = verified(after)
    assert (report["verdict"], words in report["said"]) == ("unproven", True)


def test_counters_cleared_before_both_readings_are_fine(verified, pilot, sound):
    sides = [texts(pilot, values) for values in (sound, Counter())]
    for side in sides:
        side["leaf1"] = re.sub("(.*Port Rx)", r"Last cached time was 10:00\n\1", side["leaf1"])
    sides[1]["leaf1"] = "admin@leaf1:~$ sonic-clear pfccounters\n" + sides[1]["leaf1"]
    assert verified(*sides)["verdict"] == "pass"


@pytest.mark.parametrize(
    "key", [("leaf1", "Ethernet4", "PG drops", 0), ("host2", "host2", "packet_seq_err", 0)]
)
def test_a_counter_that_fell_voids_its_device(verified, pilot, key):
    report = verified(before=texts(pilot, Counter({key: 2**32 - 1})))
    assert (report["verdict"], "wrapped" in report["said"]) == ("unproven", True)


@pytest.mark.parametrize(
    ("frozen", "words"),
    [(("Counter/pkts",), "stale"), (("TX_OK",), "stale"), (switch.COMMAND_OF, "counted 0")],
)
def test_counters_that_stand_still_are_not_believed(verified, pilot, sound, frozen, words):
    kept = {k: n for k, n in sound.items() if k[0] != "spine1" or k[2] not in frozen}
    report = verified(texts(pilot, Counter(kept)))
    assert (report["verdict"], words in report["said"]) == ("unproven", True)


@pytest.mark.parametrize("host", ["host1", "host2"])
def test_a_host_that_shows_another_device_than_the_busy_one(verified, pilot, sound, host):
    report = verified(texts(pilot, Counter({k: n for k, n in sound.items() if k[0] != host})))
    assert (report["verdict"], f"{host} was sent RoCE" in report["said"]) == ("unproven", True)


def test_a_receivers_cnps_are_not_roce_on_another_priority(verified, pilot, sound):
    cnps = sound["host1", "host1", "np_cnp_sent", 0]
    names = {"tx_vport_rdma_unicast_packets": cnps + 50, "tx_prio3_packets": 50}
    after, before = (texts(pilot, values) for values in (sound, Counter()))
    for name, packets in (names | {"tx_prio6_packets": cnps}).items():
        after["host1"] += f"{name}: {packets}\n"
        before["host1"] += f"{name}: 0\n"
    assert verified(after, before)["verdict"] == "pass"


def test_old_drops_and_storms_are_not_this_trials(verified, pilot, sound):
    old = Counter({("leaf1", "Ethernet4", name, 3): 7 for name in ("PG drops", "storms")})
    assert verified(texts(pilot, sound + old), texts(pilot, old))["verdict"] == "pass"


def test_marks_that_nothing_counts_are_not_missing_marks(verified, pilot, sound):
    sides = [texts(pilot, values, without=[switch.WRED]) for values in (sound, Counter())]
    sides = [{node: re.sub(r"np_ecn\S+ \d+", "", text) for node, text in s.items()} for s in sides]
    report = verified(*sides)
    assert (report["verdict"], "would have counted" in report["said"]) == ("unproven", True)


def test_a_session_from_other_hardware_is_bad_input(verified, pilot, sound):
    other = configured(pilot, "leaf1", {"PORT/Ethernet0/speed": "100000"})
    after = texts(other, sound)
    after["leaf1"] = after["leaf1"].replace('"Ethernet20":', '"Ethernet21":')
    with pytest.raises(InputError, match="leaf1's running configuration: it has no Ethernet20"):
        verified(after)
