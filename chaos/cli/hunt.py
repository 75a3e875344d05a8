"""`twin hunt`."""

from __future__ import annotations

import os
import shlex
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from chaos.cli.outcome import (
    ModeOption,
    PathArgument,
    RecordOption,
    ReportOption,
    ReportWriter,
    finish,
    say_checks,
)
from twin.cli.options import (
    ConfigsOption,
    JsonOption,
    ReferenceConfigsOption,
    TemplateOption,
    option,
)
from twin.cli.output import say, wrapped

if TYPE_CHECKING:
    from chaos.hunt.search import Coverage
    from chaos.scenario import Scenario
    from twin.fabric.model import Fabric

WorkersOption = Annotated[int | None, option("N", "Local processes. Default: one a core.")]
SchedulerOption = Annotated[str | None, option("ADDRESS", "Use this Dask scheduler's workers.")]


def _covered(coverage: Coverage) -> dict[str, Any]:
    return {
        "examples": coverage.examples,
        "examples_with_pauses": coverage.filled,
        "traffic": dict(coverage.traffic.most_common()),
        "faults": dict(coverage.faults.most_common()),
        "data_packet_hops": coverage.hops,
        "peak_headroom_share": round(coverage.headroom, 3),
        "longest_paused_ns": coverage.paused_ps // 1000,
    }


def _say_covered(covered: dict[str, Any]) -> None:
    say(f"\nCovered: {covered['examples']:,} examples, {covered['data_packet_hops']:,} packet hops")
    for section in ("traffic", "faults"):
        counts = ", ".join(f"{kind} {n:,}" for kind, n in covered[section].items())
        say(wrapped(counts or "none", 4, first=f"  {section.capitalize()}: "))


def _replayed_runs(fabric: Fabric, scenario: Scenario, mode: str) -> list[dict[str, Any]]:
    """The failure played again, with the timelines that a report draws."""
    import twin
    from chaos.lab import Lab

    lab = Lab(twin.open(fabric, timelines=True, mode=mode), seed=scenario.seed)
    lab.journal.keep = True
    lab.run(scenario.items)
    return lab.journal.runs


def hunt(
    path: PathArgument,
    examples: Annotated[
        int | None, option("N", "Scenarios to try. Default: 200, or all that --time allows.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Fixes which scenarios are tried.")] = 0,
    out: Annotated[
        Path | None, option("SCENARIO", "Where to keep a failure. Default: hunt-DIGEST.yml.")
    ] = None,
    time: Annotated[str | None, option("TIME", "Stop searching after this, such as 2min.")] = None,
    max_faults: Annotated[
        int, typer.Option(metavar="N", help="The most faults in one example.")
    ] = 3,
    fault: Annotated[
        list[str] | None, option("KIND", "Inject only this fault, such as link_flap. Repeatable.")
    ] = None,
    disconnect: Annotated[
        bool, typer.Option("--disconnect", help="Allow faults that cut a host off for a moment.")
    ] = False,
    hops: Annotated[int, typer.Option(metavar="N", help="Packet hops in one example.")] = 300_000,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    report: ReportOption = None,
    record: RecordOption = None,
    configs: ConfigsOption = None,
    reference_configs: ReferenceConfigsOption = False,
    template: TemplateOption = None,
    as_json: JsonOption = False,
    mode: ModeOption = "auto",
) -> None:
    """Search for a scenario that fails, shrink it, and keep it as a file and a test."""
    writer = ReportWriter(report, record)

    import twin
    from chaos import hunt as hunting
    from chaos.hunt.keep import keep, refuse_unwritable
    from chaos.scenario import dump_scenario
    from chaos.traffic.base import check_range
    from chaos.workers import Workers
    from twin.units import SECOND, time_ps

    check_range("--examples", examples, 1, 10**9)
    check_range("--max-faults", max_faults, 0, 64)
    check_range("--hops", hops, 1000, 10**10)
    seconds = None if time is None else time_ps(time, "--time") / SECOND
    budget = hunting.Budget(
        max_faults=max_faults, kinds=tuple(fault or ()) or None, disconnect=disconnect, hops=hops
    )
    fabric = twin.load(
        path, configs=configs, reference_configs=reference_configs, template=template
    )
    refuse_unwritable(out or Path("hunt-DIGEST.yml"))
    with tempfile.TemporaryDirectory() as scratch, Workers(workers, scheduler) as pool:
        # Hypothesis would leave its caches in the user's folder.
        os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", scratch)
        outcome = hunting.hunt(
            fabric,
            pool,
            examples=examples or (200 if seconds is None else 10**9),
            seed=seed,
            budget=budget,
            seconds=seconds,
            mode=mode,
            tell=lambda text: say(text, err=True),
        )
    result = {"fabric": fabric.name, "backend": "sim", "seed": seed, **outcome.journal.report()}
    result |= {"covered": _covered(outcome.coverage), "scenario": None, "test": None}
    if outcome.scenario and outcome.recording:
        out = out or Path(f"hunt-{outcome.recording.digest[:8]}.yml")
        result |= {"scenario": str(out), "test": str(keep(outcome.scenario, out))}
    if not as_json:
        say_checks(result)
        _say_covered(result["covered"])
        if outcome.scenario:
            for line in ["", *dump_scenario(outcome.scenario).split("\n")]:
                say(line)
            again = ["twin", "run", str(path), str(out), *["--mode", mode] * (mode != "auto")]
            say(f"Replay it: {shlex.join(again)}")
            say(f"Test for it: {shlex.join(['pytest', result['test'], f'--twin-topology={path}'])}")
    if writer.wanted:
        runs = _replayed_runs(fabric, outcome.scenario, mode) if outcome.scenario else []
        writer.keep(
            result, [{**result, "name": result["scenario"] or "hunt", "runs": runs}], fabric
        )
    finish(result, as_json=as_json)
