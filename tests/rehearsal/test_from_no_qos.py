import json
import re
import shutil

import pytest

from tests.rehearsal.conftest import WAVES
from tests.support import cli_json, edit_config, errors

SPINES, LEAVES, HOSTS = WAVES
QOS = re.compile("BUFFER_|.*_TO_.*_MAP|MAP_PFC|PORT_QOS_MAP|QUEUE|SCHEDULER|WRED|PFC_WD|CABLE")


def strip(fabric, tables, switches="*"):
    for path in fabric.glob(f"configs/{switches}/config_db.json"):
        config = json.loads(path.read_text())
        path.write_text(json.dumps({k: v for k, v in config.items() if not tables.match(k)}))


def rehearse(path, *options):
    status, report = cli_json("rehearse", path, "--workers=1", *options)
    said = [
        " ".join(c["summary"] for c in wave["checks"] if c["name"] == "default_buffers")
        for wave in report["waves"]
    ]
    return status, report, said


def test_a_cutover_from_no_qos_is_go_at_both_bounds(plan, city):
    strip(city / "current", QOS)
    status, report, said = rehearse(plan(), "--pack", city / "pack")
    assert status == 0
    assert "spine1" in said[0]
    assert (
        "on leaf1, leaf2 are not known, and it is go with the smallest and the largest" in said[1]
    )
    assert not said[2]
    assert any("default buffer lies between" in text for text in report["assumptions"])
    assert (city / "pack/RUNBOOK.md").read_text().count("rehearsed twice") == 2


def test_an_undrained_leaf_is_no_go_at_both_bounds(plan, city):
    strip(city / "current", QOS)
    status, report, said = rehearse(plan([{**LEAVES, "drain": False}, SPINES, HOSTS]))
    assert (status, report["findings"][0]["rule"]) == (1, "undrained-reload")
    assert "no-go with the smallest and the largest" in said[0]


def test_lossless_hosts_under_old_spines_are_no_go(plan, city):
    strip(city / "current", QOS)
    status, report, _ = rehearse(plan([LEAVES, HOSTS, SPINES], gates=["audit"]))
    assert (status, report["not_run"]) == (1, ["spines"])
    assert {device for device, _, _ in errors(report)} == {"spine1", "spine2"}


def test_a_wave_that_is_go_at_one_bound_only_is_unproven(plan, city):
    # Whether the old leaf is lossless depends on how much its queues hold.
    shutil.rmtree(city / "current")
    shutil.copytree(city / "target", city / "current")
    strip(city / "current", re.compile("BUFFER_QUEUE"), "leaf1")
    waves = [{"name": "spine", "nodes": ["spine1"]}, {"name": "leaf", "nodes": ["leaf1"]}]
    edit_config(city / "target", "spine1", {"PORT/Ethernet0/description": "new"})
    status, report, said = rehearse(plan(waves, gates=["suites"]))
    assert (status, report["waves"][0]["verdict"], errors(report)) == (3, "unproven", set())
    assert "no-go with the smallest, but go with the largest" in said[0]


@pytest.mark.parametrize(("side", "status"), [("current", 0), ("target", 3)])
def test_only_the_old_default_behind_pfc_is_bounded(plan, city, side, status):
    shutil.rmtree(city / "current")
    shutil.copytree(city / "target", city / "current")
    for fabric in {"current", side}:
        strip(city / fabric, re.compile("BUFFER_QUEUE"), "leaf1")
    edit_config(city / "target", "leaf1", {"PORT/Ethernet0/description": "new"})
    waves = [{"name": "leaf", "nodes": ["leaf1"], "drain": True}]
    assert rehearse(plan(waves, gates=["change", "pairs"]))[0] == status
