"""Trying one change at one place."""

import shutil

from tests.support import PILOT, cli, cli_json


def placed(mutant, at, scratch):
    """The folder of a fabric that has the change."""
    folder = scratch / "pilot"
    if mutant.base:
        assert cli("new", folder, *mutant.base).returncode == 0
    else:
        shutil.copytree(PILOT, folder)
    mutant.change(folder, at)
    return folder


def attempt(kind, mutant, at, scratch, *options):
    """What was wrong with `twin test`'s answer, and whether traffic showed the change."""
    status, report = cli_json("test", placed(mutant, at, scratch), *options)
    # Some harmless changes keep headroom that is sized for full frames.
    findings = [f for f in report["findings"] if f["rule"] != "small-frames"]
    own = [f for f in findings if (f["device"], f["table"]) == (at.device, mutant.table)]
    by_traffic = any(
        t["verdict"] == "fail" and t["name"] != "configuration" for t in report["tests"]
    )
    if kind == "breaks":
        right = status == 1 and any(f["severity"] == "error" for f in own)
    elif kind == "degrades":
        right = status == mutant.status and any(mutant.cost in f["message"] for f in own)
    else:
        right = status == 0 and not findings
    seen = sorted({(f["severity"], f["rule"], f["device"], f["table"]) for f in findings})
    unpassed = [t["name"] for t in report["tests"] if t["verdict"] != "pass"]
    return "" if right else f"exit {status} {unpassed}: {seen}", by_traffic
