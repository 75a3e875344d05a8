import pytest

import twin
from chaos import checks, faults, traffic
from tests.support import INBAND, causes, configured, lab_of

PING = traffic.Write("host1", "host5", 64)


def reachable(fabric, *items):
    return lab_of(fabric).run(PING, *items).judge(checks.ManagementReachable())[0]


def rule(priority, action, source):
    return {"PRIORITY": priority, "PACKET_ACTION": action, "SRC_IP": source}


@pytest.mark.parametrize(
    ("changes", "table"),
    [
        ({"MGMT_INTERFACE": None}, "MGMT_INTERFACE"),
        ({"MGMT_INTERFACE": {"eth0|192.0.2.7/24": {}}}, "MGMT_INTERFACE"),
        ({"MGMT_PORT/eth0/admin_status": "down"}, "MGMT_PORT"),
        ({"ACL_RULE/SSH_ONLY|JUMP/SRC_IP": "192.0.2.0/24"}, "ACL_RULE"),
        # One rule for any service brings the closing drop for all of them.
        ({"ACL_RULE/SSH_ONLY|JUMP": None}, "ACL_RULE"),
        ({"ACL_RULE/SSH_ONLY|NO": rule("99991", "DROP", "0.0.0.0/0")}, "ACL_RULE"),
    ],
)
def test_the_mgmt_tables_and_the_acl_decide_who_answers(pilot, changes, table):
    result = reachable(configured(pilot, "spine2", changes))
    assert (result.verdict, causes(result)) == ("fail", {("spine2", table)})


def test_acl_priorities_compare_as_text(pilot):
    assert reachable(
        configured(pilot, "*", {"ACL_RULE/SSH_ONLY|NO": rule("10000", "DROP", "0.0.0.0/0")})
    )


def test_with_no_acl_eth0_is_open_and_a_loopback_is_closed(pilot):
    assert reachable(configured(pilot, "*", {"ACL_RULE": None}))
    assert reachable(configured(twin.load(INBAND), "*", {"ACL_RULE": None})).verdict == "fail"


def test_in_band_management_goes_with_a_leafs_uplinks_and_out_of_band_does_not(pilot):
    one, other = (
        faults.LinkDown("leaf2", spine, at="1ms", down_for="1ms")
        for spine in pilot.switches
        if "spine" in spine
    )
    inband = twin.load(INBAND)
    assert reachable(inband, one)
    assert causes(reachable(inband, one, other)) == {("leaf2", "MGMT_INTERFACE")}
    assert reachable(pilot, one, other)
    run = lab_of(inband).run(one, other)
    assert run.judge(checks.ManagementReachable(max_outage="5ms"))[0]
    assert not run.judge(checks.ManagementReachable(max_outage="1ms"))[0]


def test_a_patch_that_locks_the_jump_host_out_is_seen_while_it_holds(pilot):
    patch = [{"op": "replace", "path": "/ACL_RULE/SSH_ONLY|JUMP/SRC_IP", "value": "192.0.2.1/32"}]
    result = reachable(pilot, faults.ConfigPatch("leaf1", patch, at="1ms", duration="2ms"))
    assert "leaf1 did not answer from 1 ms to 3 ms" in result.summary
    assert causes(result) == {("leaf1", "ACL_RULE")}
