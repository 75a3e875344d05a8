"""The audit: rules that read the configuration and send no traffic."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import partial

from twin._garbage import uncollected
from twin._ticker import counted
from twin.audit import coverage
from twin.audit.consequences import causes_only, in_agreement
from twin.audit.port_finding import PortFinding
from twin.audit.rules import (
    acls,
    backup_routes,
    balancing,
    cabling,
    carrier,
    classes,
    cycles,
    drift,
    duplicates,
    ecn,
    headroom,
    host_ip,
    hosts,
    kubernetes,
    login,
    management,
    memory,
    overlay,
    placement,
    pools,
    reach,
    references,
    startup,
    stray,
    tenants,
    watchdog,
)
from twin.fabric.finding import Finding
from twin.fabric.model import Endpoint, Fabric

__all__ = ["audit"]

# These families check one switch at a time, and need no topology.
SWITCH_FAMILIES = {
    "startup": startup.audit,
    "memory": memory.audit,
    "class": classes.audit,
    "headroom": headroom.audit,
    "pools": pools.audit,
    "ecn": ecn.audit,
    "watchdog": watchdog.audit,
    "references": references.audit,
    "coverage": coverage.audit,
    "login": login.audit,
    "acls": acls.audit,
}
FAMILIES = SWITCH_FAMILIES | {
    "duplicates": duplicates.audit,
    "hosts": hosts.audit,
    "reach": reach.audit,
    "host-ip": host_ip.audit,
    "speeds": carrier.audit,
    "backup": backup_routes.audit,
    "stray": stray.audit,
    "overlay": overlay.audit,
    "tenants": tenants.audit,
    "balancing": balancing.audit,
    "cabling": cabling.audit,
    "cycles": cycles.audit,
    "management": management.audit,
    "drift": drift.audit,
    "placement": placement.audit,
    "kubernetes": kubernetes.audit,
    "pods": kubernetes.classes,
}


def _all(family: str, fabric: Fabric) -> list[PortFinding]:
    return list(FAMILIES[family](fabric))


# Findings are cached, because verdicts and the search for a drop's cause use them again.
_FINDINGS = {family: partial(_all, family) for family in FAMILIES}


def port_findings(fabric: Fabric, families: Collection[str]) -> list[PortFinding]:
    """Each finding once for every port that it affects."""
    found = [
        port_finding
        for family in counted(families, "families of rules applied")
        for port_finding in fabric.cached(_FINDINGS[family])
    ]
    return list(causes_only(fabric, found))


@uncollected()
def audit(
    fabric: Fabric,
    families: Collection[str] = tuple(FAMILIES),
    ends: Collection[Endpoint] | None = None,
) -> list[Finding]:
    """Apply the audit's rules to a fabric, and return the findings with the errors first.

    `families` selects groups of rules. With `ends`, findings on other ports are left out.
    Waivers are not applied. A list with no error is not yet a pass: `twin check` is unproven
    if the result depends on a setting that the twin does not understand.
    """
    found = port_findings(fabric, families)
    own = (s for s in found if ends is None or s.end is None or s.end in ends)
    return list(in_agreement(s.finding for s in own))


def waived(fabric: Fabric, findings: Iterable[Finding]) -> list[Finding]:
    """The findings, with those that a waiver covers turned into warnings that give its reason."""
    result = []
    for finding in findings:
        waiver = next((waiver for waiver in fabric.waivers if waiver.covers(finding)), None)
        message = (
            f"{finding.message} Waived: {waiver.reason.strip().rstrip('.')}." if waiver else ""
        )
        result.append(replace(finding, severity="warning", message=message) if waiver else finding)
    return result
