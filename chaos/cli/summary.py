"""The opening of a report: the main cause, what the fabric is, and the command to type next."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Iterator
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path
from typing import Any

from chaos.checks.base import count
from twin.audit import overview
from twin.audit.coverage import open_gaps
from twin.cli.output import say, some, wrapped
from twin.fabric.finding import CoverageGap
from twin.fabric.model import Fabric

Entry = dict[str, Any]
_IN_DOUBT = " What is not understood could change that."
_INPUT_OPTIONS = ("--configs", "--template")
_INPUT_FLAGS = ("--reference-configs", "--strict")


def _features(found: list[CoverageGap]) -> list[str]:
    """One line for each feature. If several devices have it, the line gives its short name."""
    alike: dict[str, list[CoverageGap]] = {}
    for gap in found:
        alike.setdefault(gap.feature, []).append(gap)
    return [
        own[0].reason
        if own[0].reason and len(own) == 1
        else f"{feature}, on {some((gap.device for gap in own), 4)}"
        for feature, own in alike.items()
    ]


def described(fabric: Fabric) -> Entry:
    """The `overview` of a JSON report."""
    found = open_gaps(fabric)
    return {
        "configs": {name: [str(path) for path in own] for name, own in fabric.configs.items()},
        "templates": list(fabric.templates),
        "cabling": asdict(overview.cabling(fabric)),
        "sessions": asdict(overview.sessions(fabric)),
        "reach": asdict(overview.reach(fabric))
        | {"certain": not any(gap.invalidates for gap in found)},
        "not_understood": _features(found),
    }


def _checks(report: Entry) -> list[Entry]:
    parts = (*report.get("tests", ()), *report.get("waves", ()), report)
    return [check for part in parts for check in part.get("checks", ()) if not check["warning"]]


def main_cause(report: Entry) -> str:
    """One sentence that says why the verdict is not a pass."""
    errors = [finding for finding in report["findings"] if finding["severity"] == "error"]
    if report["verdict"] == "fail" and errors:
        first = min(errors, key=lambda finding: finding["rule"] != "no-qos")
        alike = (f["device"] for f in errors if f["message"] == first["message"])
        whole = first["message"].startswith("No switch")
        return first["message"] if whole else f"{some(alike, 3)}: {first['message']}"
    summaries = (c["summary"] for c in _checks(report) if c["verdict"] == report["verdict"])
    found = next(summaries, "") if report["verdict"] != "pass" else ""
    return found and found.partition(". As modelled")[0].rstrip(".") + "."


def _listed(parts: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def _configs(files: dict[str, list[str]]) -> str:
    patterns: dict[str, list[str]] = {}
    for name, own in files.items():
        paths = [min(Path(os.path.relpath(p)), Path(p), key=lambda p: len(str(p))) for p in own]
        shown = (
            p.name if n and p.parent == paths[0].parent else str(p) for n, p in enumerate(paths)
        )
        patterns.setdefault(_listed([text.replace(name, "NAME") for text in shown]), []).append(
            name
        )
    parts = [
        f"{pattern.replace('NAME', names[0]) if len(names) == 1 else pattern} for {some(names, 4)}"
        for pattern, names in patterns.items()
        if pattern
    ]
    return f"Read {some(parts, 4, '; ')}." if parts else "None were read."


def _templates(names: list[str]) -> str:
    return f"This result is about {_listed(names)}, and not about the switches' own QoS."


def _cabling(seen: Entry) -> str:
    switches = f"{seen['switches']:,} switch{'es' * (seen['switches'] != 1)}"
    down = f"{seen['down']:,} of the links cannot come up." if seen["down"] else "All come up."
    return (
        f"{switches} with {count(seen['between_switches'], 'cable')} between them, and "
        f"{count(seen['hosts'], 'host')} on {count(seen['to_hosts'], 'cable')}. "
        + down
        * bool(seen["between_switches"] + seen["to_hosts"])
    )


def _sessions(seen: Entry) -> Iterator[str]:
    kinds = {"ipv4": "IPv4", "ipv6": "IPv6", "unnumbered": "unnumbered"}
    up = [f"{seen[key]:,} {name}" for key, name in kinds.items() if seen[key]]
    one = sum(seen[key] for key in kinds) <= 1
    yield f"{_listed(up) or 'No'} {'session comes' if one else 'sessions come'} up."
    if seen["down"]:
        yield f"{seen['down']:,} cannot."
    if seen["multihop"]:
        yield f"Both ends agree on {count(seen['multihop'], 'session')} over several hops."
    if seen["outside"]:
        yield f"For {count(seen['outside'], 'neighbour')}, no switch here is the other end."
    if seen["uncabled"]:
        yield f"For {count(seen['uncabled'], 'unnumbered neighbour')}, the cable is not known."
    if not seen["carry_ipv4"] and any(seen.values()):
        yield "No neighbour is set to carry IPv4 routes."


def _reach(seen: Entry) -> str:
    if seen["unjoined"]:
        return "No known cables join {} to {}.".format(*seen["unjoined"])
    if not seen["pairs"]:
        return "There are no two hosts to send RoCE between."
    if seen["reached"] == seen["pairs"]:
        return "Every host has a route to every other that it is meant to reach."
    text = (
        f"Of {seen['pairs']:,} pairs of a sender and a receiver, {seen['reached']:,} have a route."
    )
    return text + (" {} cannot reach {}.".format(*seen["example"]) if seen["example"] else "")


def next_command(command: str, path: Path, report: Entry) -> str:
    """What to do after `twin check` or `twin test`."""
    given = (word for pair in pairwise(sys.argv) if pair[0] in _INPUT_OPTIONS for word in pair)
    target = shlex.join([str(path), *given, *(w for w in sys.argv if w in _INPUT_FLAGS)])
    rules = {finding["rule"] for finding in report["findings"] if finding["severity"] == "error"}
    if not any(report["overview"]["configs"].values()) and report["verdict"] != "pass":
        return f"Name the folder that holds the configs: twin {command} {target} --configs DIR"
    if "no-qos" in rules and target == shlex.quote(str(path)) and path.suffix != ".json":
        home = (path if path.is_dir() else path.parent).resolve()
        out = shlex.quote(os.path.relpath(f"{home}-fixed"))
        return f"Add QoS in a copy: twin fix {target} --out {out}"
    if "no-qos" in rules and "--template" not in sys.argv:
        return f"Try it with the reference QoS: twin test {target} --template reference"
    if report["verdict"] == "fail":
        wrong = "errors" if rules or "--strict" not in sys.argv else "warnings"
        return f"Correct the {wrong} below, then run: twin {command} {target}"
    if report["verdict"] != "pass":
        return f"See why it is unproven, and what to do: twin {command} {target} -v"
    if report.get("not_run"):
        return f"Run the other tests too: twin test {target}"
    if command == "check":
        return f"Send traffic through it: twin test {target}"
    return f"Search for rarer failures: twin hunt {target}"


def say_overview(seen: Entry) -> None:
    lines = {
        "Configs": _configs(seen["configs"]),
        **({"QoS": _templates(seen["templates"])} if seen.get("templates") else {}),
        "Cabling": _cabling(seen["cabling"]),
        "BGP": " ".join(_sessions(seen["sessions"])),
        "Hosts": _reach(seen["reach"])
        + _IN_DOUBT * bool(seen["reach"]["pairs"] and not seen["reach"]["certain"]),
        "Not understood": some(seen["not_understood"], 6, "; ")
        or "Nothing that RoCE or a login needs",
    }
    if not seen["configs"]:
        # These would describe the configs that were supplied.
        del lines["BGP"], lines["Hosts"], lines["Not understood"]
    for title, text in lines.items():
        say(wrapped(text[0].upper() + text[1:].rstrip(". ") + ".", 18, f"  {title + ':':<16}"))
    say(f"  {'Next:':<16}{seen['next']}")
