"""Verdicts, and the exceptions that carry them through pytest."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from twin.fabric.finding import Finding


class Verdict(StrEnum):
    """Listed from the weakest to the strongest: each outranks those before it."""

    NOT_APPLICABLE = "not applicable"
    PASS = "pass"
    UNPROVEN = "unproven"
    FAIL = "fail"


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=list(Verdict).index, default=Verdict.NOT_APPLICABLE)


@dataclass(frozen=True)
class Result:
    """One check's verdict, with what it saw and, for a failure, the causes."""

    check: str
    verdict: Verdict
    summary: str
    findings: tuple[Finding, ...] = ()

    def __bool__(self) -> bool:
        """True only for a pass, so that `assert result` cannot pass by accident."""
        return self.verdict is Verdict.PASS

    def __str__(self) -> str:
        lines = [f"{self.check}: {self.verdict}: {self.summary}"]
        lines += [f"  {finding}" for finding in self.findings[:12]]
        if len(self.findings) > 12:
            lines.append(f"  and {len(self.findings) - 12} more")
        return "\n".join(lines)


class _NotPassed(AssertionError):
    def __init__(self, results: Sequence[Result], context: str = "") -> None:
        super().__init__(tuple(results), context)
        self.results = tuple(results)
        self.context = context

    def __str__(self) -> str:
        bad = [r for r in self.results if r.verdict in (Verdict.FAIL, Verdict.UNPROVEN)]
        bad.sort(key=lambda result: result.verdict is not Verdict.FAIL)
        return "\n".join([*dict.fromkeys(map(str, bad)), self.context]).strip()


class Failed(_NotPassed):
    """A check failed. `results` holds every check's result."""


class Unproven(_NotPassed):
    """No check failed, but one had no evidence either way. `results` holds them all."""
