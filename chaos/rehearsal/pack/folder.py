"""The change pack: what to type for each wave and its rollback, and proof of what was rehearsed."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from chaos.rehearsal.cost import costs
from chaos.rehearsal.hazards import hazards
from chaos.rehearsal.pack import trials
from chaos.rehearsal.pack.host_scripts import by_hand, script
from chaos.rehearsal.pack.switch_steps import SwitchSteps
from chaos.rehearsal.plan import Rollout
from chaos.report.render import environment
from twin._printable import plain
from twin.errors import InputError
from twin.fabric.switch import Switch
from twin.files.text import read_json
from twin.files.writing import replace_file, replace_folder
from twin.sonic.config_db import dump, stamp_of
from twin.sonic.ownership import with_own_stamp
from twin.sonic.release import STAMPS, release_of_stamp
from twin.sonic.switch import config_of, frr_texts

MANIFEST = "pack.json"
FORMAT = 1
_RUNBOOK = "RUNBOOK.md"
_WITHDRAWN = (
    "# WITHDRAWN: start no wave from this runbook\n\n"
    "A later `twin rehearse` was given this folder, and was refused or stopped before it could "
    "replace it. What follows is of the earlier plan. It is kept so that a change that has begun "
    "can be checked and rolled back.\n\n"
)


def _block(lines: Sequence[str]) -> str:
    """An indented code block, which stops at the first command that fails."""
    return " &&\n".join(f"    {plain(' '.join(line.splitlines()))}" for line in lines)


def _host(rollout: Rollout, name: str) -> tuple[dict[str, str], dict[str, Any]]:
    files: dict[str, str] = {}
    typed: dict[str, list[str]] = {"forward": [], "reverse": []}
    for nics in zip(*(f.hosts[name].nics for f in (rollout.current, rollout.target)), strict=True):
        for way, (old, new) in (("forward", nics), ("reverse", nics[::-1])):
            file = f"{way}{f'.{_slug(old.port)}' * (old.name != name)}.sh"
            files[file] = script(*nics, back=way == "reverse")
            typed[way] += [f"sudo sh {file} {shlex.quote(port)}" for port in old.ports]
            if left := by_hand(old, new):
                typed[way][-1] += f"  # then, by hand, {left}"
    # The NICs share /etc/nccl.conf, so only the first script saved the host's own lines.
    typed["reverse"].reverse()
    return files, typed


def _switch(steps: SwitchSteps) -> tuple[dict[str, str], dict[str, Any]]:
    ways = {"forward": steps.forward(), "reverse": steps.reverse()}
    return dict(steps.files()), {
        way: [(title, _block(lines)) for title, lines in stages if lines]
        for way, stages in ways.items()
    }


def _wave(
    rollout: Rollout, index: int, entry: Mapping[str, Any]
) -> tuple[dict[str, str], dict[str, Any]]:
    """A wave's files, and what the runbook says of it."""
    wave, files, devices = rollout.waves[index], dict[str, str](), []
    for step in entry["steps"] if entry["verdict"] != "fail" else ():
        name = step["device"]
        folder = f"{index + 1:02}-{_slug(wave.name)}/{_slug(name)}"
        if name in rollout.current.hosts:
            own, typed = _host(rollout, name)
        else:
            own, typed = _switch(SwitchSteps(rollout, name, wave.drain))
            typed = {**typed, "cost": costs(rollout, name)}
        files |= {f"{folder}/{file}": text for file, text in own.items()}
        devices.append({**step, **typed, "folder": folder})
    return files, {
        "criteria": wave.criteria,
        "devices": devices,
        "hazards": hazards(rollout, wave),
        "hosts": rollout.hosts_under(wave.nodes),
        "verify": trials.after_wave(rollout, index),
    }


def _expected(switch: Switch, current: Switch) -> Iterator[tuple[str, str]]:
    """The files for --against, which must not be migrated a second time."""
    tables = with_own_stamp(config_of(switch).tables, current)
    if (release_of_stamp(stamp_of(tables)) or "") <= "202211":
        tables = {**tables, "VERSIONS": {"DATABASE": {"VERSION": STAMPS["202211"]}}}
    yield "config_db.json", dump(tables)
    yield from frr_texts(switch).items()


def _slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", text).strip("-.")[:63] or "unnamed"


def _hashes(rollout: Rollout) -> dict[str, str]:
    """The SHA-256 of every file that was read, by its path relative to the plan."""
    paths = [rollout.path, *rollout.current.files, *rollout.target.files]
    return {
        os.path.relpath(path, rollout.path.parent): _digest(path.read_bytes()) for path in paths
    }


class Pack:
    def __init__(self, folder: Path, rollout: Rollout) -> None:
        """Made before the rehearsal, so that the hashes are of the files as they were read."""
        if (
            folder.exists()
            and not (folder / MANIFEST).exists()
            and (folder.is_file() or any(folder.iterdir()))
        ):
            raise InputError(
                f"--pack {folder}",
                "it is not empty, and is not a change pack",
                "Pick another name.",
            )
        if folder.is_dir() and (user_files := _user_files(folder)):
            raise InputError(
                f"--pack {folder}",
                f"{user_files[0]} was added or edited there",
                "Move it, or pick another name.",
            )
        for name in rollout.current.switches:
            SwitchSteps(rollout, name, False).check_secrets()
        self._folder, self._rollout, self._hashes = folder, rollout, _hashes(rollout)
        self._made: dict[tuple[int, str], tuple[dict[str, str], dict[str, Any]]] = {}
        self._leaf_pair = trials.leaf_pair(rollout)
        self._configs = {
            f"configs/{side}/{name}/{file}": text
            for side, fabric in (("current", rollout.current), ("target", rollout.target))
            for name, switch in fabric.switches.items()
            for file, text in _expected(switch, rollout.current.switches[name])
        }

    def write(self, result: Mapping[str, Any]) -> None:
        """Replace the pack with one for the waves rehearsed so far. A no-go wave gets no files."""
        rollout, files, waves = self._rollout, dict[str, str](), []
        for index, entry in enumerate(result["waves"]):
            if (key := (index, entry["verdict"])) not in self._made:
                self._made[key] = _wave(rollout, index, entry)
            own, instructions = self._made[key]
            files |= own
            waves.append({**entry, **instructions})
        files |= self._configs
        templates = environment()
        files[_RUNBOOK] = templates.get_template("runbook.md.j2").render(
            result=result,
            waves=waves,
            left=[wave.name for wave in rollout.waves[len(waves) :]],
            hashes=self._hashes,
        )
        if pair := self._leaf_pair:
            files["LEAF-PAIR.md"] = templates.get_template("leaf_pair.md.j2").render(**pair)
        files["SHA256SUMS"] = "".join(
            f"{digest}  {name}\n" for name, digest in self._hashes.items()
        )
        manifest = {
            "format": FORMAT,
            "verdict": result["verdict"],
            "waves": [{key: wave[key] for key in ("name", "verdict", "nodes")} for wave in waves],
            "files": {name: _digest(text.encode()) for name, text in files.items()},
        }
        replace_folder(self._folder, files | {MANIFEST: json.dumps(manifest, indent=2) + "\n"})


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    data = read_json(path)
    shaped = (
        isinstance(data, dict)
        and isinstance(data.get("waves"), list)
        and isinstance(data.get("files"), dict)
    )
    if not shaped or data.get("format") != FORMAT:
        raise InputError(
            str(path), "it is not a pack that this release knows", "Make the pack again."
        )
    return dict(data)


def withdraw(folder: Path) -> None:
    """Mark an earlier pack as no longer a go. Every file stays, and so does each note in one."""
    if not (folder / MANIFEST).is_file():
        return
    manifest, runbook = read_manifest(folder), folder / _RUNBOOK
    old = runbook.read_bytes() if runbook.is_file() else b""
    new = re.sub(rb"(: )\*\*(pass|go)\*\*", rb"\1**withdrawn** (it was \2)", old)
    if new != old:
        replace_file(runbook, new := _WITHDRAWN.encode() + new)
        if manifest["files"].get(_RUNBOOK) == _digest(old):
            manifest["files"][_RUNBOOK] = _digest(new)
    for entry in (manifest, *manifest["waves"]):
        if isinstance(entry, dict) and entry.get("verdict") == "pass":
            entry |= {"verdict": "unproven", "withdrawn": True}
    replace_file(folder / MANIFEST, json.dumps(manifest, indent=2) + "\n")


def _user_files(folder: Path) -> Sequence[str]:
    """Files in an earlier pack that replacing it would lose."""
    known = read_manifest(folder)["files"] if (folder / MANIFEST).exists() else {}
    found = {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}
    return [
        name
        for name, path in found.items()
        if name != MANIFEST and known.get(name) != _digest(path.read_bytes())
    ]
