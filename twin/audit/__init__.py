"""Static rules: what can be told from the configuration alone. A file holds one family."""

from __future__ import annotations

from collections.abc import Collection

from twin.audit import classes, ecn, headroom, management, reach, watchdog
from twin.audit.spot import Spot
from twin.fabric.finding import Finding
from twin.fabric.model import Endpoint, Fabric

FAMILIES = {
    "class": classes.audit,
    "headroom": headroom.audit,
    "ecn": ecn.audit,
    "reach": reach.audit,
    "watchdog": watchdog.audit,
    "management": management.audit,
}


def audit(
    fabric: Fabric,
    families: Collection[str] = tuple(FAMILIES),
    ends: Collection[Endpoint] | None = None,
) -> list[Finding]:
    """The findings of these families, errors first. With `ends`, only those at these ports."""
    spots: list[Spot] = [spot for family in families for spot in FAMILIES[family](fabric)]
    near = (s.finding for s in spots if ends is None or s.end is None or s.end in ends)
    return sorted(dict.fromkeys(near), key=lambda finding: finding.severity != "error")
