"""The docs' examples, run as they are written."""

import re
import shlex
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.support import PILOT, ROOT, cli_json, edit_text

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


def test_a_separate_folder_goes_red_on_a_one_line_edit_of_its_template(tmp_path):
    (tmp_path / "templates").mkdir()
    template = shutil.copy(PILOT / "configs/leaf1/config_db.json", tmp_path / "templates")
    make, test = re.findall(r"\$ twin (.*)", blocks("docs/reports-and-ci.md", "console")[0])
    assert f"run: twin {test}" in blocks("docs/reports-and-ci.md", "yaml")[0]

    def twin(line):
        command = [sys.executable, "-m", "chaos.cli", *shlex.split(line)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True).returncode

    def failures():
        return int(ElementTree.parse(tmp_path / "junit.xml").find("testsuite").get("failures"))

    assert (twin(make), twin(test), failures()) == (0, 0, 0)
    edit_text(template, '"26": "3"', '"26": "0"')
    assert twin(test) == 1
    assert failures()
    assert "DSCP_TO_TC_MAP" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("page", ["README.md", "docs/writing-tests.md"])
def test_python_examples_pass(pytester, page):
    pytester.makepyfile(blocks(page, "python")[0])
    pytester.runpytest_subprocess(f"--twin-topology={PILOT}").assert_outcomes(passed=1)


def test_the_scenario_and_twin_yml_examples_work(folder):
    (folder / "scenario.yml").write_text(blocks("docs/writing-tests.md", "yaml")[0])
    assert cli_json("run", folder, folder / "scenario.yml")[0] == 0
    (folder / "twin.yml").write_text(
        blocks("docs/formats.md", "yaml")[0] + blocks("docs/audit.md", "yaml")[0]
    )
    assert cli_json("check", folder)[1]["nodes"] == 12


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
