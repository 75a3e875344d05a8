"""Rows that keep orchagent from starting, and pools that the chip has no room for."""

from dataclasses import replace

import pytest

from chaos import checks, faults, traffic
from tests.support import DYNAMIC, PROFILE_5M, configured, lab_of, one_switch
from twin.audit import audit
from twin.fabric.parts.chip import CHIPS, PgLookup
from twin.generate.full_switch import full_switch

SPARE, LOSSY = "PORT/Ethernet120", "BUFFER_PROFILE/egress_lossy_profile"
GONE = {"BUFFER_PG/Ethernet0|0/profile": "gone"}
WRITE = traffic.Write("host1", "host2", "20KB")


def spare(**fields):
    row = {"lanes": "241,242,243,244", "speed": "100000", "admin_status": "down"} | fields
    return {SPARE: {name: value for name, value in row.items() if value is not None}}


def group(key, profile="ingress_lossy_profile"):
    return {f"BUFFER_PG/{key}/profile": profile}


def errors(fabric):
    return [(f.rule, f.device, f.table) for f in audit(fabric) if f.severity == "error"]


STALLS = {
    "a lossy group's profile": (GONE, "BUFFER_PG"),
    "a profile that many rows name": ({LOSSY: None}, "BUFFER_QUEUE"),
    "a pool": ({"BUFFER_POOL/egress_lossy_pool": None}, "BUFFER_PROFILE"),
    "a pool's mode": ({"BUFFER_POOL/egress_lossy_pool/mode": "Dynamic"}, "BUFFER_POOL"),
    "a pool's size": ({"BUFFER_POOL/egress_lossy_pool/size": None}, "BUFFER_POOL"),
    "a profile's size": ({f"{LOSSY}/size": None}, "BUFFER_PROFILE"),
    "a profile's threshold": ({f"{LOSSY}/dynamic_th": None}, "BUFFER_PROFILE"),
    "a shut port's queue": (spare() | {"BUFFER_QUEUE/Ethernet120|0/profile": "x"}, "BUFFER_QUEUE"),
    "no profile": ({"BUFFER_PG/Ethernet0|7": {}}, "BUFFER_PG"),
    "brackets": (group("Ethernet0|7", "[BUFFER_PROFILE|ingress_lossy_profile]"), "BUFFER_PG"),
    "NULL in the traditional model": (group("Ethernet0|7", "NULL"), "BUFFER_PG"),
    "an egress profile on a group": (group("Ethernet0|7", "egress_lossy_profile"), "BUFFER_PG"),
    "trimming on a group": (
        {"BUFFER_PROFILE/ingress_lossy_profile/packet_discard_action": "trim"},
        "BUFFER_PG",
    ),
    "a range of one": (group("Ethernet0|7-7"), "BUFFER_PG"),
    "a list with an unknown port": (group("Ethernet0,Ethernet99|7"), "BUFFER_PG"),
    "dynamic: a list": (DYNAMIC | group("Ethernet0,Ethernet4|7"), "BUFFER_PG"),
    "dynamic: another field": (DYNAMIC | {"BUFFER_PG/Ethernet0|0/note": "x"}, "BUFFER_PG"),
    "dynamic: the wrong threshold": (
        DYNAMIC | {"BUFFER_POOL/egress_lossy_pool/mode": "static"},
        "BUFFER_PROFILE",
    ),
    "dynamic: an ingress profile on a queue": (
        DYNAMIC | {"BUFFER_QUEUE/Ethernet0|0-2/profile": "ingress_lossy_profile"},
        "BUFFER_QUEUE",
    ),
    "dynamic: no cable": (
        DYNAMIC | spare(admin_status="up") | group("Ethernet120|3", "NULL"),
        "CABLE_LENGTH",
    ),
    "fec": (spare(fec="rs544"), "PORT"),
    "a speed with a unit": (spare(speed="100G"), "PORT"),
    "autoneg": (spare(autoneg="true"), "PORT"),
    "no speed": (spare(speed=None), "PORT"),
    "no lanes": (spare(lanes=None), "PORT"),
    "another port's lanes": (spare(lanes="1,2,3,4"), "PORT"),
}
HARMLESS = {
    "a sound spare port": spare(fec="rs", adv_speeds="all", interface_type="CR4", tpid="0x8100"),
    "one lane in two ports": spare(lanes="4", speed="10000"),
    "a row for a port that PORT lacks": group("Ethernet99|0", "gone"),
    "a list of known ports": group("Ethernet0,Ethernet4|6-7"),
    "a broken profile that nothing names": {"BUFFER_PROFILE/old/pool": "gone"},
    "a missing scheduler": {"QUEUE/Ethernet0|1/scheduler": "gone"},
    "dynamic: no cable on a shut port": DYNAMIC | spare() | group("Ethernet120|3", "NULL"),
}


@pytest.mark.parametrize("name", STALLS)
def test_the_switch_stalls_and_the_row_is_the_only_error(pilot, name):
    changes, table = STALLS[name]
    fabric = configured(pilot, "leaf1", changes)
    assert errors(fabric) == [("startup-stall", "leaf1", table)]
    assert not any(map(fabric.comes_up, fabric.links_between("leaf1")))


@pytest.mark.parametrize("name", HARMLESS)
def test_a_look_alike_stalls_nothing(name):
    assert errors(configured(one_switch(), "leaf1", HARMLESS[name])) == []


@pytest.mark.parametrize(
    "changes",
    [{"BUFFER_QUEUE/Ethernet0|16-19/profile": "egress_lossy_profile"}, {SPARE: {}}],
    ids=["queues that a chip may lack", "a port left to the SKU"],
)
def test_a_stall_that_depends_on_the_hardware_is_unproven(changes):
    run = lab_of(configured(one_switch(), "leaf1", changes)).run(WRITE)
    assert checks.Completes()(run.recording).verdict == "unproven"


@pytest.mark.parametrize("table", ["BUFFER_PG", "BUFFER_QUEUE"])
def test_a_broken_row_with_the_other_tables_key_stalls_nothing_and_still_fails(pilot, table):
    fabric = configured(pilot, "leaf1", {f"{table}/Ethernet0|3/profile": "gone"})
    assert errors(fabric) == [("dangling-reference", "leaf1", table)]


def test_buffermgrd_overwrites_only_the_lossless_row_that_it_would_write():
    columns = {"size": "4608", "xon": "4608", "xoff": "160000", "threshold": "-3"}
    lookup = PgLookup("sku.ini", {("100000", "5m"): columns})
    changes = {f"BUFFER_PROFILE/{PROFILE_5M}": None, "BUFFER_QUEUE": None}
    fabric = configured(one_switch(), "leaf1", changes)
    assert fabric.switches["leaf1"].stalled
    switch = fabric.switches["leaf1"].with_hardware(lookup=lookup)
    assert (switch.stalls, switch.buffers.group("Ethernet0", 3).xoff) == ((), 160000)
    wider = configured(fabric.with_switch(switch), "leaf1", group("Ethernet0|3-4", "gone"))
    assert wider.switches["leaf1"].stalled


def test_traffic_through_a_stalled_switch_fails_and_names_the_row():
    run = lab_of(configured(one_switch(), "leaf1", GONE)).run(WRITE)
    result = checks.Completes()(run.recording)
    assert result.verdict == "fail"
    assert [(f.rule, f.key) for f in result.findings] == [("startup-stall", "Ethernet0|0")]


def test_a_running_switch_goes_on_until_it_reloads():
    fabric, path = one_switch(), "/BUFFER_PG/Ethernet0|0/profile"
    patch = [{"op": "replace", "path": path, "value": "gone"}]
    lab_of(fabric).run(WRITE, faults.ConfigPatch("leaf1", patch)).expect(checks.Completes())
    running = fabric.patched("leaf1", patch)
    assert "after its next boot or reload" in audit(running)[0].message
    whole = [{"op": "replace", "path": "", "value": running.switches["leaf1"].config.tables}]
    reloaded = running.patched("leaf1", whole)
    assert reloaded.switches["leaf1"].stalled
    unrelated = [{"op": "add", "path": "/PORT/Ethernet0/description", "value": "x"}]
    assert reloaded.patched("leaf1", unrelated).switches["leaf1"].stalled
    mended = [{"op": "replace", "path": path, "value": "ingress_lossy_profile"}]
    assert errors(reloaded.patched("leaf1", mended)) == []


def test_the_ports_that_fill_a_switch_do_not_stall_it(pilot):
    assert full_switch(pilot, "leaf1").switches["leaf1"].stalls == ()


def with_pools(chip, **sizes):
    changes = {f"BUFFER_POOL/{side}_lossless_pool/size": str(n) for side, n in sizes.items()}
    changes["BUFFER_PROFILE/egress_lossless_profile/static_th"] = "0"
    fabric = configured(one_switch(), "leaf1", changes)
    return fabric.with_switch(fabric.switches["leaf1"].with_hardware(chip=chip))


@pytest.mark.parametrize(
    ("chip", "memory", "sizes", "refused"),
    [
        ("trident3", None, {"ingress": 64 << 20}, ["ingress"]),
        ("reference", 32 << 20, {"ingress": 40 << 20, "egress": 40 << 20}, ["ingress", "egress"]),
        ("trident3", 32_000_000, {"ingress": 32_712_448, "egress": 32_599_040}, []),
        ("spectrum1", 13_945_824, {"ingress": 4 << 20, "egress": 16_777_152}, []),
        ("reference", None, {"ingress": 256 << 20, "egress": 256 << 20}, []),
    ],
)
def test_a_pool_must_fit_the_chip(chip, memory, sizes, refused):
    fabric = with_pools(replace(CHIPS[chip], memory_bytes=memory), **sizes)
    assert [f.key.split("_")[0] for f in audit(fabric, ["memory"])] == refused


def test_queues_hold_no_more_than_the_chip_does():
    chip = replace(CHIPS["reference"], memory_bytes=2 << 20)
    fabric = with_pools(chip, ingress=256 << 20, egress=256 << 20)
    fabric = configured(fabric, "leaf1", {"QUEUE": None})
    incast = traffic.Incast(["host1", "host2", "host3"], "host4", size="2MB")
    result = checks.Lossless()(lab_of(fabric).run(incast, until="200us").recording)
    assert (result.verdict, {f.rule for f in result.findings}) == ("fail", {"pool-too-large"})
    assert {rule for rule, *_ in errors(fabric)} == {"pool-too-large"}
