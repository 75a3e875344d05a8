"""`twin fix` with the suites, and on to a rehearsal."""

import jsonpatch
import pytest

from tests.fix.support import contents, strip, tables_of
from tests.support import cli, cli_json, edit_config
from twin.generate.leaf_spine import LeafSpine

# The SKU of each chip family that has a bed. CI takes the first, which has the most slices.
SKUS = ["Arista-7260CX3-C64"] + [
    pytest.param(sku, marks=pytest.mark.slow)
    for sku in (
        "Force10-S6000",
        "Arista-7050CX3-32S-C32",
        "DellEMC-Z9332f-O32",
        "Arista-7060X6-64PE-B-P64",
        "Mellanox-SN4600C-C64",
    )
]


@pytest.mark.parametrize("sku", SKUS)
def test_from_no_qos_to_a_go(folder, tmp_path, sku):
    strip(folder, sku=sku)
    status, report = cli_json("fix", folder, "--out", out := tmp_path / "fixed")
    assert (status, report["verdict"], len(report["changes"])) == (0, "pass", 4)
    for change in report["changes"]:
        before, after = (tables_of(side, change["device"]) for side in (folder, out))
        assert jsonpatch.apply_patch(before, change["patch"]) == after
    assert ".twin-" not in str(report)
    status, report = cli_json(
        "rehearse", out / "plan.yml", "--pack", tmp_path / "pack", "--workers=1"
    )
    assert (status, {wave["verdict"] for wave in report["waves"]}) == (0, {"pass"})


def test_what_only_the_suites_fail_is_corrected_or_proposed(folder, tmp_path):
    edit_config(folder, "leaf2", {"PFC_WD/Ethernet8/action": "alert", "ACL_RULE": None})
    edit_config(folder, "leaf1", {"WRED_PROFILE/ROCE_ECN": None})
    done = cli("fix", folder, "--out", tmp_path / "fixed")
    made, _, proposed = done.stdout.partition("Proposed and not made")
    assert done.returncode == 1
    assert "~ PFC_WD Ethernet8  action: alert -> drop" in made
    assert "+ WRED_PROFILE ROCE_ECN" in made
    assert "+ ACL_RULE SSH_ONLY|MANAGEMENT" in proposed
    assert "ACL_RULE" not in tables_of(tmp_path / "fixed", "leaf2")
    first, *_, last = " ".join(done.stdout.split()).split("FAIL ")[1:]
    name = f"{tmp_path / 'fixed'} (the corrected copy of {folder})".replace(" ", "")
    assert all(line.replace(" ", "").startswith(name) for line in (first, last))


def test_tuning_raises_thresholds_that_mark_too_early(tmp_path):
    LeafSpine(leaves=1, spines=0).write(folder := tmp_path / "one")
    (traffic := tmp_path / "incast.yml").write_text(
        "traffic: [{incast: {senders: [host1, host2, host3], receiver: host4, size: 8MB}}]"
    )
    status, report = cli_json(
        "fix", folder, "--out", tmp_path / "t", "--tune", "--traffic", traffic
    )
    tuning, (change,) = report["tuning"], report["changes"]
    assert (status, tuning["kept"]) == (0, True)
    assert {op["path"].split("/")[1] for op in change["patch"]} <= {
        "WRED_PROFILE",
        "BUFFER_PROFILE",
    }
    assert not {*tuning["search_seeds"]} & {*tuning["judging_seeds"]}
    assert tuning["after"]["goodput_gbps"] > tuning["before"]["goodput_gbps"]
    assert 0 < tuning["margin"]["spare_bytes"] < tuning["margin"]["xoff"]
    assert any("weak point" in text for text in report["assumptions"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--chip", "tomahawk9"], "Did you mean"),
        (["--chip", "trident3"], "known already"),
        (["--host-cable", "long"], "--host-cable"),
        (["--traffic", "x.yml"], "Add --tune"),
        (["--template", "missing.json"], "no such file"),
        (["--template", "reference", "--template", "x.json"], "Give it alone"),
    ],
)
def test_bad_input_writes_nothing(folder, tmp_path, options, words):
    before = contents(tmp_path)
    done = cli("fix", folder, "--out", tmp_path / "fixed", *options)
    assert (done.returncode, contents(tmp_path)) == (2, before)
    assert words in done.stderr
