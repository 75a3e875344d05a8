"""Playing a scenario in one mode, and keeping what the two modes should agree on."""

from typing import NamedTuple

import twin
from chaos import Lab, Verdict, checks
from chaos.verdict import worst
from tests.fast_forward.scenarios import LOAD, scenario

CHECKS = (
    checks.Lossless(),
    checks.Completes(),
    checks.NoResends(),
    checks.MarkingsPreserved(),
    checks.PauseOnRoceOnly(),
    checks.NoDeadlock(),
    checks.ManagementReachable(),
)


class Played(NamedTuple):
    verdicts: tuple[str, ...]
    causes: frozenset[tuple[str, ...]]
    """The rule, device, table and key of each error."""
    lost: bool
    time_ps: int
    marks: int
    skipped: float

    @property
    def verdict(self):
        return str(worst(map(Verdict, self.verdicts)))


def played(seed, mode, load=LOAD):
    fabric, items, _ = scenario(seed, load)
    run = Lab(twin.open(fabric, mode=mode), seed=seed).run(items, until="5s", stop_at_loss=True)
    recording = run.recording
    assert recording.ledger.balanced
    results = [check(recording) for check in CHECKS]
    errors = (f for result in results for f in result.findings if f.severity == "error")
    return Played(
        tuple(str(result.verdict) for result in results),
        frozenset((f.rule, f.device, f.table, f.key) for f in errors),
        any(drop.roce for drop in recording.drops),
        max(flow.end_ps or 0 for flow in recording.roce_flows),
        recording.ecn_marks,
        recording.skipped,
    )


def time_error(exact, fast):
    return (fast.time_ps - exact.time_ps) / max(1, exact.time_ps)


def summary(pairs):
    """The lines of the score, and whether it meets the targets."""
    verdicts = sum(exact.verdicts == fast.verdicts for exact, fast in pairs)
    causes = sum(exact.causes == fast.causes for exact, fast in pairs)
    hidden = sum(exact.verdict == "fail" != fast.verdict for exact, fast in pairs)
    skipping = sum(fast.skipped > 0.5 for _, fast in pairs)
    whole = [pair for pair in pairs if not (pair[0].lost or pair[1].lost)]
    lines = [
        f"{len(pairs)} scenarios, of which {sum(e.verdict == 'fail' for e, _ in pairs)} fail",
        f"the same verdicts in {verdicts}, and the same causes in {causes}",
        f"{hidden} fail in exact and not in fast",
        f"{skipping} skip most of their packets",
    ]
    high = {}
    for name, own in {
        "with no loss": whole,
        "of them, with no mark": [pair for pair in whole if not pair[0].marks],
        "of them, with marks": [pair for pair in whole if pair[0].marks],
    }.items():
        errors = sorted(abs(time_error(*pair)) for pair in own) or [0]
        high[name] = errors[-(-len(errors) * 95 // 100) - 1]
        lines.append(
            f"{len(own)} {name}: times differ by {errors[len(errors) // 2]:.2%} at the median, "
            f"{high[name]:.2%} at the 95th percentile and {errors[-1]:.2%} at most"
        )
    same = verdicts == causes == len(pairs)
    return lines, same and 2 * skipping >= len(pairs) and high["with no loss"] <= 0.02
