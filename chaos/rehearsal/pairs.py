"""New-to-new, new-to-old and old-to-old host pairs, each compared with how it was before."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import pairwise

from chaos.analysis import PinnedFlow, as_time, spread, traffic_plans
from chaos.checks.base import Check, count
from chaos.checks.delivery import why_unfinished
from chaos.lab import Item
from chaos.rehearsal.rollback import broken, describe_broken, goodput_kept, working
from chaos.verdict import Result
from twin.audit import audit
from twin.fabric.model import Endpoint, Fabric
from twin.run.flow import Flow
from twin.run.recording import Recording

KINDS = ("old-to-old", "new-to-old", "new-to-new")
_SIZE = 500_000


def _routes(fabric: Fabric, new: Collection[str]) -> Iterator[PinnedFlow]:
    for plan in traffic_plans(fabric):
        yield from plan.covering_flows
        sides = [spread([h for h in plan.hosts if (h in new) is side], 8) for side in (True, False)]
        across = [pair for a, b in zip(*sides, strict=False) for pair in ((a, b), (b, a))]
        yield from plan.balanced([*pairwise(sides[0]), *pairwise(sides[1]), *across])


def probe_traffic(
    fabric: Fabric,
    new: Collection[str],
    near: Collection[str] | None = None,
    later: Fabric | None = None,
) -> list[Item]:
    """Flows of each kind over every link, timed so that no two share a link at once.

    Under congestion a lossy class's goodput depends on which packet is lost, and would hide any
    difference of 5 %. Of the flows that cross none of the nodes in `near`, only the first of each
    kind is kept: they take as long after a change to those nodes, which only evens out the share.
    They keep apart on `later` too, where a repair may have given some of them a path.
    """
    turn: Counter[Endpoint] = Counter()
    items: list[Item] = []
    plans, kinds = traffic_plans(fabric), set()
    slot_ps = 3 * plans[0].wire_time_ps(_SIZE) if plans else 0
    rerouted = traffic_plans(later)[:1] if later else []
    for route in _routes(fabric, new):
        ends = set(route.path)
        for plan in rerouted:
            ends.update(plan.flow(route.src, route.dst, route.source_port).path)
        slot = max(turn[end] for end in ends)
        for end in ends:
            turn[end] = slot + 1
        if near is not None:
            back = plans[0].flow(route.dst, route.src, route.source_port)
            if not any(end.node in near for end in (*route.path, *back.path)):
                if (kind := (route.src in new) + (route.dst in new)) in kinds:
                    continue
                kinds.add(kind)
        items.append(route.write(_SIZE, at=as_time(slot * slot_ps)))
    return items


@dataclass(frozen=True)
class _NoWorse(Check):
    """The transfers that have `new_ends` new hosts keep `share` of the goodput of `before`."""

    before: Recording
    new: Collection[str]
    new_ends: int
    share: float

    @property
    def name(self) -> str:
        return KINDS[self.new_ends]

    def covers(self, flow: Flow) -> bool:
        return (flow.src in self.new) + (flow.dst in self.new) == self.new_ends

    def judge(self, recording: Recording) -> Result:
        pairs = [pair for pair in working(self.before, recording) if self.covers(pair[0])]
        if not pairs:
            return self.unproven("none of these transfers completed before the change")
        dead, kept = broken(pairs), goodput_kept(pairs)
        if not dead and kept >= self.share:
            transfers = count(len(pairs), "transfer")
            return self.passed(f"{transfers} kept {kept:.0%} of their goodput, with no QP error")
        known = set(audit(self.before.fabric))
        found = list(why_unfinished(recording, dead)) or [
            f for f in audit(recording.fabric, ends=recording.crossed) if f not in known
        ]
        return self.failed(describe_broken(dead) if dead else f"goodput fell to {kept:.0%}", found)


def compare(
    before: Recording, after: Recording, new: Collection[str], share: float
) -> list[Result]:
    """One result for each kind of pair that there is."""
    kinds = (_NoWorse(before, new, new_ends, share) for new_ends in range(len(KINDS)))
    return [check(after) for check in kinds if any(map(check.covers, before.roce_flows))]
