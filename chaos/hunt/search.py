"""The search for a failure.

It is split into short, independent rounds of Hypothesis. Their results are read in order, so the
outcome does not depend on which worker ran which round.
"""

from __future__ import annotations

import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import count as numbers

from chaos.checks.base import count, snake_case
from chaos.hunt.shrink import measure, shrink
from chaos.hunt.trial import CHECKS, Budget, Example, Trial, Trials, run_examples
from chaos.journal import Journal
from chaos.scenario import Scenario
from chaos.traffic import Traffic
from chaos.verdict import Result, Verdict
from chaos.workers import Workers
from twin.audit.assumptions import assumptions
from twin.fabric.model import Fabric
from twin.run.backend import check_mode
from twin.run.recording import Recording
from twin.units import show_time

_ROUND = 40


@dataclass(frozen=True)
class _Round:
    fabric: Fabric
    budget: Budget
    seed: int
    deadline: float | None
    mode: str

    def play(self) -> tuple[int, dict[Example, Trial]]:
        """Run the round. Return its seed, and its examples up to the first that fails."""
        trials = Trials(self.fabric, self.seed, self.mode)
        run_examples(trials, self.budget, _ROUND, self.deadline)
        return self.seed, trials.known


@dataclass
class Coverage:
    """Which traffic and faults the examples had, and how near they came to the buffers' limits."""

    examples: int = 0
    filled: int = 0
    """How many examples filled a buffer up to its XOFF threshold."""
    traffic: Counter[str] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)
    """How many examples had each kind of fault."""
    hops: int = 0
    headroom: float = 0.0
    paused_ps: int = 0

    def add(self, example: Example, trial: Trial) -> None:
        self.examples += 1
        self.filled += trial.filled
        for kind in dict.fromkeys(map(type, example)):
            counts = self.traffic if issubclass(kind, Traffic) else self.faults
            counts[snake_case(kind.__name__)] += 1
        self.hops += trial.journal.evidence["data_packet_hops"]
        self.headroom = max(self.headroom, trial.headroom)
        self.paused_ps = max(self.paused_ps, trial.paused_ps)

    def __str__(self) -> str:
        return (
            f"{count(self.examples, 'example')}, {self.filled:,} with pauses; up to "
            f"{self.headroom:.0%} of a headroom used, and a port paused for "
            f"{show_time(self.paused_ps)}"
        )


@dataclass(frozen=True)
class Outcome:
    """What a hunt found."""

    journal: Journal
    """Its results give the verdict. After a failure, it is the journal of the shrunk run."""
    coverage: Coverage
    scenario: Scenario | None = None
    """The shrunk failure, if there was one."""
    recording: Recording | None = None
    """The recording of the shrunk failure."""


def _shrunk(
    trials: Trials, found: Example, coverage: Coverage, tell: Callable[[str], None]
) -> Outcome:
    def show(example: Example, what: str = "Shrunk to") -> None:
        faults, flows = measure(trials, example)
        tell(f"{what} {count(flows, 'flow')} and {count(faults, 'fault')}")

    show(found, f"Example {coverage.examples:,} fails, with")
    best = shrink(trials, found, show)
    run, results = trials.play(best)
    failed = {c: r for c, r in zip(CHECKS, results, strict=True) if r.counts_as is Verdict.FAIL}
    journal = Journal(list(failed.values()))
    journal.add(run.recording)
    scenario = Scenario(trials.seed, "60s", best, tuple(failed))
    return Outcome(journal, coverage, scenario, run.recording)


def _conclusion(coverage: Coverage, unproven: Result | None) -> Result:
    if unproven is not None:
        return unproven
    if not coverage.filled:
        fix = "Allow more --examples, --time or --hops"
        summary = f"none of {count(coverage.examples, 'example')} filled a buffer. {fix}"
        return Result("hunt", Verdict.UNPROVEN, summary)
    return Result("hunt", Verdict.PASS, f"nothing failed in {coverage}")


def hunt(
    fabric: Fabric,
    workers: Workers,
    *,
    examples: int = 200,
    seed: int = 0,
    budget: Budget = Budget(),  # noqa: B008
    seconds: float | None = None,
    tell: Callable[[str], None] = lambda _: None,
    mode: str = "auto",
) -> Outcome:
    """Play different examples in `sim` until one fails, `examples` have passed, or time is up.

    Unless `seconds` is given, the same arguments give the same outcome with any number of workers.
    """
    budget.examples(fabric)
    check_mode(mode)
    deadline = None if seconds is None else time.time() + seconds
    coverage, journal = Coverage(), Journal()
    unproven: Result | None = None
    warnings: dict[str, Result] = {}

    def rounds() -> Iterator[_Round]:
        for number in numbers():
            yield _Round(fabric, budget, zlib.crc32(f"{seed}:{number}".encode()), deadline, mode)

    for own_seed, known in workers.map(_Round.play, rounds()):
        for example, trial in list(known.items())[: examples - coverage.examples]:
            coverage.add(example, trial)
            if trial.failure:
                workers.stop()
                return _shrunk(Trials(fabric, own_seed, mode), example, coverage, tell)
            warnings = {result.check: result for result in trial.warnings} | warnings
            # A result with causes would have failed, so it is the more useful one to report.
            if trial.unproven is not None and (unproven is None or trial.unproven.findings):
                unproven = trial.unproven
            if coverage.examples == 1:
                journal = Journal(software=trial.journal.software, basis=trial.journal.basis)
                journal.assumptions = dict.fromkeys(assumptions(fabric))
        tell(str(coverage))
        if coverage.examples >= examples or (deadline and time.time() > deadline):
            break
    journal.results += [_conclusion(coverage, unproven), *warnings.values()]
    return Outcome(journal, coverage)
