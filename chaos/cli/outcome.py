"""What the commands that judge have in common: options, the closing report and the exit status."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from twin.cli.output import plain, say, say_findings, wrapped

PathArgument = Annotated[
    Path, typer.Argument(metavar="PATH", help="A topology file, or its folder.")
]
BackendOption = Annotated[
    str, typer.Option("--backend", metavar="NAME", help="What runs the fabric.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of text.")]
FORMAT = 1
_STATUS = {"pass": 0, "fail": 1}
_COLOURS = {"pass": "green", "fail": "red", "unproven": "yellow"}


def say_verdict(verdict: str, text: str, *, err: bool = False) -> None:
    label = typer.style(f"{verdict.upper():<9}", fg=_COLOURS.get(verdict), bold=True)
    typer.echo(f"{label} {plain(text)}", err=err)


def finish(report: dict[str, Any], *, as_json: bool) -> NoReturn:
    """Print the causes, the basis and the verdict, and exit with the verdict's status."""
    from twin.fabric.finding import Finding

    if report["verdict"] == "not applicable":
        # Nothing was judged, which must never read as a pass.
        report["verdict"] = "unproven"
    report["findings"].sort(key=lambda finding: finding["severity"] != "error")
    if as_json:
        typer.echo(json.dumps({"format": FORMAT, **report}, indent=2))
    else:
        if report["findings"]:
            say("\nFindings")
            say_findings(Finding(**finding) for finding in report["findings"])
        say(f"\nBackend: {report['backend']}. Switch software: {report['software'] or 'none'}.")
        for kind, texts in (report["basis"] | {"assumed": report["assumptions"]}).items():
            say(wrapped("; ".join(texts) or "nothing", 4, first=f"  {kind.capitalize()}: ") + ".")
        say()
        seed = f", seed {report['seed']}" if "seed" in report else ""
        say_verdict(report["verdict"], report["fabric"] + seed)
    raise typer.Exit(_STATUS.get(report["verdict"], 3))
