"""New-to-new, new-to-old and old-to-old host pairs, each compared with how it was before."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import pairwise

from chaos.checks.base import as_errors, count
from chaos.checks.delivery import why_unfinished
from chaos.lab import Item
from chaos.rehearsal.steps import goodput
from chaos.suites.plan import Route, plans, ps, spread
from chaos.verdict import Result, Verdict
from twin.audit import audit
from twin.fabric.model import Endpoint, Fabric
from twin.lab.recording import SUCCESS, Recording

KINDS = ("old-to-old", "new-to-old", "new-to-new")
_SIZE = 500_000


def _routes(fabric: Fabric, new: Collection[str]) -> Iterator[Route]:
    for plan in fabric.remember(plans):
        yield from plan.cover
        sides = [spread([h for h in plan.hosts if (h in new) is side], 8) for side in (True, False)]
        across = [pair for a, b in zip(*sides, strict=False) for pair in ((a, b), (b, a))]
        yield from plan.balanced([*pairwise(sides[0]), *pairwise(sides[1]), *across])


def probe_traffic(fabric: Fabric, new: Collection[str]) -> list[Item]:
    """Flows of each kind over every link, timed so that no two meet.

    Under congestion a lossy class's goodput turns on which packet is lost, and would hide any
    difference of 5 %.
    """
    turn: Counter[Endpoint] = Counter()
    items: list[Item] = []
    for route in _routes(fabric, new):
        slot = max(turn[end] for end in route.path)
        for end in route.path:
            turn[end] = slot + 1
        items.append(
            route.write(_SIZE, at=ps(slot * 3 * fabric.remember(plans)[0].time_for(_SIZE)))
        )
    return items


def compare(
    before: Recording, after: Recording, new: Collection[str], share: float
) -> list[Result]:
    """One result for each kind of pair that there is."""
    results = []
    for index, kind in enumerate(KINDS):
        flows = zip(before.roce_flows, after.roce_flows, strict=True)
        own = [(a, b) for a, b in flows if (a.src in new) + (a.dst in new) == index]
        if not own:
            continue
        working = [(a, b) for a, b in own if a.status == SUCCESS]
        was, now = (goodput([pair[side] for pair in working]) for side in (0, 1))
        dead = [flow for _, flow in working if flow.status != SUCCESS]
        if after.doubts or not working:
            summary = "; ".join(after.doubts) or "none of these transfers completed even before"
            results.append(Result(kind, Verdict.UNPROVEN, summary))
        elif now >= share * was:
            summary = (
                f"{count(len(working), 'transfer')} kept {now / was:.0%} of their "
                f"goodput, with no QP error"
            )
            results.append(Result(kind, Verdict.PASS, summary))
        else:
            summary = f"goodput fell to {now / was:.0%}"
            if dead:
                summary = (
                    f"{count(len(dead), 'transfer')} failed, first {dead[0].src} to {dead[0].dst}"
                )
            found = list(why_unfinished(after, dead))
            known = set(audit(before.fabric))
            found = found or [f for f in audit(after.fabric, ends=after.crossed) if f not in known]
            results.append(Result(kind, Verdict.FAIL, summary, as_errors(found)))
    return results
