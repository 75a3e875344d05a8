import json
import shutil
import signal
import subprocess
import sys

import pytest

from tests.mutants.places import edit_yaml
from tests.rehearsal.conftest import WAVES
from tests.support import PILOT, cli, cli_json, edit_config, errors

SPINES, LEAVES, HOSTS = WAVES
ONE_WAVE = [{"name": "all", "nodes": ["leaf1", "spine1"]}]


def from_the_target(city):
    """Start from the lossless fabric, so that a test can change one thing."""
    shutil.rmtree(city / "current")
    shutil.copytree(city / "target", city / "current")


def rehearse(path, *options):
    return cli_json("rehearse", path, "--workers=1", *options)


def failed(report):
    return {
        c["name"]: c["summary"] for c in report["waves"][-1]["checks"] if c["verdict"] == "fail"
    }


@pytest.mark.parametrize(
    ("waves", "keys", "words"),
    [
        ([SPINES, {**LEAVES, "nodes": ["leaf[1-3]"]}, HOSTS], {}, "unknown node or role 'leaf3'"),
        ([*WAVES, {"name": "again", "nodes": ["leaf2"]}], {}, "leaf2 is named twice"),
        ([SPINES, HOSTS], {}, "leaf1, leaf2 would change"),
        ([{**SPINES, "nodes": ["leaf[1-99999999999]"]}], {}, "more than 50,000"),
        ([{**SPINES, "nodes": ["leaf[2-"]}], {}, "not a range"),
        ([{**SPINES, "nodes": ["@all"]}], {}, "plan.yml"),
        ([{**SPINES, "drian": True}], {}, "Did you mean 'drain'"),
        (WAVES, {"rollback": {"goodput": 0.9}}, "rollback.goodput"),
        (
            WAVES,
            {"traffic": [{"write": {"src": "host1", "dst": "host9", "size": 1}}]},
            "unknown host",
        ),
        (WAVES, {"target": "nowhere"}, "no such file"),
    ],
)
def test_a_bad_plan_is_refused_before_anything_runs(plan, waves, keys, words):
    done = cli("rehearse", plan(waves, **keys))
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr


def test_the_wiring_must_be_the_same(plan, city):
    edit_yaml(
        next((city / "target").glob("*.clab.yml")), lambda data: data["topology"]["links"].pop()
    )
    assert "wiring differs" in cli("rehearse", plan()).stderr


def test_results_do_not_depend_on_the_workers(plan):
    status, alone = rehearse(plan())
    assert status == 0
    assert cli_json("rehearse", plan(), "--workers=2")[1] == alone
    assert any("not yet crossed" in note for note in alone["waves"][0]["notes"])
    assert any(
        check["summary"].startswith("roll back leaf1 by reload")
        for check in alone["waves"][1]["checks"]
    )


def test_new_leaves_under_old_spines_are_a_note_until_roce_crosses(plan):
    status, report = rehearse(plan([LEAVES, HOSTS, SPINES]))
    assert (status, [wave["verdict"] for wave in report["waves"]]) == (1, ["pass", "fail"])
    assert {device for device, _, _ in errors(report)} == {"spine1", "spine2"}
    assert "headroom: lossless" in failed(report)


def test_an_undrained_spine_reload_cuts_nobody_off(plan, city):
    from_the_target(city)
    edit_config(city / "target", "spine1", {"BUFFER_POOL/egress_lossy_pool/size": "8000000"})
    status, report = rehearse(plan(ONE_WAVE))
    assert (status, report["waves"][0]["steps"]) == (0, [{"device": "spine1", "method": "reload"}])
    assert report["waves"][0]["evidence"]["fault_drops"]


def test_old_pairs_must_be_no_worse(plan, city):
    edit_config(city / "target", "spine1", {"PORT/Ethernet0/mtu": "1500"})
    _, report = rehearse(plan(gates=["pairs"]))
    assert "transfer" in failed(report)["old-to-old"]
    assert errors(report) == {("spine1", "PORT", "Ethernet0")}
    assert any("leaves out the gates" in text for text in report["assumptions"])


def test_a_loss_of_goodput_counts_by_the_plans_own_limit(plan, city):
    from_the_target(city)
    edit_yaml(city / "target/twin.yml", lambda data: data["hosts"].update(host1={"mtu": 1000}))
    waves = [
        {
            "name": "one",
            "nodes": ["host1"],
            "traffic": [{"write": {"src": "host1", "dst": "host3", "size": "4MB"}}],
        }
    ]
    assert "goodput fell to 88%" in str(failed(rehearse(plan(waves, gates=["pairs"]))[1]))
    assert rehearse(plan(waves, gates=["pairs"], rollback={"goodput": "80%"}))[0] == 0


@pytest.mark.parametrize(
    ("changes", "check", "words", "table"),
    [
        ({"PORT/Ethernet0/mtu": "1500"}, "change", "more RoCE packets were dropped", "PORT"),
        (
            {"ACL_RULE/SSH_ONLY|JUMP": None},
            "management_reachable",
            "leaf1 did not answer",
            "ACL_RULE",
        ),
    ],
)
def test_the_change_itself_is_watched(plan, city, changes, check, words, table):
    from_the_target(city)
    edit_config(city / "target", "leaf1", changes)
    _, report = rehearse(plan(ONE_WAVE, gates=["change"]))
    assert words in failed(report)[check]
    assert {own for _, own, _ in errors(report)} == {table}


def test_too_much_pause_during_the_change_is_no_go(plan, city):
    from_the_target(city)
    edit_config(city / "target", "leaf1", {"WRED_PROFILE/ROCE_ECN/wred_green_enable": "false"})
    trainer = [
        {
            "incast": {
                "senders": ["host2", "host3", "host4"],
                "receiver": "host1",
                "size": "40MB",
                "at": "1ms",
            }
        }
    ]
    _, report = rehearse(
        plan(ONE_WAVE, gates=["change"], traffic=trainer, rollback={"paused": "1ms"})
    )
    assert "was paused for" in failed(report)["change"]


@pytest.mark.parametrize(
    "write",
    [
        pytest.param({"src": "host1", "dst": "host3", "size": "1MB"}, id="over too soon"),
        pytest.param({"src": "host3", "dst": "host4", "size": "9MB"}, id="on another leaf"),
    ],
)
def test_a_trainer_that_misses_the_change_does_not_hide_an_undrained_reload(plan, city, write):
    from_the_target(city)
    edit_config(city / "target", "leaf1", {"BUFFER_POOL/egress_lossy_pool/size": "8000000"})
    status, report = rehearse(plan(ONE_WAVE, gates=["change"], traffic=[{"write": write}]))
    assert (status, errors(report)) == (1, {("leaf1", "BUFFER_POOL", "")})


def test_a_trainer_that_never_worked_proves_nothing(plan, city):
    from_the_target(city)
    for side in ("current", "target"):
        edit_yaml(city / side / "twin.yml", lambda data: data["hosts"]["defaults"].update(mtu=9000))
        for leaf in ("leaf1", "leaf2"):
            edit_config(city / side, leaf, {f"PORT/Ethernet{n}/mtu": "1500" for n in (0, 4)})
    edit_config(city / "target", "spine1", {"PORT/Ethernet0/description": "new"})
    assert rehearse(plan(ONE_WAVE, gates=["change"]))[0] == 3


@pytest.mark.parametrize("gate", ["change", "pairs"])
def test_no_gate_passes_over_a_feature_that_is_not_modelled(plan, city, gate):
    from_the_target(city)
    edit_config(city / "target", "leaf1", {"DEVICE_METADATA/localhost/switch_type": "voq"})
    assert rehearse(plan(ONE_WAVE, gates=[gate]))[0] == 3


def test_a_dead_pair_is_no_go_however_low_the_limit_on_goodput(plan, city):
    edit_config(city / "target", "spine1", {"PORT/Ethernet0/mtu": "1500"})
    assert rehearse(plan(gates=["pairs"], rollback={"goodput": "0%"}))[0] == 1


def test_a_wave_that_opens_ssh_to_the_hosts_is_no_go(plan, city):
    from_the_target(city)
    edit_config(city / "target", "leaf1", {"ACL_RULE/SSH_ONLY|JUMP/SRC_IP": "0.0.0.0/0"})
    status, report = rehearse(plan(ONE_WAVE, gates=["suites"]))
    assert (status, list(failed(report))) == (1, ["management_isolation: management_isolated"])


def test_a_wave_with_a_slow_host_is_go_with_a_warning(plan, city):
    edit_yaml(city / "target/twin.yml", lambda data: data["hosts"].update(host1={"rx_rate": "20G"}))
    from_the_target(city)
    edit_config(city / "target", "leaf1", {"PORT/Ethernet0/description": "changed"})
    status, report = rehearse(plan(ONE_WAVE, gates=["suites"]))
    assert status == 0
    assert report["warnings"][0]["wave"] == report["waves"][0]["name"]
    assert ("all_reduce: throughput", "fail") in {
        (warning["name"], warning["verdict"]) for warning in report["waves"][0]["warnings"]
    }


def test_the_rollback_is_judged_too(plan, city):
    from_the_target(city)
    # Going forward mends the ACL, so going back locks operators out again.
    edit_config(city / "current", "leaf1", {"ACL_RULE/SSH_ONLY|JUMP/SRC_IP": "192.0.2.0/24"})
    _, report = rehearse(plan(ONE_WAVE, gates=["rollback"]))
    assert failed(report)["management_reachable"].startswith("roll back leaf1")


def test_a_waiver_counts(plan, city):
    from_the_target(city)
    edit_config(
        city / "target",
        "leaf1",
        {"AAA/authentication": {"login": "tacacs+"}, "TACPLUS_SERVER/10.1.2.9": {}},
    )
    assert rehearse(plan(ONE_WAVE, gates=["audit"]))[0] == 1
    edit_yaml(
        city / "target/twin.yml",
        lambda data: data.update(waivers=[{"rule": "aaa-in-band", "reason": "known"}]),
    )
    assert rehearse(plan(ONE_WAVE, gates=["audit"]))[0] == 0


def test_suggest_says_when_no_order_can_pass(plan, city):
    edit_config(city / "target", "spine2", {"DSCP_TO_TC_MAP/ROCE/26": "0"})
    status, report = rehearse(plan(gates=["audit"]), "--suggest", "--out", city / "new.yml")
    assert (status, (city / "new.yml").exists()) == (1, False)
    assert {device for device, _, _ in errors(report)} == {"spine2"}


def test_an_interrupted_run_keeps_its_finished_waves(plan, city):
    files = ["--record", city / "out/saved.json", "--pack", city / "out/pack"]
    slow = [
        SPINES,
        {**LEAVES, "traffic": [{"write": {"src": "host1", "dst": "host3", "size": "900GB"}}]},
        HOSTS,
    ]
    command = [
        sys.executable,
        "-m",
        "chaos.cli",
        "rehearse",
        plan(slow),
        "--json",
        "--workers=1",
        *files,
    ]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        assert any("spines: go" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        report = json.loads(process.communicate()[0])
    assert (process.returncode, report["verdict"], report["not_run"]) == (
        3,
        "unproven",
        ["leaves", "hosts"],
    )
    assert json.loads((city / "out/saved.json").read_text())["result"]["waves"] == report["waves"]
    assert "Not rehearsed: leaves, hosts" in (city / "out/pack/RUNBOOK.md").read_text()
    assert sorted(path.name for path in (city / "out").iterdir()) == ["pack", "saved.json"]


def test_the_flows_that_a_repair_brings_back_do_not_count_as_a_loss_of_goodput(folder, tmp_path):
    edit_config(folder, "leaf1", {"PORT/Ethernet0/fec": "rs544"})
    waves = [{"name": "repair", "nodes": ["leaf1"], "gates": ["change", "pairs"]}]
    plan = {"format": 1, "current": str(folder), "target": str(PILOT), "waves": waves}
    (tmp_path / "plan.yml").write_text(json.dumps(plan))
    status, report = rehearse(tmp_path / "plan.yml")
    assert (status, report["verdict"]) == (0, "pass")
