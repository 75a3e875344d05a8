"""`twin run`."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

from chaos.cli.outcome import (
    BackendOption,
    ModeOption,
    PathArgument,
    RecordOption,
    ReportOption,
    ReportWriter,
    StrictOption,
    finish,
    say_checks,
)
from twin.cli.options import (
    ConfigsOption,
    HostsOption,
    JsonOption,
    ReferenceConfigsOption,
    SwitchesOption,
    TemplateOption,
)
from twin.cli.output import say


def _say_jobs(observed: dict[str, Any]) -> None:
    from twin.units import show_bytes, show_time

    def shown(ns: float | None) -> str:
        return "none" if ns is None else show_time(int(1000 * ns))

    for job in observed["jobs"]:
        steps = job["step_ns"]
        say(
            f"\n{job['name']} on {job['ranks']} ranks: {len(steps)} of {job['steps']} steps, "
            f"mean step time {shown(sum(steps) / len(steps) if steps else None)}, "
            f"goodput {job['goodput']:.0%}, link utilisation {job['utilisation']:.0%}"
        )
        if job["error"]:
            say(f"  ended by a QP error from {job['error']}; {shown(job['lost_ns'])} of work lost")
        for c in job["collectives"][:8]:
            say(
                f"  {c['count']} x {c['kind']} of {show_bytes(c['bytes'])}: {shown(c['time_ns'])}, "
                f"algbw {c['algbw']:.2f} GB/s, busbw {c['busbw']:.2f} GB/s"
            )
    for service in observed["services"]:
        say(
            f"\n{service['name']}: {service['answered']} of {service['requests']} requests answered"
        )
        for name in ("first_token", "per_token"):
            times = (f"{key[:3]} {shown(value)}" for key, value in service[name].items())
            say(f"  {name.replace('_', ' ')}: {', '.join(times)}")


def _say_drops_and_pauses(observed: dict[str, Any]) -> None:
    from twin.units import show_time

    for title, rows in (("Drops", observed["drops"]), ("Pauses", observed["pauses"])):
        if rows:
            say(f"\n{title}" + f" (the largest 8 of {len(rows)}; --json has all)" * (len(rows) > 8))
        for row in rows[:8]:
            if title == "Pauses":
                say(f"  {row['frames']:,} from {' < '.join(row['chain'])}: {row['why']}")
                continue
            times = " to ".join(show_time(1000 * row[name]) for name in ("first_ns", "last_ns"))
            cause = f", attributed to {row['fault']}" * bool(row["fault"])
            say(
                f"  {row['packets']:,} at {row['device']}:{row['port']}: "
                f"{row['reason']}, {times}{cause}"
            )
            say(f"      first: {row['kind']} from {row['sample']}")


def run(
    path: PathArgument,
    scenario: Annotated[Path, typer.Argument(metavar="SCENARIO", help="A scenario file.")],
    backend: BackendOption = "sim",
    switches: SwitchesOption = None,
    hosts: HostsOption = None,
    seed: Annotated[int | None, typer.Option(help="Overrides the scenario's seed.")] = None,
    report: ReportOption = None,
    record: RecordOption = None,
    strict: StrictOption = False,
    configs: ConfigsOption = None,
    reference_configs: ReferenceConfigsOption = False,
    template: TemplateOption = None,
    as_json: JsonOption = False,
    mode: ModeOption = "auto",
) -> None:
    """Play one scenario, and judge it by its checks."""
    writer = ReportWriter(report, record)

    import twin
    from chaos.journal import show_evidence
    from chaos.lab import Lab
    from chaos.scenario import read_scenario
    from chaos.snapshot import observed
    from twin._garbage import never_collected
    from twin.audit.coverage import coverage
    from twin.routing.routes import routes

    with never_collected():
        fabric = twin.load(
            path, configs=configs, reference_configs=reference_configs, template=template
        )
        plan = read_scenario(scenario, fabric)
        routes(fabric)
    seed = plan.seed if seed is None else seed
    opened = twin.open(
        fabric, backend, timelines=writer.wanted, switches=switches, hosts=hosts, mode=mode
    )
    with closing(opened):
        lab = Lab(opened, seed=seed)
        lab.journal.keep = writer.wanted
        try:
            played = lab.run(plan.items, until=plan.until)
            lab.journal.results += played.judge(*plan.checks)
        except twin.InputError as error:
            raise error.within(str(scenario)) from None
    if strict:
        lab.journal.fail_on_warnings()
    seen = observed(played.recording)

    def details() -> None:
        say_checks(result)
        _say_jobs(seen)
        _say_drops_and_pauses(seen)
        say(f"\nEvidence: {show_evidence(lab.journal.evidence)}.")

    result = {"fabric": fabric.name, "backend": backend, "seed": seed, **lab.journal.report()}
    result["settings"] = coverage(fabric)._asdict()
    writer.keep(result, [{**result, "name": scenario.name, "runs": lab.journal.runs}], fabric)
    finish(result | seen, as_json=as_json, details=details)
