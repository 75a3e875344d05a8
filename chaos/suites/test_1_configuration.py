"""What the configuration says, and how packets are classified on every link."""

from __future__ import annotations

from chaos import checks
from chaos.checks.base import count, despite, unproven_because
from chaos.lab import Lab
from chaos.suites.plan import Plan
from chaos.verdict import Result, Verdict
from twin.audit import audit
from twin.audit.roce_path import roce_ports
from twin.fabric.model import Fabric
from twin.fabric.uncertainty import alternatives, assumptions, gaps


def _audited(fabric: Fabric) -> Result:
    findings = audit(fabric)
    errors = sum(finding.severity == "error" for finding in findings)
    summary = (
        f"{count(errors, 'error')} and {count(len(findings) - errors, 'warning')} "
        f"in the configuration"
    )
    return Result("audit", Verdict.FAIL if errors else Verdict.PASS, summary, tuple(findings))


def test_configuration(lab: Lab) -> None:
    """No setting along RoCE's path or the management path has a bad consequence."""
    result = _audited(lab.fabric)
    lab.journal.assumptions |= dict.fromkeys(assumptions(lab.fabric))
    for text, fabric in alternatives(lab.fabric, failed=not result):
        if (other := _audited(fabric)).verdict is not result.verdict:
            result = unproven_because(result, f"it would {other.verdict} if {text}")
            break
    results = [despite(result, gaps(lab.fabric, list(roce_ports(lab.fabric))))]
    if len(lab.hosts) < 2:
        results.append(Result("coverage", Verdict.UNPROVEN, "traffic needs two hosts or more"))
    lab.require(results)


def test_classification(lab: Lab, plan: Plan) -> None:
    """A short write across every link and host keeps its markings and its lossless class."""
    run = lab.run(route.write(100_000) for route in plan.cover)
    results = run.judge(
        checks.MarkingsPreserved(), checks.Completes(), checks.ManagementReachable()
    )
    used = {port.end for port in run.recording.counters.ports if port.data_packets}
    if missed := sorted(plan.routable - used):
        results.append(Result("coverage", Verdict.UNPROVEN, f"no RoCE left by {missed[0]}"))
    else:
        results.append(
            Result("coverage", Verdict.PASS, f"RoCE left by all {len(used)} ports on its routes")
        )
    lab.require(results)
