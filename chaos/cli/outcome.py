"""What the commands that judge have in common: options, the closing report and the exit status."""

from __future__ import annotations

import json
import shlex
import sys
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from twin.cli.output import say, say_findings, wrapped

if TYPE_CHECKING:
    from twin.fabric.model import Fabric

PathArgument = Annotated[
    Path, typer.Argument(metavar="PATH", help="A topology file, or its folder.")
]
BackendOption = Annotated[
    str, typer.Option("--backend", metavar="NAME", help="What runs the fabric.")
]
ModeOption = Annotated[
    str,
    typer.Option(
        "--mode",
        metavar="exact|fast|auto",
        help="In sim, fast skips the packets of calm stretches. auto does so only in long runs.",
    ),
]
ReportOption = Annotated[
    Path | None, typer.Option("--report", metavar="FILE.html", help="Also write an HTML report.")
]
RecordOption = Annotated[
    Path | None,
    typer.Option(
        "--record", metavar="FILE.json", help="Also save what was observed, for `twin report`."
    ),
]
VerboseOption = Annotated[
    bool, typer.Option("-v", "--verbose", help="Show every finding and every check.")
]
StrictOption = Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")]
Entry = dict[str, Any]
FORMAT = 1
_STATUS = {"pass": 0, "fail": 1}
_COLOURS = {
    "pass": "green",
    "ok": "green",
    "fail": "red",
    "unproven": "yellow",
    "warning": "yellow",
}


def _unique(items: Iterable[Any]) -> list[Any]:
    return list({repr(item): item for item in items}.values())


def _place(finding: Entry) -> tuple[str, ...]:
    return tuple(finding[name] for name in ("rule", "device", "table", "key"))


def _weight(findings: list[Entry]) -> tuple[bool, int]:
    """Ranks several tests' findings for one setting: errors first, then the longest text."""
    return any(f["severity"] == "error" for f in findings), sum(len(f["message"]) for f in findings)


def merged(tests: list[Entry], part: str = "test") -> Entry:
    """One report from those of tests or waves. A cause outranks the same finding as a warning."""
    from chaos.verdict import Verdict, worst

    findings: dict[tuple[str, ...], list[Entry]] = {}
    for test in tests:
        own: dict[tuple[str, ...], list[Entry]] = {}
        for finding in test["findings"]:
            own.setdefault(_place(finding), []).append(finding)
        for place, found in own.items():
            findings[place] = max(findings.get(place, []), found, key=_weight)
    kinds = _unique(kind for test in tests for kind in test["basis"])
    return {
        "verdict": str(worst(Verdict(test["verdict"]) for test in tests)),
        "software": next((test["software"] for test in tests if test["software"]), ""),
        "basis": {k: _unique(x for test in tests for x in test["basis"].get(k, ())) for k in kinds},
        "assumptions": _unique(text for test in tests for text in test["assumptions"]),
        "warnings": [{part: test["name"], **own} for test in tests for own in test["warnings"]],
        "findings": list(chain(*findings.values())),
    }


class ReportWriter:
    """Writes the files that were asked for. Make it first, because it clears earlier results."""

    def __init__(self, report: Path | None, record: Path | None, junit: Path | None = None) -> None:
        from chaos import outputs

        outputs.clear({"--junit": junit, "--report": report, "--record": record})
        self._report, self._record, self.junit = report, record, junit
        self._announced = False
        self.wanted = bool(report or record)

    def keep(self, result: Entry, sections: Sequence[Entry], fabric: Fabric) -> None:
        """Each section is a journal's report, with its `name` and `runs`."""
        if not self.wanted:
            return
        from chaos.report.render import save
        from chaos.snapshot import outline

        saved = {
            "command": shlex.join(["twin", *sys.argv[1:]]),
            "result": _finalized(result),
            "sections": list(sections),
            "outline": outline(fabric),
        }
        save(saved, report=self._report, record=self._record)
        if not self._announced:
            self._announced = True
            say(
                f"Writing {' and '.join(str(p) for p in (self._report, self._record) if p)}.",
                err=True,
            )


def _finalized(report: Entry) -> Entry:
    """The report as it is shown. If nothing was judged, that must never read as a pass."""
    verdict = "unproven" if report["verdict"] == "not applicable" else report["verdict"]
    findings = sorted(report["findings"], key=lambda finding: finding["severity"] != "error")
    return report | {"verdict": verdict, "findings": findings}


def say_verdict(verdict: str, text: str, *, err: bool = False) -> None:
    label = typer.style(f"{verdict.upper():<9}", fg=_COLOURS.get(verdict), bold=True)
    typer.echo(f"{label} {wrapped(text, 10).lstrip()}", err=err)


def say_part(verdict: str, text: str, whole: Entry) -> None:
    """One check or test. Scripts look for PASS, so only a result that passed has such lines."""
    say_verdict("ok" if verdict == "pass" != whole["verdict"] else verdict, text)


def say_checks(report: Entry) -> None:
    from chaos.journal import show_warning

    for check in report["checks"]:
        if check["warning"]:
            say_verdict("warning", show_warning(check))
        else:
            say_part(check["verdict"], f"{check['name']}: {check['summary']}", report)


def exit_with(verdict: str) -> NoReturn:
    raise typer.Exit(_STATUS.get(verdict, 3))


def finish(
    report: Entry, *, as_json: bool, verbose: bool = True, details: Callable[[], None] | None = None
) -> NoReturn:
    """Print the report, and exit with the verdict's status.

    With `details`, which prints what is particular to the command, the verdict also comes first.
    """
    from chaos.checks.base import count
    from chaos.cli.summary import main_cause, say_overview
    from twin.fabric.finding import Finding

    report = _finalized(report)
    if as_json:
        typer.echo(json.dumps({"format": FORMAT, **report}, indent=2))
        exit_with(report["verdict"])
    left = len(report.get("not_run", ())) if "tests" in report else 0
    name = report["fabric"] + f" (a partial run: {count(left, 'test')} not run)" * bool(left)
    if details:
        say_verdict(report["verdict"], ": ".join(filter(None, (name, main_cause(report)))))
        say()
    if "overview" in report:
        say_overview(report["overview"])
        say()
    if details:
        details()
    if report["findings"]:
        say("\nFindings")
        say_findings((Finding(**finding) for finding in report["findings"]), verbose=verbose)
    say(f"\nBackend: {report['backend']}. Switch software: {report['software'] or 'none'}.")
    for kind, texts in (report["basis"] | {"assumed": report["assumptions"]}).items():
        say(wrapped("; ".join(texts) or "nothing", 4, first=f"  {kind.capitalize()}: ") + ".")
    say()
    seed = f", seed {report['seed']}" if "seed" in report else ""
    warned = len({(w.get("test"), w.get("wave"), w["name"]) for w in report.get("warnings", ())})
    warnings = f"; {count(warned, 'check')} gave a warning" * bool(warned)
    say_verdict(report["verdict"], name + seed + warnings)
    exit_with(report["verdict"])


def with_overview(report: Entry, fabric: Fabric, command: str, path: Path) -> Entry:
    from chaos.cli.summary import described, next_command

    report = _finalized(report) | {"overview": described(fabric)}
    report["overview"]["next"] = next_command(command, path, report)
    return report
