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
    also,
    both,
    cable,
    config,
    edit_yaml,
    nic,
    pods,
    replacing,
    retyped,
    settings,
)
from tests.support import (
    PROFILE_5M,
    ROOT,
    configured,
    edit_config,
    edit_text,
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
VLAN_MTU, LOSSY = "VLAN/Vlan100/mtu", "BUFFER_PROFILE/ingress_lossy_profile/dynamic_th"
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
    "a VLAN's MTU shrinks": ({VLAN_MTU: "4000"}, {VLAN_MTU: "1500"}, "fail mtu"),
    "CNPs get less room": ({LOSSY: "-4"}, {LOSSY: "-8"}, "fail cnp-buffer"),
    "CNPs get more room": ({LOSSY: "-8"}, {LOSSY: "-4"}, "pass"),
    "an early watchdog drops for longer": (
        old := {"PFC_WD/Ethernet20/detection_time": "100"},
        old | {"PFC_WD/Ethernet20/restoration_time": "60000"},
        "fail watchdog-order",
    ),
    "RoCE is rewritten to another DSCP": (
        old := {"TC_TO_DSCP_MAP/M": {"3": "24", "6": "48"}, f"{QOS}/tc_to_dscp_map": "M"},
        old | {"TC_TO_DSCP_MAP/M": {"3": "0", "6": "48"}},
        "unproven",
    ),
    "a vendor's default spreads to another port": (
        old := {"BUFFER_QUEUE/Ethernet8|3": None},
        old | {"BUFFER_QUEUE/Ethernet4|3": None},
        "unproven",
    ),
    "a vendor's default stays where it was": (old, old | {XOFF: "99000"}, "pass"),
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


def topology(edit):
    return lambda folder, at: edit_yaml(folder / "pilot.clab.yml", edit)


def uncabled(end):
    def edit(data):
        links = data["topology"]["links"]
        links.remove(next(link for link in links if end in link["endpoints"]))

    return topology(edit)


def renamed(old, new):
    return lambda folder, at: edit_text(folder / "pilot.clab.yml", old, new)


def nic_buffers(folder, at):
    nic(rx_buffer=1_000_000)(folder, Place("all"))


def unconfigured(folder, at):
    def unbind(data):
        for node in data["topology"]["nodes"].values():
            node.pop("binds", None)

    topology(unbind)(folder, at)
    shutil.rmtree(folder / "configs")


LENGTH = "CABLE_LENGTH/AZURE/Ethernet8"
STRAY_ETH0 = config({"MGMT_INTERFACE": {"eth0|192.0.2.12/24": {"gwaddr": "192.0.2.1"}}})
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
    "a template spreads from one switch": (
        settings(switches={"leaf1": {"template": "reference"}}),
        both(config(PFC_OFF), settings(switches={"defaults": {"template": "reference"}})),
        "unproven",
    ),
    "a cable is said to be shorter, and its headroom is cut": (
        both(cable("1km"), config({XOFF: "250000"}), nic_buffers),
        both(cable("5m"), config({XOFF: "110592"})),
        "unproven",
    ),
    "a cable is said to be shorter": (cable("30m"), cable("2m"), "pass"),
    "CABLE_LENGTH shrinks with the headroom": (
        both(config({LENGTH: "300m"}), nic_buffers),
        config({LENGTH: "5m", XOFF: "50000"}),
        "unproven",
    ),
    "a routed network hides a wrong eth0": (
        settings(management={"jump": "172.30.0.2/16"}),
        both(STRAY_ETH0, settings(management={"jump": "172.30.0.2/16", "routed": True})),
        "unproven",
    ),
    "a wrong eth0 is assumed to be routed": (
        topology(lambda data: data.pop("mgmt")),
        STRAY_ETH0,
        "unproven",
    ),
    "an older release hides a lock-out": (
        nothing,
        both(
            config({"ACL_RULE/SSH_ONLY|JUMP/DST_IP": "192.0.2.1/32"}),
            settings(switches={"defaults": {"ports": 32, "release": "202211"}}),
        ),
        "unproven",
    ),
    "a host leaves the topology": (nothing, uncabled("host7:eth1"), "pass"),
    "a host leaves the topology as its port is shut": (
        nothing,
        both(uncabled("host7:eth1"), config(SHUT)),
        "unproven",
    ),
    "an uplink leaves the topology as it turns lossy": (
        nothing,
        both(uncabled("leaf2:eth5"), config({"PORT_QOS_MAP/Ethernet16/pfc_enable": ""})),
        "unproven",
    ),
    "the pods are forgotten as a switch changes": (
        pods(type="nv-ipam", poolName="roce"),
        both(settings(kubernetes=None), config({XOFF: "99000"})),
        "unproven",
    ),
    "a host is renamed as its switch changes": (
        nothing,
        both(renamed("host7", "gpu7"), config({XOFF: "99000"})),
        "pass",
    ),
    "a new name hides fewer ports": (
        nothing,
        both(SMALL_POOL, ports(6), renamed("    leaf2:", "    tor2:"), renamed("[leaf2", "[tor2")),
        "unproven",
    ),
    "every host loses its routes": (
        nothing,
        lambda folder, at: retyped("ip route.*", "true")(folder, Place("all")),
        "unproven",
    ),
    "generated configs replace the real ones": (
        nothing,
        both(unconfigured, settings(reference_configs=True)),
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
    unconfigured(folder, None)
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


def written(name, text):
    def write(folder, at):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)

    return write


def given(node, bind, *commands):
    def edit(data):
        own = data["topology"]["nodes"][node]
        own["binds"], own["exec"] = [*own.get("binds", ()), bind], [*own.get("exec", ()), *commands]

    return topology(edit)


def on_host1(change):
    return lambda folder, at: change(folder, Place("host1"))


def stale_copy(folder, at):
    shutil.copytree(folder / "configs", folder / "stale")
    settings(configs="stale")(folder, at)


BOOT = both(written("s/boot.sh", "config vlan add 5"), given("leaf1", "s:/s", "bash /s/boot.sh"))
JOB = both(written("job.sh", "TC=`cat tc`\nexport NCCL_IB_TC=$TC\n"), on_host1(nic(nccl="job.sh")))
NOT_READ = {
    "a switch's script is edited": (BOOT, written("s/boot.sh", "config vlan del 100"), "unproven"),
    "a switch's script stays": (BOOT, config({XOFF: "99000"}), "pass"),
    "a switch's config is edited beside its script": (
        BOOT,
        lambda folder, at: edit_config(folder, "leaf1", {XOFF: "99000"}),
        "pass",
    ),
    "a bound file of FRR commands is edited": (
        both(written("bgp.txt", "router bgp 65001"), given("leaf1", "bgp.txt:/bgp.txt")),
        written("bgp.txt", "no router bgp\nrouter bgp 5"),
        "unproven",
    ),
    "a host's command is edited": (
        on_host1(also("iptables -A INPUT -p icmp -j DROP")),
        on_host1(retyped("icmp", "udp")),
        "unproven",
    ),
    "a computed variable is edited": (
        JOB,
        written("job.sh", "TC=`cat other`\nexport NCCL_IB_TC=$TC\n"),
        "unproven",
    ),
    "a computed variable stays": (JOB, config({XOFF: "99000"}), "pass"),
    "an edited config is no longer read": (nothing, both(stale_copy, config(PFC_OFF)), "unproven"),
    "the configs are read from a copy": (nothing, stale_copy, "pass"),
}


@pytest.mark.parametrize(("before", "after", "wanted"), NOT_READ.values(), ids=NOT_READ)
def test_a_change_to_what_is_not_read(folder, tmp_path, before, after, wanted):
    before(folder, HOST_PORT)
    after(other := shutil.copytree(folder, tmp_path / "other"), HOST_PORT)
    assert judged(twin.load(folder), twin.load(other)) == wanted


DRAINED = {"BGP_DEVICE_GLOBAL/STATE": {"tsa_enabled": "true"}}


def stripped(fabric):
    return configured(fabric, "*", {"PORT_QOS_MAP": None})


@pytest.mark.parametrize(
    ("fault", "rule"),
    [
        ({MAP: "0"}, "class-map"),
        ({POOL: "600000"}, "shared-headroom"),
        (acl(ports="Ethernet0"), "acl-drop"),
    ],
)
def test_routes_that_move_onto_an_old_error(pilot, fault, rule):
    faulty = configured(pilot, "spine2", fault)
    around, through = (configured(faulty, name, DRAINED) for name in ("spine2", "spine1"))
    assert judged(around, faulty) == judged(faulty, through) == f"fail {rule}"
    assert judged(faulty, around) == judged(through, faulty) == "pass"


def test_routes_may_move_where_every_path_has_the_error(pilot):
    bare = stripped(pilot)
    drained, cut = (configured(bare, names, DRAINED) for names in ("spine1", "spine1 spine2"))
    assert judged(bare, drained) == judged(drained, bare) == judged(cut, bare) == "pass"


def test_a_nic_behind_a_switch_without_qos(pilot):
    bare = stripped(pilot)
    astray = with_nics(bare, "host1", pfc=[])
    assert (judged(bare, astray), judged(astray, bare)) == ("unproven", "pass")


def test_the_last_watchdog_goes_with_a_warning(pilot):
    [result] = Comparison(pilot, configured(pilot, "*", {"PFC_WD": None})).results()
    assert {(f.rule, f.severity) for f in result.findings} == {("watchdog", "warning")}


def test_an_in_band_login_that_loses_its_route():
    fabric = twin.load(ROOT / "topologies/inband")
    cut = configured(fabric, "spine1 spine2", blackhole("10.255.0.1/32"))
    assert (judged(fabric, cut), judged(cut, cut)) == ("fail unmanaged", "pass")
    assert judged(fabric, configured(fabric, "leaf1", blackhole("10.254.0.48/28"))) == "pass"
    both_ways = blackhole("10.254.0.48/28") | blackhole("10.254.0.64/28")
    assert judged(fabric, configured(fabric, "leaf1", both_ways)) == "fail unmanaged"


def test_new_tenants_do_not_excuse_a_cut(pilot):
    racks = [tuple(f"host{n}" for n in range(first, first + 4)) for first in (1, 5)]
    apart = replace(pilot, tenants=(Tenant("red", racks[0]), Tenant("blue", racks[1])))
    apart = configured(apart, "spine1 spine2", blackhole("10.1.1.0/24") | blackhole("10.1.2.0/24"))
    assert judged(pilot, apart) == "unproven"
    assert judged(replace(apart, tenants=()), apart) == "pass"
