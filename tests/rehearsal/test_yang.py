"""What the project generates, against SONiC's own models."""

import os
import shutil

import pytest

from tests.support import ROOT, cli, cli_json, corpus, edit_config, errors, made
from twin.errors import InputError
from twin.fabric.source import Source
from twin.sonic.config_db import read_tables
from twin.sonic.ownership import original
from twin.sonic.yang import Models
from twin.sonic.yang_exceptions import exceptions

PORT = {"lanes": "1", "speed": "100000"}


@pytest.fixture(scope="module")
def folder():
    if not shutil.which("yanglint") and not os.environ.get("TWIN_REQUIRE_LIVE"):
        pytest.skip("yanglint is not installed")
    return corpus("sonic/yang")


@pytest.fixture(scope="module")
def models(folder):
    return Models(folder)


def rejected(models, tables):
    return {rejection.source for rejection in models.rejections(tables)}


@pytest.mark.parametrize("name", ["leaf1", "spine1"])
def test_the_shipped_topologies_and_the_citywide_fabrics_are_valid(models, city, name):
    for path in (*(ROOT / "topologies").iterdir(), city / "current", city / "target"):
        tables = read_tables(path / "configs" / name / "config_db.json")
        assert rejected(models, tables) == set(exceptions(tables, "master")), path
        assert not models.lacks(tables)


@pytest.mark.parametrize("release", ["202211", "202411", "202505"])
def test_tenants_break_the_models_only_where_frrcfgd_needs_it(models, release):
    tables = original(made(tenants=1, release=release, spines=1).switches["leaf1"])
    # These are master's models, which have `advertise-all-vni`.
    needed = {each for each in exceptions(tables, release) if each.field != "advertise-all-vni"}
    assert rejected(models, tables) == needed
    assert Source("BGP_GLOBALS_AF", "Vrf1|l2vpn_evpn", "advertise-ipv4-unicast") in needed


def test_check_names_each_setting_that_the_models_reject(folder, city):
    changes = {
        "QUEUE/Ethernet0,Ethernet4|2": {},
        "PORT/Ethernet4/colour": "<red>",
        "DEVICE_METADATA/localhost/switch_type": "switch",
        "VENDORS_OWN/a": {"b": "c"},
    }
    path = city / "target/configs/leaf1/config_db.json"
    assert cli_json("check", path, "--yang", folder)[0] == 0
    edit_config(city / "target", "leaf1", changes)
    status, report = cli_json("check", city / "target", "--yang", folder)
    found = {
        (f["severity"], f["table"], f["key"]) for f in report["findings"] if f["rule"] == "yang"
    }
    assert status == 1
    assert found >= {
        ("error", "QUEUE", "Ethernet0,Ethernet4|2"),
        ("error", "PORT", "Ethernet4"),
        ("error", "DEVICE_METADATA", "localhost"),
        ("warning", "VENDORS_OWN", ""),
    }
    assert {device for device, _, _ in errors(report)} == {"leaf1"}


def test_a_folder_without_usable_models_is_refused(folder, tmp_path):
    for text, said in ((None, "no .yang file"), ("module a {", "cannot read these models")):
        if text:
            (tmp_path / "a.yang").write_text(text)
        done = cli("check", ROOT / "topologies/pilot", "--yang", tmp_path)
        assert (done.returncode, said in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize(
    ("name", "text"), [("sonic-types", ""), ("sonic-acl", "\ufeffmodule a {}")]
)
def test_the_model_that_cannot_be_read_is_named(folder, tmp_path, name, text):
    broken = shutil.copytree(folder, tmp_path / "models", copy_function=shutil.copyfile)
    (broken / f"{name}.yang").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=f"{name}.yang: yanglint cannot read"):
        Models(broken)


def test_a_nul_is_an_invalid_character_and_not_the_end_of_the_config(models):
    (found,) = models.rejections({"PORT": {"Ethernet0": {"description": "a\0", **PORT}}})
    assert (found.source.field, "Invalid character" in found.reason) == ("description", True)
