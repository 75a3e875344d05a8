"""The copy holds all that the fabric needs, and in each file only the corrected values differ."""

import json
import shutil

import jsonpatch
import pytest
import yaml

import twin
from chaos.fix.changes import lines
from chaos.fix.correct import correct
from chaos.fix.files import json_text, yaml_text
from chaos.fix.files.edit import Edit, UneditableError, spliced
from chaos.fix.remedies.case import Options
from chaos.fix.remedies.pastes import variable
from chaos.rehearsal.plan import read_plan
from tests.fix.support import contents, corrected, operations, tables_of, unjudged
from tests.support import edit_config, edit_text

WRONG = {"DSCP_TO_TC_MAP/ROCE/26": "0"}


def flat(tables):
    return {f"{table}|{key}": row for table, rows in tables.items() for key, row in rows.items()}


SPELLINGS = {
    "one line": lambda t: json.dumps(t, separators=(",", ":")).encode(),
    "tabs and CRLF": lambda t: json.dumps(t, indent="\t").replace("\n", "\r\n").encode(),
    "UTF-16": lambda t: json.dumps(t, indent=1).replace("\n", "\r\n").encode("utf-16"),
    "cp1252": lambda t: json.dumps({"note": "café", **t}, ensure_ascii=False).encode("cp1252"),
    "a prompt": lambda t: (
        f"admin@leaf1:{{lab}}$ show run all\n{json.dumps(t)}\nadmin@leaf1:~$ ".encode()
    ),
    "fences": lambda t: f"```json\n{json.dumps(t, indent=2)}\n```\n".encode(),
    "mixed line ends": lambda t: json.dumps(t, indent=1).replace("\n", "\r\n", 9).encode(),
    "colours": lambda t: (
        json.dumps(t).replace('"Ethernet4"', '\x1b[34m"Ethernet4"\x1b[0m').encode()
    ),
    "hard spaces": lambda t: json.dumps(t).replace('{"0": ', '{"0":\xa0').encode(),
    "a wrapper": lambda t: json.dumps({"config_db": t}, indent=2).encode(),
    "flat keys": lambda t: json.dumps(flat(t), indent=2).encode(),
    "redis-dump": lambda t: json.dumps(
        {k: {"type": "hash", "value": v} for k, v in flat(t).items()}
    ).encode(),
}


@pytest.mark.parametrize("spelled", SPELLINGS.values(), ids=SPELLINGS)
def test_a_config_keeps_its_spelling(folder, spelled):
    file, sound = "configs/leaf1/config_db.json", tables_of(folder, "leaf1")
    edit_config(folder, "leaf1", WRONG | {"PORT_QOS_MAP/Ethernet4/pfcwd_sw_enable": None})
    edit_config(folder, "leaf1", {"QUEUE/Ethernet0|3/wred_profile": None})
    (folder / file).write_bytes(spelled(tables_of(folder, "leaf1")))
    before = contents(folder)
    _, out, left = corrected(folder, strict=True)
    after = contents(out)
    assert not left
    assert contents(folder) == before
    assert after == before | {file: spelled(sound)}


def test_rows_on_one_line_get_a_row_on_one_line():
    text = (
        '{\n  "T": {\n    "b": {"x": 1.0},\n    "a": {"x": "\\u00e9"}\n  },\n  "U": {"k": {}}\n}\n'
    )
    edits = [Edit(None, ("T", "c"), {"x": 3}), Edit(None, ("U", "k"), None)]
    assert spliced(text, json_text.splices(text, edits)) == (
        '{\n  "T": {\n    "b": {"x": 1.0},\n    "a": {"x": "\\u00e9"},\n    "c": {"x": 3}\n  }\n}\n'
    )


@pytest.mark.parametrize(
    ("before", "keys", "value", "after"),
    [
        ("a:\n  b: 1  # why\nv: 2.20\n", "a.b", 2, "a:\n  b: 2  # why\nv: 2.20\n"),
        ("a:\n    b: 1  # x\n# y\nc: 1", "a.d", [3], "a:\n    b: 1  # x\n    d: [3]\n# y\nc: 1"),
        ("é: {b: 1} # x\n", "é.c.d", True, "é: {b: 1, c: {d: true}} # x\n"),
        ("a: {}\n", "a.b", 1, "a: {b: 1}\n"),
        ("a:\nb: 1\n", "a.c", 1, "a: {c: 1}\nb: 1\n"),
        ("a:\n- x\n# y\nb: 1\n", "a.-", "z", "a:\n- x\n- z\n# y\nb: 1\n"),
        ("a:\n  - 4\nb: 1\n", "a", [3], "a:\n  - 3\nb: 1\n"),
        ("a:\n  - 0\n  - 5  # x\n  - 1\n", "a", [5, 3], "a:\n  - 5  # x\n  - 3\n"),
        (
            "a:\n  b: 1  # x\n  c: 2\n  # y\n  d: 3\n",
            "a.c",
            None,
            "a:\n  b: 1  # x\n  # y\n  d: 3\n",
        ),
        ("---\na: 1\n---\n", "a", 2, "---\na: 2\n---\n"),
        ("a: |\n    x\n    y\n\nb: 1\n", "a", "x\nz\n", "a: |\n    x\n    z\n\nb: 1\n"),
        ("a: &s {x: 1}\nb: *s\n", "b.x", 2, "a: &s {x: 1}\nb: {x: 2}\n"),
        ("a: &s {x: 1}\nb:\n  <<: *s\n", "b.x", 2, "a: &s {x: 1}\nb:\n  <<: *s\n  x: 2\n"),
        ("# nothing yet", "a.b", 1, "# nothing yet\na:\n  b: 1\n"),
    ],
)
def test_yaml_keeps_its_comments_and_style(before, keys, value, after):
    edit = Edit(None, tuple(keys.split(".")), value)
    assert spliced(before, yaml_text.splices(before, [edit])) == after


@pytest.mark.parametrize(
    ("start", "end"), [(b"```yaml\r\n# caf\xe9 \x96\r\n", b"```\n"), (b"", b"---\n")]
)
def test_settings_keep_their_spelling_and_comments(folder, start, end):
    text = b"""hosts:
  defaults:
    pfc:
      - 5  # storage
    nccl:
      NCCL_IB_TC: 106  # RoCE
      NCCL_IB_DISABLE: 1
"""
    (folder / "twin.yml").write_bytes(start + text + end)
    _, out, left = corrected(folder)
    now = text.replace(b"      NCCL_IB_DISABLE: 1\n", b"").replace(b"age\n", b"age\n      - 3\n")
    assert (left, (out / "twin.yml").read_bytes()) == (set(), start + now + end)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('# was X=96\nexport X="26"  # X=1\necho "X: $X"\n', None),
        ("export X=${X:-26}\n", None),
        ("#SBATCH --export=ALL,X=26\nsrun a\n", None),
        ("mpirun -x X=26 a\n", None),
        ("ENV X 26\n", None),
        ("env: {X: '26'}\n", None),
        ('- name: X\n  value: "26"\n', None),
        ('os.environ["X"] = "26"\n', None),
        ("export X=$TOS\n", "export X=106\n"),
        ("env:\n  NCCL_A: b\n", 'env:\n  X: "106"\n  NCCL_A: b\n'),
        ("- name: NCCL_A\n  value: b\n", '- name: X\n  value: "106"\n- name: NCCL_A\n  value: b\n'),
        ("# NCCL_A=a\nmpirun -x NCCL_A=b c\n", "# NCCL_A=a\nmpirun -x X=106 -x NCCL_A=b c\n"),
        ("#!/bin/bash\n#SBATCH -N2\nsrun a\n", "#!/bin/bash\n#SBATCH -N2\nexport X=106\nsrun a\n"),
        ("docker run --env NCCL_A=b c\n", "docker run --env X=106 --env NCCL_A=b c\n"),
        ("import os\nenv = dict(os.environ, NCCL_A='b')\n", None),
        ("# nccl.conf\n", "# nccl.conf\nX=106\n"),
        ('{\n  "NCCL_A": "b"\n}\n', None),
    ],
)
def test_a_variable_is_set_in_the_language_of_its_file(before, after):
    assert variable("X", "106")(before) == (after or before.replace("26", "106"))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("# X=1 was a trial\nexport X=1\nrun\n", "# X=1 was a trial\nrun\n"),
        ("mpirun -x X=1 -x Y=2 a\n", "mpirun -x Y=2 a\n"),
        ('- name: X\n  value: "1"\n- name: Y\n', "- name: Y\n"),
        ('{"X": "1", "Y": "2"}\n', '{"X": "1", "Y": "2"}\n'),
    ],
)
def test_a_variable_is_removed_whole_or_not_at_all(before, after):
    assert variable("X", None)(before) == after


def test_a_value_that_aliases_share_is_not_changed_for_them_all():
    with pytest.raises(UneditableError):
        yaml_text.splices("a: &s {x: 1}\nb: *s\n", [Edit(None, ("a", "x"), 2)])


def test_secrets_are_kept_private_and_never_shown(folder):
    edit_config(folder, "leaf1", WRONG | {"TACPLUS/global/passkey": "hunter2"})
    (folder / "configs/leaf1/config_db.json").chmod(0o600)
    (folder / "configs/leaf2").chmod(0o700)
    (folder / "id_rsa").write_text("no part of the fabric")
    done, out, _ = corrected(folder)
    assert operations(done) == [("leaf1", "replace", "/DSCP_TO_TC_MAP/ROCE/26", "3")]
    assert tables_of(out, "leaf1")["TACPLUS"]["global"]["passkey"] == "hunter2"
    assert not (out / "configs/leaf1/config_db.json").stat().st_mode & 0o077
    assert not (out / "configs/leaf2").stat().st_mode & 0o077
    assert not (out / "id_rsa").exists()


@pytest.mark.parametrize("how", ["bound", "searched", "named", "linked"])
def test_configs_outside_the_folder_are_corrected_in_the_copy(folder, tmp_path, how):
    edit_config(folder, "leaf1", WRONG)
    outside = shutil.move(folder / "configs", tmp_path / "configs")
    topology = folder / "pilot.clab.yml"
    if how == "linked":
        (folder / "configs").symlink_to(outside)
    elif how == "bound":
        edit_text(topology, "- configs/", "- ../configs/")
    else:
        data = yaml.safe_load(topology.read_text())
        for node in data["topology"]["nodes"].values():
            node.pop("binds", None)
        topology.write_text(yaml.safe_dump(data))
    if how == "named":
        edit_text(folder / "twin.yml", "format: 1", "format: 1\nconfigs: ../configs")
    before = contents(tmp_path)
    done, out, left = corrected(folder, tmp_path / "deep/er/fixed")
    assert (left, [change.device for change in done.changes]) == (set(), ["leaf1"])
    assert before.items() <= contents(tmp_path).items()
    assert all(own[0].resolve().is_relative_to(out) for own in twin.load(out).configs.values())


def test_a_job_script_is_corrected_line_by_line(folder):
    script = "export TOKEN=hunter2\nexport NCCL_IB_DISABLE=1  # trial\nexport NCCL_DEBUG=WARN\n"
    (folder / "job.sh").write_text(script)
    edit_text(folder / "twin.yml", "hosts:\n", "hosts:\n  host[1-2]: {nccl: job.sh}\n")
    done, out, left = corrected(folder)
    (change,), now = done.changes, (out / "job.sh").read_text()
    assert not left
    assert now == "export TOKEN=hunter2\nexport NCCL_IB_TC=106\nexport NCCL_DEBUG=WARN\n"
    assert jsonpatch.apply_patch(script.split("\n"), change.as_json()["patch"]) == now.split("\n")
    assert lines(change, verbose=True) == ("~ line 2  NCCL_IB_DISABLE=1 # trial -> NCCL_IB_TC=106",)


def test_a_sound_fabric_is_copied_as_it_is(folder, tmp_path):
    done = correct(folder, out := tmp_path / "out", Options(strict=True), unjudged)
    assert not done.changes
    assert contents(out) == contents(folder) | {"plan.yml": (out / "plan.yml").read_bytes()}
    assert read_plan(out / "plan.yml").changed == []


def test_a_plan_among_the_fabrics_files_is_kept(folder, tmp_path):
    (folder / "plan.yml").write_text("mine")
    edit_text(folder / "pilot.clab.yml", "kind: linux\n", "kind: linux\n      binds: [.:/lab]\n")
    done = correct(folder, out := tmp_path / "out", Options(), unjudged)
    assert (out / "plan.yml").read_text() == "mine"
    assert read_plan(out / done.plan).changed == []


def test_a_copy_is_kept_if_its_rollout_cannot_be_planned(folder, tmp_path, monkeypatch):
    def refusing(rollout, limit):
        raise twin.InputError(str(rollout.path), "it cannot be planned", "Ask.")

    monkeypatch.setattr("chaos.fix.plan.candidates", refusing)
    edit_config(folder, "leaf1", WRONG)
    done = correct(folder, out := tmp_path / "out", Options(), unjudged)
    assert (done.plan, contents(out).keys()) == ("", contents(folder).keys())
    assert done.no_plan.startswith(f"{out / 'plan.yml'}: it cannot be planned")


def test_a_file_outside_the_folder_is_neither_copied_nor_changed(folder, tmp_path):
    (job := tmp_path / "job.env").write_text("NCCL_IB_TC=26\n")
    edit_text(folder / "twin.yml", "hosts:\n", "hosts:\n  host1: {nccl: ../job.env}\n")
    _, out, left = corrected(folder, tmp_path / "deep/fixed")
    assert (left, job.read_text()) == ({"nic-tos"}, "NCCL_IB_TC=26\n")
    assert not list(out.rglob("job.env"))


def test_the_folder_is_written_whole_or_not_at_all(folder, tmp_path):
    def interrupted(topology):
        raise KeyboardInterrupt

    def overtaken(topology):
        (tmp_path / "out").mkdir()
        (tmp_path / "out/notes").write_text("mine")
        return unjudged(topology)

    with pytest.raises(KeyboardInterrupt):
        correct(folder, tmp_path / "out", Options(), interrupted)
    assert list(tmp_path.iterdir()) == [folder]
    for words in ("not empty", "already exists"):
        with pytest.raises(twin.InputError, match=words):
            correct(folder, tmp_path / "out", Options(), overtaken)
    assert contents(tmp_path / "out") == {"notes": b"mine"}
    assert len(list(tmp_path.iterdir())) == 2
    with pytest.raises(twin.InputError, match="never changed"):
        corrected(folder, folder / "fixed")
