"""The stock suites give the same verdicts on a live lab as in sim."""

import subprocess
import sys

import pytest

from tests.support import INBAND, PILOT, cli_json, edit_config, errors, verdicts
from twin.backends.live import registry

# It ends by itself, should the test die.
BURN = "import time\nend = time.monotonic() + 600\nwhile time.monotonic() < end: pass"


def both(path, *options):
    """The live report, having checked that it judges as sim's does, on the same evidence."""
    status, report = cli_json("test", path, "--backend", "netns", *options)
    sim_status, sim = cli_json("test", path, *options)
    assert (status, verdicts(report), errors(report)) == (sim_status, verdicts(sim), errors(sim))
    for test, modelled in zip(report["tests"], sim["tests"], strict=True):
        for figure in ("roce_drops", "pause_frames", "ecn_marks"):
            assert test["evidence"].get(figure) == modelled["evidence"].get(figure), test["name"]
    return status, report


@pytest.mark.slow
def test_the_pilot_passes_on_a_busy_machine_and_the_lab_is_left_as_found(live):
    burners = [subprocess.Popen([sys.executable, "-c", BURN]) for _ in range(2)]
    try:
        status, report = both(PILOT)
    finally:
        for burner in burners:
            burner.kill()
            burner.wait()
    assert (status, set(verdicts(report).values())) == (0, {"pass"})
    assert (report["backend"], report["software"][:8]) == ("netns", "stand-in")
    assert not any("routes differ from" in text for text in report["basis"]["measured"])
    full = next(test for test in report["tests"] if test["name"] == "full_switch_buffer")
    assert all("(in sim)" in check["summary"] for check in full["checks"])
    assert [(lab.name, lab.alive) for lab in registry.labs()] == [("pilot", True)]


def test_a_wrong_map_fails_on_a_lab_of_its_own_beside_the_running_one(live, folder):
    edit_config(folder, "spine1", {"DSCP_TO_TC_MAP/ROCE/26": "0"})
    status, report = both(folder, "-k", "classification or incast or headroom")
    assert (status, errors(report)) == (1, {("spine1", "DSCP_TO_TC_MAP", "ROCE")})
    assert any("classification failed on the lab" in text for text in report["assumptions"])
    assert [lab.name for lab in registry.labs()] == ["pilot"]


def test_a_run_that_loses_roce_stops_early_with_the_same_cause(machine, folder):
    edit_config(folder, "leaf2", {"TC_TO_PRIORITY_GROUP_MAP/ROCE/3": "0"})
    (status, live), (_, sim) = (
        cli_json("test", folder, "-k", "headroom", "--backend", name) for name in ("netns", "sim")
    )
    assert (status, errors(live)) == (1, errors(sim))
    live_hops, sim_hops = (r["tests"][0]["evidence"]["data_packet_hops"] for r in (live, sim))
    assert live_hops < sim_hops


def test_a_run_that_reaches_its_wall_clock_limit_is_unproven(live):
    options = "-k", "all_reduce", "--backend", "netns"
    status, report = cli_json("test", PILOT, *options, TWIN_RUN_TIMEOUT="200ms")
    assert (status, report["verdict"]) == (3, "unproven")
    assert "TWIN_RUN_TIMEOUT" in str(report["tests"][0]["checks"])
    assert cli_json("test", PILOT, "-k", "classification", "--backend", "netns")[0] == 0


def test_in_band_management_is_lost_with_the_uplinks_and_only_then(machine):
    status, report = both(INBAND, "-k", "classification or management")
    assert status == 1
    assert verdicts(report)["classification"] == "pass"
    assert verdicts(report)["management_access"] == "fail"
