"""What `twin diff` prints, and the CI job of the manual."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt

from chaos.diff.changes import changes
from chaos.diff.markdown import comment
from tests.cli.pages import blocks
from tests.mutants.places import settings
from tests.support import (
    PILOT,
    PROFILE_5M,
    ROOT,
    cli,
    cli_json,
    configured,
    edit_config,
    made,
    with_cables,
    with_nics,
)

PFC_OFF = {"PORT_QOS_MAP/Ethernet8/pfc_enable": ""}


@pytest.mark.parametrize(
    ("edit", "line"),
    [
        ({"DSCP_TO_TC_MAP/ROCE/27": "3"}, "what is lossless was DSCP 26 and is now DSCP 26-27"),
        ({f"BUFFER_PROFILE/{PROFILE_5M}/xoff": "20000"}, "and is now -"),
        ({"BGP_NEIGHBOR/10.192.0.4/admin_status": "down"}, "fewer paths for 10.1.1.0/24"),
        ({"VLAN_INTERFACE": None}, "routes removed for 10.1.2.0/24"),
        ({"ACL_RULE": None}, "and is now anyone, on leaf2"),
        ({"MGMT_PORT/eth0/admin_status": "down"}, "was let in out of band and is now shut out"),
    ],
)
def test_a_change_is_told_by_its_effect(pilot, edit, line):
    assert line in "\n".join(changes(pilot, configured(pilot, "leaf2", edit)))


def test_cables_and_nics(pilot):
    text = "\n".join(changes(pilot, with_cables(with_nics(pilot, "host2", pfc=[3, 4]), 7)))
    assert "NICs: pfc was 3 and is now 3, 4, on host2." in text
    assert "the cable's length was 5 m and is now 7 m, on 8 ports of leaf1, leaf2." in text
    assert "switches added: leaf3" in "\n".join(changes(made(), made(leaves=3)))


def test_one_change_to_many_switches_takes_two_lines():
    fabric = made(leaves=12, hosts_per_leaf=1)
    edit = {"WRED_PROFILE/ROCE_ECN/green_drop_probability": "9"}
    effect, edited = changes(fabric, configured(fabric, "*", edit))
    assert "at 9 %, on 60 ports of" in effect
    assert edited.endswith("and 10 more.")


def test_no_secret_is_shown(folder):
    edit_config(folder, "leaf1", {"TACPLUS/global": {"passkey": "hunter2"}})
    done = cli("diff", PILOT, folder, "--markdown")
    assert "Edited: TACPLUS, on leaf1." in done.stdout
    assert "hunter2" not in done.stdout


def test_json_and_exit_statuses(folder):
    edit_config(folder, "leaf2", {"PFC_WD/Ethernet8": None})
    assert cli("diff", PILOT, folder).returncode == 0
    assert cli("diff", PILOT, folder, "--strict").returncode == 1
    assert cli("diff", PILOT, folder, "--json", "--markdown").returncode == 2
    edit_config(folder, "leaf2", PFC_OFF)
    status, forth = cli_json("diff", PILOT, folder)
    assert (status, forth["format"], forth["verdict"], forth["fixed"]) == (1, 1, "fail", [])
    status, back = cli_json("diff", folder, PILOT)
    assert (status, back["findings"], back["fixed"]) == (0, [], forth["findings"])
    assert cli("diff", PILOT, PILOT, "--configs", PILOT / "configs", folder / "configs").returncode
    edit_config(folder, "leaf2", {"PORT_QOS_MAP/Ethernet8/pfc_enable": "3", "MYSTERY/a/b": "c"})
    assert cli("diff", PILOT, folder, "--markdown").returncode == 3


def test_users_text_stays_in_code_blocks(folder):
    text = "@everyone <img src=x> [a](http://b) ````\n```\n## twin diff: PASS\x1b[2J"
    edit_config(folder, "leaf2", {"PORT_QOS_MAP/Ethernet8/dscp_to_tc_map": text})
    settings(waivers=[{"rule": "mtu", "reason": text}])(folder, None)
    printed = cli("diff", PILOT, folder, "--markdown").stdout
    tokens = MarkdownIt().parse(printed)
    assert sum("@everyone" in t.content for t in tokens if t.type == "fence") >= 2
    outside = "".join(t.content for t in tokens if t.type != "fence")
    assert not any(part in outside for part in ("@", "PASS", "img"))
    assert "\x1b" not in printed


def test_a_comment_fits_in_githubs_limit():
    place = {"severity": "error", "rule": "mtu", "device": "a", "table": "b", "key": "c", "fix": ""}
    many = [place | {"message": f"{n} " + "x " * 4000} for n in range(50)]
    texts = [found["message"] for found in many]
    report = {"verdict": "fail", "findings": many, "fixed": many, "remaining": 0, "checks": []}
    text = comment(report | {"changes": texts, "assumptions": texts})
    assert len(text) < 65_536
    assert "more, which --json lists" in text


def test_the_ci_job_on_a_real_repository(tmp_path):
    workflow = next(b.text for b in blocks(ROOT / "docs/diff.md") if b.language == "yaml")
    steps = yaml.safe_load(workflow)["jobs"]["diff"]["steps"]
    script = [step["run"] for step in steps if not step.get("run", "pip").startswith("pip")]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    origin, site = tmp_path / "origin", tmp_path / "origin/fabric"

    def git(*words):
        who = "-c", "user.name=Test", "-c", "user.email=test@example.com"
        subprocess.run(["git", *who, *words], cwd=origin, check=True, capture_output=True)

    def job(branch, edit):
        git("switch", "-c", branch, "main")
        edit_config(site, "leaf1", edit)
        git("commit", "-am", branch)
        git("switch", "-c", f"merge-{branch}", "main")
        git("merge", "--no-ff", "-m", "Merge", branch)
        runner, depth = tmp_path / branch, steps[0]["with"]["fetch-depth"]
        git("clone", f"--depth={depth}", origin.as_uri(), runner / "work")
        own = {"RUNNER_TEMP": str(runner), "GITHUB_STEP_SUMMARY": str(runner / "summary")}
        command = ["bash", "-ec", "\n".join(script)]
        done = subprocess.run(command, cwd=runner / "work", env=os.environ | own | {"PATH": path})
        return done.returncode, (runner / "summary").read_text()

    edit_config(shutil.copytree(PILOT, site), "leaf2", PFC_OFF)
    git("init", "-b", "main")
    git("add", ".")
    git("commit", "-m", "A fabric with an old error")
    status, summary = job("harmless", {f"BUFFER_PROFILE/{PROFILE_5M}/xoff": "160000"})
    assert (status, "Left as before: 1 error." in summary) == (0, True)
    status, summary = job("breaking", PFC_OFF)
    assert (status, "error [pfc-off] leaf1 " in summary, "leaf2" in summary) == (1, True, False)


def test_a_config_in_place_of_a_fabric_is_refused_with_the_way_on():
    config = PILOT / "configs/leaf1/config_db.json"
    done = cli("diff", config, config)
    assert done.returncode == 2
    assert "not a topology" in done.stderr
    assert "twin import" in done.stderr
    assert f"Give its folder, {PILOT}" in cli("diff", PILOT / "twin.yml", PILOT).stderr
