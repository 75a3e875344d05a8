from collections import Counter

import pytest

from chaos import traffic
from chaos.verify import judge, prediction
from tests.support import play
from tests.verify.sessions import sessions, tally, texts


def incast(fabric, *faults, dcqcn=(True, False), size="1500KB"):
    """The counters after the leaf-pair sheet's incast."""
    pairs = [(sender, 50_000 + n) for sender in ("host2", "host5") for n in range(8)]
    runs = (
        [traffic.Write(s, "host1", size, source_port=port, dcqcn=on) for s, port in pairs]
        for on in dcqcn
    )
    return tally(*(play(fabric, run, *faults, until="1s") for run in runs))


@pytest.fixture(scope="session")
def sound(pilot):
    return incast(pilot)


@pytest.fixture
def verified(pilot, sound, monkeypatch):
    """Judges sessions, which default to the sound pilot's. Nothing is predicted."""
    monkeypatch.setattr(prediction, "compare", lambda _: ("", []))

    def run(after=None, before=None, fabric=pilot, nodes=None):
        sides = before or texts(pilot, Counter()), after or texts(pilot, sound)
        nodes = nodes or [*fabric.switches, *fabric.hosts]
        report = judge.verify(fabric, nodes, *(sessions(fabric, side) for side in sides))
        report["said"] = " ".join(c["summary"] for c in report["checks"] if c["verdict"] != "pass")
        return report

    return run
