"""What changed in meaning, as a few lines however many switches it touches."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from chaos.diff.facts import MARGIN, Subject, Topic, facts
from twin.audit import overview
from twin.audit.rules.headroom import spare_headroom
from twin.cli.output import some
from twin.fabric.model import Endpoint, Fabric
from twin.routing.fib import ADDRESSES, Hop, Prefix, network_of, offset
from twin.routing.routes import routes
from twin.sonic.diff import diff
from twin.sonic.switch import config_of, frr_texts

_Lines = Iterator[tuple[Topic, str]]
_MOST = 3


def named(subjects: Collection[Subject]) -> str:
    """Ports, switches or NICs."""
    ports = [subject for subject in subjects if isinstance(subject, Endpoint)]
    if len(ports) > _MOST:
        return f"{len(ports):,} ports of {some((end.node for end in ports), 4)}"
    return some(map(str, subjects), 4)


def _settings(old: Fabric, new: Fabric) -> _Lines:
    for aspect, values in new.cached(facts).items():
        before, alike = old.cached(facts).get(aspect, {}), dict[tuple[str, str], list[Subject]]()
        for subject, value in values.items():
            if before.get(subject, value) != value:
                alike.setdefault((before[subject], value), []).append(subject)
        groups = sorted(alike.items(), key=lambda group: -len(group[1]))
        if aspect == MARGIN:
            spare: dict[Subject, int] = dict(new.cached(spare_headroom).items())
            groups.sort(key=lambda group: spare[group[1][0]])
        for (was, now), subjects in groups[:_MOST]:
            where = f", on {named(subjects)}" * (subjects != [""])
            yield aspect.topic, f"{aspect.what} was {was} and is now {now}{where}"
        if rest := [subject for _, subjects in groups[_MOST:] for subject in subjects]:
            yield aspect.topic, f"{aspect.what} also changed on {named(rest)}"


def _members(fabric: Fabric) -> dict[tuple[Topic, str], Iterable[str]]:
    waivers = (
        f"{w.rule} on {' '.join((w.device, w.table, w.key)).removesuffix(' * *')} ({w.reason})"
        for w in fabric.waivers
    )
    return {
        (Topic.INTENT, "waivers"): waivers,
        (Topic.INTENT, "accepted settings"): (
            f"{entry.setting} on {entry.device} ({entry.reason})" for entry in fabric.accepted
        ),
        (Topic.CABLES, "switches"): fabric.switches,
        (Topic.CABLES, "hosts"): (name for name, host in fabric.hosts.items() if not host.jump),
        (Topic.LOGINS, "jump hosts"): (name for name, host in fabric.hosts.items() if host.jump),
        (Topic.CABLES, "cables"): (" to ".join(map(str, sorted(k.ends))) for k in fabric.links),
    }


def _membership(old: Fabric, new: Fabric) -> _Lines:
    before = _members(old)
    for (topic, what), members in _members(new).items():
        was, now = dict.fromkeys(before[topic, what]), dict.fromkeys(members)
        for verb, one, other in (("added", now, was), ("removed", was, now)):
            if own := [member for member in one if member not in other]:
                # Each waiver and acceptance is for the reviewer to read.
                most = len(own) if topic is Topic.INTENT else 4
                yield topic, f"{what} {verb}: {some(own, most, '; ' if most == len(own) else ', ')}"


def _route_change(was: tuple[Hop, ...] | None, now: tuple[Hop, ...] | None) -> str:
    if was is None or now is None:
        return "routes added" if was is None else "routes removed"
    before, after = ([port for hop in hops for port in hop.ports] for hops in (was, now))
    if len(before) != len(after):
        return f"{'fewer' if len(after) < len(before) else 'more'} paths"
    return "other next hops" * (set(before) != set(after))


def _routes(old: Fabric, new: Fabric) -> _Lines:
    kinds: dict[str, tuple[set[Prefix], dict[str, None]]] = {}
    for name, now in routes(new).items():
        was = routes(old).get(name, now)
        for prefix in was.keys() | now.keys() if was != now else ():
            before, after = was.get(prefix), now.get(prefix)
            if before != after and (kind := _route_change(before, after)):
                prefixes, switches = kinds.setdefault(kind, (set(), {}))
                prefixes.add(prefix)
                switches[name] = None
    switches_of_both = (*old.switches.values(), *new.switches.values())
    vrfs = {i.vrf for switch in switches_of_both for i in switch.interfaces.routed.values()}
    within = {offset(vrf) // ADDRESSES: f" in {vrf}" for vrf in vrfs if vrf}
    for kind, (prefixes, switches) in sorted(kinds.items()):
        ordered = sorted(prefixes, key=lambda prefix: (prefix[1], prefix))
        texts = (f"{network_of(p)}{within.get(p[0] // ADDRESSES, '')}" for p in ordered)
        yield Topic.ROUTES, f"{kind} for {some(texts, 4)}, on {named(switches)}"


def _totals(fabric: Fabric) -> dict[str, str]:
    reach, bgp = overview.reach(fabric), overview.sessions(fabric)
    return {
        "the BGP sessions that come up": f"{bgp.ipv4 + bgp.ipv6 + bgp.unnumbered:,}",
        "the pairs of hosts with a route": f"{reach.reached:,} of {reach.pairs:,}",
    }


def _edited(old: Fabric, new: Fabric) -> Iterator[str]:
    """Only the names of tables and files, since a value may be a secret."""
    edited: dict[str, list[str]] = {}
    for name in (name for name in new.switches if name in old.switches):
        was, now = old.switches[name], new.switches[name]
        tables = (row.table for row in diff(config_of(was).tables, config_of(now).tables))
        files = {file for file, _ in frr_texts(was).items() ^ frr_texts(now).items()}
        for table in dict.fromkeys((*tables, *sorted(files))):
            edited.setdefault(table, []).append(name)
    if switches := dict.fromkeys(name for names in edited.values() for name in names):
        yield f"Edited: {some(edited, 12)}, on {named(switches)}."


def changes(old: Fabric, new: Fabric) -> list[str]:
    lines = [*_membership(old, new), *_settings(old, new), *_routes(old, new)]
    for (what, was), now in zip(_totals(old).items(), _totals(new).values(), strict=True):
        lines += [(Topic.ROUTES, f"{what} were {was} and are now {now}")] * (was != now)
    lines.sort(key=lambda line: list(Topic).index(line[0]))
    return [*(f"{topic}: {text}." for topic, text in lines), *_edited(old, new)]
