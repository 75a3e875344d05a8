"""A stage that plays each run without the leaves that none of its packets can reach."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import product

import twin
from chaos.rehearsal.shortcuts.conditions import beyond_qos
from chaos.rehearsal.stage import Stage
from twin.audit.rules.cycles import rings
from twin.fabric.model import Fabric, Link
from twin.routing.adjacency import adjacencies
from twin.routing.delivery import deliveries
from twin.routing.fib import ADDRESSES, Fib, longest_match
from twin.routing.peering import distant, peerings
from twin.routing.routes import borrow_routes, routes
from twin.routing.uncertainties import uncertainties
from twin.run.action import Action, CutLink, Load, PatchConfig, PauseFromNic, SetNic
from twin.run.backend import UNTIL_PS, Backend
from twin.run.paths import hash_salts
from twin.run.recording import Recording
from twin.run.timeline import State
from twin.run.transfer import Transfer


def _touched(fabric: Fabric, actions: Sequence[Action]) -> Iterator[str]:
    for action in actions:
        if isinstance(action, CutLink):
            yield from (end.node for end in action.link.ends)
        elif isinstance(action, PatchConfig):
            yield action.switch
        elif isinstance(action, SetNic | PauseFromNic):
            yield fabric.nic(action.nic).host
        elif not isinstance(action, Load):
            yield from fabric.switches


def _racks(fabric: Fabric) -> dict[str, set[str]]:
    """For each host and leaf, all those that hosts' cables join it to."""
    found: dict[str, set[str]] = {}
    for end in fabric.nic_at:
        first, second = (found.get(node, {node}) for node in (end.node, fabric.peer(end).node))
        if first is not second:
            found |= dict.fromkeys(joined := first | second, joined)
    return found


def _without(fabric: Fabric, idle: Collection[str]) -> Fabric:
    return replace(
        fabric,
        switches={name: own for name, own in fabric.switches.items() if name not in idle},
        hosts={name: own for name, own in fabric.hosts.items() if name not in idle},
        links=tuple(k for k in fabric.links if k.a.node not in idle and k.b.node not in idle),
    )


def _forwards_alike(part: Fib, whole: Fib, addresses: Collection[int]) -> bool:
    vrfs = {address - address % ADDRESSES for address, _ in (*part, *whole)}
    places = map(sum, product(vrfs, addresses))
    return all(longest_match(part, place) == longest_match(whole, place) for place in places)


def with_routes_of(fabric: Fabric, routed: Fabric) -> Fabric:
    """The fabric, which now knows what follows from its routes without working it out again."""
    borrow_routes(fabric, routed)
    for derive in (adjacencies, peerings, distant, uncertainties, deliveries, rings, hash_salts):
        fabric.borrow(routed, derive)
    return fabric


class BusyStage(Stage):
    """`routed` is a whole fabric that has the same routes as each that the stage is moved to."""

    def __init__(self, fabric: Fabric, routed: Fabric, mode: str = "auto") -> None:
        super().__init__(fabric, timelines=False, mode=mode)
        self.routed = routed
        self._parts: dict[tuple[int, frozenset[str]], tuple[Fabric, Backend]] = {}
        self._tables: dict[tuple[str, frozenset[Link]], dict[str, Fib]] = {}

    def play(
        self,
        transfers: Sequence[Transfer],
        actions: Sequence[Action] = (),
        seed: int = 0,
        until: int = UNTIL_PS,
        *,
        stop_at_loss: bool = False,
    ) -> Recording:
        whole, racks = self.fabric, self.routed.cached(_racks)
        nics = [whole.nic(name) for name in {n for t in transfers for n in (t.src, t.dst)}]
        busy = {*(nic.host for nic in nics), *_touched(whole, actions)}
        idle = frozenset(node for node, rack in racks.items() if busy.isdisjoint(rack))
        if idle and busy:
            # The whole fabric is kept with its part, so that no other fabric can get its id.
            if (key := (id(whole), idle)) not in self._parts:
                self._parts[key] = whole, twin.open(_without(whole, idle), mode=self.mode)
            played = self._parts[key][1].play(
                transfers, actions, seed, until, stop_at_loss=stop_at_loss
            )
            if self._as_in_the_whole(played, {int(nic.address.ip) for nic in nics}):
                return played
        return super().play(transfers, actions, seed, until, stop_at_loss=stop_at_loss)

    def _as_in_the_whole(self, played: Recording, addresses: Collection[int]) -> bool:
        """Whether each switch had the hash and the next hops that it has in the whole fabric."""
        start = played.fabric
        if not start.cached(hash_salts).items() <= self.routed.cached(hash_salts).items():
            return False
        states = {(self._moved(start, state), state.cut): state for state in played.states}
        for key, state in states.items() if addresses else ():
            if key not in self._tables:
                self._tables[key] = routes(self._whole(start, state), state.cut)
            part = routes(state.fabric, state.cut)
            if not all(_forwards_alike(part[n], self._tables[key][n], addresses) for n in part):
                return False
        return True

    @staticmethod
    def _moved(start: Fabric, state: State) -> str:
        """What a state has changed that routes may depend on."""
        now = state.fabric.switches
        found = ((name, beyond_qos(old, now[name])) for name, old in start.switches.items())
        return repr([own for own in found if own[1]])

    def _whole(self, start: Fabric, state: State) -> Fabric:
        fabric = self.routed
        for name, switch in state.fabric.switches.items():
            if beyond_qos(start.switches[name], switch):
                fabric = fabric.with_switch(switch)
        return fabric
