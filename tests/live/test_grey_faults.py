"""Faults that keep carrier, and a hunt's find, do on a live lab what they do in `sim`."""

import pytest

import twin
from chaos import checks, faults, traffic
from chaos.hunt import hunt
from chaos.workers import Workers
from tests.hunt.planted import small_headroom_pool
from tests.live.support import outcome
from tests.support import causes, lab_of

# Within one leaf and across, with many queue pairs so that every link carries some.
TRAFFIC = [
    traffic.Incast(["host2", "host3", "host5", "host6"], "host1", "1500KB"),
    traffic.AllToAll(size="800KB"),
    traffic.AllToAll(size="400KB", at="1ms"),
]
BRIEFLY = {"at": "20us", "duration": "300us"}
SCHEDULES = {
    "cables": [
        faults.BitErrors("leaf1", "spine1", rate=1e-6, **BRIEFLY),
        faults.DegradedLink("leaf1", "spine2", speed="25G", **BRIEFLY),
        faults.AddedDelay("host3", delay="1us", **BRIEFLY),
    ],
    "hosts": [
        faults.SlowReceiver("host1", "20G", **BRIEFLY),
        faults.IgnoreCnps("host2"),
        faults.IgnorePause("host6", **BRIEFLY),
        faults.CpuFlood("leaf1", duration="100ms"),
    ],
    "silent loss": [faults.SilentLoss("leaf1", "spine1", at="20us", duration="15s")],
    "BGP reset": [faults.BgpReset("leaf2", "spine2", at="20us", down_for="2ms")],
    "reboot": [faults.SwitchReboot("spine1", at="20us", down_for="2ms")],
}


@pytest.mark.parametrize("schedule", SCHEDULES.values(), ids=SCHEDULES)
def test_a_fault_does_the_same_as_in_sim(live, pilot, schedule):
    model = lab_of(pilot)
    real, modelled = (lab.run(TRAFFIC, schedule, seed=1).recording for lab in (live, model))
    assert not real.doubts
    assert outcome(real) == outcome(modelled) != outcome(model.run(TRAFFIC, seed=1).recording)
    assert real.reroutes_ps == modelled.reroutes_ps
    silent = [{p.switch for p in run.probes if p.latency_ps is None} for run in (real, modelled)]
    assert silent[0] == silent[1]


def test_what_a_hunt_finds_fails_live_too(bring_up, folder):
    small_headroom_pool(folder)
    fabric = twin.load(folder)
    found = hunt(fabric, Workers(1)).scenario
    (result,) = bring_up(fabric).run(found.items, seed=found.seed).judge(checks.Lossless())
    assert (result.verdict, causes(result)) == ("fail", {("leaf1", "BUFFER_POOL")})
