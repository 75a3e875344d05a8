"""Each kind of remedy clears its error with the least change, and some errors are left."""

import re

import pytest

import twin
from tests.fix.support import contents, corrected, operations, strip, tables_of
from tests.mutants.catalogue import BREAKS
from tests.mutants.score import placed
from tests.support import PILOT, PROFILE_5M, edit_config, edit_text
from twin.sonic.patch_rules import Updater

BY_NAME = {mutant.name: mutant for mutant in BREAKS}
SWITCHES = ("leaf1", "leaf2", "spine1", "spine2")


def broken(name, tmp_path):
    return placed(BY_NAME[name], BY_NAME[name].places[0], tmp_path)


@pytest.mark.parametrize(
    "name",
    [
        "no QoS row for a port",
        "half the headroom",
        "a profile's pool does not exist",
        "bracket references under a current version",
        "a mistyped address on an uplink",
        "no bgp_asn",
        "a host's port in no VLAN",
        "a VLAN with no address",
    ],
)
def test_a_mistake_on_one_switch_is_undone(name, tmp_path):
    _, out, left = corrected(broken(name, tmp_path))
    assert not left
    assert [tables_of(out, n) for n in SWITCHES] == [tables_of(PILOT, n) for n in SWITCHES]


def test_a_port_that_is_bound_to_a_shared_profile_by_mistake_is_rebound(folder):
    edit_config(folder, "leaf1", {"BUFFER_QUEUE/Ethernet8|3/profile": PROFILE_5M})
    assert operations(corrected(folder)[0]) == [
        ("leaf1", "replace", "/BUFFER_QUEUE/Ethernet8|3/profile", "egress_lossless_profile")
    ]


@pytest.mark.parametrize(
    ("changes", "paths"),
    [
        (
            {
                f"BUFFER_QUEUE/Ethernet{n}|3/profile": "egress_lossy_profile"
                for n in range(0, 24, 4)
            },
            {f"/BUFFER_QUEUE/Ethernet{n}|3/profile" for n in range(0, 24, 4)},
        ),
        ({f"BUFFER_PROFILE/{PROFILE_5M}/xoff": "0"}, {f"/BUFFER_PROFILE/{PROFILE_5M}/xoff"}),
        (
            {"BUFFER_POOL/egress_lossless_pool/size": "9"},
            {"/BUFFER_POOL/egress_lossless_pool/size"},
        ),
        (
            {"BUFFER_PROFILE/egress_lossless_profile/pool": "gone"},
            {"/BUFFER_PROFILE/egress_lossless_profile/pool"},
        ),
        (
            {f"PORT_QOS_MAP/Ethernet{n}/tc_to_dscp_map": "gone" for n in range(0, 24, 4)},
            {f"/PORT_QOS_MAP/Ethernet{n}/tc_to_dscp_map" for n in range(0, 24, 4)},
        ),
        (
            {f"BUFFER_PG/Ethernet{n}|0/profile": "gone" for n in range(0, 24, 4)},
            {f"/BUFFER_PG/Ethernet{n}|0/profile" for n in range(0, 24, 4)},
        ),
    ],
)
def test_with_no_example_to_copy_the_value_is_worked_out(folder, changes, paths):
    for name in ("leaf1", "leaf2"):
        edit_config(folder, name, changes)
    strip(folder, re.compile("$"), "spine*", sku="Arista-7050CX3-32S-C32")
    done, _, left = corrected(folder)
    assert not left
    assert {path for _, _, path, _ in operations(done)} == paths
    assert bool(done.assumptions) == any(path.endswith(("xoff", "size")) for path in paths)


@pytest.mark.parametrize(
    ("name", "file", "was", "now"),
    [
        ("ToS 26 typed for DSCP 26", "twin.yml", "tos: 26", "tos: 106"),
        ("NCCL told to use TCP", "twin.yml", " NCCL_IB_DISABLE=1", ""),
        ("NCCL_IB_TC not set", "twin.yml", "NCCL_DEBUG", "NCCL_IB_TC=106 NCCL_DEBUG"),
        (
            "a host with its route in a table that no rule names",
            "pilot.clab.yml",
            "table 9\n",
            "table 9\n        - ip route append 10.1.0.0/16 via 10.1.2.1 dev eth1\n",
        ),
    ],
)
def test_a_host_is_corrected_where_its_setting_is(tmp_path, name, file, was, now):
    _, out, left = corrected(folder := broken(name, tmp_path))
    assert not left
    assert (out / file).read_text() == (folder / file).read_text().replace(was, now)


def test_commands_that_do_not_help_are_not_added(folder):
    edit_text(folder / "configs/leaf1/config_db.json", "10.1.1.1/24", "10.1.1.3/24")
    done, _, left = corrected(folder)
    assert "duplicate-address" in left
    assert "host2" not in [change.device for change in done.changes]


def test_pasted_output_is_corrected_and_not_outranked(tmp_path):
    _, out, left = corrected(broken("PFC off in mlnx_qos's output", tmp_path))
    assert not left
    assert not twin.load(out).nics["host7"].settings.conflicts


def test_a_long_cable_gets_headroom_and_keeps_its_length(tmp_path):
    done, _, left = corrected(broken("a cable far longer than stated", tmp_path))
    assert not left
    assert {path.rpartition("/")[2] for _, _, path, _ in operations(done)} == {"xoff"}


@pytest.mark.parametrize(
    "name", ["an ACL that omits the jump host", "TACACS routed over the fabric"]
)
def test_logins_are_proposed_and_changed_only_when_asked(tmp_path, name):
    done, _, left = corrected(folder := broken(name, tmp_path))
    assert left
    assert not done.changes
    asked, _, left = corrected(folder, tmp_path / "asked", logins=True)
    assert not left
    assert [own for _, own in done.proposals] == [asked.changes]


def test_an_acl_is_opened_for_roce_unless_it_keeps_hosts_apart(tmp_path):
    done, _, left = corrected(folder := broken("an ACL that drops UDP 4791", tmp_path))
    assert not left
    assert "was not meant to stop RoCE" in done.assumptions[0]
    edit_config(folder, "leaf2", {"ACL_RULE/EDGE|RULE/DST_IP": "10.1.1.0/24"})
    done, _, left = corrected(folder, tmp_path / "apart")
    assert (done.changes, left) == ([], {"acl-drop"})


@pytest.mark.parametrize("allowed", [{"DST_IP": "10.1.1.0/24"}, {"L4_DST_PORT": "22"}])
def test_an_acl_that_drops_all_else_is_not_opened(folder, allowed):
    rules = {
        "ACL_TABLE/EDGE": {"type": "L3", "stage": "ingress", "ports": ["Ethernet0"]},
        "ACL_RULE/EDGE|SOME": {"PRIORITY": "9", "PACKET_ACTION": "FORWARD", **allowed},
        "ACL_RULE/EDGE|REST": {"PRIORITY": "1", "PACKET_ACTION": "DROP", "ETHER_TYPE": "2048"},
    }
    edit_config(folder, "leaf1", rules)
    done, _, left = corrected(folder)
    assert (done.changes, left) == ([], {"acl-drop"})


@pytest.mark.parametrize("fault", [{"type": "ctrlplane"}, {"services": [" SSH"]}])
def test_a_login_rule_that_is_not_in_force_is_not_put_in_force(folder, fault):
    rules = {
        "ACL_TABLE/OLD": {"type": "CTRLPLANE", "services": ["SSH"]} | fault,
        "ACL_RULE/OLD|IN": {"PRIORITY": "5", "PACKET_ACTION": "ACCEPT", "SRC_IP": "192.0.2.0/24"},
    }
    edit_config(folder, "leaf1", rules)
    assert not corrected(folder, strict=True)[0].changes


def test_a_faster_port_is_listed_as_an_assumption(folder):
    edit_config(folder, "leaf1", {"PORT/Ethernet16/speed": "40000"})
    done, _, left = corrected(folder)
    assert not left
    assert "set to 100000 Mb/s have optics" in done.assumptions[0]


def test_new_qos_suits_the_dynamic_buffer_model(folder):
    strip(folder, sku="Mellanox-SN4600C-C64")
    edit_config(folder, "leaf1", {"DEVICE_METADATA/localhost/buffer_model": "dynamic"})
    _, out, left = corrected(folder)
    assert not left
    assert tables_of(folder, "leaf1").items() <= tables_of(out, "leaf1").items()


def test_warnings_and_waived_errors_are_left(folder, tmp_path):
    edit_config(folder, "leaf1", {"QUEUE/Ethernet0|3/wred_profile": None})
    edit_config(folder, "leaf2", {"PORT_QOS_MAP/Ethernet0/pfc_enable": "4"})
    edit_text(folder / "twin.yml", "format: 1", "waivers: [{rule: pfc-off, reason: a trial}]")
    assert not corrected(folder)[0].changes
    strictly = corrected(folder, tmp_path / "strictly", strict=True)[0]
    assert operations(strictly) == [("leaf1", "add", "/QUEUE/Ethernet0|3/wred_profile", "ROCE_ECN")]


def test_new_qos_follows_the_intent_and_says_what_it_assumes(folder):
    strip(folder, sku="Acme-32X")
    edit_text(folder / "twin.yml", "dscp: 26, priority: 3", "dscp: 34, priority: 4")
    done, out, left = corrected(folder, uplink_cable="100m")
    tables, settings = tables_of(out, "leaf1"), (folder / "twin.yml").read_text()
    assert not left
    assert (out / "twin.yml").read_text() == settings.replace("106", "138").replace("[3]", "[3, 4]")
    assert tables_of(folder, "leaf1").items() <= tables.items()
    assert list(tables["CABLE_LENGTH"]["AZURE"].values()) == ["5m"] * 4 + ["100m"] * 2
    said = " ".join(done.assumptions)
    assert all(flag in said for flag in ("--chip", "--host-cable", "switches.defaults.memory"))
    assert "--uplink-cable" not in said


def test_an_old_release_can_patch_the_new_ecn_thresholds(folder):
    strip(folder, sku=(sku := "Arista-7260CX3-C64"))
    before = tables_of(out := corrected(folder)[1], "leaf1")
    (name,) = before["WRED_PROFILE"]
    edit_config(out, "leaf1", {f"WRED_PROFILE/{name}/green_drop_probability": "9"})
    assert Updater("202405", sku).check(before, tables_of(out, "leaf1")) is None


def test_the_chip_that_is_given_sizes_the_pools(folder):
    strip(folder, sku="Acme-32X")
    _, out, left = corrected(folder, chip="trident2")
    assert not left
    assert twin.load(out).switches["leaf1"].chip.name == "trident2"
    assert tables_of(out, "leaf1")["BUFFER_POOL"]["ingress_lossless_pool"]["size"] == str(12 << 20)


def test_a_template_gives_its_qos_and_not_its_identity(folder, tmp_path):
    edit_config(folder, "leaf1", {"SCHEDULER/roce/weight": "77"})
    (template := tmp_path / "t.json").write_bytes(contents(folder)["configs/leaf1/config_db.json"])
    strip(folder, switches="spine*", sku="Arista-7050CX3-32S-C32")
    done, out, left = corrected(folder, templates=(str(template),))
    assert not left
    assert [change.device for change in done.changes] == ["spine1", "spine2"]
    assert tables_of(out, "spine1")["SCHEDULER"]["roce"]["weight"] == "77"
    assert tables_of(folder, "spine1").items() <= tables_of(out, "spine1").items()


def test_a_switch_keeps_the_buffers_and_maps_that_it_has(folder):
    edit_config(folder, "leaf1", {"BUFFER_POOL/egress_lossy_pool/size": "7000000"})
    edit_config(folder, "leaf1", {"DSCP_TO_TC_MAP/ROCE/46": "5"})
    edit_text(folder / "configs/leaf2/config_db.json", "ingress_lossless_pool", "ingress_pool")
    strip(folder, re.compile("PORT_QOS_MAP|BUFFER_PG|PFC_WD"))
    done, _, left = corrected(folder)
    assert not left
    assert {op[1:3] for op in operations(done)} == {
        ("add", f"/{table}") for table in ("PORT_QOS_MAP", "BUFFER_PG", "PFC_WD")
    }


def test_values_that_sonic_misreads_are_written_as_they_were_meant(folder):
    harmless = {"SCHEDULER/roce/weight": 40.0, "PORT/Ethernet0/description": "0200"}
    harmless |= {"TACPLUS/global/passkey": "0200 ", "PORT/Ethernet4/mtu": 9100}
    members, queue = "Ethernet0,Ethernet4,Ethernet8,Ethernet12", {"profile": "egress_lossy_profile"}
    edit_config(folder, "leaf1", harmless | {"VLAN_MEMBER": None})
    edit_config(folder, "leaf1", {f"BUFFER_QUEUE/Ethernet{n}|0-2": None for n in (0, 4)})
    values = {
        "PORT/Ethernet0/mtu": ("9216", 9216.0),
        "PORT/Ethernet4/index": ("2", "2 "),
        "PORT/Ethernet8/speed": ("100000", "0100000"),
        "PFC_WD/Ethernet0/detection_time": ("300", 300.0),
        "PFC_WD/Ethernet16/detection_time": ("600", "0600"),
        "VLAN/Vlan100/members": (members, members.replace(",", ", ")),
        "BUFFER_QUEUE/Ethernet0,Ethernet4|0-2": (queue, queue),
    }
    edit_config(folder, "leaf1", {place: meant for place, (meant, _) in values.items()})
    meant = (file := folder / "configs/leaf1/config_db.json").read_bytes()
    edit_config(folder, "leaf1", {place: written for place, (_, written) in values.items()})
    edit_text(file, "Ethernet0,Ethernet4|", "Ethernet0, Ethernet4|")
    edit_text(file, '"STRICT"', '"STRICT", "weight": null')
    _, out, left = corrected(folder)
    assert (left, contents(out)["configs/leaf1/config_db.json"]) == (set(), meant)


def test_wred_flags_without_quotes_are_given_them(folder):
    row = "WRED_PROFILE/ROCE_ECN"
    flags = {f"{row}/wred_green_enable": True, f"{row}/wred_red_enable": False}
    for name in SWITCHES:
        edit_config(folder, name, flags)
    _, out, left = corrected(folder, strict=True)
    wred = tables_of(out, "leaf1")["WRED_PROFILE"]["ROCE_ECN"]
    assert not left
    assert (wred["wred_green_enable"], wred["wred_red_enable"]) == ("true", "false")
