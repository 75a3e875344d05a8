"""The lists of settings agree with what the front end reads, and with upstream's models."""

import re

import pytest

import twin
from tests.support import TENANTS, configured, corpus
from twin.fabric.switch import Hardware
from twin.sonic import switch as front_end
from twin.sonic.config import Entry
from twin.sonic.routing import ROUTING_TABLES
from twin.sonic.schema.login import CONTROL_PLANE
from twin.sonic.schema.survey import ACL_TABLES, TABLES
from twin.sonic.schema.terms import ANY_FIELD, ROW
from twin.sonic.tables import buffers, ports, references
from twin.sonic.tables.chip import identify

META = "DEVICE_METADATA/localhost"
# Between them, these take every branch of the front end that reads a field.
EVERYTHING = {
    "PORTCHANNEL/PortChannel1": {"admin_status": "up"},
    "PORTCHANNEL_INTERFACE/PortChannel1": {},
    "VLAN_SUB_INTERFACE/Eth0.10": {"vlan": "10"},
    "VXLAN_TUNNEL/vtep/qos-mode": "pipe",
    "ARS_PROFILE/p/default_ars_object": "o",
    "ARS_OBJECT/o": {},
    "ARS_INTERFACES/Ethernet0": {},
    "AAA/authentication/login": "tacacs+,radius",
    "TACPLUS_SERVER/192.0.2.1": {},
    "RADIUS_SERVER/192.0.2.2": {},
    "COPP_GROUP/default/queue": "0",
    "ACL_TABLE/SSH_ONLY/services": ["SSH", "EXTERNAL_CLIENT"],
    "ACL_RULE/SSH_ONLY|JUMP/L4_DST_PORT": "8080",
    "ACL_RULE/SSH_ONLY|MORE": {"PRIORITY": "1", "L4_DST_PORT_RANGE": "8080-8081"},
    "BUFFER_PORT_INGRESS_PROFILE_LIST/Ethernet0/profile_list": "ingress_lossy_profile",
    "BUFFER_PORT_EGRESS_PROFILE_LIST/Ethernet0/profile_list": "egress_lossy_profile",
}
VARIANTS = [
    {},
    {"MGMT_VRF_CONFIG/vrf_global/mgmtVrfEnabled": "true"},
    {
        f"{META}/buffer_model": "dynamic",
        "BUFFER_PG/Ethernet0|3/profile": "NULL",
        "CABLE_LENGTH/AZURE/Ethernet0": "7m",
        "BUFFER_POOL/egress_lossy_pool/size": None,
    },
    {f"{META}/docker_routing_config_mode": "unified", "BGP_GLOBALS/default/keepalive": "3"},
    {
        f"{META}/frr_mgmt_framework_config": "false",
        "BGP_NEIGHBOR/192.0.2.9/asn": "65009",
        "BGP_PEER_RANGE/r": {"name": "r", "ip_range": ["192.0.2.0/24"]},
    },
]
# For a lookup file's profiles, and when a file is migrated.
READ_ELSEWHERE = {("BUFFER_POOL", "mode"), ("VERSIONS", "VERSION"), ("DEVICE_METADATA", "platform")}
# Routing looks at these only to leave out what they turn on.
UNSUPPORTED = {("VLAN_INTERFACE", "vnet_name"), ("DEVICE_METADATA", "subtype")}


@pytest.fixture(scope="module")
def reads():
    """Each table and field that building a switch asks an Entry for, the survey apart."""
    fabric, found = configured(twin.load(TENANTS), "leaf1", EVERYTHING), set()
    whole = fabric.switches["leaf1"]

    def recording(method):
        def read(entry, name, *arguments, **options):
            found.add((entry.table, name))
            return method(entry, name, *arguments, **options)

        return read

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Entry, "text", recording(Entry.text))
        patch.setattr(Entry, "number", recording(Entry.number))
        patch.setattr(front_end, "survey", lambda *_: whole)
        patch.setattr(front_end, "resolve_acls", lambda *_: (whole.acls, []))
        for cache in ports._ports, buffers.resolve_buffers, references.unresolved:
            cache.cache_clear()
        for changes in VARIANTS:
            configured(fabric, "leaf1", changes)
    return {(table, name) for table, name in found if table not in ROUTING_TABLES}


def test_the_front_end_reads_only_what_is_listed_as_modelled(reads):
    tables = TABLES | CONTROL_PLANE
    unlisted = {
        (table, name)
        for table, name in reads
        if table not in tables
        or not tables[table].fields.get(name, tables[table].other).is_modelled
    }
    assert unlisted - UNSUPPORTED == set()


def test_the_front_end_reads_all_that_is_listed_as_modelled(reads):
    listed = {
        (table, name)
        for table, own in (TABLES | CONTROL_PLANE).items()
        for name, rule in own.fields.items()
        if rule.is_modelled and name not in (ROW, ANY_FIELD)
    }
    assert listed - reads - READ_ELSEWHERE == set()


def statements(text):
    """A YANG module as nested (keyword, argument, children)."""
    tokens = re.findall(
        r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'[^']*'|[{};]|[^\s{};"]+""", text, re.S
    )
    stack, words = [[]], []
    for token in (token for token in tokens if not token.startswith(("/*", "//"))):
        if token == "}":
            stack.pop()
        elif token in "{;":
            stack[-1].append((words[0], "".join(words[1:2]).strip("\"'"), children := []))
            stack += [children] * (token == "{")
            words = []
        else:
            words.append(token)
    return stack[0]


def inside(node, *keywords):
    return [child for child in node[2] if child[0] in keywords]


def leaves(node, groupings):
    keys = {name for key in inside(node, "key") for name in key[1].split()}
    found = {leaf[1] for leaf in inside(node, "leaf", "leaf-list")}
    children = inside(node, "list", "container", "choice", "case")
    children += [groupings[use[1]] for use in inside(node, "uses") if use[1] in groupings]
    return found.union(*(leaves(child, groupings) for child in children)) - keys


def test_every_table_and_leaf_of_the_yang_models_is_listed():
    missing, seen = set(), 0
    for path in corpus("sonic/yang").rglob("*.yang*"):
        (module,) = statements(re.sub(r"\{%.*?%\}", "", path.read_text()))
        groupings = {node[1]: node for node in inside(module, "grouping")}
        for table in (t for top in inside(module, "container") for t in inside(top, "container")):
            seen += 1
            if table[1] in TABLES and ANY_FIELD not in (fields := TABLES[table[1]].fields):
                missing |= {(table[1], name) for name in leaves(table, groupings) - fields.keys()}
            elif table[1] not in {*TABLES, *ROUTING_TABLES, *ACL_TABLES}:
                missing.add((table[1], ""))
    assert (missing, seen > 20) == (set(), True)


def test_whole_configs_have_no_unknown_setting():
    folders = {"sonic/configs": "whole-*", "beds": "*.json", "containerlab": "*/configs/*.json"}
    paths = [path for name, pattern in folders.items() for path in corpus(name).glob(pattern)]
    assert len(paths) > 10
    for path in paths:
        config = front_end.read_switch_config(path, [])
        switch = config.build("leaf1", "leaf", Hardware(identify(config)))
        assert [s for s in switch.skipped if s.why == "unknown"] == [], path.name
