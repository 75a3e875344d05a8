import json
import re

import jsonschema
import pytest

import twin
from tests.support import INBAND, PILOT, TENANTS, cli, corpus
from twin.audit import audit
from twin.files.yaml_file import YamlFile
from twin.generate.leaf_spine import LeafSpine

ARISTA = ["qos-arista7260-t1-remap-disabled.json", "buffer-arista7260-t1-remap-disabled.json"]
SPECTRUM = "qos-mellanox4600c-c64-remap-disabled.json"
POD, RAIL = PILOT.with_name("pod"), PILOT.with_name("rail")
SHIPPED = {
    PILOT: [],
    INBAND: ["--in-band"],
    POD: ["--leaves", "4"],
    RAIL: ["--rails", "4"],
    TENANTS: ["--tenants", "2"],
}


def configs(*names):
    return [corpus(f"sonic/configs/{name}") for name in names]


def lookup(sku):
    return corpus(f"sonic/ini/{sku}.pg_profile_lookup.ini")


def build(tmp_path, **options):
    notes = LeafSpine(**options).write(tmp_path / "new")
    return twin.load(tmp_path / "new"), " ".join(notes)


def files(folder):
    return {
        path.relative_to(folder): path.read_text() for path in folder.rglob("*") if path.is_file()
    }


@pytest.mark.parametrize(("shipped", "options"), SHIPPED.items())
def test_the_shipped_topologies_are_what_twin_new_makes(tmp_path, shipped, options):
    assert cli("new", tmp_path / shipped.name, *options).returncode == 0
    assert files(tmp_path / shipped.name) == files(shipped)


@pytest.mark.parametrize("shipped", SHIPPED)
def test_they_fit_containerlabs_schema(shipped):
    text = corpus("containerlab/clab.schema.json").read_text()
    # Python's regular expressions have no Unicode classes.
    schema = json.loads(re.sub(r"\\\\p\{\w+\}", lambda _: r"\\w", text))
    validator = jsonschema.validators.validator_for(schema)(schema)
    assert not list(validator.iter_errors(YamlFile(shipped / f"{shipped.name}.clab.yml").data))


@pytest.mark.parametrize(
    "options",
    [
        {"leaves": 1, "spines": 0},
        {"leaves": 3, "spines": 4, "hosts_per_leaf": 1, "speed": "400G"},
        {"speed": "25G", "uplink_cable": "2km"},
        {"hosts_per_leaf": 40},
    ],
)
def test_the_reference_template_is_sound_in_any_shape(tmp_path, options):
    fabric, _ = build(tmp_path, **options)
    assert not audit(fabric)


def test_every_shipped_topology_is_listed_here():
    assert {path for path in PILOT.parent.iterdir() if path.is_dir()} == set(SHIPPED)


@pytest.mark.parametrize("shipped", [POD, RAIL])
def test_the_larger_shipped_topologies_pass_the_stock_suites(shipped):
    done = cli("test", shipped)
    assert done.returncode == 0, done.stdout


def test_each_rail_takes_the_same_nic_of_every_host_in_its_group(tmp_path):
    fabric, _ = build(tmp_path, leaves=4, rails=2, hosts_per_leaf=2)
    leaves = {name: fabric.attachment(nic).node for name, nic in fabric.nics.items()}
    assert leaves == {
        f"host{host}:eth{rail}": f"leaf{rail + 2 * (host > 2)}"
        for host in (1, 2, 3, 4)
        for rail in (1, 2)
    }
    assert not audit(fabric)


@pytest.mark.parametrize(
    ("options", "words"),
    [(["--rails", "0"], "Give 1 to 16"), (["--rails", "4", "--leaves", "6"], "multiple of 4")],
)
def test_rails_must_fit_the_leaves(tmp_path, options, words):
    done = cli("new", tmp_path / "new", *options)
    assert (done.returncode, words in done.stderr) == (2, True)


def test_it_never_overwrites(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    done = cli("new", tmp_path)
    assert (done.returncode, files(tmp_path)) == (
        2,
        {(tmp_path / "notes.txt").relative_to(tmp_path): "mine"},
    )
    assert "already exists" in done.stderr


def test_a_template_gives_its_own_tables_and_nothing_of_the_reference(tmp_path):
    fabric, notes = build(
        tmp_path, templates=configs(*ARISTA), pg_lookup=lookup("Arista-7260CX3-C64")
    )
    leaf = fabric.switches["leaf1"]
    assert "Ethernet0" in notes
    assert "ROCE" not in json.dumps(leaf.config.tables)
    assert "PFC_WD" not in leaf.config.tables
    assert leaf.config.tables["BUFFER_PG"]["Ethernet20|3-4"] == {
        "profile": "pg_lossless_100000_300m_profile"
    }
    assert (leaf.buffers.group("Ethernet20", 3).xoff, leaf.port_count, leaf.chip.cell_bytes) == (
        101088,
        66,
        208,
    )


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        ([], "pg_profile_lookup.ini"),
        (["--cable", "7m", "--pg-lookup"], "no row for 100000 Mb/s and 7m"),
        (["--port", "Ethernet1", "--pg-lookup"], "unknown port"),
    ],
)
def test_headroom_is_never_invented(tmp_path, extra, words):
    templates = [word for path in configs(*ARISTA) for word in ("--template", path)]
    done = cli(
        "new", tmp_path / "new", *templates, *extra, *[lookup("Arista-7260CX3-C64")][: len(extra)]
    )
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert words in done.stderr


def test_the_dynamic_model_needs_no_lookup_file(tmp_path):
    templates = configs(SPECTRUM, "buffers-mellanox4600c-t1-dynamic-remap-disabled.json")
    leaf = build(tmp_path, templates=templates, cable="5m")[0].switches["leaf1"]
    assert leaf.config.tables["BUFFER_PG"]["Ethernet0|3-4"] == {"profile": "NULL"}
    # 1024 + (9100 + 631 + 819 + 25216) x (1 + 2 x 128 / 1088), up to a KiB
    assert leaf.buffers.group("Ethernet0", 3).xoff == 46080


def test_a_whole_file_gives_its_speed_and_watchdog_but_not_its_identity(tmp_path):
    templates = configs("whole-s6000-t0-pfcwd.json")
    leaf = build(tmp_path, templates=templates, pg_lookup=lookup("Force10-S6000"))[0].switches[
        "leaf1"
    ]
    port = leaf.ports["Ethernet0"]
    assert (port.speed, port.watchdog.queues, leaf.chip.name) == (40_000, {3, 4}, "trident2")
    assert "TACPLUS_SERVER" not in leaf.config.tables


def test_old_references_and_explicit_groups_need_no_lookup_file(tmp_path):
    leaf = build(tmp_path, templates=configs("whole-s6000-t0-oldrefs.json"))[0].switches["leaf1"]
    assert leaf.buffers.group("Ethernet0", 3).xoff == 55120
    assert "[" not in json.dumps(leaf.config.tables["PORT_QOS_MAP"])


def test_tiers_take_their_own_templates_ports_and_cables(tmp_path):
    fabric, _ = build(
        tmp_path,
        leaf_templates=configs(*ARISTA),
        leaf_pg_lookup=lookup("Arista-7260CX3-C64"),
        spine_templates=configs(SPECTRUM, "buffers-mellanox4600c-t1-remap-disabled.json"),
        spine_pg_lookup=lookup("Mellanox-SN4600C-C64"),
        host_port="Ethernet136",
        uplink_cable="300m",
        pfcwd=True,
    )
    leaf, spine = fabric.switches["leaf1"], fabric.switches["spine1"]
    found = [
        s.buffers.group(p, 3).xoff
        for s, p in ((leaf, "Ethernet0"), (leaf, "Ethernet16"), (spine, "Ethernet0"))
    ]
    assert found == [59696, 101088, 120832]
    assert spine.ports["Ethernet0"].watchdog.detection_ps == 400 * 10**9
