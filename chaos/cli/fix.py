"""`twin fix`."""

from __future__ import annotations

import math
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from chaos.cli.outcome import ModeOption, PathArgument, ReportWriter, VerboseOption, finish
from chaos.cli.test import say_tests
from twin.cli.options import JsonOption, option
from twin.cli.output import say, some, wrapped
from twin.errors import InputError

if TYPE_CHECKING:
    from chaos.fix.changes import Change
    from chaos.fix.correct import Correction
    from chaos.fix.search import Step

Entry = dict[str, Any]
_COLOURS = {"+": "green", "-": "red", "~": "yellow"}


def _cable(text: str | None, flag: str) -> str | None:
    from twin.units import length_m

    if text is None:
        return None
    if not (metres := length_m(text, flag)):
        raise InputError(flag, "a cable has a length", "Write it like 5m.")
    return f"{math.ceil(metres)}m"


def _say_changes(changes: list[Change], *, verbose: bool) -> None:
    from chaos.fix.changes import lines

    alike: dict[tuple[str, ...], list[str]] = {}
    for change in changes:
        name = change.device if change.kind == "config" else change.file
        alike.setdefault(lines(change, verbose=verbose), []).append(name)
    for own_lines, names in alike.items():
        say(f"  {some(names, len(names) if verbose else 8)}")
        for line in own_lines:
            say(wrapped(line, 8, "    "), colour=_COLOURS[line[0]])


def _why(step: Step) -> str:
    return f"[{step.findings[0].rule}] {some((f.device for f in step.findings), 4)}: {step.how}"


def _say_correction(done: Correction, *, verbose: bool) -> None:
    from chaos.fix.tuning import described

    say("Changes" if done.changes else "Nothing was changed.")
    _say_changes(done.changes, verbose=verbose)
    if done.steps:
        say("\nWhy")
    for text in dict.fromkeys(map(_why, done.steps)):
        say(wrapped(f"{text}.", 6, "  "))
    if done.assumptions:
        say("\nThe changes assume that")
    for note in done.assumptions:
        say(wrapped(f"{note}.", 4, "  - "))
    if done.proposals:
        say("\nProposed and not made, because it changes who can log in. Add --logins to make it.")
    for step, changes in done.proposals:
        say(wrapped(f"{_why(step)}.", 6, "  "))
        _say_changes(changes, verbose=verbose)
        for note in step.assumptions:
            say(wrapped(f"It assumes that {note}.", 2))
    if "tuning" in done.report:
        say("\nTuning")
        for sentence in described(done.report["tuning"]):
            say(wrapped(sentence, 4, "  "))
    say()
    say_tests(done.report, verbose=verbose)


def _next(done: Correction, copy: Path, out: Path, flags: list[str]) -> str:
    verdict, test = done.report["verdict"], shlex.join(["twin", "test", str(copy), *flags])
    if verdict == "fail":
        return f"Decide what is left below, then run: {test}"
    if verdict != "pass":
        return f"See why it is unproven, and what to do: {test} -v"
    if not done.changes:
        return "Nothing. The fabric passes as it is."
    if not done.plan:
        return f"Correct the fabric itself, whose rollout cannot be planned: {done.no_plan}"
    return f"Rehearse the rollout: {shlex.join(['twin', 'rehearse', str(out / done.plan)])}"


def fix(
    path: PathArgument,
    out: Annotated[Path, option("DIR", "A new folder for the corrected copy and its plan.yml.")],
    template: Annotated[
        list[str] | None,
        option(
            "FILE|reference", "QoS for switches whose own is missing or past repair. Repeatable."
        ),
    ] = None,
    chip: Annotated[
        str | None, option("NAME", "The chip of switches whose SKU is unknown.")
    ] = None,
    host_cable: Annotated[
        str | None, option("LENGTH", "Cables to hosts that have no stated length. Default: 5m.")
    ] = None,
    uplink_cable: Annotated[
        str | None, option("LENGTH", "The same between switches. Default: 40m.")
    ] = None,
    tune: Annotated[
        bool, typer.Option("--tune", help="Also search for better ECN thresholds and alpha.")
    ] = False,
    traffic: Annotated[
        Path | None, option("SCENARIO", "With --tune: your traffic. Default: an incast.")
    ] = None,
    logins: Annotated[
        bool, typer.Option("--logins", help="Also make the proposed changes to who can log in.")
    ] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Correct warnings too, and fail on those left.")
    ] = False,
    seed: Annotated[int, typer.Option(help="The seed of the suites that judge the copy.")] = 0,
    verbose: VerboseOption = False,
    as_json: JsonOption = False,
    mode: ModeOption = "auto",
) -> None:
    """Write a corrected copy of a fabric, and run the stock chaos suites on it."""
    from chaos.cli.stock import run_stock_suites
    from chaos.fix.correct import correct
    from chaos.fix.remedies.case import Options

    def judge(topology: Path) -> Entry:
        say("Running the suites on the copy...", err=True)
        return run_stock_suites(
            topology,
            backend="sim",
            seed=seed,
            mode=mode,
            strict=strict,
            only="",
            fail_fast=False,
            writer=ReportWriter(None, None),
            progress=lambda test: say(f"{test['name']}: {test['verdict']}", err=True),
        )

    if traffic and not tune:
        raise InputError("--traffic", "it belongs to --tune", "Add --tune.")
    cables = _cable(host_cable, "--host-cable"), _cable(uplink_cable, "--uplink-cable")
    options = Options(tuple(template or ()), *cables, strict, logins, chip, tune, traffic)
    done = correct(path, out, options, judge)
    if done.no_plan:
        say(f"No plan was written: {done.no_plan}", err=True)
    flags = ["--strict"] * strict + [f"--seed={seed}"] * bool(seed)
    flags += [f"--mode={mode}"] * (mode != "auto")
    copy = out if path.is_dir() else out / path.name
    done.report["overview"]["next"] = _next(done, copy, out, flags)
    report = done.report | {
        "changes": [change.as_json() for change in done.changes],
        "proposals": [change.as_json() for _, own in done.proposals for change in own],
    }
    if not as_json:
        # The copy has the fabric's name, under which its verdict would read as the fabric's own.
        kind = "the corrected" if done.changes else "an unchanged"
        report["fabric"] = f"{out} ({kind} copy of {path})"
    finish(
        report,
        as_json=as_json,
        verbose=verbose,
        details=lambda: _say_correction(done, verbose=verbose),
    )
