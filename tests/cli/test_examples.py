"""Every example in the Markdown pages is run, in a folder that holds the files it speaks of."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import chaos.cli
import twin
from tests.cli.pages import PAGES, blocks
from tests.support import PILOT, ROOT, cli, configured, edit_config, edit_text
from twin.generate.leaf_spine import LeafSpine

# These need a live lab, a cluster or real switches, or are the test run itself. Their options are
# checked here, and the tests of live labs, hunts and YANG run their like.
ELSEWHERE = re.compile(
    r"^(make|docker|dask|sudo|sleep|bw=|\. )|pytest labs/|--backend|--scheduler|--ssh|--yang"
    r"|--lab|twin (ssh|status|capture|metrics|verify)"
)
BRIEFLY = {"twin hunt weak": "", "twin hunt": " --examples 5"}
MLNX_QOS = """Priority trust state: dscp
dscp2prio mapping:
\tprio:3 dscp:26,
\tprio:6 dscp:48,
PFC configuration:
\tpriority    0   1   2   3   4   5   6   7
\tenabled     0   0   0   1   0   0   0   0
"""


def having(*languages):
    pages = [page for page in PAGES if any(b.language in languages for b in blocks(page))]
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    home = tmp_path_factory.mktemp("examples")
    shutil.copytree(ROOT / "topologies", home / "topologies")
    shutil.copytree(ROOT / "labs", home / "labs", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(ROOT / "labs/11-kubernetes-job/manifests", home / "manifests")
    for name in ("my-fabric", "today", "roce", "saved"):
        shutil.copytree(PILOT, home / name)
    for name in ("leaf1", "leaf2", "spine1", "spine2"):
        edit_config(home / "today", name, {"WRED_PROFILE/ROCE_ECN/green_drop_probability": "9"})
    # The README's failure: one spine puts RoCE in a lossy class.
    shutil.copytree(PILOT / "configs", home / "my-configs")
    edit_text(home / "my-configs/spine2/config_db.json", '"26": "3"', '"26": "0"')
    LeafSpine(leaves=13, hosts_per_leaf=2).write(home / "large")
    (home / "large/configs").rename(home / "backups")
    config = json.loads((PILOT / "configs/leaf1/config_db.json").read_text())
    config["DSCP_TO_TC_MAP"]["ROCE"]["3"] = "3"
    buffers = {table: rows for table, rows in config.items() if table.startswith("BUFFER")}
    files = {
        "config_db.json": json.dumps(config),
        "templates/config_db.json": json.dumps(config),
        "buffers.json": json.dumps(buffers),
        "qos.json": json.dumps({t: rows for t, rows in config.items() if t not in buffers}),
        "pg_profile_lookup.ini": "100000 5m 4608 4608 48128 -3 18432\n"
        "100000 40m 4608 4608 131072 -3 18432\n",
        "qos.txt": MLNX_QOS,
        "job.env": "NCCL_IB_TC=106\n",
        "plan.yml": next(
            b.text for b in blocks(ROOT / "docs/rehearsal.md") if b.language == "yaml"
        ),
    }
    (home / "templates").mkdir()
    for name, text in files.items():
        (home / name).write_text(text)
    return home


@pytest.fixture
def home(originals, tmp_path):
    return shutil.copytree(originals, tmp_path / "home")


def check_options(line):
    for typed in re.findall(r"twin ((?:\"[^\"]*\"|[^&|\"])+)", line):
        name, *arguments = shlex.split(typed, comments=True)
        typer.main.get_command(chaos.cli.app).commands[name].make_context(name, arguments)


@having("console")
def test_commands(page, home):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"PATH": path, "COLUMNS": "100"}
    for typed, shown in (command for block in blocks(page) for command in block.commands):
        line, _, remark = typed.replace(".venv/bin/", "").partition("#")
        if ELSEWHERE.search(line):
            check_options(line)
        elif line.startswith("cd "):
            home /= line.split()[1]
        else:
            line += next((more for start, more in BRIEFLY.items() if line.startswith(start)), "")
            options = {"cwd": home, "env": env, "text": True}
            done = subprocess.run(["bash", "-c", line], capture_output=True, **options)
            assert done.returncode == ("fails" in remark), line + done.stdout + done.stderr
            printed = [*done.stdout.splitlines(), "..."]
            assert [row for row in shown if row not in printed] == [], done.stdout


@having("python")
def test_python(page, pytester):
    for block in (block for block in blocks(page) if block.language == "python"):
        if "def test_" not in block.text:
            assert page.name == "CONTRIBUTING.md", "tests/test_contributing.py runs only those"
            continue
        pytester.makepyfile(block.text.replace("deadline=None", "deadline=None, max_examples=5"))
        pytester.runpytest_subprocess(f"--twin-topology={PILOT}").assert_outcomes(passed=1)


@having("yaml", "json")
def test_files(page, home, pilot):
    """Plans are run by their page's commands, and the workflow by test_docs.py."""
    for block in blocks(page):
        if block.language == "json":
            assert (
                configured(pilot, "leaf1", json.loads(block.text))
                .switches["leaf1"]
                .balancing.adaptive
            )
        elif block.language != "yaml" or re.search("^(waves|on):", block.text, re.M):
            continue
        elif re.search("^traffic:", block.text, re.M):
            (home / "scenario.yml").write_text(block.text)
            assert cli("run", PILOT, home / "scenario.yml").returncode == 0
        else:
            shutil.copytree(home / "manifests", home / "my-fabric/manifests", dirs_exist_ok=True)
            (home / "my-fabric/twin.yml").write_text(block.text)
            assert len(twin.load(home / "my-fabric").nics) == 8
            # One example shows how to write a NIC that is set wrongly.
            assert cli("check", home / "my-fabric").returncode == ("tos: 14" in block.text)
