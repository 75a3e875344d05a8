"""The shared buffer with every port of the production switch busy at once."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from twin.audit.crowds import crowds, most_rivals, recabling
from twin.audit.crowds import port_count as port_count
from twin.audit.packet_sizes import declared_payloads, worst_payload
from twin.audit.patches import setting
from twin.audit.port_finding import PortFinding, port_finding
from twin.audit.roce_path import PortQos, by_switch, frame_bytes, tunnel_bytes
from twin.fabric import wire
from twin.fabric.model import Fabric
from twin.fabric.parts.buffers import Pool
from twin.fabric.parts.chip import Deducts
from twin.fabric.source import JsonPatch, Source
from twin.fabric.switch import Switch
from twin.units import show_bytes


def _all_on_top(switch: Switch, pool: Pool) -> bool:
    """Whether headroom and reservations lie outside the size that the config gives the pool."""
    return switch.chip.family.deducts is Deducts.NOTHING and pool.stated_bytes > 0


def xoff_point(at: PortQos, busy: int) -> int:
    """Where each of `busy` ports pauses, once the production switch's other ports have reserved.

    As many of them as can are taken to share its slice.
    """
    profile, pool = at.profile, at.switch.buffers.pools[at.profile.pool]
    unlisted = max(0, (at.switch.port_count or 0) - len(at.switch.ports))
    each = profile.reserved + (0 if pool.headroom_bytes else profile.xoff)
    if _all_on_top(at.switch, pool):
        unlisted = 0
    shared = max(0, pool.shared_bytes - unlisted * each // pool.slices)
    if pool.slices > 1:
        busy = min(busy, most_rivals(at.switch, at.port.name))
    return profile.limit(replace(pool, shared_bytes=shared) if unlisted else pool, busy)


def _exhausted(at: PortQos, frame: int) -> Iterator[PortFinding]:
    buffers = at.switch.buffers
    for profile in (at.profile, buffers.queue(at.port.name, at.queue)):
        if profile.name and buffers.limit(profile) < frame:
            pool = buffers.pools[profile.pool]
            message = (
                f"Reservations and headroom leave {pool.shared_bytes} bytes to share"
                f"{' in each slice' * (pool.slices > 1)}, "
                f"so {profile.name} cannot hold one RoCE frame."
            )
            yield port_finding(
                "pool-exhausted", at.end, pool.source, message, "Raise the pool's size."
            )


def _worst_frame(fabric: Fabric, own: list[PortQos]) -> int:
    cell = own[0].switch.chip.cell_bytes
    payload = worst_payload(declared_payloads(fabric, cell), cell)
    return payload + wire.ROCE_BYTES + tunnel_bytes(fabric)


def _taken(fabric: Fabric, at: PortQos, frame: int, raised: Mapping[str, int]) -> int:
    """The headroom that a paused port takes, if the profiles named in `raised` had that xoff."""
    link = fabric.link_at[at.end]
    needed = wire.headroom_needed(
        frame=frame,
        cell=at.switch.chip.cell_bytes,
        mbps=fabric.speed(link),
        metres=fabric.cable_m(link),
        reverse_mtu=0,
        reaction=fabric.reaction_bytes(link),
    )
    # Less one frame, this is what a port takes at the very least.
    return min(raised.get(at.profile.name, at.profile.xoff), needed - frame)


class Shortage(NamedTuple):
    """Shared headroom that does not let all the ports of a slice pause at once."""

    fit: int
    of: str
    """Those ports, in words."""
    enough: int
    """A pool's xoff that covers every port."""


def headroom_shortage(
    fabric: Fabric, own: list[PortQos], frame: int, raised: Mapping[str, int]
) -> Shortage | None:
    switch, every = own[0].switch, crowds(own)
    pool = switch.buffers.pools[own[0].profile.pool]
    means = (
        (sum(_taken(fabric, at, frame, raised) for at in members) // len(members), count)
        for members, count in every
    )
    each, ports = max(means, key=lambda mean: mean[0] * mean[1])
    if not 0 < pool.slice_headroom_bytes < each * ports:
        return None
    of = f"the switch's {ports} ports"
    if pool.slices > 1:
        share = "share" if switch.slices.known else "may share"
        of = f"the {ports} ports that {share} one of the buffer's {pool.slices} slices"
    most = max(raised.get(at.profile.name, at.profile.xoff) for at in own)
    enough = pool.slices * max(crowd.ports for crowd in every) * most
    return Shortage(pool.slice_headroom_bytes // each, of, enough)


def present_shortage(fabric: Fabric, own: list[PortQos]) -> Shortage | None:
    return headroom_shortage(fabric, own, _worst_frame(fabric, own), {})


def cables_to_move(fabric: Fabric, paused: list[PortQos]) -> str:
    """A sentence on which cables to move so that these ports can all pause, if any would do."""
    switch, frame = paused[0].switch, _worst_frame(fabric, paused)
    needs = {at.port.name: _taken(fabric, at, frame, {}) + frame for at in paused}
    room = switch.buffers.pools[paused[0].profile.pool].slice_headroom_bytes
    return recabling(fabric, switch, needs, room)


def grow_shared_headroom(
    fabric: Fabric, own: list[PortQos], raised: Mapping[str, int]
) -> JsonPatch | None:
    """What the pool needs once these profiles have this xoff. None if it has no room for that."""
    switch = own[0].switch
    pool = switch.buffers.pools[own[0].profile.pool]
    short = headroom_shortage(fabric, own, _worst_frame(fabric, own), raised)
    if not short:
        return ()
    growth = short.enough - pool.headroom_bytes
    if growth > pool.shared_bytes * pool.slices // 2:
        return None
    # Where the headroom lies outside the pool's size, that has to give up the memory.
    size = {"size": pool.stated_bytes - growth} if _all_on_top(switch, pool) else {}
    return setting(switch, pool.source, xoff=short.enough, **size)


def _shared_headroom(fabric: Fabric, own: list[PortQos]) -> Iterator[PortFinding]:
    first = own[0]
    pool = first.switch.buffers.pools[first.profile.pool]
    if pool.headroom_bytes and (short := present_shortage(fabric, own)):
        message = (
            f"xoff is {pool.headroom_bytes}, enough for at most {short.fit} of "
            f"{short.of} to pause at once. Beyond that, RoCE is dropped."
        )
        fix = f"Raise xoff to {short.enough}, which covers every port."
        # Ports that are still to be cabled would fill the other slice too.
        if port_count(own) == len({at.end for at in own}):
            fix += cables_to_move(fabric, own)
        patch = grow_shared_headroom(fabric, own, {}) or ()
        yield port_finding("shared-headroom", first.end, pool.source, message, fix, patch=patch)


def egress_place(at: PortQos) -> Source:
    """The setting that limits RoCE's egress queue."""
    buffers = at.switch.buffers
    queue = buffers.queue(at.port.name, at.queue)
    # With the best-effort queue's profile, the binding is what is wrong.
    if not queue.name or (at.queue and queue == buffers.queue(at.port.name, 0)):
        return at.port.sources.queue_buffers.at(at.queue)
    size = buffers.pools[queue.pool].shared_bytes + buffers.pools[queue.pool].overdraft_bytes
    own_limit = 0 < queue.static_th < size if queue.dynamic_th is None else queue.dynamic_th < 3
    return queue.source if own_limit else buffers.pools[queue.pool].source


def _egress(at: PortQos, most: int) -> Iterator[PortFinding]:
    """`most` ports can send into one slice."""
    buffers = at.switch.buffers
    queue = buffers.queue(at.port.name, at.queue)
    holds = buffers.limit(queue)
    senders = next((n for n in range(1, most + 1) if n * xoff_point(at, n) > holds), None)
    if queue.name and senders:
        sliced = " in each slice" * (at.switch.slices.count > 1)
        admitted = most * xoff_point(at, most)
        message = (
            f"RoCE's egress queue holds {show_bytes(holds)}{sliced}, which {senders} busy "
            f"{'port fills' if senders == 1 else 'ports fill'} before ingress pauses, "
            f"and then it drops."
        )
        fix = (
            f"Let the queue and its pool hold the {admitted} bytes or more that ingress can "
            f"admit{sliced}."
        )
        yield port_finding("egress-limit", at.end, egress_place(at), message, fix)


def audit(fabric: Fabric) -> Iterator[PortFinding]:
    frame = frame_bytes(fabric)
    for own in by_switch(fabric).values():
        # Limits that follow from memory which is not there would give a fix that cannot work.
        if any(pool.beyond_memory for pool in own[0].switch.buffers.pools.values()):
            continue
        most = min(port_count(own) - 1, max(crowd.ports for crowd in crowds(own)))
        yield from _shared_headroom(fabric, own)
        seen: dict[object, list[PortFinding]] = {}
        for at in own:
            profiles = at.profile, at.switch.buffers.queue(at.port.name, at.queue)
            if profiles not in seen:
                seen[profiles] = list(_exhausted(at, frame)) or list(_egress(at, most))
            yield from (PortFinding(found.finding, at.end) for found in seen[profiles])
