"""The fabric: an immutable description that every other part reads."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from ipaddress import IPv4Interface
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from twin.errors import InputError, unknown
from twin.fabric import wire
from twin.fabric.accepted import Accepted
from twin.fabric.cluster import Cluster
from twin.fabric.finding import CoverageGap, Waiver, nic_setting
from twin.fabric.host import Host, Nic, NicSettings
from twin.fabric.negotiation import negotiate
from twin.fabric.parts.ports import Port
from twin.fabric.placement import Placement
from twin.fabric.source import JsonPatch, Source
from twin.fabric.switch import Switch
from twin.units import MS, US

ASSUMED_CABLE_M = 5.0
ROLE_LABEL = "roce-twin.role"
T = TypeVar("T")


class Endpoint(NamedTuple):
    """One end of a link. It prints as `leaf1:Ethernet0` or `host1:eth1`."""

    node: str
    port: str

    def __str__(self) -> str:
        return f"{self.node}:{self.port}"


@dataclass(frozen=True)
class Link:
    """A cable between two ports."""

    a: Endpoint
    b: Endpoint
    cable_m: float | None = None
    """The cable's real length in metres, if the topology gives one."""

    def __str__(self) -> str:
        return f"{self.a}-{self.b}"

    @property
    def ends(self) -> tuple[Endpoint, Endpoint]:
        """Both ends, `a` and `b`."""
        return self.a, self.b

    def other(self, end: Endpoint) -> Endpoint:
        """Return the end that is opposite this one."""
        return self.b if end == self.a else self.a


class _LinkState(NamedTuple):
    ports: list[Port]
    """Those of its ends that are on switches."""
    speed: int
    up: bool


@dataclass(frozen=True)
class Intent:
    """The class that RoCE is meant to use, and the packets that it must carry without loss."""

    dscp: int = 26
    priority: int = 3
    cnp_dscp: int = 48
    min_packet_size: int | None = field(default=None, compare=False)
    """The smallest payload that hosts send at line rate, in bytes. None: the path MTU.

    It is no part of the class, so a rollout that changes it moves no host to another class.
    """


@dataclass(frozen=True)
class Timing:
    detection_ps: int = 500 * US
    """From a link changing state until every switch's routes follow."""
    convergence_ps: int = 50 * MS
    """How long a fault may go on losing frames."""
    stall_ps: int | None = None
    """The longest that a queue pair may stand still."""
    reaction: float | None = None
    """Time to obey a pause, as a share of the most that IEEE 802.3 allows. None: all of it."""
    switch_latency_ps: int = 500_000
    """What a switch's pipeline adds to storing and forwarding, as reported for Tomahawk 1."""
    nic_latency_ps: int = 500_000
    """What a NIC adds as it sends, and again as it receives. perftest's writes take about 1 us."""


@dataclass(frozen=True)
class Tenant:
    """NICs that may reach each other, and no others. Its `clients` may reach only its `hosts`."""

    name: str
    hosts: tuple[str, ...]
    clients: tuple[str, ...] = ()


@dataclass(frozen=True)
class Fabric:
    """A network's switches, hosts and cables. `twin.load` returns one, and it never changes."""

    name: str
    """The topology's name."""
    switches: Mapping[str, Switch]
    """The switches, by name."""
    hosts: Mapping[str, Host]
    """The hosts, by name. Each has a `name` and `nics`."""
    links: tuple[Link, ...]
    """All the cables."""
    intent: Intent = Intent()
    """The `dscp`, `priority`, `cnp_dscp` and `min_packet_size` that RoCE is meant to use."""
    timing: Timing = Timing()
    oobm_jump: IPv4Interface | None = None
    """The jump host's address on the out-of-band network, if there is such a network."""
    assumptions: tuple[str, ...] = ()
    """What had to be chosen while the files were read."""
    path: Path | None = None
    """The topology file."""
    oobm_routed: bool = False
    """Whether the out-of-band network routes between subnets."""
    gaps: tuple[CoverageGap, ...] = ()
    """What the files hold that the twin could not take in."""
    waivers: tuple[Waiver, ...] = ()
    stack: Mapping[str, str] = field(default_factory=dict)
    """The pinned versions of driver, firmware, CUDA and NCCL."""
    written: tuple[int, int] = (0, 0)
    """How many nodes and links the topology file has, modelled or not."""
    descriptions: Mapping[str, str] = field(default_factory=dict)
    """Each node's `description` label."""
    files: tuple[Path, ...] = field(default=(), compare=False)
    """Every file that the fabric was read from."""
    placement: Placement = Placement()
    cluster: Cluster | None = None
    tenants: tuple[Tenant, ...] = ()
    templates: tuple[str, ...] = field(default=(), compare=False)
    """The QoS templates that stand in for the switches' own QoS."""
    oobm_leases: Mapping[str, IPv4Interface] = field(default_factory=dict)
    """What DHCP is taken to give the eth0 of each switch whose config gives it no address."""
    accepted: tuple[Accepted, ...] = ()
    configs: Mapping[str, tuple[Path, ...]] = field(default_factory=dict, compare=False)
    """The files that each switch was read from. Empty if the configs were generated."""

    @cached_property
    def nics(self) -> Mapping[str, Nic]:
        """The NICs that carry RoCE, by name. Each has a `host`, an `address` and `settings`."""
        return {n.name: n for host in self.hosts.values() if not host.jump for n in host.nics}

    @cached_property
    def jump_nics(self) -> tuple[Nic, ...]:
        """Where jump hosts are cabled to the data plane."""
        return tuple(nic for host in self.hosts.values() if host.jump for nic in host.nics)

    @cached_property
    def link_at(self) -> Mapping[Endpoint, Link]:
        return {end: link for link in self.links for end in link.ends}

    @cached_property
    def nic_at(self) -> Mapping[Endpoint, Nic]:
        """Each member of a bond leads to the same NIC."""
        return {end: n for host in self.hosts.values() for n in host.nics for end in self.ends(n)}

    @cached_property
    def fabric_links(self) -> tuple[Link, ...]:
        """The links between switches."""
        return tuple(k for k in self.links if all(end.node in self.switches for end in k.ends))

    @cached_property
    def _ends_of(self) -> Mapping[str, list[Endpoint]]:
        found: dict[str, list[Endpoint]] = {name: [] for name in (*self.switches, *self.hosts)}
        for end in self.link_at:
            found[end.node].append(end)
        return found

    @cached_property
    def _cache(self) -> dict[object, Any]:
        return {}

    def cached(self, derive: Callable[[Fabric], T]) -> T:
        """`derive(self)`, worked out once. Callers share the result, and must not change it."""
        if derive not in self._cache:
            self._cache[derive] = derive(self)
        return cast(T, self._cache[derive])

    def borrow(self, other: Fabric, derive: Callable[[Fabric], object]) -> None:
        # Only for what is known to come out the same on both.
        self._cache[derive] = other.cached(derive)

    @cached_property
    def components(self) -> Mapping[str, str]:
        """For each switch, the first of all those that cables join it to, such as its rail."""
        found: dict[str, str] = {}
        for first in self.switches:
            waiting = [first]
            while waiting:
                if (name := waiting.pop()) in self.switches and name not in found:
                    found[name] = first
                    waiting += (self.peer(end).node for end in self._ends_of[name])
        return found

    # The names that release 0.1.0 gave these two.
    remember, islands = cached, property(lambda self: self.components)

    def switch(self, name: str, where: str = "") -> Switch:
        """Return the switch of this name, or raise an `InputError` that begins with `where`."""
        if name not in self.switches:
            raise unknown(where, "switch", name, self.switches)
        return self.switches[name]

    def nic(self, name: str, where: str = "") -> Nic:
        """Return the NIC called `host:port`, or the first NIC of a host."""
        if name in self.nics:
            return self.nics[name]
        host, _, port = str(name).partition(":")
        own = self.hosts[host].nics if host in self.hosts else ()
        names = ((n, ("", *n.ports, n.bond and n.bond.name)) for n in own if n.name in self.nics)
        found = next((n for n, ports in names if port in ports), None)
        if found is None:
            raise unknown(where, "host", name, self.nics)
        return found

    def peer(self, end: Endpoint) -> Endpoint:
        """Return the port at the other end of this port's cable."""
        return self.link_at[end].other(end)

    def attachment(self, nic: Nic) -> Endpoint:
        """Return the switch port that a NIC is cabled to, or the first one if it is a bond."""
        return self.peer(Endpoint(nic.host, nic.port))

    def ends(self, nic: Nic) -> list[Endpoint]:
        return [Endpoint(nic.host, port) for port in nic.ports]

    def attachments(self, nic: Nic) -> list[Endpoint]:
        return [self.peer(end) for end in self.ends(nic)]

    def nic_speed(self, nic: Nic) -> int:
        """Return the NIC's speed in Mb/s. An LACP bond has the sum of its members' speeds."""
        ends = self.attachments(nic) if nic.bond and nic.bond.lacp else [self.attachment(nic)]
        return sum(self.speed(self.link_at[end]) for end in ends)

    def port(self, end: Endpoint) -> Port:
        """Return a switch port's settings, such as `speed`, `mtu`, `admin_up` and `pfc`."""
        return self.switches[end.node].ports[end.port]

    def link_source(self, end: Endpoint) -> Source:
        """Where a switch port's or a NIC's link settings are."""
        return self.port(end).sources.link if end.node in self.switches else nic_setting(end.port)

    def tagged(self, nic: Nic) -> bool:
        """Whether the NIC's frames carry a VLAN tag."""
        end = self.attachment(nic)
        return bool(nic.tag) or self.switches[end.node].interfaces.tags(end.port)

    def links_between(self, a: str, b: str | None = None, where: str = "") -> list[Link]:
        """Return the links from `a` to `b`, or all of `a`'s. Each is a node or `node:port`."""
        found = [self.link_at[end] for end in self._ends(a, where)]
        if b is not None:
            near, far = set(self._ends(a, where)), set(self._ends(b, where))
            found = [k for k in found if any(e in near and k.other(e) in far for e in k.ends)]
            if not found:
                peers = ", ".join(dict.fromkeys(self.peer(e).node for e in self._ends(a, where)))
                raise InputError(where, f"no link joins {a} and {b}", f"{a} is cabled to {peers}.")
        return found

    def _ends(self, name: str, where: str) -> list[Endpoint]:
        node, _, port = str(name).partition(":")
        if node not in self._ends_of:
            raise unknown(where, "node", node, self._ends_of)
        ends = self._ends_of[node]
        if port and Endpoint(node, port) not in ends:
            raise unknown(where, f"cabled port of {node}", port, (end.port for end in ends))
        return [end for end in ends if port in ("", end.port)]

    @cached_property
    def _link_states(self) -> dict[tuple[Endpoint, Endpoint], _LinkState]:
        return {}

    def _state(self, link: Link) -> _LinkState:
        if (found := self._link_states.get(key := (link.a, link.b))) is None:
            ends = [end for end in key if end.node in self.switches]
            ports = [self.port(end) for end in ends]
            speed, conflict = negotiate(ports)
            stalled = any(self.switches[end.node].stalled for end in ends)
            nics = ((self.nic_at.get(end), end.port) for end in key if end not in ends)
            shut = any(nic and nic.ip and port in nic.ip.shut for nic, port in nics)
            up = all(port.admin_up for port in ports) and not (conflict or stalled or shut)
            found = self._link_states[key] = _LinkState(ports, speed, up)
        return found

    def speed(self, link: Link) -> int:
        """Return the link's speed in Mb/s, which with autoneg is the one that its ends agree on."""
        return self._state(link).speed

    def cable_m(self, link: Link) -> float:
        """Return the length in metres from the topology, or else the longer CABLE_LENGTH."""
        if link.cable_m is not None:
            return link.cable_m
        return max(
            (p.cable_m for p in self._state(link).ports if p.cable_m), default=ASSUMED_CABLE_M
        )

    def reaction_bytes(self, link: Link) -> float:
        share = 1.0 if self.timing.reaction is None else self.timing.reaction
        return wire.reaction_bytes(self.speed(link)) * share

    def latency_ps(self, node: str) -> int:
        timing = self.timing
        return timing.switch_latency_ps if node in self.switches else timing.nic_latency_ps

    def comes_up(self, link: Link) -> bool:
        """Whether the two ends' settings let the link come up, and their switches forward."""
        return self._state(link).up

    def patched(self, switch: str, patch: JsonPatch) -> Fabric:
        """Return a copy of the fabric with a JSON Patch applied to one switch's CONFIG_DB.

        The patch is a list of operations, as `config apply-patch` takes. No file is changed.
        """
        return self.with_switch(self.switch(switch).patched(patch, f"the patch for {switch}"))

    def with_switch(self, switch: Switch) -> Fabric:
        return replace(self, switches={**self.switches, switch.name: switch})

    def with_nic(self, name: str, settings: NicSettings) -> Fabric:
        """Return a copy of the fabric in which one NIC has other settings."""
        nic = self.nic(name)
        host = self.hosts[nic.host]
        nics = tuple(replace(n, settings=settings) if n is nic else n for n in host.nics)
        return replace(self, hosts={**self.hosts, host.name: replace(host, nics=nics)})
