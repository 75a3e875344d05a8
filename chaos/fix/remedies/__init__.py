"""The changes that might clear a finding, likeliest first. The audit then chooses among them."""

from __future__ import annotations

from collections.abc import Iterator

from chaos.fix.remedies import acls, borrowed, buffers, hosts, names, qos, routing
from chaos.fix.remedies.case import Case, Remedy, changes_of
from twin.fabric.finding import Finding

_FOR_SWITCHES = (qos, routing, acls, borrowed, names, buffers)


def remedies(case: Case, finding: Finding) -> Iterator[Remedy]:
    if finding.device in case.fabric.hosts:
        yield from hosts.remedies(case, finding)
    elif finding.device in case.fabric.configs:
        if finding.patch:
            changes = changes_of(finding.patch)
            yield case.remedy(finding, "applied the finding's patch", changes, definite=True)
        yield from names.without_brackets(case, finding)
        for kind in _FOR_SWITCHES:
            yield from kind.remedies(case, finding)
