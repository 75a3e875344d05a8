"""`twin sweep`."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from chaos.cli.hunt import SchedulerOption, WorkersOption
from chaos.cli.outcome import FORMAT, ModeOption, PathArgument
from twin.cli.options import (
    ConfigsOption,
    JsonOption,
    ReferenceConfigsOption,
    TemplateOption,
    option,
)
from twin.cli.output import say, wrapped
from twin.errors import InputError

if TYPE_CHECKING:
    from chaos.sweep import Point

_COLUMNS = {
    "verdict": "verdict",
    "roce_drops": "RoCE drops",
    "pause_frames": "pauses",
    "ecn_marks": "marks",
    "goodput_gbps": "goodput Gb/s",
    "unfinished": "unfinished",
}


def _grid(vary: list[str]) -> dict[str, list[str]]:
    grid: dict[str, list[str]] = {}
    for entry in vary:
        name, equals, values = (part.strip() for part in entry.partition("="))
        if not equals or name in grid:
            problem = f"{name} is given twice" if equals else f"{entry!r} has no values"
            raise InputError("--vary", problem, "Write it like --vary alpha=1/16,1/8.")
        grid[name] = [value.strip() for value in values.split(",")]
    return grid


def _row(point: Point) -> dict[str, Any]:
    report = point.journal.report()
    if point.refusal:
        counts = dict.fromkeys(_COLUMNS) | {"verdict": report["verdict"]}
        return {"values": point.values, **counts, "checks": report["checks"], "warnings": []}
    counts = {name: report["evidence"][name] for name in _COLUMNS if name in report["evidence"]}
    return {
        "values": point.values,
        "verdict": report["verdict"],
        **counts,
        "goodput_gbps": round(point.goodput_mbps / 1000, 2),
        "unfinished": point.unfinished,
        "checks": report["checks"],
        "warnings": report["warnings"],
    }


def _say_table(rows: list[dict[str, Any]]) -> None:
    lines = [[*rows[0]["values"], *_COLUMNS.values()]]
    for row in rows:
        cells = ("-" if row[name] is None else str(row[name]) for name in _COLUMNS)
        lines.append([*row["values"].values(), *cells])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say("  ".join(map(str.rjust, line, widths)))


def sweep(
    path: PathArgument,
    vary: Annotated[
        list[str],
        option(
            "SETTING=A,B",
            "ecn_min, ecn_max, ecn_probability, alpha, headroom or shared_headroom. Repeatable.",
        ),
    ],
    scenario: Annotated[
        Path | None, typer.Argument(metavar="[SCENARIO]", help="Default: an incast.")
    ] = None,
    pfc_only: Annotated[
        bool, typer.Option("--pfc-only", help="Turn DCQCN off for the traffic.")
    ] = False,
    seed: Annotated[int | None, option("N", "Overrides the scenario's seed.")] = None,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    configs: ConfigsOption = None,
    reference_configs: ReferenceConfigsOption = False,
    template: TemplateOption = None,
    as_json: JsonOption = False,
    mode: ModeOption = "auto",
) -> None:
    """Play one scenario at each combination of settings: drops, pauses and goodput."""
    import twin
    from chaos import sweep as sweeping
    from chaos.scenario import read_scenario
    from chaos.traffic import Traffic
    from chaos.workers import Workers

    grid, fabric = (
        _grid(vary),
        twin.load(path, configs=configs, reference_configs=reference_configs, template=template),
    )
    plan = read_scenario(scenario, fabric) if scenario else sweeping.usual_scenario(fabric)
    items = (
        replace(item, dcqcn=False) if pfc_only and isinstance(item, Traffic) else item
        for item in plan.items
    )
    plan = replace(plan, items=tuple(items), seed=plan.seed if seed is None else seed)
    points = []
    with Workers(workers, scheduler) as pool:
        for point in sweeping.sweep(fabric, plan, grid, pool, mode):
            points.append(point)
            values = ", ".join(map("=".join, point.values.items()))
            say(f"{'Could not play' if point.refusal else 'Played'} {values}", err=True)
    refusals = [point.refusal for point in points if point.refusal]
    if len(refusals) == len(points):
        raise refusals[0]
    rows = [_row(point) for point in points]
    assumptions = list(dict.fromkeys(text for p in points for text in p.journal.assumptions))
    if as_json:
        report = {"fabric": fabric.name, "backend": "sim", "seed": plan.seed}
        report |= {"assumptions": assumptions, "points": rows}
        typer.echo(json.dumps({"format": FORMAT, **report}, indent=2))
        return
    _say_table(rows)
    for refusal in dict.fromkeys(map(str, refusals)):
        say()
        say(wrapped(refusal, 4, first="Not played: "))
    played = (row for row, point in zip(rows, points, strict=True) if not point.refusal)
    checks = (check for row in played if row["verdict"] == "unproven" for check in row["checks"])
    if why := next((check for check in checks if check["verdict"] == "unproven"), None):
        say()
        say(wrapped(f"{why['summary']}.", 4, first="Unproven: "))
    say(f"\nAll modelled, in sim, with seed {plan.seed}.")
    say(wrapped("; ".join(assumptions), 4, first="  Assumed: ") + ".")
