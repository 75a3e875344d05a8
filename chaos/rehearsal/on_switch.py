"""Checks this switch against the rehearsal, and prepares a change from its own files.

Run it with sudo, in the folder that the change pack has for this switch. It needs only Python 3.7.

  check before|after|either   Compare the running configuration with states.json.
  save                        Keep the switch's own configuration in saved/, for a rollback.
  merge                       Write next.json: the saved configuration, with the change made to it.
  patch FILE                  Write next.json: the running configuration, with this patch applied.
  edit-frr                    Make the change to FRR's files.
  restore-frr                 Put the saved FRR files back.
"""

from __future__ import annotations

import difflib
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = Any
SAVED = Path("saved")
_FRR = Path(os.environ.get("FRR_FOLDER", "/etc/sonic/frr"))
_PLACEHOLDER = r"(?<![^\s|])removed(?:-[0-9]+)?(?![^\s|])"
# SONiC's own commands spell these out.
_DEFAULTS = {("BGP_NEIGHBOR", "admin_status"): "up", ("PFC_WD", "pfc_stat_history"): "disable"}
_NO_SETTING = re.compile(r"end$|frr version |Building configuration|Current configuration")


def _output(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def _text(value: Json) -> str:
    items = value if isinstance(value, list) else str(value).split(",")
    return ",".join(str(item).strip() for item in items)


def _value(table: str, row: Json, field: str) -> str:
    if (table, field) == ("VERSIONS", "VERSION"):
        # Later builds of one release raise the stamp's last number.
        return _text(row.get(field, "")).rpartition("_")[0]
    return _text(row.get(field, _DEFAULTS.get((table, field), "")))


def _odd_fields(states: Json, table: str, wanted: Json, found: Json) -> Iterator[str]:
    for field in sorted({*wanted, *found} - {"NULL"}):
        want, have = _value(table, wanted, field), _value(table, found, field)
        hidden = re.match(_PLACEHOLDER, want) or (
            field not in wanted and re.search(states["secret_field"], field, re.I)
        )
        same = want in (have, re.sub(states["secret_in_url"], "", have))
        if not (same or hidden or [table, field] in states["own_fields"]):
            yield field


def _odd_rows(states: Json, side: str, running: Json) -> Iterator[str]:
    """The places that differ. It names no value, since any may be a secret."""
    for table in sorted(filter(str.isupper, {*states[side], *running})):
        wanted, found = states[side].get(table, {}), running.get(table, {})
        secret = re.fullmatch(states["secret_table"], table)
        unknown = (secret or table == "VERSIONS") and table not in {
            *states["before"],
            *states["after"],
        }
        if unknown or any(re.search(_PLACEHOLDER, key) for key in wanted):
            continue
        for key in sorted({*wanted, *found}):
            place = table if secret else f"{table}|{key}"
            if key in wanted and key in found:
                yield from (
                    f"{place} {f}" for f in _odd_fields(states, table, wanted[key], found[key])
                )
            else:
                yield place


def settings(text: str) -> list[tuple[int, str]]:
    """The commands of an FRR file, each with the index of its line."""
    lines = [" ".join(line.split()) for line in text.split("\n")]
    # `twin import` blanks every comment, and turns some commands with secrets into comments.
    comments = (line for line in lines if line[:1] in "!#" and line.strip("!#-= "))
    if all(re.search(_PLACEHOLDER, line) for line in comments):
        lines = [re.sub(r"^! (?=\S+ )", "", line) if "removed" in line else line for line in lines]
    found = [(n, line) for n, line in enumerate(lines) if line and line[0] not in "!#"]
    return [(n, line) for n, line in found if not _NO_SETTING.match(line)]


def is_like(wanted: str, found: str) -> bool:
    ours, theirs = settings(wanted), settings(found)
    patterns = (".+".join(map(re.escape, re.split(_PLACEHOLDER, line))) for _, line in ours)
    return len(ours) == len(theirs) and all(
        re.fullmatch(pattern, theirs[n][1]) for n, pattern in enumerate(patterns)
    )


def _read(path: Path) -> str:
    return path.read_text() if path.is_file() else ""


def _odd_files(states: Json, side: str) -> Iterator[str]:
    files = states["frr"]
    for name, text in files[side].items():
        if is_like(text, _read(_FRR / name)):
            continue
        # A file that the step leaves alone may have been saved from vtysh.
        kept = name == "frr.conf" and files["before"] == files["after"]
        if not (kept and is_like(text, _output("vtysh", "-c", "show running-config"))):
            yield str(_FRR / name)


def _differences(states: Json, side: str, running: Json) -> set[str]:
    return {*_odd_rows(states, side, running), *_odd_files(states, side)}


def _running() -> Json:
    return json.loads(_output("sonic-cfggen", "-d", "--print-data"))


def _check(states: Json, side: str, *, drained: bool) -> Json:
    """Return the running configuration, or exit if it is not the one that was rehearsed."""
    running = _running()
    sides = ("before", "after") if side == "either" else (side,)
    odd = set.intersection(*(_differences(states, each, running) for each in sides))
    if drained:
        odd -= {f"BGP_NEIGHBOR|{key} admin_status" for key in states["drained"]}
    if odd:
        sys.exit("\n  ".join(["STOP. This switch differs from the rehearsal in:", *sorted(odd)]))
    print("This switch is as it was rehearsed.")
    return running


def _write(path: Path, tables: Json) -> None:
    path.touch(mode=0o600)
    path.write_text(json.dumps(tables, indent=4) + "\n")


def _save(states: Json) -> None:
    running = _check(states, "before", drained=True)
    SAVED.mkdir(mode=0o700, exist_ok=True)
    _write(SAVED / "config_db.json", running)
    for name in {*states["frr"]["before"], *states["frr"]["after"]}:
        if (_FRR / name).is_file():
            shutil.copyfile(_FRR / name, SAVED / name)


def _merged(before: Json, after: Json, own: Json) -> Json:
    """`own`, changed only where the other two differ."""
    result = {key: value for key, value in own.items() if key in after or key not in before}
    for key, value in after.items():
        if isinstance(value, dict) and key in own:
            result[key] = _merged(before.get(key, {}), value, own[key])
        elif value != before.get(key):
            result[key] = value
    return result


def _patched(tables: Json, patch: Json) -> Json:
    """A pack's patches only add, replace and remove tables, rows and fields."""
    for operation in patch:
        parts = operation["path"].split("/")[1:]
        *parents, last = (part.replace("~1", "/").replace("~0", "~") for part in parts)
        at = tables
        for key in parents:
            at = at.get(key) if at is not None else None
        if at is None or (operation["op"] != "add" and last not in at):
            sys.exit(f"STOP. The patch does not apply, as this switch has no {operation['path']}.")
        if operation["op"] == "remove":
            del at[last]
        else:
            at[last] = operation["value"]
    return tables


def edits(before: str, after: str) -> list[tuple[int, int, list[str]]]:
    """Each run of `settings(before)` that changes, and the lines that take its place."""
    old, new = (
        [re.sub(_PLACEHOLDER, "removed", line) for _, line in settings(text)]
        for text in (before, after)
    )
    every = after.split("\n")
    lines = [every[n] for n, _ in settings(after)]
    found = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return [(a, b, lines[c:d]) for verb, a, b, c, d in found if verb != "equal"]


def _edit_frr(states: Json) -> None:
    before, after = states["frr"]["before"], states["frr"]["after"]
    for name in before.keys() - after.keys() if after else ():
        (_FRR / name).write_text("")
    for name, text in after.items():
        own = (SAVED / name).read_text() if name in before else ""
        lines, places = own.split("\n"), [n for n, _ in settings(own)]
        for first, end, new in reversed(edits(before.get(name, ""), text)):
            at = places[first] if first < end else places[first - 1] + 1 if first else 0
            lines[at : places[end - 1] + 1 if first < end else at] = new
        (_FRR / name).write_text("\n".join(lines))


def _restore_frr(states: Json) -> None:
    for name in {*states["frr"]["before"], *states["frr"]["after"]}:
        if (SAVED / name).is_file():
            shutil.copyfile(SAVED / name, _FRR / name)
        elif (_FRR / name).is_file():
            (_FRR / name).unlink()


def main(words: list[str]) -> None:
    states = json.loads(Path("states.json").read_text())
    if words in (["check", "before"], ["check", "after"], ["check", "either"]):
        _check(states, words[1], drained=words[1] == "either")
    elif words == ["save"]:
        _save(states)
    elif len(words) == 2 and words[0] == "patch":
        # A stale file must not be there for the next command, if this one stops.
        if Path("next.json").exists():
            Path("next.json").unlink()
        _write(Path("next.json"), _patched(_running(), json.loads(Path(words[1]).read_text())))
    elif words not in (["merge"], ["edit-frr"], ["restore-frr"]):
        sys.exit(__doc__)
    elif not (SAVED / "config_db.json").is_file():
        sys.exit("STOP. Nothing was saved in this folder. A change begins with `step.py save`.")
    elif words == ["merge"]:
        own = json.loads((SAVED / "config_db.json").read_text())
        _write(Path("next.json"), _merged(states["before"], states["after"], own))
    else:
        (_edit_frr if words == ["edit-frr"] else _restore_frr)(states)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"STOP. {error}\nRun this with sudo on the switch, in the folder that holds it.")
