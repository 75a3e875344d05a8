"""Results that cost speed but lose nothing. The stock suites warn of these, and do not fail."""

from __future__ import annotations

from dataclasses import replace

from chaos.verdict import Result, Verdict

_ONLY_COSTLY = {"ecn-off", "ecn-late", "nic-ect", "nic-dcqcn", "slow-receiver"}


def advisory(result: Result, cost: str = "") -> Result:
    """A failure turned into a warning, if none of its causes can do worse than slow RoCE down."""
    rules = {finding.rule for finding in result.findings}
    if result.verdict is not Verdict.FAIL or not rules or not rules <= _ONLY_COSTLY:
        return result
    warnings = tuple(replace(finding, severity="warning") for finding in result.findings)
    return Result(
        result.check, Verdict.PASS, f"warning: {result.summary}. {cost}".strip(". "), warnings
    )
