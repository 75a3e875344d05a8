"""The pass criteria of sonic-mgmt's snappi_tests for the PFC watchdog.

Ports run at 1 Gb/s, since these take a second each. Detection and restoration are 200 ms, and the
poll 100 ms.
"""

from itertools import permutations

from chaos.faults import ConfigPatch, PauseStorm, SwitchReboot
from tests.fidelity.generator import LOSSLESS, Stream, bed, generate
from tests.fidelity.rows import Row
from tests.support import configured

MBPS = 1000


def _storms(tested=(3,), at=0, lasting=None):
    duration = lasting and f"{lasting}ms"
    return [PauseStorm("h0", priority=n, at=f"{at}ms", duration=duration) for n in tested]


def basic():
    fabric = bed(MBPS, "drop")
    reboot = SwitchReboot("s", at="1ms", down_for="500ms")
    for suffix, before, start in (("", [], 1), ("_reboot", [reboot], 1001)):
        for label, tested in (("single", (3,)), ("multi", LOSSLESS)):

            def loss(storm, at, duration, tested=tested, before=before, start=start):
                streams = [Stream("h1", n, 100 / len(tested), at=f"{start + at}ms") for n in tested]
                faults = *before, *_storms(tested, start, storm)
                return max(map(generate(fabric, streams, duration, *faults).loss, tested))

            long, later, short = (
                loss(400, 100, "400ms"),
                loss(400, 700, "100ms"),
                loss(100, 50, "400ms"),
            )
            yield Row(
                f"pfcwd_basic_{label}_lossless_prio{suffix}",
                "long storm: 70% or more lost, then none; short: none",
                f"{long:.0%}, then {later:.0%}; {short:.0%}",
                long >= 0.7 and later == short == 0,
            )


def bursts():
    storms = [storm for at in range(0, 1500, 150) for storm in _storms(at=at, lasting=100)]
    counts = generate(bed(MBPS, "drop"), [Stream("h1", 3, 90)], "1500ms", *storms)
    fired = len(counts.run.counters.watchdogs)
    measured, agrees = (
        f"fires {fired} times; {counts.dropped()} drops",
        fired == counts.dropped() == 0,
    )
    yield Row("pfcwd_burst_storm_single_lossless_prio", "never fires", measured, agrees)


def three_ports():
    everyone = list(permutations(("h0", "h1", "h2"), 2))
    for name, pairs in (
        ("pfcwd_many_to_one", [("h1", "h0"), ("h2", "h0")]),
        ("pfcwd_all_to_all", everyone),
    ):
        streams = [Stream(src, n, 15, dst) for src, dst in pairs for n in (3, 4, 0)]
        counts = generate(bed(MBPS, "drop"), streams, "800ms", *_storms(lasting=500), drain=True)
        places = sorted({f"{drop.port} class {drop.priority}" for drop in counts.run.drops})
        agrees = places == ["Ethernet0 class 3"]
        yield Row(name, "loss only in the stormed class and port", ", ".join(places), agrees)


def started_under_load():
    rows = bed(MBPS, "drop").switches["s"].config.tables["PFC_WD"]
    start = ConfigPatch("s", [{"op": "add", "path": "/PFC_WD", "value": rows}], at="100ms")
    counts = generate(bed(MBPS), [Stream("h1", n, 50) for n in LOSSLESS], "600ms", start)
    rate = min(map(counts.rate, LOSSLESS))
    measured, agrees = f"{counts.dropped()} drops, {rate:.0%}", not counts.dropped() and rate > 0.95
    yield Row("pfcwd_runtime_traffic", "no loss; rate within 5%", measured, agrees)


def _after_detection(fabric, streams):
    late = [Stream(*stream, at="400ms") for stream in streams]
    counts = generate(fabric, late, "300ms", *_storms())
    measured = (
        f"lossless {counts.rate(3):.0%} arrives, {counts.dropped(3):,} drops; "
        f"lossy {counts.rate(0):.0%}; {counts.pauses} pauses upstream"
    )
    return counts, measured, counts.rate(0) > 0.99 and not counts.dropped(0)


def actions():
    one = [("h1", 3, 90), ("h1", 0, 10)]
    two = [(src, *share) for src in ("h1", "h2") for share in ((3, 40), (0, 9))]
    for name, streams in (("90_10, _uni", one), ("over_subs_40_09", two)):
        counts, measured, lossy_whole = _after_detection(bed(MBPS, "drop"), streams)
        agrees = lossy_whole and counts.loss(3) == 1 and not counts.pauses
        yield Row(f"pfcwd_drop_{name}", "lossless is dropped; no pause spreads", measured, agrees)
    for name, streams in (("90_10", one), ("over_subs_40_09", two)):
        counts, measured, lossy_whole = _after_detection(bed(MBPS, "forward"), streams)
        agrees = lossy_whole and counts.rate(3) > 0.99 and not counts.pauses
        yield Row(f"pfcwd_frwd_{name}", "lossless is sent; no pause spreads", measured, agrees)
    slower = {"PORT/Ethernet0/speed": str(MBPS)}
    fast = [("h1", 3, 20), ("h1", 0, 2)]
    for name, fabric, streams in (
        ("pfcwd_disable_pause_cngtn", bed(MBPS), one),
        ("mixed_speed_pfcwd_disable", configured(bed(4 * MBPS), "s", slower), fast),
    ):
        counts, measured, lossy_whole = _after_detection(fabric, streams)
        agrees = lossy_whole and counts.pauses > 0 == counts.dropped(3) == counts.received(3)
        yield Row(name, "pause spreads; nothing is lost", measured, agrees)
    fabric = configured(bed(4 * MBPS, "drop"), "s", slower)
    counts, measured, lossy_whole = _after_detection(fabric, fast)
    agrees = lossy_whole and counts.loss(3) == 1 and not counts.pauses
    yield Row("mixed_speed_pfcwd_enable", "lossless is dropped at egress", measured, agrees)
