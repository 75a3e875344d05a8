"""Converged BGP: each speaker's best route to a prefix, and its equal paths.

Speakers exchange routes in rounds until no best route changes. They choose as FRR does: by weight,
local preference, own routes, AS path length, origin, MED, eBGP before iBGP, and router ID.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from twin.routing.fib import Hop, Prefix
from twin.routing.peering import Speaker
from twin.routing.policy import INTERNAL, Denial, Route
from twin.routing.session_graph import Choice, Node, Sessions, all_members, members
from twin.routing.updates import DEFAULT

_SPARE_ROUNDS = 32
_Paths = list[tuple[Route, int, int]]
"""Routes, each with its inbound policy's number and the update groups that advertise it."""


class Outcome(NamedTuple):
    best: Mapping[Speaker, Route]
    hops: Mapping[Speaker, tuple[Hop, ...]]
    """The next hops of each speaker whose best route was learned from a peer."""
    settled: bool
    by_age: bool
    """Whether a speaker that prefers the oldest of equal routes had different ones."""
    worst_origin: Mapping[Speaker, int]
    """For each speaker with an aggregate, the worst ORIGIN of all the routes that it accepted."""
    relays: tuple[int, ...]
    """By number, the speakers that pass on a route less preferred than their policy could give."""


def spread(
    sessions: Sessions,
    prefix: Prefix,
    origins: Mapping[Speaker, Route],
    suppressed: Collection[Speaker] = (),
    *,
    prefer_newest: bool = False,
) -> Outcome:
    """Propagate a prefix until BGP converges.

    `suppressed` speakers do not advertise it. `prefer_newest` reverses the tie-break by age.
    """
    return _Exchange(sessions, prefix, origins, suppressed, prefer_newest).run()


def has_other_outcome(
    sessions: Sessions,
    prefix: Prefix,
    origins: Mapping[Speaker, Route],
    suppressed: Collection[Speaker],
    outcome: Outcome,
) -> bool:
    """Whether the routes settle differently if one speaker is the last to announce its own.

    It then receives routes that would otherwise have run through it, and may prefer one.
    """
    return any(
        _Exchange(sessions, prefix, origins, suppressed, False).run_with_late(number).hops
        != outcome.hops
        for number in outcome.relays
    )


@dataclass(slots=True)
class _Update:
    """The update groups that replace one offer with another in a round, and their peers."""

    old: Route | None
    new: Route | None
    groups: int = 0
    peers: int = 0


class _Exchange:
    """The rounds of BGP updates for one prefix."""

    def __init__(
        self,
        sessions: Sessions,
        prefix: Prefix,
        origins: Mapping[Speaker, Route],
        suppressed: Collection[Speaker],
        prefer_newest: bool,
    ) -> None:
        numbers = sessions.numbers
        self.sessions, self.prefix, self.origins, self.prefer_newest = (
            sessions,
            prefix,
            origins,
            prefer_newest,
        )
        self.own = {numbers[s]: route for s, route in origins.items() if s in numbers}
        self.suppressed = {numbers[speaker] for speaker in suppressed if speaker in numbers}
        self.best: dict[int, Route | None] = {}
        self.choices: dict[int, Choice] = {}
        self.offers: dict[Route, int] = {}
        """Each route that is advertised, with the update groups that do so."""
        self.offered: list[Route | None] = [None] * len(sessions.group_as)
        self.sent: dict[tuple[int, Route | None], Route | None] = {}
        self.accepted: dict[tuple[int, Route], Route | Denial] = {}

    def run(self) -> Outcome:
        changed: dict[int, Route | None] = dict(self.own)
        if self.prefix == DEFAULT:
            changed = dict.fromkeys(range(len(self.sessions.nodes))) | changed
        return self._settle(changed)

    def run_with_late(self, number: int) -> Outcome:
        suppressed, self.suppressed = self.suppressed, self.suppressed | {number}
        self.run()
        self.suppressed = suppressed
        return self._settle({number: self.best.get(number)})

    def _settle(self, changed: dict[int, Route | None]) -> Outcome:
        nodes = self.sessions.nodes
        for _ in range(2 * len(nodes) + _SPARE_ROUNDS):
            if not changed:
                break
            self.best |= changed
            changed = self._select_best(self._announce(changed))
        best = {nodes[n].speaker: route for n, route in self.best.items() if route}
        chosen, next_hops = self.choices, self.sessions.next_hops
        hops = {
            (node := nodes[n]).speaker: node.hops_by_way.get(c.way) or next_hops(node, c)
            for n, c in chosen.items()
        }
        distinct = dict(zip(map(id, chosen.values()), chosen.values(), strict=True)).values()
        by_age = any(c.tied and not nodes[n].bgp.compares_router_ids for n, c in chosen.items())
        settled = not changed and not any(choice.arbitrary for choice in distinct)
        worst = {
            node.speaker: max(route.origin for route, *_ in accepted)
            for node in self.sessions.aggregating
            if (accepted := self._accepted(node))
        }
        return Outcome(
            {**self.origins, **best}, hops, settled, by_age, worst, self._relays(distinct)
        )

    def _relays(self, distinct: Collection[Choice]) -> tuple[int, ...]:
        nodes, of_router = self.sessions.nodes, self.sessions.of_router
        most = self.sessions.most_preferred
        if all((choice.route.weight, choice.route.preference) >= most for choice in distinct):
            return ()
        used = {of_router[choice.group] for choice in distinct}
        return tuple(
            n
            for n, choice in self.choices.items()
            if (choice.route.weight, choice.route.preference) < nodes[n].most_preferred
            and sum(1 << group for group, _ in nodes[n].groups) in used
        )

    def _send(self, policy: int, route: Route | None) -> Route | None:
        if (key := (policy, route)) not in self.sent:
            sent = self.sessions.senders[policy](self.prefix, route)
            self.sent[key] = sent if isinstance(sent, Route) else None
        return self.sent[key]

    def _refusing(self, offer: Route | None) -> int:
        """The speakers for which this offer is as good as none."""
        if offer is None:
            return -1
        return sum(self.sessions.refusing.get(asn, 0) for asn in set(offer.path))

    def _announce(self, changed: Mapping[int, Route | None]) -> int:
        """Update what these speakers advertise, and return the peers that receive a change."""
        nodes, offered, offers = self.sessions.nodes, self.offered, self.offers
        # Many speakers share one route object, and hashing a route is slow.
        updates: dict[tuple[int, int, int], _Update] = {}
        for number, best in changed.items():
            node, route = nodes[number], None if number in self.suppressed else best
            for group, policy in node.groups:
                if not (update := updates.get(key := (policy, id(route), id(offered[group])))):
                    update = updates[key] = _Update(offered[group], self._send(policy, route))
                offered[group] = update.new
                update.groups |= 1 << group
                update.peers |= node.peers
        peers = 0
        for update in (update for update in updates.values() if update.old != update.new):
            old, new = update.old, update.new
            peers |= update.peers & ~(self._refusing(old) & self._refusing(new))
            if old and (left := offers.pop(old) & ~update.groups):
                offers[old] = left
            if new:
                offers[new] = offers.get(new, 0) | update.groups
        return peers

    def _select_best(self, peers: int) -> dict[int, Route | None]:
        """Rerun best path selection on these speakers, and return the best routes that changed."""
        changed, mentioned = {}, {number for route in self.offers for number in route.path}
        nodes, choices, newest = self.sessions.nodes, self.choices, self.prefer_newest
        offering = sum(self.offers.values())
        made: dict[tuple[int, int, int, bool], Choice | None] = {}
        for number in all_members(peers):
            node = nodes[number]
            asn, last = node.bgp.asn, newest and not node.bgp.compares_router_ids
            key = node.kind, node.hears & offering, asn if asn in mentioned else 0, last
            if (choice := made.get(key)) is None and key not in made:
                choice = made[key] = self._choose(node, last)
            route = self.own.get(number)
            if choice and not (route and route.rank < choice.route.rank):
                choices[number], route = choice, choice.route
            else:
                choices.pop(number, None)
            if route != self.best.get(number):
                changed[number] = route
        return changed

    def _accepted(self, node: Node) -> _Paths:
        """The routes that pass a speaker's filters."""
        found, receivers = [], self.sessions.receivers
        for policy, senders in node.receives_from.items():
            for offer, groups in self.offers.items():
                if groups & senders and not receivers[policy].loops(node.bgp.asn, offer):
                    if (key := (policy, offer)) not in self.accepted:
                        self.accepted[key] = receivers[policy](self.prefix, offer)
                    if isinstance(route := self.accepted[key], Route):
                        found.append((route, policy, groups & senders))
        return found

    def _candidates(self, node: Node) -> _Paths:
        """The accepted routes that tie for best before MED is compared."""
        found = self._accepted(node)
        least = min((route.rank for route, *_ in found), default=None)
        return [candidate for candidate in found if candidate[0].rank == least]

    def _with_sender_as(self, route: Route, group: int) -> Route:
        """The route with the sender's AS in place of the 0 that stood for it."""
        asn = self.sessions.group_as[group]
        return route._replace(path=tuple(number or asn for number in route.path))

    def _by_metric(self, found: _Paths) -> tuple[_Paths, _Paths]:
        """The routes with the lowest MED of those from their neighbouring AS, and the others."""
        each = [
            (self._with_sender_as(r, t), policy, 1 << t)
            for r, policy, bits in found
            for t in members(bits)
        ]
        least: dict[tuple[int, ...], int] = {}
        for route, *_ in each:
            least[route.path[:1]] = min(route.metric, least.get(route.path[:1], route.metric))
        lowest = [one for one in each if one[0].metric == least[one[0].path[:1]]]
        return lowest, [one for one in each if one[0].metric != least[one[0].path[:1]]]

    def _choose(self, node: Node, last: bool) -> Choice | None:
        if not (found := self._candidates(node)):
            return None
        higher_med: _Paths = []
        if len({route.metric for route, *_ in found}) > 1:
            found, higher_med = self._by_metric(found)
        learned = min(route.learned for route, *_ in found)
        found = [one for one in found if one[0].learned == learned]
        all_groups = 0
        for *_, groups in found:
            all_groups |= groups
        group = (all_groups if last else all_groups & -all_groups).bit_length() - 1
        # Between sessions with one router, the lowest peer address wins.
        parallel = sorted(
            (min(node.hops[policy, each])[0], policy, each, route)
            for route, policy, groups in found
            for each in members(groups & self.sessions.of_router[group])
        )
        address, inbound, group, best = parallel[0]
        arbitrary = any(one[0] == address and one[3] != best for one in parallel)
        same_as = self.sessions.of_as[self.sessions.group_as[group]]
        tied = bool(all_groups & ~same_as) or any(route != best for route, *_ in found)
        # An equal path is compared only with the best, so another AS's MED does not count.
        found += (
            b for b in higher_med if b[0].learned == learned and b[0].path[:1] != best.path[:1]
        )
        if not node.bgp.multipath_relax:
            found = [
                (route, policy, groups & same_as)
                for route, policy, groups in found
                if learned != INTERNAL or route.path == best.path
            ]
        if any(route.indirect and groups for route, _, groups in found):
            best = best._replace(indirect=True)
        paths = tuple(sorted((policy, groups) for _, policy, groups in found))
        ways, best = self.sessions.ways, self._with_sender_as(best, group)
        way = ways.setdefault((paths, inbound, group, learned), len(ways))
        return Choice(best, inbound, group, paths, tied, arbitrary, way)
