import json
import re
import shutil
import subprocess

import jsonpatch
import pytest
from hypothesis import given
from hypothesis import strategies as st

import twin
from tests.rehearsal.conftest import WAVES
from tests.support import cli, cli_json, edit_config, errors
from twin.sonic.change import change
from twin.sonic.config import filled

ROWS = st.dictionaries(st.sampled_from(["a", "b/c", "d~e"]), st.sampled_from(["1", "2", ["x"]]))
TABLES = st.dictionaries(
    st.sampled_from(["ONE", "TWO"]), st.dictionaries(st.sampled_from(["k", "k|1/2"]), ROWS)
)


def tables(folder, name):
    return json.loads((folder / "configs" / name / "config_db.json").read_text())


@given(TABLES, TABLES)
def test_a_patch_leads_exactly_from_one_config_to_the_other(before, after):
    assert jsonpatch.apply_patch(filled(before), list(change(before, after).patch)) == filled(after)


@pytest.fixture
def pack(plan, city):
    waves = [{**WAVES[0], "name": "../<b>spines</b> | `x`"}, *WAVES[1:]]
    assert (
        cli(
            "rehearse", plan(waves, gates=["audit"]), "--workers=1", "--pack", city / "pack"
        ).returncode
        == 0
    )
    return city / "pack"


def test_the_pack_holds_what_to_type_and_what_was_rehearsed(pack, city):
    spine = pack / "01-b-spines-b-x" / "spine1"
    forward = json.loads((spine / "forward.patch.json").read_text())
    before, after = (tables(city / side, "spine1") for side in ("current", "target"))
    assert jsonpatch.apply_patch(before, forward) | {"PFC_WD": after["PFC_WD"]} == after
    assert "sudo pfcwd start" in (pack / "RUNBOOK.md").read_text()
    assert json.loads((pack / "02-leaves/leaf1/reverse.config_db.json").read_text()) == tables(
        city / "current", "leaf1"
    )
    script = (pack / "03-hosts/host1/forward.sh").read_text()
    assert "--pfc 0,0,0,1,0,0,0,0" in script
    assert "NCCL_IB_TC=106" in script
    assert "--pfc 0,0,0,0,0,0,0,0" in (pack / "03-hosts/host1/reverse.sh").read_text()
    runbook = (pack / "RUNBOOK.md").read_text()
    assert all(
        words in runbook
        for words in (r"\<b\>spines", "Roll back if", "under 95%", "config reload -y")
    )
    sheet = (pack / "LEAF-PAIR.md").read_text()
    assert "--tclass=106" in sheet
    assert sheet.endswith(" --counters before after\n")
    waves = runbook.partition("\n## Assumed")[0].split("\n## Wave")[1:]
    assert [wave.strip().splitlines()[-1].split()[3:] for wave in waves] == [
        ["--nodes", "'spine[1-2]'", "--ssh"],
        ["--nodes", "'leaf[1-2],spine[1-2]'", "--ssh"],
        ["--ssh"],
    ]

    def hashes_hold():
        return not subprocess.run(
            ["sha256sum", "-c", pack / "SHA256SUMS"], cwd=city, capture_output=True
        ).returncode

    assert hashes_hold()
    edit_config(city / "target", "leaf2", {"PORT/Ethernet0/mtu": "9000"})
    assert not hashes_hold()


def test_an_earlier_pack_is_replaced_but_nobodys_notes_are(pack, city):
    again = ["rehearse", city / "plan.yml", "--workers=1", "--pack"]
    assert cli(*again, pack).returncode == 0
    (pack / "RUNBOOK.md").write_text("signed off")
    assert [cli(*again, folder).returncode for folder in (pack, city / "target")] == [2, 2]
    assert (pack / "RUNBOOK.md").read_text() == "signed off"
    assert twin.load(city / "target")


def test_configs_saved_after_a_wave_are_compared_with_it(pack, city):
    saved = shutil.copytree(city / "current/configs", city / "saved/configs").parent
    for spine in ("spine1", "spine2"):
        shutil.copy(city / "target/configs" / spine / "config_db.json", saved / "configs" / spine)
    edit_config(saved, "spine1", {"SNMP_COMMUNITY/secret": {}})
    assert cli_json("check", saved, "--against", pack)[0] == 0
    assert cli_json("check", saved, "--against", pack, "--wave", "leaves")[0] == 1
    edit_config(saved, "spine2", {"PORT_QOS_MAP/Ethernet4/pfc_enable": "4"})
    status, report = cli_json("check", saved, "--against", pack)
    assert (status, errors(report)) == (1, {("spine2", "PORT_QOS_MAP", "Ethernet4")})
    shutil.rmtree(saved / "configs/spine2")
    assert cli_json("check", saved, "--against", pack)[0] == 3
    shutil.copytree(city / "target/configs", saved / "configs", dirs_exist_ok=True)
    assert cli_json("check", saved, "--against", city / "target")[0] == 0


def test_a_comparison_never_passes_on_other_files_than_the_saved_ones(pack, city):
    saved = shutil.copytree(city / "current/configs", city / "saved/configs").parent
    shutil.copytree(city / "target/configs", saved / "older")
    for arguments, said in (
        ([saved, "--against", pack], "is also"),
        ([city / "target", "--against", city / "target"], "with themselves"),
        ([city / "target", city / "current", "--against", pack], "one folder"),
        ([city / "target", "--wave", "leaves"], "Add --against"),
        ([saved / "configs/leaf1/config_db.json", "--backend=netns"], "needs a topology"),
    ):
        done = cli("check", *arguments)
        assert (done.returncode, said in done.stderr) == (2, True), done.stderr


def test_a_no_go_replaces_an_earlier_go(pack, city):
    edit_config(city / "target", "spine1", {"DSCP_TO_TC_MAP/ROCE/26": "0"})
    assert cli("rehearse", city / "plan.yml", "--workers=1", "--pack", pack).returncode == 1
    runbook = (pack / "RUNBOOK.md").read_text()
    assert ("**pass**" in runbook, "**no-go**" in runbook) == (False, True)
    assert "spine1 DSCP_TO_TC_MAP ROCE" in runbook
    assert not list(pack.glob("0*"))


@pytest.mark.parametrize("note", ["", "\nSigned off.\n"])
def test_a_refused_plan_withdraws_an_earlier_go_and_loses_nothing(pack, city, note):
    runbook = pack / "RUNBOOK.md"
    runbook.write_text(earlier := runbook.read_text() + note)
    others = {path: path.read_bytes() for path in pack.glob("*/**/*") if path.is_file()}
    (city / "bad.yml").write_text("current: current\ntarget: nowhere\n")
    for _ in range(2):
        assert cli("rehearse", city / "bad.yml", "--pack", pack).returncode == 2
    text, manifest = runbook.read_text(), json.loads((pack / "pack.json").read_text())
    assert (text.startswith("# WITHDRAWN"), text.count("WITHDRAWN")) == (True, 1)
    assert re.sub(r"\*\*withdrawn\*\* \(it was (\w+)\)", r"**\1**", text).endswith(earlier)
    assert ("**pass**" in text, "**go**" in text) == (False, False)
    assert {entry["verdict"] for entry in (manifest, *manifest["waves"])} == {"unproven"}
    assert others == {path: path.read_bytes() for path in others}
    assert cli("check", city / "target", "--against", pack).returncode == 0
    again = cli("rehearse", city / "plan.yml", "--workers=1", "--pack", pack)
    assert (again.returncode, "WITHDRAWN" in runbook.read_text()) == (2 * bool(note), bool(note))
