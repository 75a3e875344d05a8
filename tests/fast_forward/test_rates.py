"""Skipping calm stretches: the same times and counters as with packets, and no loss hidden."""

from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import twin
from chaos import checks, faults, traffic
from tests.engine.test_properties import FAULTS, FLOODS, PAIRS, TIMES, small_buffers
from tests.fast_forward.compare import played, time_error
from tests.support import INBAND, PILOT, TENANTS, cli, cli_json, configured, lab_of, made, with_nics
from twin.backends.sim import skipping

pytestmark = pytest.mark.usefixtures("at_once")
LONG = traffic.Write("host1", "host5", "100MB")
LOSSY = {
    "TC_TO_PRIORITY_GROUP_MAP/ROCE/3": "0",
    "BUFFER_PROFILE/ingress_lossy_profile/dynamic_th": "-6",
    "WRED_PROFILE/ROCE_ECN/wred_green_enable": "false",
}


def both(fabric, *items, **options):
    return [lab_of(fabric, mode=m).run(*items, **options).recording for m in ("exact", "fast")]


def data_counters(recording):
    counters = recording.counters
    return (
        [(p.end, p.data_packets) for p in counters.ports],
        [(g.end, g.group, g.data_packets) for g in counters.groups],
        [(q.end, q.queue, q.data_packets) for q in counters.queues],
        [(c.received, c.dscps_received, c.not_ect) for c in recording.connections],
    )


@pytest.mark.parametrize(
    "item",
    [
        LONG,
        replace(LONG, rate="30G"),
        replace(LONG, tos=104),
        replace(LONG, size="20MB", packet_size=1024),
        traffic.RingAllReduce(size="40MB"),
        traffic.RingAllReduce("host[1-2]", size="400MB", qps=2),
        traffic.PipelineSend(size="20MB"),
    ],
    ids=repr,
)
def test_calm_traffic_is_skipped_and_counted_as_if_played(item):
    exact, fast = both(made(), item)
    assert (exact.skipped, fast.skipped > 0.9) == (0, True)
    assert fast.end_ps == pytest.approx(exact.end_ps, rel=0.005)
    assert fast.longest_stall_ps == pytest.approx(exact.longest_stall_ps, rel=0.6)
    assert data_counters(fast) == data_counters(exact)
    assert fast.ledger.sent == pytest.approx(exact.ledger.sent, rel=0.005)
    assert (fast.ledger.balanced, fast.buffered_bytes) == (True, 0)


def test_a_tunnel_s_headers_are_counted():
    fabric = twin.load(TENANTS)

    exact, fast = both(fabric, traffic.Write("host1", "host5", "200MB", dcqcn=False, rate="90G"))
    assert fast.skipped > 0.5
    sent = [max(port.tx_bytes for port in r.counters.ports) for r in (exact, fast)]
    assert sent[1] == pytest.approx(sent[0], rel=0.001)
    assert sent[1] > 1.025 * 200e6


def test_marks_and_cnps_slow_an_incast_as_packets_do():
    exact, fast = both(made(), traffic.Incast("host[1-2]", "host3", "600MB"))
    assert fast.skipped > 0.9
    assert fast.end_ps == pytest.approx(exact.end_ps, rel=0.1)
    assert fast.ecn_marks == pytest.approx(exact.ecn_marks, rel=0.5)
    assert checks.CnpsReturn()(fast)


def test_a_curve_of_no_probability_marks_nothing_below_its_upper_threshold():
    fabric = configured(made(), "*", {"WRED_PROFILE/ROCE_ECN/green_drop_probability": "0"})
    exact, fast = both(fabric, traffic.Incast("host[1-2]", "host3", "12MB", rate="52G"))
    assert (exact.ecn_marks, fast.ecn_marks, fast.skipped > 0.9) == (0, 0, True)


def test_pauses_in_one_place_leave_the_rest_skipped():
    incast = traffic.Incast("host[6-7]", "host8", "30MB", dcqcn=False)
    exact, fast = both(made(), incast, traffic.Write("host1", "host2", "60MB"))
    assert fast.pause_frames == pytest.approx(exact.pause_frames, rel=0.1)
    assert fast.skipped == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    ("changes", "items"),
    [
        # A queue that grows by 4 % of line rate takes milliseconds to overflow.
        (LOSSY, [traffic.Incast("host[1-2]", "host3", "500MB", rate="52G")]),
        # The link to host2 is full, and only ACKs overload it.
        (LOSSY, [traffic.Write("host1", "host2", "1GB"), traffic.Write("host2", "host3", "1GB")]),
        (LOSSY, [LONG, traffic.Incast("host[6-8]", "host5", "30MB", at="3ms")]),
        (
            {"BUFFER_PROFILE/pg_lossless_100000_40m_profile/xoff": "4608"},
            [LONG, faults.PauseStorm("host5", at="3ms", duration="1ms")],
        ),
        (
            {"WRED_PROFILE/ROCE_ECN/ecn": "ecn_none"},
            [traffic.Incast("host[1-2]", "host3", "100MB", rate="51G")],
        ),
        ({}, [LONG, faults.NicChange("host5", {"mtu": 1500}, at="3ms", duration="20us")]),
        ({}, [LONG, faults.LinkFlap("host5", at="3ms", down_for="5us")]),
        ({}, [LONG, faults.BitErrors("host5", rate=1e-6, at="3ms", duration="1ms")]),
        (
            {},
            [LONG, faults.IgnorePause("host1"), faults.SlowReceiver("host5", "1G", at="3ms")],
        ),
    ],
    ids=["slow", "acks", "burst", "storm", "wred", "mtu", "flap", "bit errors", "ignored pause"],
)
def test_a_loss_that_comes_late_is_not_hidden_even_if_the_audit_misses_it(
    changes, items, monkeypatch
):
    monkeypatch.setattr(skipping, "_sound", lambda _: True)
    fabric = with_nics(configured(made(), "*", changes), "*", dcqcn=False)
    exact, fast = both(fabric, items, stop_at_loss=True, until="60ms")
    places = [{(d.end, d.reason) for d in r.drops if d.roce} for r in (exact, fast)]
    assert places[0] == places[1] != set()
    assert fast.drops[0].first_ps == pytest.approx(exact.drops[0].first_ps, rel=0.05)


def test_a_fabric_that_can_lose_roce_is_exact_until_its_last_traffic_has_come():
    items = LONG, traffic.Incast("host[6-8]", "host5", "30MB", at="3ms")
    exact, fast = both(configured(made(), "*", LOSSY), items, stop_at_loss=True)
    assert (fast.digest, bool(fast.roce_lost)) == (exact.digest, True)
    assert lab_of(configured(made(), "*", LOSSY), mode="fast").run(LONG).recording.skipped > 0.8


def test_a_login_through_the_fabric_still_meets_the_traffic():
    fabric = configured(twin.load(INBAND), "*", {"SCHEDULER/roce": {"type": "STRICT"}})
    exact, fast = both(fabric, traffic.Incast("host[2-4]", "host5", "20MB", dcqcn=False))
    assert fast.probes == exact.probes


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.builds(
            lambda pair, size, at, dcqcn: traffic.Write(*pair, size, at=at, dcqcn=dcqcn),
            PAIRS,
            st.integers(1, 8_000_000),
            TIMES,
            st.booleans(),
        )
        | FLOODS
        | st.just(traffic.AllReduce("host[3-6]", "4MB", iterations=3)),
        min_size=1,
        max_size=6,
    ),
    st.lists(FAULTS, max_size=2),
    st.booleans(),
    st.sampled_from(["60s", "400us"]),
)
def test_the_ledger_balances_and_a_seed_gives_one_digest(items, trouble, small, until):
    fabric = small_buffers(made()) if small else made()
    first, second = (
        twin_lab.run(items, trouble, until=until).recording
        for twin_lab in (lab_of(fabric, mode="fast"), lab_of(fabric, mode="fast", timelines=True))
    )
    assert first.ledger.balanced
    assert first.digest == second.digest
    if until == "60s":
        assert (first.ledger.in_flight, first.buffered_bytes) == (0, 0)
        assert all(flow.status == 0 for flow in first.flows)
        sent = sum(port.tx_packets for port in first.counters.ports)
        assert (
            sent - first.ledger.dropped <= sum(p.rx_packets for p in first.counters.ports) <= sent
        )


@pytest.mark.parametrize("seed", [1, 2, 3, 16])
def test_seeded_scenarios_have_the_same_verdicts_and_causes(seed):
    exact, fast = (played(seed, mode, load=1e9) for mode in ("exact", "fast"))
    assert (fast.verdicts, fast.causes, fast.lost) == (exact.verdicts, exact.causes, exact.lost)
    assert fast.skipped > 0
    assert exact.marks or exact.lost or abs(time_error(exact, fast)) < 0.02


def test_the_command_takes_a_mode_and_says_what_was_skipped(tmp_path):
    scenario = tmp_path / "scenario.yml"
    text = "traffic: [{write: {src: host1, dst: host5, size: %s}}]\nchecks: [completes]"
    scenario.write_text(text % "100MB")
    modes = [], ["--mode=exact"], ["--mode=fast"]
    auto, exact, fast = (cli_json("run", PILOT, scenario, *mode)[1] for mode in modes)
    assert (auto["digest"], auto["skipped"], fast["skipped"] > 0.9) == (exact["digest"], 0, True)
    assert (
        cli_json("run", PILOT, scenario, "--mode=fast", fresh=True)[1]["digest"] == fast["digest"]
    )
    scenario.write_text(text % "100GB")
    assert "99.9% of packets skipped" in " ".join(cli("run", PILOT, scenario).stdout.split())


def test_the_interpreted_engine_skips_alike(tmp_path):
    scenario = tmp_path / "scenario.yml"
    scenario.write_text("traffic: [{ring_all_reduce: {hosts: 'host[4-5]', size: 200MB}}]")
    command = "run", PILOT, scenario, "--mode=fast"
    compiled, interpreted = cli_json(*command)[1], cli_json(*command, TWIN_INTERPRETED="1")[1]
    assert (compiled["digest"], compiled["skipped"] > 0.5) == (interpreted["digest"], True)


@pytest.mark.parametrize("command", ["test", "hunt"])
def test_an_unknown_mode_is_refused(command):
    done = cli(command, PILOT, "--mode=quick")
    assert (done.returncode, "exact" in done.stderr) == (2, True)


def test_a_live_lab_has_no_fast_mode():
    with pytest.raises(twin.InputError, match="plays every packet"):
        twin.open(PILOT, "netns", mode="fast")
