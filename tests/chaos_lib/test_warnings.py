"""A check that fails keeps its verdict, and every report shows it as a warning."""

import shutil
from xml.etree import ElementTree

import pytest

import twin
from chaos import Failed, Lab, Result, Verdict, checks, faults, traffic
from chaos.analysis import only_slows, traffic_plans
from chaos.suites import stock
from tests.mutants.places import edit_yaml
from tests.support import INBAND, PILOT, cli, cli_json, edit_config

SLOW = """
from chaos import checks, traffic

def test_slow(lab):
    run = lab.run(traffic.Write("host1", "host5", "1MB"))
    lab.warn(*run.judge(checks.Throughput("200G")), "It is a small lab.")
"""


@pytest.fixture
def slow(folder):
    edit_yaml(folder / "twin.yml", lambda data: data["hosts"].update(host1={"rx_rate": "20G"}))
    return folder


@pytest.mark.parametrize("verdict", [Verdict.FAIL, Verdict.UNPROVEN])
def test_a_warning_keeps_its_verdict_and_is_reported_once(verdict):
    lab = Lab(twin.open(PILOT))
    warning = lab.warn(Result("speed", verdict, "too slow"), "Known.")
    assert (warning.verdict, warning.counts_as, bool(warning)) == (verdict, "pass", True)
    lab.require([warning])
    report = lab.journal.report()
    entry = {"name": "speed", "verdict": verdict, "summary": "too slow", "warning": "Known."}
    assert (report["verdict"], report["checks"], report["warnings"]) == ("pass", [entry], [entry])


def test_a_warning_hides_no_other_failure_and_a_pass_is_no_warning():
    lab = Lab(twin.open(PILOT))
    assert not lab.warn(Result("speed", Verdict.PASS, "fast")).warning
    lost = Result("lossless", Verdict.FAIL, "1 drop")
    with pytest.raises(Failed, match=r"^lossless: fail"):
        lab.require([lab.warn(Result("speed", Verdict.FAIL, "too slow")), lost])
    with pytest.raises(twin.InputError, match="a list is not a Result"):
        lab.warn([lost])


def test_only_known_causes_that_lose_nothing_count_as_slow():
    def failure(*rules):
        causes = (twin.Finding(rule, "error", "leaf1", "", "", "", "") for rule in rules)
        return Result("throughput", Verdict.FAIL, "", tuple(causes))

    assert only_slows(failure("slow-receiver"))
    assert not only_slows(failure())
    assert not only_slows(failure("slow-receiver", "starved"))


def test_a_missed_throughput_floor_is_shown_everywhere(slow, tmp_path):
    junit, page = tmp_path / "junit.xml", tmp_path / "report.html"
    status, report = cli_json("test", slow, "-k", "all_reduce or saturation")
    assert (status, report["verdict"]) == (0, "pass")
    assert [(w["test"], w["name"], w["verdict"]) for w in report["warnings"]] == [
        ("all_reduce", "throughput", "fail"),
        ("saturation", "throughput", "fail"),
    ]
    assert [len(test["warnings"]) for test in report["tests"]] == [1, 1]

    text = cli("test", slow, "-k", "all_reduce", "--junit", junit, "--report", page).stdout
    assert "warning: throughput (fail): goodput was" in text
    assert text.rstrip().endswith("1 check gave a warning")
    case = ElementTree.parse(junit).find(".//testcase")
    assert "80% is needed" in case.find(".//property[@name='warning']").get("value")
    assert "WARNING: throughput (fail)" in case.find("system-out").text
    assert "80% is needed" in page.read_text().partition("<h2>Topology")[0]


def test_pytest_lists_a_warning_in_its_summary(pytester):
    pytester.makepyfile(SLOW)
    result = pytester.runpytest_subprocess(f"--twin-topology={PILOT}")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["warning *test_slow: throughput (fail): *It is a small lab."])


def test_a_waived_failure_is_a_warning_that_does_not_raise(tmp_path):
    inband = shutil.copytree(INBAND, tmp_path / "inband")
    waiver = {"rule": "managed-in-band", "reason": "consoles are cabled"}
    edit_yaml(inband / "twin.yml", lambda data: data.update(waivers=[waiver]))
    lab = Lab(twin.open(inband))
    cuts = [faults.LinkDown("leaf1", spine, down_for="3ms") for spine in lab.spines]
    run = lab.run(cuts, traffic.Write("host5", "host6", 64))
    assert run.judge(checks.ManagementReachable())
    assert lab.journal.report()["warnings"]
    (result,) = run.expect(checks.ManagementReachable())
    assert (result.verdict, bool(result)) == ("fail", True)
    assert "waived" in result.warning
    assert lab.journal.report()["verdict"] == "pass"


def test_a_stock_test_with_nothing_to_test_returns_a_result(folder):
    edit_yaml(folder / "twin.yml", lambda data: data["hosts"]["defaults"].update(dcqcn=False))
    lab = Lab(twin.open(folder))
    (result,) = stock.incast_with_dcqcn(lab, traffic_plans(lab.fabric)[0])
    assert (result.verdict, result.summary) == ("not applicable", "no host uses DCQCN")


def test_a_waiver_of_in_band_management_does_not_excuse_a_switch_with_no_route(tmp_path):
    folder = shutil.copytree(INBAND, tmp_path / "inband")
    waiver = {"rule": "managed-in-band", "reason": "They have consoles"}
    edit_yaml(folder / "twin.yml", lambda data: data.update(waivers=[waiver]))
    assert cli("check", folder).returncode == 0
    for spine in ("spine1", "spine2"):
        edit_config(folder, spine, {("STATIC_ROUTE", "10.255.0.1/32"): {"blackhole": "true"}})
    for command in (["check"], ["test", "-k", "management_access"]):
        status, report = cli_json(*command, folder)
        assert status == 1
        assert ("unmanaged", "leaf1") in {(f["rule"], f["device"]) for f in report["findings"]}
