"""`twin rehearse`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from chaos.cli.outcome import (
    BackendOption,
    ModeOption,
    RecordOption,
    ReportOption,
    ReportWriter,
    finish,
    merged,
    say_verdict,
)
from twin.cli.options import JsonOption, option
from twin.cli.output import say, wrapped
from twin.errors import InputError

if TYPE_CHECKING:
    from chaos.rehearsal.plan import Rollout
    from chaos.workers import Workers

Entry = dict[str, Any]
_WAVE_KEYS = (
    "name",
    "verdict",
    "nodes",
    "drain",
    "steps",
    "hosts_affected",
    "notes",
    "evidence",
    "checks",
    "warnings",
)


def _say_wave(wave: Entry, hazards: list[str], *, err: bool) -> None:
    from chaos.journal import show_evidence, show_warning
    from chaos.rehearsal.bounds import CHECK

    word = {"pass": "go", "fail": "no-go"}.get(wave["verdict"], "unproven, so not a go")
    say_verdict(wave["verdict"], f"{wave['name']}: {word}", err=err)
    lines = [show_evidence(wave["evidence"])]
    checks = [check for check in wave["checks"] if not check["warning"]]
    unpassed = {c["name"]: c for c in reversed(checks) if c["verdict"] in ("fail", "unproven")}
    lines += [f"{c['name']} ({c['verdict']}): {c['summary']}" for c in reversed(unpassed.values())]
    lines += [c["summary"] for c in checks if (c["name"], c["verdict"]) == (CHECK, "pass")]
    warned = {check["name"]: check for check in wave["warnings"]}
    lines += [f"warning: {show_warning(check)}" for check in warned.values()]
    lines += [f"take care: {text}" for text in hazards]
    lines += [f"hosts affected: {', '.join(wave['hosts_affected'])}"] * bool(wave["hosts_affected"])
    for line in filter(None, lines):
        say(wrapped(line, 12, " " * 10), err=err)


def _result(rollout: Rollout, backend: str, waves: list[Entry]) -> Entry:
    """The result so far. With waves still to come, it cannot be a pass."""
    result = {
        "fabric": rollout.target.name,
        "backend": backend,
        "seed": rollout.seed,
        **merged(waves, "wave"),
    }
    not_run = [wave.name for wave in rollout.waves[len(waves) :]]
    if not_run and result["verdict"] != "fail":
        result["verdict"] = "unproven"
    return result | {
        "waves": [{key: wave[key] for key in _WAVE_KEYS} for wave in waves],
        "not_run": not_run,
    }


def _suggest(rollout: Rollout, workers: Workers, limit: int) -> Rollout:
    """The first order that passes in `sim`, or else the one that gets furthest."""
    from chaos.rehearsal.bounds import differed
    from chaos.rehearsal.suggest import candidates
    from chaos.rehearsal.waves import rehearse as play

    best, furthest = rollout, -1
    for candidate in candidates(rollout, limit):
        say(f"Trying {', '.join(wave.name for wave in candidate.waves)}...", err=True)
        waves = list(play(candidate, workers))
        cleared = sum(wave["verdict"] != "fail" for wave in waves)
        if cleared == len(candidate.waves) and not any(map(differed, waves)):
            return candidate
        if (reached := len(waves) + cleared) > furthest:
            best, furthest = candidate, reached
    return best


def _write_plan(rollout: Rollout, out: Path) -> None:
    from chaos.rehearsal.suggest import as_data
    from twin.files.writing import replace_file
    from twin.files.yaml_file import YamlFile, dump_yaml

    data = {"format": 1, **YamlFile(rollout.path).data, "waves": as_data(rollout.waves)}
    for side in ("current", "target"):
        data[side] = os.path.relpath(
            (rollout.path.parent / str(data[side])).resolve(), out.resolve().parent
        )
    replace_file(out, dump_yaml(data))


def rehearse(
    plan: Annotated[Path, typer.Argument(metavar="PLAN", help="A plan file.")],
    backend: BackendOption = "sim",
    suggest: Annotated[
        bool,
        typer.Option("--suggest", help="Ignore the plan's waves, and find an order that passes."),
    ] = False,
    max_hosts: Annotated[
        int | None,
        option("N", "With --suggest: hosts touched at once. Default: two leaves' worth."),
    ] = None,
    out: Annotated[Path | None, option("FILE", "With --suggest: write the new plan here.")] = None,
    pack: Annotated[
        Path | None, option("DIR", "Write the patches, the runbook and the hashes here.")
    ] = None,
    report: ReportOption = None,
    record: RecordOption = None,
    workers: Annotated[
        int | None, option("N", "Local processes. Default: one for each core.")
    ] = None,
    scheduler: Annotated[str | None, option("ADDRESS", "Run on this Dask cluster instead.")] = None,
    as_json: JsonOption = False,
    mode: ModeOption = "auto",
) -> None:
    """Rehearse a rollout wave by wave, and stop at the first no-go."""
    if pack:
        from chaos.rehearsal.pack import withdraw

        # First of all, so that an earlier go outlives no refusal.
        withdraw(pack)
    writer = ReportWriter(report, record)

    from contextlib import closing
    from dataclasses import replace

    from chaos.rehearsal import suggest as suggesting
    from chaos.rehearsal.hazards import hazards
    from chaos.rehearsal.pack import Pack
    from chaos.rehearsal.plan import read_plan
    from chaos.rehearsal.waves import rehearse as play
    from chaos.workers import Workers
    from twin.files.yaml_file import dump_yaml
    from twin.run.backend import check_mode

    if not suggest and (out or max_hosts is not None):
        raise InputError("--out and --max-hosts", "they belong to --suggest", "Add --suggest.")
    if out and out.exists():
        raise InputError(f"--out {out}", "it already exists", "Pick another name.")
    check_mode(mode, backend)
    rollout, extra = replace(read_plan(plan, with_waves=not suggest), mode=mode), {}
    waves: list[Entry] = []
    with Workers(workers, scheduler) as pool:
        if suggest:
            limit = suggesting.usual_limit(rollout) if max_hosts is None else max_hosts
            rollout, extra = _suggest(rollout, pool, limit), {"max_hosts": limit}
        packer = Pack(pack, rollout) if pack else None
        if packer:
            packer.write(_result(rollout, backend, waves))
        try:
            with closing(play(rollout, pool, backend=backend, timelines=writer.wanted)) as coming:
                for wave in coming:
                    waves.append(wave)
                    # After every wave, so that even a killed run keeps those that it finished.
                    so_far = _result(rollout, backend, waves)
                    if packer:
                        packer.write(so_far)
                    writer.keep(so_far, waves, rollout.target)
                    _say_wave(wave, hazards(rollout, rollout.waves[len(waves) - 1]), err=as_json)
        except KeyboardInterrupt:
            say("Interrupted. The finished waves are kept.", err=True)
    result = _result(rollout, backend, waves) | extra
    if suggest and result["verdict"] != "fail" and not result["not_run"]:
        if out:
            _write_plan(rollout, out)
        say(f"\nThis order touches at most {extra['max_hosts']} hosts at once:\n", err=as_json)
        for line in dump_yaml({"waves": suggesting.as_data(rollout.waves)}).split("\n"):
            say(line, err=as_json)
    elif suggest:
        say("No order passes. This is the one that got furthest.", err=as_json)
    finish(result, as_json=as_json)
