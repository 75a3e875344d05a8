"""What counts as brought by a change, on fabrics that have old errors."""

import json
import shutil
from dataclasses import replace

import pytest

import twin
from chaos.diff.changes import changes
from chaos.diff.judge import Comparison
from chaos.verdict import worst
from tests.mutants.places import (
    HOST_PORT,
    Place,
    both,
    cable,
    config,
    edit_yaml,
    replacing,
    retyped,
    settings,
)
from tests.support import (
    PROFILE_5M,
    configured,
    edit_config,
    made,
    with_nics,
)
from twin.fabric.finding import Waiver
from twin.fabric.model import Tenant
from twin.generate.leaf_spine import LeafSpine

QOS, XOFF = "PORT_QOS_MAP/Ethernet8", f"BUFFER_PROFILE/{PROFILE_5M}/xoff"
POOL, MAP = "BUFFER_POOL/ingress_lossless_pool/xoff", "DSCP_TO_TC_MAP/ROCE/26"
SHUT, PFC_OFF = {"PORT/Ethernet8/admin_status": "down"}, {f"{QOS}/pfc_enable": ""}
EGRESS = "BUFFER_PROFILE/egress_lossless_profile/static_th"
NO_PROFILE = {"BUFFER_PG/Ethernet8|3/profile": "ingress_lossy_profile"}
PEER = "BGP_NEIGHBOR/10.192.0.4"


def acl(name="RULE", ports="Ethernet8", **matches):
    rule = {"PRIORITY": "900", "PACKET_ACTION": "DROP", "IP_PROTOCOL": "17", **matches}
    table = {"type": "L3", "stage": "ingress", "ports": ports}
    return {"ACL_TABLE/EDGE": table, f"ACL_RULE/EDGE|{name}": rule}


def blackhole(prefix):
    return {("STATIC_ROUTE", prefix): {"blackhole": "true"}}


def judged(old, new):
    """The verdict, and the rules of the new errors."""
    results = Comparison(old, new).results()
    rules = {f.rule for r in results for f in r.findings if f.severity == "error"}
    return " ".join([worst(r.verdict for r in results), *sorted(rules)])


ON_A_LEAF = {
    "an old error alone": (PFC_OFF, PFC_OFF, "pass"),
    "a repair": (PFC_OFF, {}, "pass"),
    "the error moves to another port": (
        PFC_OFF,
        {"PORT_QOS_MAP/Ethernet4/pfc_enable": ""},
        "fail pfc-off",
    ),
    "a wrong map is bound to another port": (
        old := {"DSCP_TO_TC_MAP/BAD": {"48": "6"}, f"{QOS}/dscp_to_tc_map": "BAD"},
        old | {"PORT_QOS_MAP/Ethernet4/dscp_to_tc_map": "BAD"},
        "fail class-map",
    ),
    "one lossy class for another": ({MAP: "0"}, {MAP: "1"}, "pass"),
    "headroom gets shorter": ({XOFF: "30000"}, {XOFF: "20000"}, "fail headroom"),
    "headroom gets less short": ({XOFF: "20000"}, {XOFF: "30000"}, "pass"),
    "shared headroom shrinks": ({POOL: "600000"}, {POOL: "300000"}, "fail shared-headroom"),
    "shared headroom grows": ({POOL: "300000"}, {POOL: "600000"}, "pass"),
    "an egress limit shrinks": ({EGRESS: "4000000"}, {EGRESS: "2000000"}, "fail egress-limit"),
    "an egress limit grows": ({EGRESS: "2000000"}, {EGRESS: "4000000"}, "pass"),
    "an MTU shrinks": ({"PORT/Ethernet8/mtu": "4000"}, {"PORT/Ethernet8/mtu": "1500"}, "fail mtu"),
    "WRED drops sooner": (
        old := {"WRED_PROFILE/ROCE_ECN/ecn": "ecn_none"},
        old | {"WRED_PROFILE/ROCE_ECN/green_min_threshold": "2000"},
        "fail wred-drops",
    ),
    "an ACL rule is renamed": (acl("A"), acl("B", PRIORITY="5"), "pass"),
    "an ACL narrows": (acl(), acl(L4_SRC_PORT_RANGE="60000-60003"), "pass"),
    "an ACL takes more ports": (acl(), acl(ports="Ethernet4,Ethernet8"), "fail acl-drop"),
    "an ACL widens behind the same example": (
        acl(L4_SRC_PORT_RANGE="60000-60003"),
        acl(L4_SRC_PORT_RANGE="60000-60009"),
        "fail acl-drop",
    ),
    "a shut port hides PFC": (SHUT, SHUT | PFC_OFF, "fail pfc-off"),
    "a shut port hides a map, which hides PFC": (
        old := SHUT | {MAP: "1"},
        old | PFC_OFF,
        "fail pfc-off",
    ),
    "a shut port hides a speed mismatch": (
        old := {"PORT/Ethernet20/admin_status": "down"},
        old | {"PORT/Ethernet20/speed": "40000"},
        "fail link-down",
    ),
    "a wrong map hides headroom": ({MAP: "1"}, {MAP: "1", XOFF: "20000"}, "fail headroom"),
    "a repair uncovers an old error": ({MAP: "1"} | PFC_OFF, PFC_OFF, "pass"),
    "a repair uncovers a worse one": ({MAP: "1", XOFF: "30000"}, {XOFF: "20000"}, "fail headroom"),
    "a faulty port is brought up": (SHUT | PFC_OFF, PFC_OFF, "fail pfc-off"),
    "a lossy port that no patch mends": (
        NO_PROFILE,
        NO_PROFILE | {"QUEUE/Ethernet8|3/wred_profile": None},
        "unproven",
    ),
    "a session that is down gets a second fault": (
        old := {f"{PEER}/admin_status": "down"},
        old | {f"{PEER}/asn": "64512"},
        "unproven",
    ),
    "a dead eth0 hides a lock-out": (
        old := {"MGMT_PORT/eth0/admin_status": "down"},
        old | {"ACL_RULE/SSH_ONLY|JUMP/SRC_IP": "192.0.2.0/24"},
        "unproven",
    ),
    "an old unknown setting": (old := {"MYSTERY/a": {"mode": "on"}}, old | {XOFF: "99000"}, "pass"),
    "an old unknown setting, and a new error": (old, old | PFC_OFF, "fail pfc-off"),
    "a new unknown setting": ({}, old, "unproven"),
    "an unknown setting changes": (old, {"MYSTERY/a": {"mode": "off"}}, "unproven"),
    "an unknown setting gets another row": (old, old | {"MYSTERY/b": {"mode": "on"}}, "unproven"),
}


@pytest.mark.parametrize(("before", "after", "wanted"), ON_A_LEAF.values(), ids=ON_A_LEAF)
def test_a_change_to_a_leaf(pilot, before, after, wanted):
    old, new = (configured(pilot, "leaf2", own) for own in (before, after))
    assert judged(old, new) == wanted


@pytest.mark.parametrize(
    ("before", "after", "wanted"),
    [
        ({"tos": 26}, {"tos": 14}, "pass"),
        ({"tos": 26}, {"tos": 26, "pfc": []}, "fail nic-pfc"),
        ({"ack_timeout": 8}, {"ack_timeout": 5}, "fail nic-timeout"),
        ({"ack_timeout": 5}, {"ack_timeout": 8}, "pass"),
        ({"ack_timeout": 0}, {"ack_timeout": 0, "retry_count": 0}, "fail nic-timeout"),
        ({"rx_buffer": 30000}, {"rx_buffer": 20000}, "fail nic-headroom"),
    ],
)
def test_a_change_to_a_nic(pilot, before, after, wanted):
    assert judged(*(with_nics(pilot, "host3", **own) for own in (before, after))) == wanted


def ports(count):
    return settings(switches={"defaults": {"ports": count}})


def nothing(folder, at):
    pass


WAIVER = settings(waivers=[{"rule": "pfc-off", "reason": "It is a test."}])
ACCEPT = settings(accept=[{"setting": "MYSTERY", "reason": "It is a test."}])
MYSTERY, SMALL_POOL = config({"MYSTERY/a": {"mode": "on"}}), config({POOL: "600000"})
IN_FILES = {
    "a wrong map is renamed": (config({MAP: "0"}), replacing('"ROCE"', '"GPU"'), "pass"),
    "a short cable gets longer": (cable("1km"), cable("2km"), "fail headroom nic-headroom"),
    "an error comes with its waiver": (nothing, both(config(PFC_OFF), WAIVER), "fail pfc-off"),
    "the waiver came first": (WAIVER, config(PFC_OFF), "pass"),
    "a session is shut under an earlier waiver": (
        settings(waivers=[{"rule": "bgp-session", "reason": "It is drained."}]),
        config({f"{PEER}/admin_status": "down"}),
        "pass",
    ),
    "an old error is waived": (config(PFC_OFF), WAIVER, "pass"),
    "a waiver is removed": (both(config(PFC_OFF), WAIVER), settings(waivers=[]), "fail pfc-off"),
    "a setting comes with its acceptance": (nothing, both(MYSTERY, ACCEPT), "unproven"),
    "the acceptance came first": (ACCEPT, MYSTERY, "pass"),
    "an acceptance is removed": (both(MYSTERY, ACCEPT), settings(accept=[]), "unproven"),
    "fewer ports hide a small pool": (nothing, both(SMALL_POOL, ports(6)), "unproven"),
    "fewer ports alone": (nothing, ports(6), "pass"),
    "a quicker reaction hides short headroom": (
        nothing,
        both(config({XOFF: "30000"}), settings(timing={"pause_reaction": 0.2})),
        "unproven",
    ),
    "a template hides the configs": (
        nothing,
        both(config(PFC_OFF), settings(switches={"defaults": {"template": "reference"}})),
        "unproven",
    ),
    "an unknown chip leaves the headroom in doubt": (
        config({"DEVICE_METADATA/localhost/hwsku": "Unheard-Of"}),
        config({XOFF: "42000"}),
        "unproven",
    ),
}


@pytest.mark.parametrize(("before", "after", "wanted"), IN_FILES.values(), ids=IN_FILES)
def test_a_change_to_the_files(folder, before, after, wanted):
    before(folder, HOST_PORT)
    old = twin.load(folder)
    after(folder, HOST_PORT)
    assert judged(old, twin.load(folder)) == wanted


def test_a_host_whose_routes_miss_more_hosts(tmp_path):
    LeafSpine(leaves=4, hosts_per_leaf=1).write(folder := tmp_path / "four")
    retyped(r"append \S+", "append 10.1.0.0/22")(folder, Place("host1"))
    old = twin.load(folder)
    retyped(r"append \S+", "append 10.1.2.0/24")(folder, Place("host1"))
    assert judged(old, twin.load(folder)) == "fail host-route"
    assert judged(twin.load(folder), old) == "pass"


def test_a_subnet_that_is_cut_off_from_one_more_leaf():
    fabric = made(leaves=4, hosts_per_leaf=1)
    old = configured(fabric, "spine1", blackhole("10.1.1.0/24"))
    old = configured(old, "leaf2", {f"BGP_NEIGHBOR/{uplink(fabric, 'leaf2')}/admin_status": "down"})
    before = configured(old, "leaf3", {f"BGP_NEIGHBOR/{uplink(fabric, 'leaf3')}": None})
    before = replace(before, waivers=(Waiver("bgp-session", "It is drained."),))
    after = replace(old, waivers=before.waivers)
    assert judged(before, after) == "fail no-route"


def uplink(fabric, leaf):
    rows = fabric.switches[leaf].config.tables["BGP_NEIGHBOR"]
    return next(address for address, row in rows.items() if row["name"] == "spine1")


def test_tenants_that_leak(pilot):
    red, blue = Tenant("red", ("host1", "host5")), Tenant("blue", ("host2", "host6", "host7"))
    flat = replace(pilot, tenants=(red, blue))
    flat = with_nics(flat, "host3 host4 host8", pkeys=[0x8003])
    keyed = with_nics(flat, " ".join(blue.hosts), pkeys=[0x8002])
    assert judged(keyed, flat) == "fail tenant-leak"
    assert judged(keyed, replace(pilot, tenants=())) == "unproven"
    one, other = (
        with_nics(keyed, " ".join(blue.hosts[:n]), pkeys=[0xFFFF, 0x8002]) for n in (1, 2)
    )
    assert judged(one, other) == "fail tenant-leak"
    assert judged(one, one) == "pass"


FRR = """router bgp {asn}
 no bgp ebgp-requires-policy
{neighbors}
 address-family ipv4 unicast
  redistribute connected route-map OUT
 exit-address-family
exit
ip prefix-list HOSTS seq 5 permit 10.1.0.0/16 le 32
route-map OUT deny 10
 match ip address prefix-list HOSTS
exit
route-map OUT permit 20
exit
"""


def with_frr(folder, text=FRR):
    edit_config(folder, "leaf2", {"DEVICE_METADATA/localhost/docker_routing_config_mode": "split"})
    tables = json.loads((folder / "configs/leaf2/config_db.json").read_text())
    peers = (f" neighbor {a} remote-as {row['asn']}" for a, row in tables["BGP_NEIGHBOR"].items())
    asn = tables["DEVICE_METADATA"]["localhost"]["bgp_asn"]
    (folder / "configs/leaf2/frr.conf").write_text(text.format(asn=asn, neighbors="\n".join(peers)))
    return twin.load(folder)


def test_lines_of_frr_that_move_to_another_checkout(pilot, folder, tmp_path):
    other = shutil.copytree(folder, tmp_path / "elsewhere" / "copy")
    old = with_frr(folder)
    assert judged(pilot, old) == "fail route-policy"
    assert judged(old, with_frr(other, "! A remark\n!\n" + FRR)) == "pass"
    assert judged(old, with_frr(other, FRR.replace("deny 10", "deny 15"))) == "pass"
    ospf = FRR + "router ospf\n network 10.0.0.0/8 area 0\nexit\n"
    old = with_frr(folder, ospf)
    assert judged(old, with_frr(other, "!\n" + ospf)) == "pass"
    assert judged(old, with_frr(other, ospf.replace("area 0", "area 1"))) == "unproven"


def test_two_topologies_without_configs_prove_nothing(folder):
    def unbind(data):
        for node in data["topology"]["nodes"].values():
            node.pop("binds", None)

    edit_yaml(folder / "pilot.clab.yml", unbind)
    shutil.rmtree(folder / "configs")
    assert judged(twin.load(folder), twin.load(folder)) == "unproven"


def test_an_error_that_is_hidden_or_waived_is_not_gone(pilot):
    old = configured(pilot, "leaf2", PFC_OFF)
    assert [f.rule for f in Comparison(old, pilot).fixed()] == ["pfc-off"]
    assert Comparison(old, configured(old, "leaf2", SHUT)).fixed() == []
    waiving = replace(old, waivers=(Waiver("pfc-off", "Later."),))
    assert Comparison(old, waiving).fixed() == []
    assert changes(old, waiving) == ["Intent: waivers added: pfc-off on * (Later.)."]


def test_an_assumed_jump_host_does_not_follow_the_acl(folder):
    edit_yaml(folder / "pilot.clab.yml", lambda data: data.pop("mgmt"))
    old = twin.load(folder)
    config({"ACL_RULE/SSH_ONLY|JUMP/SRC_IP": "192.0.2.0/24"})(folder, Place("all"))
    assert judged(old, twin.load(folder)) == "unproven"


def test_routing_is_not_judged_without_the_cables(pilot):
    old = replace(pilot, links=tuple(k for k in pilot.links if k not in pilot.fabric_links))
    assert judged(old, configured(old, "leaf2", {"PORT/Ethernet8/description": "a"})) == "pass"
    assert judged(old, configured(old, "leaf2", {f"{PEER}/asn": "64512"})) == "unproven"
