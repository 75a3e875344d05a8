"""What a switch's change costs: in words, and as the outage that is worth playing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from chaos.faults.outages import taking_down
from chaos.rehearsal.plan import Rollout
from twin.fabric.model import Endpoint, Fabric
from twin.run.action import Action
from twin.run.paths import Paths
from twin.run.timeline import timeline
from twin.sonic.change import Change
from twin.sonic.patch_cost import Outage
from twin.units import show_time

_MOST_NAMED = 8


class _Flow(Protocol):
    @property
    def src(self) -> str: ...
    @property
    def dst(self) -> str: ...
    @property
    def source_port(self) -> int | None: ...


class Hit(NamedTuple):
    outage: Outage
    actions: list[Action]
    stranded: list[int]
    """The flows that have no path meanwhile, by their place in the list."""
    moved: list[int]
    """Those that take another path."""
    cut_off: frozenset[tuple[str, str]]
    """The sender and receiver of each stranded flow."""


def _overlaps(fabric: Fabric, name: str, outages: Sequence[Outage]) -> Iterator[Outage]:
    """Ports that back each other up, where the last can be shut before the first has recovered."""
    groups: dict[str, list[Outage]] = {}
    for outage in outages:
        if not outage.rows and (end := Endpoint(name, outage.ports[0])) in fabric.link_at:
            peer = fabric.peer(end).node
            groups.setdefault(peer, []).append(outage)
            if peer in fabric.switches:
                groups.setdefault(f"towards {fabric.switches[peer].role}", []).append(outage)
    for group in groups.values():
        *others, longest = sorted(group, key=lambda outage: outage.lasting_ps)
        if others and (shared := longest.lasting_ps - sum(o.busy_ps for o in others)) > 0:
            yield Outage(shared, tuple(outage.ports[0] for outage in group))


def worst_outage(
    fabric: Fabric, name: str, step: Change, flows: Sequence[_Flow], start_ps: int
) -> Hit:
    """Outages last seconds, which is long to simulate, so only the worst is played."""

    def traces(paths: Paths) -> list[object]:
        found = ((f, paths.trace(f.src, f.dst, f.source_port or 0)) for f in flows)
        return [path if paths.arrives(path, f.dst) else None for f, path in found]

    usual, hits = traces(Paths(fabric)), []
    for outage in dict.fromkeys((*step.outages, *_overlaps(fabric, name, step.outages))):
        actions = taking_down(fabric, name, outage, f"config apply-patch on {name}", start_ps)
        state = timeline(fabric, actions)[bool(actions)]
        now = traces(Paths(state.fabric, state.cut)) if actions else usual
        odd = [n for n, path in enumerate(usual) if path and path != now[n]]
        stranded, moved = [n for n in odd if not now[n]], [n for n in odd if now[n]]
        cut_off = frozenset((flows[n].src, flows[n].dst) for n in stranded)
        hits.append(Hit(outage, actions, stranded, moved, cut_off))
    return max(
        hits, key=lambda h: (len(h.stranded), bool(h.moved), h.outage.lasting_ps, len(h.moved))
    )


def _named(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + f" and {more} more" * (more > 0)


def show_outage(outage: Outage) -> str:
    """A clause whose subject is the updater."""
    lasting = f"for about {show_time(outage.lasting_ps)}"
    if not outage.rows:
        return f"keeps {_named(outage.ports)} down {lasting}"
    rows = _named(["|".join(row) for row in outage.rows])
    peers = any(table.startswith("BGP_") for table, _ in outage.rows)
    effect = "the BGP sessions go down" if peers else "what depends on them stops"
    return f"deletes {rows} and adds them again, so {effect} {lasting}"


def costs(rollout: Rollout, name: str) -> dict[str, str]:
    """A switch's method and its cost, forward and in reverse."""
    steps = {way: rollout.change(name, back=way == "reverse") for way in ("forward", "reverse")}
    return {way: _describe(step, rollout.reload_ps) for way, step in steps.items()}


def _describe(step: Change, reload_ps: int) -> str:
    if step.refusal:
        return (
            f"This takes a reload, because no patch will do ({step.refusal}). "
            f"All ports and BGP sessions go down for about {show_time(reload_ps)}."
        )
    tools = ", ".join(dict.fromkeys(line.split()[1] for line in step.commands))
    means = ["a patch"] * bool(step.patch) + [tools] * bool(tools)
    said = [f"This takes {' and then '.join(means)}."] * bool(means)
    if shut := [outage for outage in step.outages if not outage.rows]:
        lasting = [outage.lasting_ps for outage in shut]
        said.append(
            f"The updater shuts these ports one at a time, each for up to about "
            f"{show_time(max(lasting))}: {_named([outage.ports[0] for outage in shut])}."
        )
        if len(shut) > 1:
            said.append("It does not wait for one to come back before it shuts the next.")
    said += [f"The updater {show_outage(outage)}." for outage in step.outages if outage.rows]
    if means and not step.outages:
        said.append("That interrupts no link or BGP session.")
    if any(line.startswith("sudo pfcwd start") for line in step.commands):
        said.append("A port has no watchdog until pfcwd start has run.")
    if any(operation["path"].startswith("/ACL_RULE") for operation in step.patch):
        said.append("The updater picks the order of ACL rules, so keep your session open.")
    if step.ignored and step.patch:
        said.append("The ignored paths fail SONiC's validation, and would block any patch.")
    if step.replaces:
        said.append("It goes through config replace, since apply-patch may not ignore them.")
    return " ".join(said)
