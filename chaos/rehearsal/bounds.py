"""Old switches that leave buffers to the vendor's defaults, which are known only within bounds."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from chaos.analysis import spread
from chaos.checks.base import unproven_because
from chaos.verdict import Result, Verdict, worst
from twin.fabric.model import Fabric
from twin.fabric.parts.chip import Bound
from twin.fabric.parts.ports import Port
from twin.fabric.switch import Switch

BOUNDS: tuple[Bound, ...] = ("smallest", "largest")
CHECK = "default_buffers"
ASSUMED = (
    "a vendor's default buffer lies between the smallest (a queue or priority group may hold 1/128 "
    "of the smallest pool, or of 12 MB) and the largest (nearly all of the largest pool, or of the "
    "chip's memory), and a wave that has the same verdict at both has it in between"
)
_WORDS = {Verdict.PASS: "go", Verdict.FAIL: "no-go"}


def _has_defaults(switch: Switch, port: Port, classes: Collection[int]) -> bool:
    buffers = switch.buffers
    return not all(
        buffers.queue(port.name, port.tc_to_queue(own)).name
        and buffers.group(port.name, port.tc_to_group(own)).name
        for own in classes
    )


def on_defaults(current: Fabric, target: Fabric) -> dict[str, bool]:
    """The switches that today buffer RoCE, marked in the old way or the new, with no profile.

    Each is True if it does so by its own maps, and False if only by the target's. A default buffer
    behind PFC in the target is no starting point, so it stays a gap.
    """
    intent = target.intent.dscp, target.intent.priority
    settings = (nic.settings for fabric in (current, target) for nic in fabric.nics.values())
    markings = {intent, *((own.dscp, own.priority(own.dscp, tagged=True)) for own in settings)}
    found, lasting = dict[str, bool](), set()
    for end in (end for end in current.link_at if end.node in current.switches):
        old, new = current.port(end), target.port(end)
        for port in (old, new):
            classes = {port.traffic_class(*marking) for marking in markings}
            if _has_defaults(current.switches[end.node], old, classes):
                found[end.node] = found.get(end.node) or port is old
        queue = new.tc_to_queue(new.traffic_class(*intent))
        if new.pfc and not target.switches[end.node].buffers.queue(end.port, queue).name:
            lasting.add(end.node)
    return {n: found[n] for n in current.switches if n in found and n not in lasting}


def at_bound(switch: Switch, bound: Bound) -> Switch:
    return switch.with_hardware(chip=replace(switch.chip, default_buffer=bound))


def _verdict(results: Sequence[Result]) -> Verdict:
    return worst(result.counts_as for result in results)


def agreed(names: Sequence[str], found: Mapping[Bound, Sequence[Result]]) -> Iterator[Result]:
    """A wave's results at both bounds, as one list. A go or a no-go stands only if both give it."""
    verdicts = {bound: _verdict(results) for bound, results in found.items()}
    words = {bound: _WORDS.get(verdict, "unproven") for bound, verdict in verdicts.items()}
    shown = ", ".join(spread(names, 6)) + f" and {len(names) - 6} more" * (len(names) > 6)
    subject = f"the vendor's default buffers on {shown} are not known"
    if len(set(words.values())) == 1:
        yield from (result for results in found.values() for result in results)
        if (verdict := verdicts[BOUNDS[0]]) in _WORDS:
            summary = f"{subject}, and it is {_WORDS[verdict]} with the smallest and the largest"
            yield Result(CHECK, Verdict.PASS, summary)
        return
    differing = ", but ".join(f"{word} with the {bound}" for bound, word in words.items())
    fix = "Drain the wave, change the order, or give these switches buffer profiles first"
    yield Result(CHECK, Verdict.UNPROVEN, f"{subject}, and it is {differing}. {fix}")
    for bound, results in found.items():
        for result in results:
            failed = result.counts_as is Verdict.FAIL
            reason = f"this was with the {bound} default buffers"
            yield unproven_because(result, reason) if failed else result


def differed(wave: Mapping[str, Any]) -> bool:
    """Whether a wave's report is unproven because the bounds gave different verdicts."""
    return any((c["name"], c["verdict"]) == (CHECK, Verdict.UNPROVEN) for c in wave["checks"])
