"""What is left to correct, and whether a change to the copy is an improvement."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from chaos.fix.remedies.acls import is_login
from chaos.fix.remedies.case import Case, Remedy
from twin.audit import audit
from twin.audit.coverage import open_gaps
from twin.fabric.finding import Finding
from twin.fabric.model import Fabric, Link
from twin.fabric.rules import Tag, has_tag

Cause = tuple[str, str]
# An error hides those of later stages, so clearing it may show more of them.
_STAGES = (
    "startup-stall pool-too-large",
    "link-down",
    "link-unrouted bgp-session stray-neighbor vlan-tag bond",
    "no-route route-policy stray-network host-address",
    "host-route host-arp host-gid rdma-off no-qos",
    "dangling-reference nic-tos",
    "map-unbound class-map group-map queue-map pfc-off nic-priority nic-pfc",
    "no-headroom",
    "pool-exhausted headroom",
)
_STAGE = {rule: n for n, rules in enumerate(_STAGES) for rule in rules.split()}
_OTHER_ERRORS, _WARNINGS = len(_STAGES), len(_STAGES) + 1


def stage(finding: Finding) -> int:
    return _STAGE.get(finding.rule, _OTHER_ERRORS) if finding.severity == "error" else _WARNINGS


def cause_of(finding: Finding) -> Cause:
    """A test tries some of a switch's ports, and some of a fabric's logins. The rest are alike."""
    return finding.rule, "" if is_login(finding) else finding.device


def _place(finding: Finding) -> tuple[str, ...]:
    return finding.rule, finding.device, finding.table, finding.key


def _row_by_row(fabric: Fabric, findings: list[Finding]) -> Iterator[Finding]:
    """The audit says once what many rows repeat, but each of them needs its remedy."""
    dangling = {
        f.device for f in findings if (f.rule, f.table) == ("dangling-reference", "PORT_QOS_MAP")
    }
    bare = {f.device for f in findings if f.rule == "no-qos"} & dangling
    for f in findings:
        if f.rule == "startup-stall":
            stalls = fabric.switches[f.device].stalls
            own = (
                s for s in stalls if s.source.table == f.table and f.message.startswith(s.message)
            )
            yield from (replace(f, key=s.source.key, message=s.message) for s in own)
        elif f.device in bare and f.rule == "dangling-reference":
            # Its QoS is there, but does not resolve.
            yield replace(f, severity="error")
        elif f.device not in bare or f.rule != "no-qos":
            yield f


def to_do(fabric: Fabric, causes: Collection[Cause]) -> tuple[Finding, ...]:
    """The findings, but for those that are waived or that what is not understood could undo."""
    doubts = {gap.invalidates for gap in open_gaps(fabric)}
    findings = [
        replace(f, severity="error") if cause_of(f) in causes else f
        for f in (audit(fabric) if "everything" not in doubts else ())
        if not any(waiver.covers(f) for waiver in fabric.waivers)
        if not ("routing" in doubts and has_tag(f.rule, Tag.ROUTING))
    ]
    return tuple(dict.fromkeys(_row_by_row(fabric, findings)))


def cost(case: Case) -> tuple[int, ...]:
    counts = Counter(map(stage, case.findings))
    return tuple(counts[n] for n in range(_WARNINGS + 1))


def cleared(findings: Iterable[Finding], after: Case, *, definite: bool) -> list[Finding]:
    """Those that are gone. A guess must leave nothing of the kind in that place."""
    left = set(after.findings) if definite else {(_place(f), stage(f)) for f in after.findings}
    return [f for f in findings if (f if definite else (_place(f), stage(f))) not in left]


def _stated_length(fabric: Fabric, link: Link) -> float:
    ports = (fabric.port(end) for end in link.ends if end.node in fabric.switches)
    return link.cable_m or max(port.cable_m or 0 for port in ports)


def _same_world(old: Fabric, new: Fabric) -> bool:
    """A remedy may not get its way by a shorter cable, or by a slower or dead link."""
    up = filter(old.comes_up, old.links)
    return all(_stated_length(new, k) >= _stated_length(old, k) for k in old.links) and all(
        new.comes_up(link) and new.speed(link) >= old.speed(link) for link in up
    )


def _access(case: Case) -> set[tuple[str, ...]]:
    own = (f for f in case.findings if is_login(f) or f.rule == "tenant-leak")
    return set(map(_place, own))


def _firewalls(case: Case) -> list[object]:
    own = (switch.management.firewall for switch in case.fabric.switches.values())
    return [(firewall.rules, firewall.drops_rest) for firewall in own]


def _blind_spots(case: Case, *, every: bool) -> set[tuple[str, str]]:
    return {(g.device, g.feature) for g in open_gaps(case.fabric) if every or g.invalidates}


def improves(before: Case, after: Case, finding: Finding, remedy: Remedy) -> bool:
    """Whether a remedy that has cleared this finding is worth keeping."""
    if not (_same_world(before.fabric, after.fabric) and _access(after) <= _access(before)):
        return False
    # A control-plane rule that is not in force is only a warning, but mending it lets people in.
    if not is_login(finding) and _firewalls(after) != _firewalls(before):
        return False
    old, new, own = cost(before), cost(after), stage(finding)
    if remedy.as_meant or (remedy.definite and finding.severity == "error"):
        return new[:own] <= old[:own]
    # Once a link is up, more of the settings that are not understood are on RoCE's path.
    every = not any(old[: _STAGE["link-down"] + 1])
    return new < old and _blind_spots(after, every=every) <= _blind_spots(before, every=every)
