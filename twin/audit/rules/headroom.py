"""Headroom against the real cable, speed and packet sizes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from twin import units
from twin.audit.crowds import port_count
from twin.audit.packet_sizes import declared_payloads, worst_of_all
from twin.audit.patches import setting
from twin.audit.port_finding import PortFinding, port_finding
from twin.audit.roce_path import PortQos, by_switch, qos_on_path
from twin.audit.rules.pools import grow_shared_headroom, headroom_shortage
from twin.fabric import wire
from twin.fabric.model import Endpoint, Fabric
from twin.fabric.source import JsonPatch


@cache
def _margins(
    xoff: int,
    payloads: tuple[int, ...],
    cell: int,
    mbps: int,
    metres: float,
    reverse_mtu: int,
    reaction: float,
) -> tuple[int, int, int, int]:
    """The worst of the payloads, the headroom for it and for any, and the smallest safe frame."""

    def needed(size: int) -> int:
        return wire.headroom_needed(
            frame=size,
            cell=cell,
            mbps=mbps,
            metres=metres,
            reverse_mtu=reverse_mtu,
            reaction=reaction,
        )

    worst = max(payloads, key=lambda size: needed(size + wire.ROCE_BYTES))
    largest = payloads[-1] + wire.ROCE_BYTES
    for_any = max(map(needed, (wire.SMALLEST_FRAME, *range(cell + 1, largest, cell))))
    sizes = range(largest, wire.SMALLEST_FRAME - 1, -1) if for_any > xoff else ()
    unsafe = next((size for size in sizes if needed(size) > xoff), wire.SMALLEST_FRAME - 1)
    return worst, needed(worst + wire.ROCE_BYTES), for_any, unsafe + 1


class _Need(NamedTuple):
    """The headroom that one port needs. The last four fields come from `_margins`."""

    at: PortQos
    metres: float
    mbps: int
    payload: int
    needed: int
    for_any: int
    smallest: int


def _needs(fabric: Fabric) -> Iterator[_Need]:
    mtus = sorted(nic.settings.mtu for nic in fabric.nics.values())
    for at in qos_on_path(fabric) if len(mtus) > 1 else ():
        if not at.lossless:
            continue
        link, nic = fabric.link_at[at.end], fabric.nic_at.get(fabric.peer(at.end))
        largest = min(mtus[-1], nic.settings.mtu) if nic else mtus[-1]
        cell = at.switch.chip.cell_bytes
        metres, mbps = fabric.cable_m(link), fabric.speed(link)
        margins = _margins(
            at.profile.xoff,
            declared_payloads(fabric, cell, wire.path_mtu(largest)),
            cell,
            mbps,
            metres,
            min(largest, at.port.mtu),
            fabric.reaction_bytes(link),
        )
        yield _Need(at, metres, mbps, *margins)


def spare_headroom(fabric: Fabric) -> dict[Endpoint, int]:
    """The bytes that each lossless port has beyond what it needs. Negative: it is short."""
    found: dict[Endpoint, int] = {}
    for need in _needs(fabric):
        spare = need.at.profile.xoff - need.needed
        found[need.at.end] = min(spare, found.get(need.at.end, spare))
    return found


def _raise_xoff(fabric: Fabric, own: list[PortQos], at: PortQos, xoff: int) -> JsonPatch:
    """A patch for the port's profile, and for the shared headroom if that must grow with it."""
    profile, buffers = at.profile, at.switch.buffers
    pool, values = buffers.pools[profile.pool], {"xoff": xoff}
    # With a lookup file, buffermgrd puts its own profile back in place of any other.
    if at.switch.lookup and f"_{at.port.speed}_{at.port.cable}_" not in profile.name:
        return ()
    if not pool.headroom_bytes:
        values["size"] = profile.reserved + xoff
        if (xoff - profile.xoff) * port_count(own) > pool.shared_bytes * pool.slices // 2:
            return ()
    patch = setting(at.switch, profile.source, **values)
    grown = grow_shared_headroom(fabric, own, {profile.name: xoff})
    return (*patch, *grown) if patch and grown is not None else ()


def _origin(at: PortQos) -> str:
    """Where to change a profile that the switch makes for itself."""
    if setting(at.switch, at.profile.source, xoff=at.profile.xoff + 1):
        return ""
    made_from = "the SKU's pg_profile_lookup.ini" if at.switch.lookup else "the speed and length"
    return f" The config has no such row: the switch makes it from {made_from}."


def _declared(fabric: Fabric) -> str:
    least = fabric.intent.min_packet_size
    return "the path MTU" if least is None else f"payloads of {least} bytes or more"


def _shared(fabric: Fabric, own: list[PortQos]) -> Iterator[PortFinding]:
    """A headroom pool that all ports can use at once, unless their frames are small."""
    first = own[0]
    pool = first.switch.buffers.pools[first.profile.pool]
    frame = worst_of_all(first.switch.chip.cell_bytes) + wire.ROCE_BYTES
    if short := headroom_shortage(fabric, own, frame, {}):
        message = (
            f"xoff {pool.headroom_bytes} lets {short.fit} of {short.of} "
            f"pause at once if their frames are of {frame} bytes."
        )
        fix = (
            "If many hosts send small messages at line rate, set roce.min_packet_size in twin.yml "
            f"and raise xoff to {short.enough}."
        )
        yield port_finding("small-frames", first.end, pool.source, message, fix, "warning")


def audit(fabric: Fabric) -> Iterator[PortFinding]:
    needs, switches = list(_needs(fabric)), by_switch(fabric)
    sharing: dict[tuple[str, str], list[_Need]] = {}
    for need in needs:
        sharing.setdefault((need.at.end.node, need.at.profile.name), []).append(need)

    @cache
    def raised(node: str, profile: str, *, small_frames: bool) -> JsonPatch:
        """One value that is enough for every port that uses the profile."""
        own = sharing[node, profile]
        xoff = max(max(need.needed, need.for_any * small_frames) for need in own)
        return _raise_xoff(fabric, switches[node], own[0].at, xoff)

    @cache
    def alike(node: str, profile: str, needed: int) -> str:
        """The profile's ports that need this much, since others may have shorter cables."""
        ports = [
            *dict.fromkeys(n.at.port.name for n in sharing[node, profile] if n.needed == needed)
        ]
        return ", ".join(ports[:3]) + f" and {len(ports) - 3} more ports" * (len(ports) > 3)

    for at, metres, mbps, payload, needed, for_any, smallest in needs:
        xoff = at.profile.xoff
        on = f"{units.show_speed(mbps)} over {metres:g} m"
        size = f"path MTU {payload}"
        if fabric.intent.min_packet_size is not None:
            size = f"payloads of {payload} bytes, which roce.min_packet_size allows"
        if needed > xoff:
            message = (
                f"xoff is {xoff}, but {on} can bring {needed} bytes after a pause at {size}: "
                f"{needed - xoff} bytes short."
            )
            message += f" That applies to {alike(at.end.node, at.profile.name, needed)}."
            message += _origin(at)
            fix = f"Raise xoff to {needed} or more."
            patch = raised(at.end.node, at.profile.name, small_frames=False)
            if at.port.cable_m is not None and metres > at.port.cable_m:
                message += f" CABLE_LENGTH says {at.port.cable} for {at.port.name}."
                fix = f"Correct CABLE_LENGTH, or raise xoff to {needed} or more."
                if not patch and at.switch.buffers.computes_headroom:
                    length = {at.port.name: f"{math.ceil(metres)}m"}
                    patch = setting(at.switch, at.port.sources.cable, **length)
            yield port_finding("headroom", at.end, at.profile.source, message, fix, patch=patch)
        elif smallest > wire.SMALLEST_FRAME:
            message = (
                f"xoff {xoff} holds for RoCE at {_declared(fabric)} at {on}, but small frames "
                "waste buffer cells: at line rate, the smallest safe frame size is "
                f"{smallest} bytes.{_origin(at)}"
            )
            fix = (
                f"Raise xoff to {for_any} to hold bursts of small frames too, such as ACKs that "
                f"a long pause has bunched up."
            )
            patch = raised(at.end.node, at.profile.name, small_frames=True)
            yield port_finding(
                "small-frames", at.end, at.profile.source, message, fix, "warning", patch
            )
    for own in switches.values() if needs else ():
        yield from _shared(fabric, own)
