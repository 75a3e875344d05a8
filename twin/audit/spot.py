"""What a rule yields."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from twin.fabric.finding import Finding, Severity
from twin.fabric.model import Endpoint


class Spot(NamedTuple):
    """A finding, and the port where it bites, so that a run can tell whether it was touched."""

    finding: Finding
    end: Endpoint | None


def spot(
    rule: str,
    end: Endpoint,
    table: str,
    key: str,
    message: str,
    fix: str,
    severity: Severity = "error",
) -> Spot:
    return Spot(Finding(rule, severity, end.node, table, key, message, fix), end)


def listed(numbers: Iterable[int]) -> str:
    return ", ".join(map(str, sorted(numbers))) or "none"


def anywhere(
    rule: str,
    device: str,
    table: str,
    key: str,
    message: str,
    fix: str,
    severity: Severity = "error",
) -> Spot:
    """A finding that is tied to no port."""
    return Spot(Finding(rule, severity, device, table, key, message, fix), None)
