"""What must hold of the engine for any traffic, faults and configuration."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chaos import faults, traffic
from tests.support import PILOT, cli_json, configured, made, play, with_cables, with_nics
from twin.fabric import wire

HOSTS = [f"host{n}" for n in range(1, 9)]
SWITCHES = ["leaf1", "leaf2", "spine1", "spine2"]
PAIRS = st.permutations(HOSTS).map(lambda hosts: hosts[:2])
TIMES = st.integers(0, 300).map(lambda n: f"{n}us")
SPANS = st.integers(1, 600).map(lambda n: f"{n}us")
SIZES = st.integers(1, 1_500_000)
WRITES = st.builds(
    lambda pair, size, at, dcqcn: traffic.Write(*pair, size, at=at, dcqcn=dcqcn),
    PAIRS,
    SIZES,
    TIMES,
    st.booleans(),
)
FLOODS = st.builds(
    lambda pair, size, at: traffic.Background(*pair, size, at=at), PAIRS, SIZES, TIMES
)
STORMS = st.builds(faults.PauseStorm, st.sampled_from(HOSTS), at=TIMES, duration=SPANS)
PATCHES = st.sampled_from(
    [
        ("/BUFFER_POOL/ingress_lossless_pool/xoff", "0"),
        ("/BUFFER_POOL/ingress_lossless_pool/size", "500000"),
        ("/BUFFER_PROFILE/pg_lossless_100000_40m_profile/size", "90000"),
        ("/PORT_QOS_MAP/Ethernet0/pfc_enable", ""),
        ("/TC_TO_QUEUE_MAP/ROCE/3", "11"),
        ("/PORT/Ethernet4/admin_status", "down"),
        ("/PORT/Ethernet0/mtu", "1500"),
    ]
).map(lambda change: [{"op": "add", "path": change[0], "value": change[1]}])
FAULTS = st.one_of(
    STORMS,
    st.builds(faults.LinkFlap, st.sampled_from(HOSTS + SWITCHES), at=TIMES, down_for=SPANS),
    st.builds(faults.WrongCosMap, st.sampled_from(HOSTS + SWITCHES), at=TIMES, duration=SPANS),
    st.builds(faults.ConfigPatch, st.sampled_from(SWITCHES), PATCHES, at=TIMES, duration=SPANS),
)
ITEMS = st.lists(WRITES | FLOODS, min_size=1, max_size=8)


def small_buffers(fabric, alpha=-3, xoff=None):
    """Buffers that a megabyte fills."""
    changes = {
        "BUFFER_POOL/ingress_lossless_pool/size": "5000000" if xoff else "2700000",
        "WRED_PROFILE/ROCE_ECN/green_min_threshold": "30000",
    }
    if xoff:
        changes |= {
            "BUFFER_POOL/ingress_lossless_pool/xoff": str(8 * xoff),
            "BUFFER_POOL/ingress_lossless_pool/size": str(8 * xoff + 900_000),
            "BUFFER_POOL/egress_lossy_pool/size": "500000",
        }
    for name in fabric.switches["leaf1"].config.tables["BUFFER_PROFILE"]:
        if name.startswith("pg_lossless"):
            changes[f"BUFFER_PROFILE/{name}/dynamic_th"] = str(alpha)
            changes |= {f"BUFFER_PROFILE/{name}/xoff": str(xoff)} if xoff else {}
    return configured(fabric, "*", changes)


@settings(max_examples=120)
@given(ITEMS, st.lists(FAULTS, max_size=4), st.integers(0, 99), st.booleans())
def test_the_ledger_balances_and_buffers_end_empty(items, trouble, seed, slow_receiver):
    fabric = small_buffers(made())
    if slow_receiver:
        fabric = with_nics(fabric, "host1", rx_rate="30G")
    recording = play(fabric, items, trouble, seed=seed)
    ledger = recording.ledger
    assert ledger.sent == ledger.delivered + sum(drop.packets for drop in recording.drops)
    assert (ledger.in_flight, recording.buffered_bytes) == (0, 0)
    assert all(flow.status == 0 for flow in recording.flows)


@settings(max_examples=60)
@given(ITEMS, st.lists(FAULTS, max_size=3), st.integers(1, 400))
def test_the_ledger_balances_when_a_run_is_cut_short(items, trouble, until):
    recording = play(small_buffers(made()), items, trouble, until=f"{until}us")
    assert recording.ledger.balanced
    assert recording.end_ps <= until * 10**6


@settings(max_examples=100)
@given(
    st.lists(WRITES | FLOODS, max_size=5),
    st.lists(STORMS, max_size=3),
    st.sampled_from(["25G", "100G", "400G"]),
    st.sampled_from([1, 40, 300, 1000]),
    st.sampled_from([1500, 4200, 9000]),
    st.integers(-5, 1),
)
def test_enough_headroom_means_no_lossless_drop(items, storms, speed, metres, mtu, alpha):
    fabric = with_nics(with_cables(made(speed=speed), metres), "*", mtu=mtu)
    link = fabric.links[0]
    needed = wire.headroom_needed(
        frame=wire.path_mtu(mtu) + wire.ROCE_BYTES,
        cell=256,
        mbps=fabric.speed(link),
        metres=metres,
        reverse_mtu=mtu,
        reaction=fabric.reaction_bytes(link),
    )
    # The formula is for full frames. ACKs and messages' short tails each waste part of a cell.
    fabric = small_buffers(fabric, alpha, xoff=int(needed * 1.05) + 1024)
    incast = traffic.Incast(HOSTS[1:], HOSTS[0], 1_000_000 + needed, dcqcn=False)
    recording = play(fabric, incast, items, storms)
    assert sum(group.xoffs for group in recording.counters.groups)
    assert not [drop for drop in recording.drops if drop.kind in ("data", "ack")]


@settings(max_examples=25)
@given(ITEMS, st.lists(FAULTS, max_size=3), st.integers(0, 2**64))
def test_a_seed_gives_one_digest(items, trouble, seed):
    first = play(small_buffers(made()), items, trouble, seed=seed)
    assert play(small_buffers(made()), items, trouble, seed=seed).digest == first.digest


def test_seeds_differ(pilot):
    assert len({play(pilot, traffic.AllToAll(size="8MB"), seed=n).digest for n in range(4)}) == 4


@pytest.mark.parametrize("seed", [1, 2**40 + 7])
def test_the_digest_is_the_same_compiled_or_interpreted_under_any_hash_seed(tmp_path, seed):
    scenario = {
        "seed": seed,
        "traffic": [
            {"incast": {"senders": HOSTS[1:], "receiver": "host1", "size": "2MB"}},
            {"incast": {"senders": HOSTS[4:7], "receiver": "host2", "size": "6MB", "dcqcn": False}},
            {"ring_all_reduce": {"size": "1MB"}},
        ],
        "faults": [
            {"link_flap": {"between": ["leaf1", "spine1"], "at": "900us", "down_for": "1ms"}},
            {"wrong_cos_map": {"node": "spine2", "at": "950us", "duration": "200us"}},
            {"pause_storm": {"host": "host2", "at": "1ms", "duration": "700ms"}},
            {"saturate": {"duration": "100us"}},
            {"bit_errors": {"between": ["host3"], "rate": 1e-7, "duration": "500us"}},
            {"degraded_link": {"between": ["leaf2"], "speed": "60G", "duration": "300us"}},
            {"added_delay": {"between": ["host4"], "delay": "1us", "duration": "300us"}},
            {"silent_loss": {"between": ["host8"], "at": "50us", "duration": "5us"}},
            {"cpu_flood": {"switch": "leaf2", "duration": "70ms"}},
        ],
    }
    path = tmp_path / "scenario.yml"
    path.write_text(json.dumps(scenario))
    reports = [
        cli_json("run", PILOT, path, TWIN_INTERPRETED=interpreted, PYTHONHASHSEED=hashing)[1]
        for interpreted, hashing in [("0", "0"), ("0", "123"), ("1", "7")]
    ]
    assert reports[0]["pause_frames"]
    assert reports[0]["ecn_marks"]
    assert reports[0]["drops"]
    assert reports[0] == reports[1] == reports[2]


def test_time_and_sizes_far_past_32_bits_do_not_overflow(pilot):
    slow = replace(traffic.Write("host1", "host5", "20MB", at="50s"), rate="20M")
    (flow,) = play(pilot, slow).flows
    assert flow.completion_ps == pytest.approx(20e6 * 8 / 20e6 * 1e12 * 4178 / 4096, rel=0.001)
