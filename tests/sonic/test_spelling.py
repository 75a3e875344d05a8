"""Values as people write them. daemons/orchagent.json has what orchagent made of many more."""

import json
import shutil

import pytest

import twin
from tests.support import PILOT, TENANTS, configured, edit_config, one_switch
from twin.audit import audit
from twin.sonic.config_db import normalise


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


def test_a_value_is_loaded_as_sonic_loads_it():
    loaded = normalise({"PORT": {"Ethernet0": {"a": None, "b": 9100.0, "c": 9100}}}, "x")
    assert loaded["PORT"]["Ethernet0"] == {"a": "None", "b": "9100.0", "c": "9100"}


@pytest.mark.parametrize(
    ("field", "value", "fix"),
    [
        ("VLAN/Vlan100/mtu", 9100.0, "Write it as 9100"),
        ("VLAN/Vlan100/mtu", "None", "Give a whole number"),
        ("DEVICE_METADATA/localhost/bgp_asn", 65001.0, "Write it as 65001"),
    ],
)
def test_a_number_that_another_daemon_would_misread_is_refused(tmp_path, field, value, fix):
    with pytest.raises(twin.InputError, match=fix):
        leaf1_with(tmp_path, {field: value})


@pytest.mark.parametrize(
    ("changes", "rule"),
    [
        (
            {
                "VLAN_MEMBER": None,
                "VLAN/Vlan100/members": "Ethernet0,_Ethernet4,Ethernet8,Ethernet12",
            },
            "no-route",
        ),
        ({"ACL_TABLE/SSH_ONLY/services": ["NTP", "_SSH"]}, "locked-out"),
        ({"COPP_TRAP/bgp/trap_ids": "bgpv6,_bgp"}, "not-understood"),
    ],
)
@pytest.mark.parametrize("space", ["", " "])
def test_a_space_is_part_of_a_name(tmp_path, changes, rule, space):
    written = json.loads(json.dumps(changes).replace(",_", f",{space}").replace('"_', f'"{space}'))
    found = {finding.rule for finding in audit(leaf1_with(tmp_path, written))}
    assert found == ({rule} if space else set())


def test_an_acl_is_not_bound_to_a_port_named_with_a_space(tmp_path):
    changes = {
        "ACL_TABLE/DATA": {"type": "L3", "stage": "ingress", "ports": "Ethernet4, Ethernet0"},
        "ACL_RULE/DATA|all": {"PRIORITY": "9", "PACKET_ACTION": "DROP", "SRC_IP": "0.0.0.0/0"},
    }
    assert list(leaf1_with(tmp_path, changes).switches["leaf1"].acls.ingress) == ["Ethernet4"]


@pytest.mark.parametrize(("speed", "mbps"), [("0100000", 32768), ("1000000", 1000000)])
def test_a_speed_that_ethernet_lacks_is_not_understood(tmp_path, speed, mbps):
    found = audit(leaf1_with(tmp_path, {"PORT/Ethernet0/speed": speed}))
    assert any(f.rule == "not-understood" and f"{mbps} Mb/s" in f.message for f in found)


def test_a_group_left_to_a_lookup_file_that_was_not_given_is_an_assumption(tmp_path, pilot):
    buffers = leaf1_with(tmp_path, {"BUFFER_PG/Ethernet0|3": None}).switches["leaf1"].buffers
    (new,) = set(buffers.assumptions) - set(pilot.switches["leaf1"].buffers.assumptions)
    assert "lookup file has a line for pg_lossless_100000_5m_profile" in new


@pytest.mark.parametrize(("cable", "short"), [("1000m", False), ("1000", True)])
def test_the_dynamic_model_reads_a_length_with_no_unit_as_a_tenth_of_it(cable, short):
    dynamic = {
        "DEVICE_METADATA/localhost/buffer_model": "dynamic",
        "DEFAULT_LOSSLESS_BUFFER_PARAMETER/AZURE/default_dynamic_th": "0",
        "LOSSLESS_TRAFFIC_PATTERN/AZURE": {"mtu": "1024", "small_packet_percentage": "100"},
        "BUFFER_PG/Ethernet0|3/profile": "NULL",
        "CABLE_LENGTH/AZURE/Ethernet0": cable,
    }
    fabric = configured(one_switch(2, chip="spectrum3", speed="400G"), "leaf1", dynamic)
    assert any(finding.rule == "headroom" for finding in audit(fabric)) == short
