"""The pass criteria of sonic-mgmt's snappi_tests for ECN."""

from chaos.faults import LinkFlap, PauseStorm
from chaos.traffic import Write
from tests.fidelity.benches import marking
from tests.fidelity.generator import Stream, bed, generate
from tests.fidelity.rows import Row, listed
from tests.support import configured, play


def _held(curve, *bursts, seed=0):
    """Bursts of 1 KiB frames queue behind a pause. The share of each that arrives marked."""
    options = {"packet_size": 944, "tos": 3 << 2 | 2, "dcqcn": False}
    writes = [
        Write("h1", "h0", 944 * packets, at=f"{10 + 200 * n}us", **options)
        for n, packets in enumerate(bursts)
    ]
    fabric = configured(bed(), "s", marking(*curve))
    run = play(fabric, writes, PauseStorm("h0", duration="2ms"), seed=seed)
    assert [c.received for c in run.connections] == list(bursts)
    return [c.marked / c.received for c in run.connections]


def dequeue():
    first, _, last = _held((50_000, 51_000, 100), 1, 99, 1)
    measured = f"all 101 arrive; first {first:.0%} marked, last {last:.0%}"
    yield Row("dequeue_ecn", "the first is marked, the last not", measured, (first, last) == (1, 0))
    runs = [_held((500 * 1024, 1500 * 1024, 20), 200, 500, 500, 500, seed=n) for n in range(10)]
    found = [100 * sum(shares) / len(runs) for shares in zip(*runs, strict=True)][::-1]
    agrees = found[0] == 0 and abs(found[1] - 5) < 1 and abs(found[2] - 15) < 2 and found[3] > 99
    expected = "0% under min; 5% and 15% on a 20% slope; 100% over max"
    yield Row("red_accuracy, dequeue_ecn_default", expected, f"{listed(found)}%", agrees)


def marks():
    def marked(a, b, *faults, at="10us"):
        streams = [Stream("h1", 3, a, at=at), Stream("h2", 4, b, at=at)]
        counts = generate(bed(), streams, "10ms", *faults)
        return counts.marked(3), counts.marked(4)

    cases = {
        (49, 49): [0, 0],
        (90, 9): [0, 0],
        (90, 15): [1, 0],
        (15, 90): [0, 1],
        (53, 53): [1, 1],
    }
    found = {case: marked(*case) for case in cases}
    measured = "; ".join(f"{a}+{b}%: {listed(counts, 'd')}" for (a, b), counts in found.items())
    agrees = all([count > 0 for count in found[case]] == cases[case] for case in cases)
    yield Row("ecn_marking_lossless_prio", "only a flow over 50%, if congested", measured, agrees)
    before, after = marked(60, 60), marked(60, 60, LinkFlap("h0", at="1ms"), at="5ms")
    yield Row(
        "ecn_marking_port_toggle, ecn_multi_lossless_prio",
        "marks before and after a flap",
        f"{listed(before, 'd')}, then {listed(after, 'd')}",
        all(before + after),
    )
    count = generate(bed(), [Stream("h1", 3, 60), Stream("h2", 3, 60)], "2ms").marked(3)
    yield Row("ecn_marking_ect_marked_pkts", "marks appear", str(count), count > 0)


def pause_length():
    found = []
    for length in (10, 40, 80, 160, 320):
        storms = (PauseStorm("h0", at=f"{at}ms", duration=f"{length}us") for at in range(1, 9))
        found.append(generate(bed(), [Stream("h1", 3, 60)], "10ms", *storms, drain=True).marked(3))
    agrees = found == sorted(found) and found[-1] > 0
    name = "ecn_marking_with_pfc_quanta_variance"
    yield Row(name, "longer pauses, no fewer marks", listed(found, "d"), agrees)
