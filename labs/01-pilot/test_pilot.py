import pytest

import chaos
from chaos import checks, faults, traffic


def test_training_survives_a_flapping_uplink(lab):
    run = lab.run(
        traffic.AllToAll(lab.hosts, size="32MB"),
        faults.LinkFlap("leaf1", "spine1", at="200us", down_for="1ms"),
    )
    run.expect(checks.Lossless(), checks.Completes(), checks.ManagementReachable())


def test_ecn_slows_an_incast_before_pfc_has_to(lab):
    run = lab.run(traffic.Incast(lab.hosts[1:], lab.hosts[0], size="10MB"))
    run.expect(checks.Lossless(), checks.EcnBeforePfc(), checks.CnpsReturn())


def test_a_ping_proves_nothing(lab):
    run = lab.run(traffic.Write("host1", "host5", size=64))
    run.expect(checks.Completes())
    with pytest.raises(chaos.Unproven):
        run.expect(checks.Lossless())
