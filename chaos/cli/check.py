"""`twin check`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from chaos.cli.outcome import StrictOption, VerboseOption, finish, say_checks, with_overview
from twin.cli.options import ConfigsOption, JsonOption, ReferenceConfigsOption, TemplateOption
from twin.errors import InputError

if TYPE_CHECKING:
    from chaos.verdict import Result
    from twin.fabric.model import Fabric


def _one_switch(fabric: Fabric, *, intent_given: bool) -> list[Result]:
    """The audit of one switch's files, which may not hold everything that a verdict needs."""
    from dataclasses import replace

    from chaos.checks.audited import audited, result_of
    from chaos.verdict import Result, Verdict
    from twin.audit import SWITCH_FAMILIES
    from twin.fabric.finding import Finding
    from twin.fabric.model import Intent
    from twin.inputs.loader import unknown_headroom
    from twin.sonic.switch import config_of

    (switch,) = fabric.switches.values()
    first, *others = audited(fabric, SWITCH_FAMILIES)
    if not fabric.links:
        summary = "these files do not say which ports have PFC: add the QoS file"
        return [first, Result("class", Verdict.UNPROVEN, summary)]
    unknown = {f"{end.port}|{group}" for end, group in unknown_headroom(fabric)}
    if not config_of(switch).tables.get("BUFFER_POOL"):
        unknown = {f.key for f in first.findings if f.rule == "no-headroom"}
    if unknown:
        kept = [f for f in first.findings if f.rule != "no-headroom" or f.key not in unknown]
        first = (
            result_of(kept)
            if first.verdict is Verdict.FAIL
            else replace(first, findings=tuple(kept))
        )
        summary = "headroom is not in these files: add the buffers file, and give --pg-lookup"
        others.append(Result("headroom", Verdict.UNPROVEN, summary))
    for row in (s for s in switch.interfaces.skipped if s.understood):
        if any(switch.ports[p].admin_up and not switch.interfaces.routed_on(p) for p in row.ports):
            summary = (
                f"{row.source} leaves a port that is up without a routed interface: check the "
                "topology to see whether RoCE needs it"
            )
            others.append(Result("interfaces", Verdict.UNPROVEN, summary))
            break
    if fabric.intent.dscp != Intent.dscp and not intent_given:
        dscp, bound = fabric.intent.dscp, fabric.port(fabric.links[0].a).dscp_to_tc
        message = (
            f"DSCP {Intent.dscp}, the usual one for RoCE, is lossy here; DSCP {dscp} is lossless."
        )
        fix = (
            f"If hosts send DSCP {dscp}, say so with --dscp {dscp}. If not, map theirs to "
            f"class {bound(dscp)}."
        )
        finding = Finding(
            "class-map", "warning", switch.name, bound.table, bound.name, message, fix
        )
        summary = f"the verdict depends on which DSCP the hosts send; {dscp} was tried"
        others.append(Result("intent", Verdict.UNPROVEN, summary, (finding,)))
    return [first, *others]


def _live(fabric: Fabric, backend: str) -> list[Result]:
    """The audit of what a live lab is running, and the rows that a reboot would change."""
    from contextlib import closing
    from dataclasses import replace

    import twin
    from chaos.checks.audited import audited, result_of
    from twin.audit import waived
    from twin.inputs.importer.running import unsaved_changes

    with closing(twin.open(fabric, backend)) as lab:
        results, unsaved = audited(lab.fabric), []
        for name in fabric.switches:
            with lab.ssh(name) as shell:
                unsaved += unsaved_changes(shell, name)
    return [*results, replace(result_of(waived(fabric, unsaved)), check="running against saved")]


def _validated(fabric: Fabric, models: Path | None) -> list[Result]:
    if models is None:
        return []
    from chaos.rehearsal.validity import validate

    return [validate(fabric, models)]


def _report(
    name: str, results: list[Result], fabric: Fabric | None, strict: bool
) -> dict[str, Any]:
    from chaos.journal import Journal
    from twin.audit.assumptions import assumptions
    from twin.audit.coverage import coverage

    journal = Journal(results, assumptions=dict.fromkeys(assumptions(fabric) if fabric else ()))
    journal.basis = {"modelled": ["the configuration only: no packet was sent"], "measured": []}
    if strict:
        journal.fail_on_warnings()
    nodes, links = fabric.written if fabric else (0, 0)
    report = {"fabric": name, "backend": "none", "nodes": nodes, "links": links} | journal.report()
    return report | {"settings": coverage(fabric)._asdict()} if fabric else report


def _finish(report: dict[str, Any], *, as_json: bool, verbose: bool) -> NoReturn:
    finish(report, as_json=as_json, verbose=verbose, details=lambda: say_checks(report))


def check(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...", help="A topology or its folder; or one switch's JSON files."
        ),
    ],
    pg_lookup: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="With JSON files: the SKU's pg_profile_lookup.ini."),
    ] = None,
    dscp: Annotated[
        int | None,
        typer.Option(min=0, max=63, help="With JSON files: the DSCP that hosts send RoCE on."),
    ] = None,
    speed: Annotated[
        str | None,
        typer.Option("--speed", metavar="SPEED", help="With fragments: the ports' speed."),
    ] = None,
    chip: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="With JSON files: the chip, such as tomahawk2."),
    ] = None,
    against: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Instead, compare saved configs with this pack or fabric."
        ),
    ] = None,
    wave: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="With --against: the wave. Default: the closest."),
    ] = None,
    yang: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Also validate the configs with these YANG models."),
    ] = None,
    backend: Annotated[
        str,
        typer.Option(
            "--backend",
            metavar="NAME",
            help="With a live backend, audit the running configs and compare them with the saved.",
        ),
    ] = "sim",
    strict: StrictOption = False,
    verbose: VerboseOption = False,
    configs: ConfigsOption = None,
    reference_configs: ReferenceConfigsOption = False,
    template: TemplateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Audit a fabric's configuration, or one switch's, without sending any traffic."""
    import twin
    from chaos.checks.audited import audited
    from twin._garbage import never_collected
    from twin.inputs.one_switch import is_config, load_one_switch

    for_one_switch = len(paths) > 1 or pg_lookup or speed or chip or dscp is not None
    if (configs or reference_configs or template) and (against or all(map(is_config, paths))):
        problem = "--configs, --reference-configs and --template are for a topology"
        raise InputError(str(paths[0]), problem, "Name the topology, or leave them out.")
    if against:
        from chaos.rehearsal.against import compare

        if for_one_switch or yang or backend != "sim":
            problem = "it compares one folder of saved configs, and takes no option but --wave"
            raise InputError("--against", problem, "Name only that folder.")
        compared = _report(str(paths[0]), compare(paths[0], against, wave), None, strict)
        _finish(compared, as_json=as_json, verbose=True)
    if wave is not None:
        raise InputError("--wave", "it names a wave of a change pack", "Add --against.")
    if all(map(is_config, paths)):
        if backend != "sim":
            problem = "a live lab needs a topology, and these are one switch's files"
            raise InputError("--backend", problem, "Name the lab's topology.")
        fabric = load_one_switch(paths, lookup=pg_lookup, dscp=dscp, speed=speed, chip_name=chip)
        results = _one_switch(fabric, intent_given=dscp is not None)
        report = _report(fabric.name, results + _validated(fabric, yang), fabric, strict)
    elif for_one_switch:
        problem = "several paths, and these options, are for one switch's JSON files"
        raise InputError(str(paths[0]), problem, "A topology takes these from its twin.yml.")
    else:
        with never_collected():
            fabric = twin.load(
                paths[0], configs=configs, reference_configs=reference_configs, template=template
            )
            results = audited(fabric) if backend == "sim" else _live(fabric, backend)
        results += _validated(fabric, yang)
        report = with_overview(
            _report(fabric.name, results, fabric, strict), fabric, "check", paths[0]
        )
    _finish(report, as_json=as_json, verbose=verbose)
