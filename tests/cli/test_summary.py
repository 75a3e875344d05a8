"""A report opens with its verdict and cause, then says what the fabric is."""

import shutil

import pytest

from chaos.checks.audited import audited
from tests.routing.own_files import in_frr
from tests.support import PILOT, cli, cli_json, configured, edit_config
from twin.audit import overview

QOS = ("PORT_QOS_MAP", "QUEUE", "BUFFER_PG", "BUFFER_QUEUE", "PFC_WD")


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(PILOT, tmp_path / "site")


def test_no_qos_is_said_first_and_once(folder):
    for name in ("leaf1", "leaf2", "spine1", "spine2"):
        edit_config(folder, name, dict.fromkeys(QOS))
    lines = cli("check", folder).stdout.splitlines()
    assert lines[0] == "FAIL      pilot: No switch has QoS, so nothing here is lossless."
    titles = [line.split(":")[0].strip() for line in lines if line[:2] == "  " and line[2] != " "]
    assert titles[:6] == ["Configs", "Cabling", "BGP", "Hosts", "Not understood", "Next"]
    assert [line.split()[1] for line in lines if line.startswith("  error")] == ["[no-qos]"]
    assert f"twin fix {folder} --out " in "\n".join(lines)


def test_the_overview_counts_what_works_and_what_does_not(folder):
    edit_config(folder, "leaf1", {"PORT/Ethernet16/speed": "40000"})
    edit_config(folder, "leaf2", {("STATIC_ROUTE", "10.1.1.0/24"): {"blackhole": "true"}})
    edit_config(folder, "spine2", {"BGP_NEIGHBOR/10.9.9.9": {"asn": "7"}})
    seen = cli_json("check", folder)[1]["overview"]
    assert (seen["cabling"]["between_switches"], seen["cabling"]["down"]) == (4, 1)
    assert [seen["sessions"][key] for key in ("ipv4", "down", "outside")] == [3, 1, 1]
    assert seen["reach"] == {
        "pairs": 56,
        "reached": 40,
        "example": ["host5", "host1"],
        "unjoined": [],
        "certain": True,
    }


def test_one_switch_with_no_qos_is_named_alone(pilot):
    result = audited(configured(pilot, "spine2", dict.fromkeys(QOS)))[0]
    errors = [(f.rule, f.device) for f in result.findings if f.severity == "error"]
    assert errors == [("no-qos", "spine2")]


def test_a_host_whose_link_is_down_reaches_nobody(pilot):
    seen = overview.reach(configured(pilot, "leaf1", {"PORT/Ethernet0/admin_status": "down"}))
    assert (seen.pairs, seen.reached) == (56, 42)


def test_a_missing_route_is_no_error_where_routing_is_not_understood(pilot):
    fabric = in_frr(pilot, leaf2={"family": "", "top": "router ospf; exit"})
    assert audited(fabric)[0].verdict == "unproven"
    result = audited(configured(fabric, "spine2", dict.fromkeys(QOS)))[0]
    assert {f.rule for f in result.findings if f.severity == "error"} == {"no-qos"}


def test_many_findings_of_one_rule_wait_for_verbose(folder):
    for name in ("leaf1", "leaf2"):
        edit_config(folder, name, {f"PORT/Ethernet{n}/admin_status": "down" for n in (0, 4, 8)})
    brief, whole = (cli("check", folder, *more).stdout for more in ((), ("-v",)))
    assert (brief.count("error [link-down]"), whole.count("error [link-down]")) == (3, 6)
    assert "and 3 more [link-down]" in brief
