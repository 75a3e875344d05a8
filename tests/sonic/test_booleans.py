"""JSON's true reaches SONiC's daemons as True, and they compare it with "true"."""

import shutil

import pytest

import twin
from tests.support import PILOT, TENANTS, edit_config
from twin.audit import audit


def leaf1_with(tmp_path, changes, fabric=PILOT):
    folder = shutil.copytree(fabric, tmp_path / "fabric")
    edit_config(folder, "leaf1", changes)
    return twin.load(folder)


@pytest.mark.parametrize("value", [True, False, "True"])
def test_a_wred_profile_with_such_a_flag_is_not_made(tmp_path, value):
    fabric = leaf1_with(tmp_path, {"WRED_PROFILE/ROCE_ECN/wred_green_enable": value})
    assert any('"true" or "false", in quotes' in finding.fix for finding in audit(fabric))


@pytest.mark.parametrize("value", [True, "True", "true"])
def test_only_lower_case_turns_a_feature_on(tmp_path, value):
    changes = {
        "MGMT_VRF_CONFIG/vrf_global/mgmtVrfEnabled": value,
        "PORTCHANNEL/PortChannel1": {"admin_status": "up", "fallback": value},
    }
    switch = leaf1_with(tmp_path, changes).switches["leaf1"]
    assert switch.management.in_vrf == (value == "true")
    assert switch.interfaces.channels["PortChannel1"].fallback == (value == "true")


@pytest.mark.parametrize(
    ("field", "value", "understood"),
    [("v4", True, False), ("fallback", False, False), ("v4", "true", True)],
)
def test_a_vrf_that_orchagent_cannot_parse_is_not_understood(tmp_path, field, value, understood):
    vrf = next(iter(twin.load(TENANTS).switches["leaf1"].config.tables["VRF"]))
    switch = leaf1_with(tmp_path, {f"VRF/{vrf}/{field}": value}, TENANTS).switches["leaf1"]
    assert any(each.source.table == "VRF" for each in switch.skipped) != understood
