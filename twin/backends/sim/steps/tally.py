"""What one step adds to the counters, so that a reused step can add the same."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import Any

from twin.engine.nic import Nic
from twin.engine.port import Port
from twin.engine.rc import Connection
from twin.engine.switch import SwitchPort

_SENT = ("tx_packets", "tx_bytes", "data_packets")
_RECEIVED = ("rx_packets", "rx_bytes")
_GROUP = ("packets", "data_packets")
_QUEUE = ("packets", "bytes", "data_packets", "marks", "data_marks")
_CONNECTION = ("received", "marked", "not_ect", "cnps_sent", "cnps_received", "out_of_order")
Reading = dict[tuple[Any, tuple[str, ...]], tuple[int, ...]]


def _counters(ports: Iterable[Port]) -> Iterator[tuple[Any, tuple[str, ...]]]:
    """The counters of what these ports send, at both ends of their links."""
    for port in ports:
        peer = port.peer
        yield port, _SENT
        yield peer, (*_RECEIVED, "data_bytes") if isinstance(peer, Nic) else _RECEIVED
        if isinstance(port, SwitchPort):
            yield from ((queue, _QUEUE) for queue in port.queues if queue.packets)
        if isinstance(peer, SwitchPort):
            yield from ((group, _GROUP) for group in peer.groups if group.packets)
        elif isinstance(peer, Nic) and peer.receive_buffer:
            yield peer.receive_buffer, _GROUP


def read(ports: Iterable[Port], connections: Iterable[Connection]) -> Reading:
    counters = [*_counters(ports), *((own, _CONNECTION) for own in connections)]
    return {(owner, names): attrgetter(*names)(owner) for owner, names in counters}


def gained(before: Reading, after: Reading) -> Reading:
    """A counter that is not in `before` was at zero."""
    return {
        key: tuple(b - a for a, b in zip(earlier, counts, strict=True))
        for key, counts in after.items()
        if counts != (earlier := before.get(key, (0,) * len(counts)))
    }


def add(gains: Reading, times: int, last_data_ps: int) -> int:
    """Add a step's gains several times over. Return the number of packets that this sends."""
    packets = 0
    for (owner, names), counts in gains.items():
        for name, count in zip(names, counts, strict=True):
            setattr(owner, name, getattr(owner, name) + times * count)
        if names is _SENT:
            packets += times * counts[0] * isinstance(owner, Nic)
            owner.last_data = last_data_ps if counts[2] else owner.last_data
    return packets
