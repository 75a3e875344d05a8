"""Trying remedies on the copy, and keeping those that the audit finds better."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from chaos.fix.files.draft import Contents, Draft
from chaos.fix.files.edit import Edit, UneditableError
from chaos.fix.remedies import qos, remedies
from chaos.fix.remedies.acls import is_login
from chaos.fix.remedies.case import Case, Options, Remedy
from twin.audit import audit
from twin.audit.coverage import open_gaps
from twin.errors import InputError
from twin.fabric.finding import Finding
from twin.fabric.model import Fabric
from twin.fabric.rules import Tag, has_tag
from twin.sonic.config import INDEXED_TABLES, PORT_TABLES, SHARED_TABLES

Place = tuple[str, str, str, str]
# An error hides those of later stages, so clearing it may show more of them. Other rules are last.
_STAGES = (
    "startup-stall pool-too-large",
    "link-down",
    "link-unrouted bgp-session stray-neighbor vlan-tag bond",
    "no-route route-policy stray-network host-address",
    "host-route host-arp host-gid rdma-off no-qos",
    "dangling-reference nic-tos",
    "map-unbound class-map group-map queue-map pfc-off nic-priority nic-pfc",
    "no-headroom",
    "pool-exhausted headroom",
)
_STAGE = {rule: n for n, rules in enumerate(_STAGES) for rule in rules.split()}
_QOS_TABLES = (*PORT_TABLES, *INDEXED_TABLES, *SHARED_TABLES)
# An audit takes about a fiftieth as long as the suites.
_MOST_TRIALS = 200
_MOST_SINGLES = 8


class Step(NamedTuple):
    """A remedy that was made or is proposed, and the findings that it clears."""

    how: str
    findings: tuple[Finding, ...]
    assumptions: tuple[str, ...]
    contents: Contents
    edits: tuple[Edit, ...]


class _Trial(NamedTuple):
    cost: tuple[int, ...]
    step: Step
    case: Case


def place_of(finding: Finding) -> Place:
    return finding.rule, finding.device, finding.table, finding.key


def _stage(finding: Finding) -> int:
    return _STAGE.get(finding.rule, len(_STAGES))


def _same_world(old: Fabric, new: Fabric) -> bool:
    """A remedy may not get its way by a shorter cable, a slower or dead link, or a blind spot."""
    blind = [{(gap.device, gap.feature) for gap in open_gaps(f)} for f in (old, new)]
    up = [link for link in old.links if old.comes_up(link)]
    return (
        all(new.cable_m(link) >= old.cable_m(link) for link in old.links)
        and all(new.comes_up(link) and new.speed(link) >= old.speed(link) for link in up)
        and (len(up) < len(old.links) or blind[1] <= blind[0])
    )


class Search:
    def __init__(self, draft: Draft, fabric: Fabric, options: Options) -> None:
        self.steps: list[Step] = []
        self._also: set[Place] = set()
        self._tried: set[Finding] = set()
        self._seen: set[int] = set()
        self._trials = 0
        self.case = self._audited(Case(draft, fabric, (), options), fabric)

    def _audited(self, case: Case, fabric: Fabric) -> Case:
        """Waived findings are left out. So are those that what is not understood could undo."""
        doubts = {gap.invalidates for gap in open_gaps(fabric)}
        findings = (
            replace(f, severity="error") if place_of(f) in self._also else f
            for f in audit(fabric)
            if not any(waiver.covers(f) for waiver in fabric.waivers)
            if "everything" not in doubts
            and not ("routing" in doubts and has_tag(f.rule, Tag.ROUTING))
        )
        return replace(case, fabric=fabric, findings=tuple(findings))

    def _cost(self, case: Case) -> tuple[int, ...]:
        counts = Counter(_stage(f) if f.severity == "error" else -1 for f in case.findings)
        return (*(counts[stage] for stage in range(len(_STAGES) + 1)), counts[-1])

    def _attempt(self, chosen: Mapping[Finding, Remedy]) -> _Trial | None:
        """The outcome of making these remedies together, if it is an improvement."""
        case, own = self.case, list(chosen.values())
        edits = tuple(chain(*(remedy.edits for remedy in own)))
        try:
            contents = case.draft.with_edits(edits)
            if not contents or self._trials >= _MOST_TRIALS or self._digest(contents) in self._seen:
                return None
            self._trials += 1
            with case.draft.holding(contents):
                after = self._audited(case, case.draft.load())
        except (UneditableError, InputError):
            return None
        left = {*after.findings} if own[0].definite else {*map(place_of, after.findings)}
        errors = {place_of(f) for f in after.findings if f.severity == "error"}
        cleared = {
            f: remedy
            for f, remedy in chosen.items()
            if (f not in left and place_of(f) not in left)
            or (f.severity == "error" and place_of(f) not in errors)
        }
        if len(cleared) < len(chosen):
            return self._attempt(cleared) if cleared else None
        first, before, cost = next(iter(chosen)), self._cost(case), self._cost(after)
        # A definite remedy need only leave the earlier stages no worse.
        stage = _stage(first) if first.severity == "error" else len(_STAGES) + 1
        better = cost < before or (
            own[0].definite and first.severity == "error" and cost[:stage] <= before[:stage]
        )
        logins = [{place_of(f) for f in side.findings if is_login(f)} for side in (case, after)]
        if not (better and logins[1] <= logins[0] and _same_world(case.fabric, after.fabric)):
            return None
        notes = tuple(dict.fromkeys(chain(*(remedy.assumptions for remedy in own))))
        return _Trial(cost, Step(own[0].how, tuple(chosen), notes, contents, edits), after)

    @staticmethod
    def _digest(contents: Contents) -> int:
        return hash(frozenset(contents.items()))

    def _best(self, offers: Mapping[Finding, Iterable[Remedy]]) -> _Trial | None:
        """Each kind of remedy is tried on all the findings at once, until one leaves no trace."""
        by_how: dict[tuple[str, int], dict[Finding, Remedy]] = {}
        for finding, own in offers.items():
            counts = Counter[str]()
            for remedy in own:
                counts[remedy.how] += 1
                by_how.setdefault((remedy.how, counts[remedy.how]), {})[finding] = remedy
        best, before = None, {*self.case.findings}
        rows = {(f.device, f.table) for f in offers}
        for chosen in by_how.values():
            trial = self._attempt(chosen)
            if trial and (best is None or trial.cost < best.cost):
                best = trial
                left = trial.case.findings
                if all(f in before and (f.device, f.table) not in rows for f in left):
                    break
        return best

    def _groups(self, findings: Iterable[Finding]) -> Iterator[list[Finding]]:
        groups: dict[tuple[str, ...], list[Finding]] = {}
        for f in sorted(findings, key=lambda f: (f.severity != "error", _stage(f))):
            groups.setdefault((f.severity, f.rule, f.table), []).append(f)
        return iter(groups.values())

    def _solve(self, group: Sequence[Finding]) -> _Trial | None:
        singles = ([finding] for finding in group[:_MOST_SINGLES] if group[1:])
        trials = (self._best({f: remedies(self.case, f) for f in own}) for own in (group, *singles))
        return next(filter(None, trials), None)

    def _wanted(self) -> list[Finding]:
        return [f for f in self.case.findings if f.severity == "error" or self.case.options.strict]

    def _keep(self, trial: _Trial) -> None:
        draft = self.case.draft
        self._seen.add(self._digest({file: draft.read(file) for file in trial.step.contents}))
        draft.write(trial.step.contents)
        self.case = trial.case
        self.steps.append(trial.step)

    def _next(self) -> _Trial | None:
        own = (f for f in self._wanted() if self.case.options.logins or not is_login(f))
        for group in self._groups(f for f in own if f not in self._tried):
            if trial := self._solve(group):
                return trial
            self._tried.update(group)
        stuck = {
            f.device: f for f in self._wanted() if f.severity == "error" and f.table in _QOS_TABLES
        }
        return self._best({f: qos.replacing(self.case, f) for f in stuck.values()})

    def run(self, causes: Collection[Place] = ()) -> bool:
        """Make every remedy that helps, and say whether there was one.

        `causes` are the errors that the suites found, of which the audit may only warn.
        """
        if causes:
            self._also.update(causes)
            self.case = self._audited(self.case, self.case.fabric)
        done = len(self.steps)
        while trial := self._next():
            self._keep(trial)
        return len(self.steps) > done

    def proposals(self) -> list[Step]:
        """The remedies for logins, which have been tried and not made."""
        self._trials = 0
        groups = self._groups(filter(is_login, self._wanted()))
        return [trial.step for trial in map(self._solve, groups) if trial]
