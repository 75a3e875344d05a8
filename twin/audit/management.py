"""Whether an operator can log in to each switch, and whether that depends on the fabric."""

from __future__ import annotations

from collections.abc import Iterator

from twin.audit.spot import Spot
from twin.fabric.finding import Finding, Severity
from twin.fabric.management import accesses, oobm_obstacle, refusal
from twin.fabric.model import Fabric


def audit(fabric: Fabric) -> Iterator[Spot]:
    for name, switch in fabric.switches.items():
        ways = accesses(fabric, switch)
        if obstacle := oobm_obstacle(fabric, switch):
            table, key, reason = obstacle
            rule = "managed-in-band" if ways else "unmanaged"
            severity: Severity = "warning" if ways else "error"
            effect = "management goes down with the fabric" if ways else "nobody can log in"
            fix = "Connect eth0 to an out-of-band network, and give it an address there."
            yield Spot(
                Finding(rule, severity, name, table, key, f"{reason}, so {effect}.", fix), None
            )
        refusals = [refusal(switch, way) for way in ways]
        if refusals and all(refusals) and refusals[0]:
            key, reason = refusals[0]
            message = f"The jump host is locked out: {reason}."
            fix = (
                "Accept SSH from the jump host, or set its address as management.jump in twin.yml."
            )
            yield Spot(Finding("locked-out", "error", name, "ACL_RULE", key, message, fix), None)
