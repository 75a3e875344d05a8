"""BGP sessions, arranged so that routes propagate quickly through a large fabric.

As in FRR, a speaker's sessions with the same outbound policy form one update group. A set of
update groups is an integer with one bit for each, in order of router ID. An inbound policy is then
applied to a route once, however many update groups advertise it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import compress, count
from typing import NamedTuple

from twin.fabric.parts.policy import Filters, PrefixList
from twin.fabric.parts.routing import Bgp
from twin.routing.fib import Hop, Prefix
from twin.routing.peering import Peering, Speaker
from twin.routing.policy import INTERNAL, Route, entries, prefix_denial
from twin.routing.updates import DEFAULT, Receiving, Sending

_GroupsByPolicy = tuple[tuple[int, int], ...]
"""Pairs of an inbound policy's number and a set of update groups."""
_LINK_LOCAL = 0xFE80 << 112


def members(bits: int) -> Iterator[int]:
    while bits:
        yield (lowest := bits & -bits).bit_length() - 1
        bits ^= lowest


def all_members(bits: int) -> Iterator[int]:
    """As `members`, and quicker for a large set."""
    return compress(count(), bin(bits)[:1:-1].encode().replace(b"0", b"\0"))


def sending(session: Peering, family: str) -> Sending:
    near, far = session
    own = near.neighbor.families[family]
    policy = near.bgp.source_of("requires_policy") if near.bgp.requires_policy else None
    replaced = (far.bgp.asn, near.bgp.asn) if own.as_override and not session.internal else None
    gateway = 0
    if near.over_ipv4 and "static" in near.bgp.redistribute:
        routes = near.link.switch.routing.static
        gateway = next((int(r.gateway) for r in routes if r.gateway and r.gateway == near.far), 0)
    return Sending(own, session.internal, policy, replaced, gateway)


def receiving(session: Peering, family: str) -> Receiving:
    near, far = session
    policy = near.bgp.source_of("requires_policy") if near.bgp.requires_policy else None
    return Receiving(near.neighbor.families[family], session.internal, policy, far.bgp.asn)


def _most_preferred(policy: Receiving) -> tuple[int, int]:
    own = list(entries(policy.family.inbound.route_map))
    preferences = (entry.local_preference or 0 for entry in own)
    # An iBGP neighbour may send any local preference.
    preference = 2**32 if policy.internal else max((Route().preference, *preferences))
    return max((entry.weight or 0 for entry in own), default=0), preference


class _Policies:
    """Numbers for filters. Equal ones get one number, and each object is compared only once."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._seen: dict[int, int] = {}
        self._reads_path: dict[int, bool] = {}
        self.prefix_lists: dict[PrefixList, None] = {}

    def _number(self, part: Hashable) -> int:
        if id(part) not in self._seen:
            self._seen[id(part)] = self._numbers.setdefault(part, len(self._numbers))
        return self._seen[id(part)]

    def key(self, filters: Filters) -> tuple[int, int, int]:
        if filters.prefixes and id(filters.prefixes) not in self._seen:
            self.prefix_lists[filters.prefixes] = None
        if id(filters.route_map) not in self._reads_path:
            own = list(entries(filters.route_map))
            self.prefix_lists |= dict.fromkeys(e.prefixes for e in own if e.prefixes)
            self._reads_path[id(filters.route_map)] = any(e.as_paths for e in own)
        number = self._number
        return number(filters.prefixes), number(filters.as_paths), number(filters.route_map)

    def reads_path(self, filters: Filters) -> bool:
        return bool(filters.as_paths) or self._reads_path[id(filters.route_map)]


@dataclass(slots=True)
class Node:
    """One BGP speaker and its sessions."""

    speaker: Speaker
    bgp: Bgp
    groups: list[tuple[int, int]] = field(default_factory=list)
    """The number of each of its update groups, with that of the group's outbound policy."""
    peers: int = 0
    """The set of speakers that it sends updates to."""
    receives_from: dict[int, int] = field(default_factory=dict)
    """For each inbound policy's number, the update groups whose routes it applies to."""
    most_preferred: tuple[int, int] = (0, 0)
    """The greatest weight and local preference that a route which it learns could have."""
    hears: int = 0
    """All the update groups that send to it."""
    kind: int = 0
    """Equal for speakers that choose alike if they hear the same update groups' routes."""
    hops: dict[tuple[int, int], list[tuple[int, Hop]]] = field(default_factory=dict)
    """The peer address and next hop of each session, by inbound policy and update group."""
    hop_cache: dict[tuple[_GroupsByPolicy, Hashable], tuple[Hop, ...]] = field(default_factory=dict)
    hops_by_way: dict[int, tuple[Hop, ...]] = field(default_factory=dict)


class Choice(NamedTuple):
    """The result of one speaker's best path selection."""

    route: Route
    policy: int
    group: int
    """The best route came from this update group, through the inbound policy `policy`."""
    paths: _GroupsByPolicy
    tied: bool
    """Whether an equal route had other attributes."""
    arbitrary: bool
    """Whether nothing decides between two such routes, as on parallel unnumbered links."""
    way: int
    """A number for all that its next hops depend on, which is quicker to look up."""


class Sessions:
    """The sessions that carry one address family."""

    def __init__(self, sessions: Iterable[Peering], family: str) -> None:
        """`sessions` must hold each session twice, once from each side."""
        self.family, self.sessions = family, [s for s in sessions if s.carries(family)]
        self._policies = _Policies()
        self.senders: list[Sending] = []
        self.receivers: list[Receiving] = []
        self._policy_numbers: dict[Hashable, int] = {}
        firsts = {session.near.speaker: session.near for session in reversed(self.sessions)}
        ordered = sorted(firsts.values(), key=lambda side: (side.router_id, side.speaker))
        self.nodes = [Node(side.speaker, side.bgp) for side in ordered]
        self.numbers = {node.speaker: number for number, node in enumerate(self.nodes)}
        self.aggregating = [node for node in self.nodes if node.bgp.aggregates]
        policies = [self._sender(Peering(far, near)) for near, far in self.sessions]
        speakers = [self.numbers[session.far.speaker] for session in self.sessions]
        groups = {key: n for n, key in enumerate(sorted(set(zip(speakers, policies, strict=True))))}
        self.group_as = [self.nodes[speaker].bgp.asn for speaker, _ in groups]
        self.of_as: dict[int, int] = {}
        for (speaker, policy), group in groups.items():
            self.nodes[speaker].groups.append((group, policy))
            asn = self.group_as[group]
            self.of_as[asn] = self.of_as.get(asn, 0) | 1 << group
        own_groups = [sum(1 << group for group, _ in node.groups) for node in self.nodes]
        self.of_router = [own_groups[speaker] for speaker, _ in groups]
        """For each update group, the set of all the update groups of the same speaker."""
        for session, speaker, policy in zip(self.sessions, speakers, policies, strict=True):
            self._add_receiver(session, speaker, groups[speaker, policy])
        kinds: dict[Hashable, int] = {}
        limits = [_most_preferred(policy) for policy in self.receivers]
        self.refusing: dict[int, int] = {}
        """For each AS, the set of its speakers that refuse every route with that AS in its path."""
        for number, node in enumerate(self.nodes):
            own = node.receives_from
            node.most_preferred = max((limits[policy] for policy in own), default=(0, 0))
            policies_of = tuple(sorted(own.items())) if len(own) > 1 else tuple(own)
            key = policies_of, node.bgp.multipath_relax, self._parallel(node)
            node.kind = kinds.setdefault(key, len(kinds))
            families = (self.receivers[policy].family for policy in own)
            if not any(each.allowas_in or each.allowas_origin for each in families):
                self.refusing[node.bgp.asn] = self.refusing.get(node.bgp.asn, 0) | 1 << number
        self.most_preferred = max((node.most_preferred for node in self.nodes), default=(0, 0))
        self.ways: dict[Hashable, int] = {}

    def _parallel(self, node: Node) -> Hashable:
        """The peer addresses of parallel sessions to one router that differ in policy."""
        times = Counter(self.of_router[group] for _, group in node.hops)
        several = (key for key in node.hops if times[self.of_router[key[1]]] > 1)
        return tuple((key, min(node.hops[key])[0]) for key in several)

    def _sender(self, session: Peering) -> int:
        policy = sending(session, self.family)
        own, filters = policy.family, self._policies.key(policy.family.outbound)
        flags = own.default_originate, own.sends_communities, own.next_hop_self, policy.gateway
        key = "out", filters, flags, policy.internal, policy.needs_policy is None, policy.replaced
        if key not in self._policy_numbers:
            self._policy_numbers[key] = len(self.senders)
            self.senders.append(policy)
        return self._policy_numbers[key]

    def _add_receiver(self, session: Peering, speaker: int, group: int) -> None:
        policy = receiving(session, self.family)
        own, filters = policy.family, self._policies.key(policy.family.inbound)
        sender = policy.sender_as if self._policies.reads_path(own.inbound) else 0
        loops = own.allowas_in, own.allowas_origin
        key = "in", filters, loops, policy.internal, policy.needs_policy is None, sender
        if key not in self._policy_numbers:
            self._policy_numbers[key] = len(self.receivers)
            self.receivers.append(policy._replace(sender_as=sender))
        receiver, number = self.numbers[session.near.speaker], self._policy_numbers[key]
        node = self.nodes[receiver]
        node.receives_from[number] = node.receives_from.get(number, 0) | 1 << group
        node.hears |= 1 << group
        hop = int(session.near.far or _LINK_LOCAL), session.near.link.hop
        node.hops.setdefault((number, group), []).append(hop)
        self.nodes[speaker].peers |= 1 << receiver

    @property
    def originates_default(self) -> bool:
        return any(policy.family.default_originate for policy in self.senders)

    def treatment(self, prefix: Prefix) -> Hashable:
        """Equal for prefixes that every filter treats alike."""
        lists = self._policies.prefix_lists
        return prefix == DEFAULT, tuple(prefix_denial(own, prefix) is None for own in lists)

    def next_hops(self, node: Node, choice: Choice) -> tuple[Hop, ...]:
        internal = choice.route.learned == INTERNAL
        most = node.bgp.maximum_ibgp_paths if internal else node.bgp.maximum_paths
        key = choice.paths, (choice.policy, choice.group) if most else None
        if key not in node.hop_cache:
            # Beyond the best path, FRR keeps those with the lowest next hops.
            found = sorted(
                ((policy, group) != (choice.policy, choice.group), *hop)
                for policy, groups in choice.paths
                for group in members(groups)
                for hop in node.hops[policy, group]
            )
            found = found[:1] + sorted(found[1:], key=lambda path: path[1:])
            node.hop_cache[key] = tuple(sorted({hop for *_, hop in found[:most]}))
        node.hops_by_way[choice.way] = node.hop_cache[key]
        return node.hop_cache[key]
