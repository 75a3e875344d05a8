"""`twin test`."""

from __future__ import annotations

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
    VerboseOption,
    finish,
    say_part,
)
from twin.cli.options import (
    ConfigsOption,
    HostsOption,
    JsonOption,
    ReferenceConfigsOption,
    SwitchesOption,
    TemplateOption,
)
from twin.cli.output import say, wrapped


def _say_test(test: dict[str, Any], printed: set[str], *, verbose: bool) -> None:
    """Print a test's details. `printed` holds earlier tests' summaries, which are not repeated."""
    from chaos.journal import show_evidence, show_warning

    if verbose and (evidence := show_evidence(test["evidence"])):
        say(wrapped(evidence, 10))
    checks = [check for check in test["checks"] if not check["warning"]]
    if not verbose:
        checks = [check for check in checks if check["verdict"] == test["verdict"] != "pass"][:1]
    for check in checks:
        summary = check["summary"] if verbose else check["summary"].partition(". As modelled")[0]
        if verbose or summary not in printed:
            printed.add(summary)
            verdict = "" if check["verdict"] == "pass" else f" ({check['verdict']})"
            say(wrapped(f"{check['name']}{verdict}: {summary}", 12, " " * 10))
    # Every check that gave a warning is named. Its other runs are shown only with -v.
    first = {check["name"]: check for check in reversed(test["warnings"])}
    for check in test["warnings"] if verbose else reversed(first.values()):
        say(wrapped(f"warning: {show_warning(check)}", 12, " " * 10))


def say_tests(result: dict[str, Any], *, verbose: bool) -> None:
    printed: set[str] = set()
    idle = [test for test in result["tests"] if test["verdict"] == "not applicable" and not verbose]
    for test in result["tests"]:
        if test not in idle:
            say_part(test["verdict"], test["name"], result)
            _say_test(test, printed, verbose=verbose)
    reasons: dict[str, list[str]] = {}
    for test in idle:
        reasons.setdefault(test["checks"][0]["summary"], []).append(test["name"])
    for reason, names in reasons.items():
        say(wrapped(f"{', '.join(names)}: {reason}", 10, f"{'N/A':<10}"))


def _progress(test: dict[str, Any]) -> None:
    say(f"{test['name']}: {test['verdict']}", err=True)


def stock_suites(
    path: PathArgument,
    backend: BackendOption = "sim",
    switches: SwitchesOption = None,
    hosts: HostsOption = None,
    seed: Annotated[int, typer.Option(help="Each test's seed is derived from it.")] = 0,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE.xml", help="Also write JUnit XML.")
    ] = None,
    report: ReportOption = None,
    record: RecordOption = None,
    only: Annotated[
        str,
        typer.Option(
            "-k", "--only", metavar="TEXT", help="Run only tests that match, as pytest -k."
        ),
    ] = "",
    fail_fast: Annotated[
        bool, typer.Option("-x", "--fail-fast", help="Stop at the first test that fails.")
    ] = False,
    strict: StrictOption = False,
    verbose: VerboseOption = False,
    configs: ConfigsOption = None,
    reference_configs: ReferenceConfigsOption = False,
    template: TemplateOption = None,
    as_json: JsonOption = False,
    mode: ModeOption = "auto",
) -> None:
    """Run the stock chaos suites on a fabric."""
    writer = ReportWriter(report, record, junit)

    from chaos.cli.stock import run_stock_suites

    result = run_stock_suites(
        path,
        backend=backend,
        switches=switches,
        hosts=hosts,
        seed=seed,
        mode=mode,
        configs=configs,
        reference_configs=reference_configs,
        template=template,
        strict=strict,
        only=only,
        fail_fast=fail_fast,
        writer=writer,
        progress=_progress,
    )
    finish(
        result,
        as_json=as_json,
        verbose=verbose,
        details=lambda: say_tests(result, verbose=verbose),
    )
