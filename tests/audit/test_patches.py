"""A finding's patch clears that finding, and brings no new error."""

import json
from dataclasses import replace

import pytest

import twin
from tests.mutants.catalogue import CLASSES
from tests.support import (
    DYNAMIC,
    PROFILE_5M,
    PROFILE_40M,
    cli_json,
    configured,
    edit_config,
    with_cables,
    with_nics,
)
from twin.audit import audit

QOS, WRED = "PORT_QOS_MAP/Ethernet4", "WRED_PROFILE/ROCE_ECN"
POOL = "BUFFER_POOL/ingress_lossless_pool"
PRIVATE = {f"{POOL}/xoff": None, f"BUFFER_PROFILE/{PROFILE_40M}/size": "120000"}
PRIVATE |= {f"BUFFER_PROFILE/{PROFILE_5M}/{f}": v for f, v in (("xoff", "9000"), ("size", "14000"))}
CASES = [
    ("class-map", {"DSCP_TO_TC_MAP/ROCE/26": "0"}),
    ("class-map", {"DSCP_TO_TC_MAP/ROCE/26": None}),
    ("group-map", {"TC_TO_PRIORITY_GROUP_MAP/ROCE/3": "0"}),
    (
        "group-map",
        {"PFC_PRIORITY_TO_PRIORITY_GROUP_MAP/M/3": "4", f"{QOS}/pfc_to_pg_map": "M"},
    ),
    ("queue-map", {"TC_TO_QUEUE_MAP/ROCE/3": "1"}),
    ("queue-map", {"MAP_PFC_PRIORITY_TO_QUEUE/ROCE/3": "1"}),
    ("map-unbound", {f"{QOS}/tc_to_pg_map": None}),
    ("map-unbound", {f"{QOS}/tc_to_queue_map": None}),
    ("pfc-off", {f"{QOS}/pfc_enable": None}),
    ("pfc-off", {f"{QOS}/pfc_enable": ["4"]}),
    ("dscp-rewrite", {"TC_TO_DSCP_MAP/M/3": "0", f"{QOS}/tc_to_dscp_map": "M"}),
    ("headroom", {f"BUFFER_PROFILE/{PROFILE_5M}/xoff": "9000"}),
    ("headroom", PRIVATE),
    ("small-frames", {f"BUFFER_PROFILE/{PROFILE_5M}/xoff": "48128"}),
    ("shared-headroom", {f"{POOL}/xoff": "110000"}),
    ("wred-drops", {f"{WRED}/ecn": "ecn_none"}),
    ("ecn-off", {f"{WRED}/wred_green_enable": "false", f"{WRED}/ecn": "ecn_none"}),
    ("ecn-off", {"QUEUE/Ethernet4|3/wred_profile": None}),
    ("ecn-off", {"QUEUE/Ethernet4|3": None}),
    ("mtu", {"PORT/Ethernet16/mtu": "1500"}),
    ("mtu", {"VLAN/Vlan100/mtu": "1500"}),
    ("mtu-mismatch", {"PORT/Ethernet4/mtu": "5000"}),
    ("link-down", {"PORT/Ethernet4/admin_status": "down"}),
    ("link-down", {"PORT/Ethernet16/admin_status": None}),
    ("link-down", {"PORT/Ethernet16/speed": "40000"}),
    ("cnp-class", {"DSCP_TO_TC_MAP/ROCE/48": "0"}),
    ("cnp-class", {"TC_TO_QUEUE_MAP/ROCE/6": "0"}),
    ("best-effort-paused", {"DSCP_TO_TC_MAP/ROCE/0": "3"}),
    ("best-effort-paused", {"TC_TO_PRIORITY_GROUP_MAP/ROCE/0": "3"}),
    ("bgp-session", {"DEVICE_METADATA/localhost/bgp_asn": "65009"}),
    ("bgp-session", {"BGP_NEIGHBOR/10.192.0.0/asn": "64512"}),
    ("bgp-session", {"BGP_NEIGHBOR/10.192.0.0/admin_status": "down"}),
    ("watchdog", {"PFC_WD/Ethernet4": None}),
    ("watchdog", {"PFC_WD/Ethernet4/action": "alert"}),
    ("watchdog", {"PFC_WD/Ethernet4/restoration_time": None}),
    ("watchdog", {f"{QOS}/pfcwd_sw_enable": "4"}),
]


def places(findings, severities=("error", "warning")):
    return {(f.rule, f.device, f.table, f.key) for f in findings if f.severity in severities}


def try_patches(fabric):
    """Apply one patch of each rule by itself. Returns the findings that were tried."""
    before = audit(fabric)
    tried = {f.rule: f for f in before if f.patch}
    for found in tried.values():
        after = audit(fabric.patched(found.device, found.patch))
        assert found not in after, found
        assert places(after, ["error"]) <= places(before, ["error"]), found
    return tried


@pytest.mark.parametrize(("rule", "changes"), CASES)
def test_each_definite_fix_has_a_patch(pilot, rule, changes):
    fabric = configured(pilot, "leaf1", changes)
    found = try_patches(fabric)[rule]
    assert not places(audit(fabric.patched(found.device, found.patch))) & places([found])


@pytest.mark.parametrize(
    "mutant", [m for kind in CLASSES.values() for m in kind if not m.base], ids=lambda m: m.name
)
def test_over_the_catalogue(mutant, folder):
    mutant.change(folder, mutant.places[0])
    try_patches(twin.load(folder))


def test_a_row_that_lists_several_ports_is_patched_by_its_own_key(pilot):
    rows = pilot.switches["leaf1"].config.tables["PORT_QOS_MAP"]
    key = ",".join(rows)
    fabric = configured(
        pilot, "leaf1", {"PORT_QOS_MAP": {key: {**rows["Ethernet0"], "pfc_enable": "4"}}}
    )
    assert try_patches(fabric)["pfc-off"].patch == (
        {"op": "replace", "path": f"/PORT_QOS_MAP/{key}/pfc_enable", "value": "3,4"},
    )


def test_the_shared_headroom_grows_with_a_profile_if_it_must(pilot):
    found = try_patches(with_cables(pilot, 1000))["headroom"]
    assert [op["path"].split("/")[1] for op in found.patch] == ["BUFFER_PROFILE", "BUFFER_POOL"]


def test_a_switch_that_computes_headroom_is_given_the_real_length(pilot):
    changes = DYNAMIC | {f"{POOL}/xoff": None}
    changes |= {f"BUFFER_PG/Ethernet{n}|3/profile": "NULL" for n in range(0, 24, 4)}
    changes |= {f"BUFFER_PROFILE/{name}": None for name in (PROFILE_5M, PROFILE_40M)}
    link = pilot.links_between("leaf1", "host1")[0]
    links = tuple(replace(k, cable_m=1000) if k is link else k for k in pilot.links)
    (operation,) = try_patches(replace(configured(pilot, "leaf1", changes), links=links))[
        "headroom"
    ].patch
    assert (operation["path"].split("/")[1::2], operation["value"]) == (
        ["CABLE_LENGTH", "Ethernet0"],
        "1000m",
    )


def test_no_patch_is_given_where_it_would_do_harm(pilot):
    off = configured(
        with_nics(pilot, "host1", tos=104, dcqcn=False),
        "leaf1",
        {f"{WRED}/wred_green_enable": "false"},
    )
    for rule, fabric in (("ecn-off", off), ("headroom", with_cables(pilot, 40_000))):
        assert {f.patch for f in audit(fabric) if f.rule == rule} == {()}


def test_json_has_the_patch_only_where_there_is_one(folder):
    edit_config(
        folder, "spine1", {"DSCP_TO_TC_MAP/ROCE/26": "0", "MGMT_PORT/eth0/admin_status": "down"}
    )
    entries = {entry["rule"]: entry for entry in cli_json("check", folder)[1]["findings"]}
    assert "patch" not in entries["unmanaged"]
    assert entries["class-map"]["patch"] == [
        {"op": "replace", "path": "/DSCP_TO_TC_MAP/ROCE/26", "value": "3"}
    ]
    found = twin.Finding(**json.loads(json.dumps(entries["class-map"])))
    assert len({found, replace(found, patch=())}) == 1


@pytest.mark.parametrize(
    ("switch", "patch", "words"),
    [
        ("leaf9", [], "unknown switch"),
        ("leaf1", [{"op": "remove", "path": "/NOTHING"}], "does not apply"),
        ("leaf1", [{"op": "remove", "path": "/PORT/Ethernet0"}], "removes the port"),
        ("leaf1", [{"op": "add", "path": "/PORT/Ethernet0/mtu", "value": "big"}], "mtu is 'big'"),
        ("leaf1", {"op": "remove", "path": "/PFC_WD"}, "does not apply"),
    ],
)
def test_a_bad_patch_is_refused(pilot, switch, patch, words):
    with pytest.raises(twin.InputError, match=words):
        pilot.patched(switch, patch)
