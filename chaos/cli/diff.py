"""`twin diff`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from chaos.cli.outcome import Entry, VerboseOption, exit_with, finish, say_checks
from twin.cli.options import JsonOption, option
from twin.cli.output import say, some, wrapped
from twin.errors import InputError

if TYPE_CHECKING:
    from twin.fabric.model import Fabric


def _assumed(old: Fabric, new: Fabric) -> Iterator[str]:
    from chaos.checks.base import say_gaps
    from twin.audit.assumptions import assumptions
    from twin.audit.coverage import open_gaps

    if shared := {path.resolve() for path in old.files} & {path.resolve() for path in new.files}:
        yield f"both sides read {some(map(str, sorted(shared)), 4)}, so no edit there shows"
    if (gaps := open_gaps(old)) and open_gaps(new):
        yield f"what was already not understood does not bear on the change ({say_gaps(gaps)})"
    yield from assumptions(new)


def _report(old: Fabric, new: Fabric, *, strict: bool) -> Entry:
    from chaos.diff.changes import changes
    from chaos.diff.judge import Comparison
    from chaos.journal import Journal
    from twin.fabric.finding import as_json

    comparison = Comparison(old, new)
    journal = Journal(comparison.results(), assumptions=dict.fromkeys(_assumed(old, new)))
    journal.basis = {"modelled": ["the configuration only: no packet was sent"], "measured": []}
    if strict:
        journal.fail_on_warnings()
    return {
        "fabric": new.name,
        "backend": "none",
        **journal.report(),
        "changes": changes(old, new),
        "fixed": [as_json(finding) for finding in comparison.fixed()],
        "remaining": comparison.remaining(),
    }


def _say_details(report: Entry, *, verbose: bool) -> None:
    from chaos.checks.base import count
    from chaos.diff.markdown import grouped

    gone = list(grouped(report["fixed"], fixes=False))
    if len(gone) > 8 and not verbose:
        gone[8:] = [f"and {len(gone) - 8:,} more. Add -v to see them."]
    changed = report["changes"] or ["Nothing that the twin reads."]
    for title, lines in (("What changed", changed), ("Gone", gone)):
        if lines:
            say(title)
            for line in lines:
                say(wrapped(line, 6, "  "))
            say()
    say_checks(report)
    if report["remaining"]:
        say(f"\nLeft as before: {count(report['remaining'], 'error')}, which `twin check` lists.")


def diff(
    old: Annotated[
        Path, typer.Argument(metavar="OLD", help="The fabric before: a topology, or its folder.")
    ],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The fabric after the change.")],
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Print a comment for a pull request.")
    ] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on new warnings too.")] = False,
    verbose: VerboseOption = False,
    configs: Annotated[
        tuple[Path, Path] | None,
        option("OLD_DIR NEW_DIR", "Each side's configs. Default: found from its topology."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Say what a change means, and fail only for the errors that it brings."""
    import twin
    from chaos.diff.markdown import comment
    from twin._garbage import never_collected

    if markdown and as_json:
        raise InputError("--markdown", "it cannot be printed beside --json", "Choose one.")
    before, after = configs or (None, None)
    with never_collected():
        sides = twin.load(old, configs=before), twin.load(new, configs=after)
        report = _report(*sides, strict=strict)
    if markdown:
        typer.echo(comment(report))
        exit_with(report["verdict"])
    finish(
        report,
        as_json=as_json,
        verbose=verbose,
        details=lambda: _say_details(report, verbose=verbose),
    )
