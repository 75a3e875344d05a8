"""Trying remedies on the copy, and keeping those that the audit finds better."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from chaos.fix import progress
from chaos.fix.files.draft import Contents, Draft
from chaos.fix.files.edit import UneditableError
from chaos.fix.remedies import qos, remedies, spelling
from chaos.fix.remedies.acls import is_login
from chaos.fix.remedies.case import Case, Options, Remedy
from twin.errors import InputError
from twin.fabric.finding import Finding
from twin.fabric.model import Fabric
from twin.fabric.rules import RULES
from twin.sonic.config import INDEXED_TABLES, PORT_TABLES, SHARED_TABLES

_QOS_TABLES = (*PORT_TABLES, *INDEXED_TABLES, *SHARED_TABLES)
# Each reads the copy and audits it. The limit keeps that to a few times what the suites take.
_MOST_TRIALS = 150
_MOST_SINGLES = 4


class Step(NamedTuple):
    """A remedy that was made or is proposed, and the findings that it clears."""

    how: str
    findings: tuple[Finding, ...]
    assumptions: tuple[str, ...]
    contents: Contents


class _Trial(NamedTuple):
    step: Step
    case: Case


def _groups(findings: Iterable[Finding]) -> Iterable[list[Finding]]:
    groups: dict[tuple[str, ...], list[Finding]] = {}
    for f in sorted(findings, key=progress.stage):
        groups.setdefault((f.severity, f.rule, f.table), []).append(f)
    return groups.values()


class Search:
    def __init__(self, draft: Draft, fabric: Fabric, options: Options) -> None:
        self.steps: list[Step] = []
        self._causes: set[progress.Cause] = set()
        self._undone: set[int] = set()
        """What the files held before each step. No later step may lead back there."""
        self._trials = 0
        self.case = self._with(Case(draft, fabric, (), options), fabric)

    @property
    def exhausted(self) -> bool:
        return self._trials >= _MOST_TRIALS

    def _with(self, case: Case, fabric: Fabric) -> Case:
        return replace(case, fabric=fabric, findings=progress.to_do(fabric, self._causes))

    def _attempt(self, chosen: Mapping[Finding, Remedy]) -> _Trial | None:
        """The outcome of making these remedies together, if it is an improvement."""
        case, own = self.case, list(chosen.values())
        try:
            contents = case.draft.with_edits(chain(*(remedy.edits for remedy in own)))
            if not contents or self.exhausted or hash(frozenset(contents.items())) in self._undone:
                return None
            self._trials += 1
            with case.draft.holding(contents):
                after = self._with(case, case.draft.load())
        except (UneditableError, InputError):
            return None
        cleared = progress.cleared(chosen, after, definite=own[0].definite)
        if len(cleared) < len(chosen):
            return self._attempt({f: chosen[f] for f in cleared}) if cleared else None
        if not progress.improves(case, after, cleared[0], own[0]):
            return None
        notes = tuple(dict.fromkeys(chain(*(remedy.assumptions for remedy in own))))
        return _Trial(Step(own[0].how, tuple(chosen), notes, contents), after)

    def _best(self, offers: Mapping[Finding, Iterable[Remedy]]) -> _Trial | None:
        """Each kind of remedy is tried on all the findings at once, until one leaves no trace."""
        by_how: dict[tuple[str, int], dict[Finding, Remedy]] = {}
        for finding, own in offers.items():
            counts = Counter[str]()
            for remedy in own:
                counts[remedy.how] += 1
                by_how.setdefault((remedy.how, counts[remedy.how]), {})[finding] = remedy
        trials, others = [], {*self.case.findings}.difference(offers)
        for trial in filter(None, map(self._attempt, by_how.values())):
            trials.append(trial)
            if others.issuperset(trial.case.findings):
                break
        return min(trials, key=lambda trial: progress.cost(trial.case), default=None)

    def _solve(self, group: Sequence[Finding]) -> _Trial | None:
        # What the owner meant to write outranks any other value, even one with fewer findings.
        trial = self._best({f: spelling.remedies(self.case, f) for f in group})
        if trial or not (group[0].severity == "error" or self.case.options.strict):
            return trial
        # One finding's remedy may spoil a trial of them all.
        singles = ([finding] for finding in group[:_MOST_SINGLES] if group[1:])
        trials = (self._best({f: remedies(self.case, f) for f in own}) for own in (group, *singles))
        return next(filter(None, trials), None)

    def _next(self, failed: set[Finding]) -> _Trial | None:
        own = (f for f in self.case.findings if self.case.options.logins or not is_login(f))
        for group in _groups(f for f in own if f not in failed):
            if trial := self._solve(group):
                return trial
            failed.update(group)
        return None

    def _last_resort(self) -> _Trial | None:
        errors = (f for f in self.case.findings if f.severity == "error" and f.table in _QOS_TABLES)
        stuck = {f.device: f for f in errors if f.device in self.case.fabric.configs}
        return self._best({f: qos.whole(self.case, f) for f in stuck.values()})

    def _keep(self, trial: _Trial) -> None:
        draft = self.case.draft
        self._undone.add(hash(frozenset((file, draft.read(file)) for file in trial.step.contents)))
        draft.write(trial.step.contents)
        self.case = trial.case
        self.steps.append(trial.step)

    def run(self, causes: Collection[Finding] = ()) -> bool:
        """Make every remedy that helps, and say whether there was one.

        `causes` are the errors that the suites found, of which the audit may only warn.
        """
        before, done, failed = self.case.findings, len(self.steps), set[Finding]()
        self._causes.update(map(progress.cause_of, causes))
        # What only traffic shows, such as a starved queue, may come from a row that is left out.
        unaudited = (f for f in causes if f.rule in RULES and RULES[f.rule].family == "run")
        left_out = ("dangling-reference", "not-applied")
        self._causes.update((rule, f.device) for f in unaudited for rule in left_out)
        if causes:
            self.case = self._with(self.case, self.case.fabric)
            if self.case.findings == before:
                return False
        while trial := self._next(failed) or self._last_resort():
            self._keep(trial)
            # What could not be cleared may have had its cause on the devices just changed.
            changed = {finding.device for finding in trial.step.findings}
            failed -= {f for f in failed if f.device in changed}
        return len(self.steps) > done

    def proposals(self) -> list[Step]:
        """The remedies for logins, which have been tried and not made."""
        self._trials = min(self._trials, _MOST_TRIALS - 20)
        groups = _groups(filter(is_login, self.case.findings))
        return [trial.step for trial in map(self._solve, groups) if trial]
