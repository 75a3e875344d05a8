"""The audit and the stock suites, on a fabric that is only partly changed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial

from chaos.analysis import TrafficPlan, spread, traffic_plans
from chaos.checks.audited import result_of
from chaos.checks.base import apply_coverage
from chaos.lab import Lab
from chaos.rehearsal.plan import Rollout, Wave
from chaos.suites import stock
from chaos.verdict import Result
from twin.audit import FAMILIES, audit, waived
from twin.audit.coverage import gaps, login_gaps
from twin.fabric.finding import Finding
from twin.fabric.model import Endpoint, Fabric
from twin.fabric.rules import Tag, families_with

# These families of rules apply to the whole fabric, and not only to the ports that RoCE crosses.
_OTHER_FAMILIES = [name for name in FAMILIES if name not in (*families_with(Tag.PATH), "drift")]
# Drift gives only warnings, and is the slowest family.
_WITH_ERRORS = [name for name in FAMILIES if name != "drift"]
_TRAFFIC_TESTS = (
    stock.classification,
    stock.incast_with_dcqcn,
    stock.incast_with_pfc_alone,
    stock.headroom,
    stock.all_reduce,
    stock.link_flaps,
    stock.saturation,
    stock.pause_storm,
)


def _errors(
    fabric: Fabric, families: Collection[str], ends: Collection[Endpoint] | None = None
) -> list[Finding]:
    return [finding for finding in audit(fabric, families, ends) if finding.severity == "error"]


def _target_findings(fabric: Fabric) -> list[Finding]:
    return audit(fabric)


def _is_lossless(fabric: Fabric) -> bool:
    return not _errors(fabric, ("class", "headroom"))


def _exposed(fabric: Fabric) -> set[str]:
    return {f.device for f in audit(fabric, ["management"]) if f.rule == "management-exposed"}


def protected(rollout: Rollout, done: Collection[str]) -> list[str]:
    """The NICs whose traffic must be lossless: the new ones, or all if they all were before."""
    was_lossless = rollout.current.cached(_is_lossless)
    return list(rollout.current.nics) if was_lossless else rollout.new_nics(done)


def _plans(fabric: Fabric, nics: Collection[str]) -> Iterator[TrafficPlan]:
    for whole in traffic_plans(fabric):
        if len(own := [name for name in whole.hosts if name in nics]) > 1:
            yield TrafficPlan(fabric, own)


def audit_wave(
    rollout: Rollout, wave: Wave, before: Fabric, after: Fabric, done: Collection[str]
) -> tuple[Result, list[str]]:
    """The audit's result after a wave, and notes on errors at ports that no RoCE crosses yet."""
    crossed = {
        end for plan in _plans(after, protected(rollout, done)) for end in plan.routable_ports
    }
    crossed |= {after.peer(end) for end in crossed}
    # An error in the target configs will outlast the rollout, so it counts wherever RoCE goes.
    everything = wave == rollout.waves[-1]
    found = [
        f for f in rollout.target.cached(_target_findings) if everything or f.device in wave.nodes
    ]
    found += _errors(after, families_with(Tag.PATH), crossed)
    if others := _errors(after, _OTHER_FAMILIES):
        known = set(_errors(before, _OTHER_FAMILIES))
        found += [finding for finding in others if finding not in known]
    found = list(dict.fromkeys(found))
    waiting = Counter((f.rule, f.device) for f in _errors(after, _WITH_ERRORS) if f not in found)
    notes = [
        f"{rule} on {', '.join(spread(devices, 6))}{' and others' * (len(devices) > 6)}: "
        f"not yet crossed by new RoCE traffic"
        for rule in dict.fromkeys(rule for rule, _ in waiting)
        for devices in [[device for own, device in waiting if own == rule]]
    ]
    return apply_coverage(
        result_of(waived(after, found)), [*gaps(after, crossed), *login_gaps(after)]
    ), notes


def run_suites(rollout: Rollout, wave: Wave, lab: Lab, done: Collection[str]) -> None:
    """Run the stock suites on the wave's devices and one unchanged leaf, into the lab's journal."""
    fabric, nics = lab.fabric, set(protected(rollout, done))
    if rollout.current.intent != rollout.target.intent:
        # Unchanged hosts still use the old RoCE class, which would fail the suites.
        nics &= set(rollout.new_nics(done))
    racks = TrafficPlan(fabric, [name for name in fabric.nics if name in nics]).racks
    touched = set(rollout.hosts_under(wave.nodes))
    own = [
        leaf for leaf, hosts in racks.items() if any(fabric.nics[h].host in touched for h in hosts)
    ]
    peers = [leaf for leaf in racks if leaf not in own][: 1 if own else 2]
    chosen = {name for leaf in own + peers for name in racks[leaf]}

    def record(name: str, test: Callable[[], list[Result]]) -> None:
        journal = lab.journal
        journal.heading, first = name, len(journal.results)
        journal.record(test())
        journal.results[first:] = [
            replace(result, check=f"{name}: {result.check}") for result in journal.results[first:]
        ]

    for plan in _plans(fabric, chosen):
        for test in _TRAFFIC_TESTS:
            record(test.__name__, partial(test, lab, plan))
    if switches := [name for name in wave.nodes if name in fabric.switches]:
        target = lab.model(rollout.target)
        record("full_switch_buffer", partial(stock.full_switch_buffer, target, switches))
    if leaves := [name for name in switches if name in lab.leaves]:
        record("management_access", partial(stock.management_access, lab, leaves))
    before, exposed = rollout.state(set(done).difference(wave.nodes)), _exposed(fabric)
    if exposed and (opened := sorted(exposed - _exposed(before))):
        record("management_isolation", partial(stock.management_isolation, lab, opened))
