"""Samples, for the report's timelines."""

from itertools import pairwise

import pytest

import twin
from chaos import Lab, faults, traffic
from tests.support import play

INCAST = traffic.Incast(["host2", "host3", "host5"], "host1", "8MB", dcqcn=False)


@pytest.mark.parametrize(
    "items",
    [
        [INCAST],
        [INCAST, faults.PauseStorm("host1", at="100us")],
        [INCAST, traffic.Write("host1", "host2", "400MB", at="1s")],
    ],
)
def test_samples_end_at_the_totals_and_change_nothing(pilot, items):
    recording, plain = (
        Lab(twin.open(pilot, timelines=True)).run(items).recording,
        play(pilot, items),
    )
    samples, last = recording.samples, recording.samples[-1]
    assert (recording.digest, recording.end_ps, plain.samples) == (plain.digest, plain.end_ps, ())
    assert 50 < len(samples) <= 600
    assert all(
        a.at_ps < b.at_ps and a.delivered_bytes <= b.delivered_bytes for a, b in pairwise(samples)
    )
    assert (last.pause_frames, last.ecn_marks) == (recording.pause_frames, recording.ecn_marks)
    assert last.roce_drops == sum(drop.packets for drop in recording.drops if drop.roce)
    assert last.delivered_bytes > sum(flow.bytes for flow in recording.flows)
    assert any(s.fullest and s.used_bytes > 0.9 * s.threshold_bytes for s in samples)
