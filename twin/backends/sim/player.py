"""Playing one scenario in virtual time."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from ipaddress import IPv4Address
from typing import NoReturn

from twin.backends.hardware.playback import Playback, Tables
from twin.backends.sim.hosts import Hosts
from twin.errors import LabError
from twin.fabric.management import firewall
from twin.fabric.model import Endpoint, Fabric
from twin.fabric.routes import longest_match, routes
from twin.fabric.uncertainty import assumptions
from twin.lab.action import Action
from twin.lab.backend import UNTIL_PS
from twin.lab.knocks import SERVICES, attempts
from twin.lab.paths import Paths
from twin.lab.recording import Knock, Recording
from twin.lab.timeline import State, timeline
from twin.lab.transfer import Transfer, prepared

_MODELLED = (
    "switch buffers, PFC, ECN, scheduling and the watchdog",
    "cables, NICs, RC transport and DCQCN",
    "routes, derived from the configs' interfaces and BGP sessions",
    "management probes and control-plane ACLs",
)


def _reaches(fabric: Fabric, tables: Tables, node: str, address: IPv4Address, owner: str) -> bool:
    """Whether routes lead from a switch to an address of the switch or host `owner`."""
    for _ in range(len(fabric.switches) + 1):
        hops = longest_match(tables[node], int(address)) if node in tables else ()
        if not hops or not hops[0].ports:
            return node == owner
        node = fabric.peer(Endpoint(node, hops[0].ports[0])).node
    return False


class _Run(Playback):
    def take_hold(self, state: State) -> tuple[State, Tables | None]:
        before = self.entered[-1]
        if state.fabric is before.fabric and state.cut == before.cut:
            return state, None
        healthy = state.fabric is self.paths.fabric and not state.cut
        return state, self.paths.tables if healthy else routes(state.fabric, state.cut)

    def knock(self, state: State, switches: Sequence[str], tables: Tables) -> list[Knock]:
        fabric, found = state.fabric, []
        walls = {name: firewall(fabric.switches[name]) for name in switches}
        for way in attempts(fabric, switches):
            assert way.nic is not None
            for service in SERVICES:
                answered = (
                    not walls[way.switch].refusal(way, service)
                    and _reaches(
                        fabric, tables, fabric.attachment(way.nic).node, way.target, way.switch
                    )
                    and _reaches(fabric, tables, way.switch, way.source, way.nic.host)
                )
                found.append(Knock(way.nic.name, way.switch, str(way.target), service, answered))
        return found


class Sim:
    name = "sim"

    def __init__(self, fabric: Fabric, *, timelines: bool = False) -> None:
        self.fabric = fabric
        self.timelines = timelines

    @cached_property
    def _paths(self) -> Paths:
        return Paths(self.fabric)

    @cached_property
    def _assumptions(self) -> tuple[str, ...]:
        return tuple(assumptions(self.fabric))

    def play(
        self,
        transfers: Sequence[Transfer],
        actions: Sequence[Action] = (),
        seed: int = 0,
        until: int = UNTIL_PS,
    ) -> Recording:
        run = _Run(self._paths, timeline(self.fabric, actions), seed, self.timelines)
        run.attend()
        run.hosts = Hosts(run.network, self.fabric)
        run.hosts.post(prepared(self.fabric, transfers, seed))
        run.play(until)
        observed = run.observed(actions, until)
        apart = any(not probe.in_band and probe.latency_ps for probe in observed["probes"])
        return Recording(
            backend=self.name,
            software="none (a model of SONiC)",
            basis={
                "modelled": _MODELLED,
                "measured": (),
                "true by topology": ("the OOBM network shares nothing with the fabric",) * apart,
            },
            assumptions=self._assumptions + run.assumed,
            doubts=tuple(run.prober.doubts),
            **observed,
        )

    def ssh(self, node: str) -> NoReturn:
        raise LabError(f"sim has no {node} to log in to. Use a live backend, such as netns.")

    def close(self) -> None:
        """There is nothing to release."""
