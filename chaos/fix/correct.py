"""From a fabric to its corrected copy: copy, repair, judge, and write the plan."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import twin
from chaos.fix.changes import Change, changes
from chaos.fix.files.copying import copy_of
from chaos.fix.files.draft import Draft, scratch_for
from chaos.fix.files.edit import Edit, UneditableError
from chaos.fix.plan import write_plan
from chaos.fix.remedies.case import Options
from chaos.fix.search import Search, Step
from chaos.fix.tuning import WEAK_POINT, Tuning
from chaos.scenario import Scenario, read_scenario
from chaos.sweep import usual_scenario
from twin.errors import InputError, unknown
from twin.fabric.finding import Finding
from twin.fabric.model import Fabric
from twin.fabric.parts.chip import CHIPS
from twin.generate.template_files import read_template
from twin.inputs.settings import REFERENCE

Entry = dict[str, Any]
Judge = Callable[[Path], Entry]
"""Runs the suites on a topology, and returns their report."""
_MOST_JUDGEMENTS = 3
_STOPPED = "the search stopped at its limit, so `twin fix` on the copy may correct more"


class Correction(NamedTuple):
    report: Entry
    """The suites' report on the copy."""
    changes: list[Change]
    steps: list[Step]
    assumptions: list[str]
    """Those of the changes, which the report lists too."""
    proposals: list[tuple[Step, list[Change]]]
    plan: str
    """The name of the plan's file in the copy, if it has one."""
    no_plan: str
    """Why it has none."""


def _read(path: Path, out: Path) -> Fabric:
    if path.suffix == ".json":
        problem = "one switch's config cannot be judged by traffic"
        raise InputError(str(path), problem, "Make a fabric of it first, with `twin import`.")
    fabric = twin.load(path)
    if not fabric.configs:
        problem = "no switch's config was found, so there is nothing to correct"
        raise InputError(str(path), problem, "Name their folder as `configs` in twin.yml.")
    if path.is_dir() and out.resolve().is_relative_to(path.resolve()):
        problem = f"it is inside {path}, which is never changed"
        raise InputError(f"--out {out}", problem, "Name a folder beside it.")
    return fabric


def _with_chip(draft: Draft, fabric: Fabric, chip: str | None) -> Fabric:
    """Record the user's answer for each switch whose chip is not known."""
    if chip is None:
        return fabric
    if chip not in CHIPS:
        raise unknown("--chip", "chip", chip, CHIPS)
    names = [name for name, switch in fabric.switches.items() if switch.chip.assumed]
    if not names and any(switch.chip.name != chip for switch in fabric.switches.values()):
        problem = "every switch's chip is known already, from its SKU or from twin.yml"
        raise InputError("--chip", problem, "Leave it out, or correct twin.yml.")
    names = ["defaults"] if len(names) == len(fabric.switches) else names
    try:
        draft.write(
            draft.with_edits(Edit(draft.settings, ("switches", n, "chip"), chip) for n in names)
        )
    except UneditableError:
        raise InputError(
            "--chip", "twin.yml cannot be edited", "Set switches.defaults.chip there."
        ) from None
    return draft.load()


def _judged(search: Search, judge: Judge) -> Entry:
    """The suites can fail for what the audit only warns of, and then there is more to do."""
    search.run()
    for _ in range(_MOST_JUDGEMENTS - 1):
        report = judge(search.case.draft.topology)
        errors = [Finding(**f) for f in report["findings"] if f["severity"] == "error"]
        if not (errors and search.run(errors)):
            return report
    return judge(search.case.draft.topology)


def _tuned(search: Search, judge: Judge, report: Entry, scenario: Scenario) -> Entry:
    """The report after tuning. Settings that the suites like less are taken back."""
    if report["verdict"] == "fail":
        return report | {"tuning": {"kept": False, "why": "the copy fails, so it was not tuned"}}
    draft, tuning = search.case.draft, Tuning(search.case, scenario)
    if contents := draft.with_edits(tuning.search()):
        with draft.holding(contents):
            again = judge(draft.topology)
        verdicts = ([test["verdict"] for test in own["tests"]] for own in (report, again))
        if next(verdicts) == next(verdicts):
            draft.write(contents)
            report = again
        else:
            tuning.reject("the suites gave the best settings another verdict")
    report["assumptions"].append(WEAK_POINT)
    return report | {"tuning": tuning.report()}


def _planned(draft: Draft, path: Path) -> tuple[str, str]:
    """The plan's name, or why there can be none. The copy is of use even so."""
    try:
        return write_plan(draft, path), ""
    except InputError as error:
        return "", str(error)


def correct(path: Path, out: Path, options: Options, judge: Judge) -> Correction:
    """Write `out`, whole or not at all."""
    original = _read(path, out)
    if REFERENCE in options.templates and options.templates[1:]:
        problem = f"`{REFERENCE}` cannot be combined with another template"
        raise InputError("--template", problem, "Give it alone, or give only files.")
    if options.templates not in ((), (REFERENCE,)):
        # A bad file is refused even if no switch turns out to need it.
        read_template(list(map(Path, options.templates)), None)
    scenario = read_scenario(options.traffic, original) if options.traffic else None
    with scratch_for(out) as scratch:
        try:
            draft, fabric = copy_of(original, scratch)
            search = Search(draft, _with_chip(draft, fabric, options.chip), options)
            report = _judged(search, judge)
            notes = [note for step in search.steps for note in step.assumptions]
            notes += [_STOPPED] * search.exhausted
            steps = search.proposals()
            proposals = [(s, changes(draft, fabric, draft.read, s.contents)) for s in steps]
            if options.tune:
                scenario = scenario or usual_scenario(search.case.fabric)
                report = _tuned(search, judge, report, scenario)
            plan, no_plan = _planned(draft, path)
        except InputError as error:
            parts = (text.replace(str(scratch), str(out)) for text in error.args)
            raise InputError(*parts) from None
        now = {file: draft.read(file) for file in draft.originals}
        made = changes(draft, fabric, draft.originals.__getitem__, now)
    report["assumptions"][:0] = notes = list(dict.fromkeys(notes))
    # The suites ran before the folder had its name.
    text = json.dumps(report).replace(json.dumps(str(scratch))[1:-1], json.dumps(str(out))[1:-1])
    no_plan = no_plan.replace(str(scratch), str(out))
    return Correction(json.loads(text), made, search.steps, notes, proposals, plan, no_plan)
