"""`twin run` and scenario files."""

import pytest

from tests.support import PILOT, cli, cli_json, errors

SCENARIO = """\
format: 1
seed: 1
traffic:
  - incast: {senders: [host1, host2], receiver: host3, size: 10MB}
  - write: {src: host4, dst: host5, size: 20MB}
faults:
  - link_flap: {between: [leaf1, spine1], at: 200us, down_for: 1ms}
checks: [lossless, completes, management_reachable]
"""


def scenario(tmp_path, old="", new=""):
    assert old in SCENARIO
    path = tmp_path / "scenario.yml"
    path.write_text(SCENARIO.replace(old, new))
    return path


def test_the_report_holds_what_was_observed(tmp_path):
    status, report = cli_json("run", PILOT, scenario(tmp_path))
    assert (status, report["verdict"], report["backend"]) == (0, "pass", "sim")
    assert [(f["src"], f["bytes"], f["status"]) for f in report["flows"]] == [
        ("host1", 10**7, 0),
        ("host2", 10**7, 0),
        ("host4", 2 * 10**7, 0),
    ]
    assert report["flows"][0]["completion_ns"] > 800_000
    assert report["data_packet_hops"] >= 2 * 2 * 2442 + 4 * 4883
    assert report["ecn_marks"]
    assert report["digest"] == cli_json("run", PILOT, scenario(tmp_path))[1]["digest"]
    assert "PASS      lossless" in cli("run", PILOT, scenario(tmp_path)).stdout


def test_a_failure_exits_1_with_its_drops_and_cause(tmp_path):
    path = scenario(tmp_path, "faults:", "faults:\n  - wrong_cos_map: {node: leaf1}")
    status, report = cli_json("run", PILOT, path)
    assert (status, errors(report)) == (1, {("leaf1", "DSCP_TO_TC_MAP", "ROCE")})
    assert ("leaf1", "Ethernet8", 0, "egress_full") in {
        tuple(d.values())[:4] for d in report["drops"]
    }


@pytest.mark.parametrize(
    ("old", "new"),
    [("size: 10MB", "size: 64"), ("[lossless, completes, management_reachable]", "[]")],
)
def test_no_evidence_exits_3(tmp_path, old, new):
    assert cli_json("run", PILOT, scenario(tmp_path, old, new))[0] == 3


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("incast:", "incats:", [":4:", "Did you mean 'incast'"]),
        ("receiver:", "reciever:", [":4:", "Did you mean 'receiver'"]),
        (", receiver: host3", "", [":4:", "receiver", "missing"]),
        ("dst: host5", "dst: host55", [":5:", "Did you mean 'host5'"]),
        ("20MB", "20Mbit", [":5:", "10MB"]),
        ("20MB", "[20]", [":5:", "size"]),
        ("at: 200us", "at: 200", [":7:", "200us"]),
        ("[leaf1, spine1]", "[leaf1, leaf2]", [":7:", "no link joins"]),
        ("completes", "complete", [":8:", "Did you mean 'completes'"]),
        ("completes", "{throughput: {at_least: 5}}", [":8:"]),
        ("faults:", "fault:", [":6:", "Did you mean 'faults'"]),
        ("seed: 1", "seed: [1", ["broken YAML"]),
    ],
)
def test_bad_input_exits_2_with_the_line(tmp_path, old, new, words):
    done = cli("run", PILOT, scenario(tmp_path, old, new))
    assert done.returncode == 2
    assert all(word in done.stderr for word in ["scenario.yml", *words]), done.stderr
