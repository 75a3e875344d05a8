from chaos import checks, faults, traffic
from tests.support import causes, configured, lab_of


def test_loss_on_a_silent_link_is_put_down_to_the_slow_timer(pilot):
    writes = [traffic.Write("host1", "host5", 100, source_port=50000 + n) for n in range(8)]
    (result,) = (
        lab_of(pilot).run(writes, faults.SilentLoss("leaf1", "spine1")).judge(checks.Lossless())
    )
    assert (result.verdict, causes(result)) == ("fail", {("spine1", "BGP_NEIGHBOR")})


def test_only_causes_on_the_path_are_named_and_the_nearest_comes_first(pilot):
    wrong = {"DSCP_TO_TC_MAP/ROCE/26": "0"}
    fabric = configured(pilot, "leaf1 leaf2", wrong)
    local = traffic.Incast(["host6", "host7"], "host5", "10MB")
    assert causes(lab_of(fabric).run(local).judge(checks.Lossless())[0]) == {
        ("leaf2", "DSCP_TO_TC_MAP")
    }
    (result,) = (
        lab_of(fabric).run(local, traffic.Write("host1", "host8", 100)).judge(checks.Lossless())
    )
    assert [finding.device for finding in result.findings] == ["leaf2", "leaf1"]
