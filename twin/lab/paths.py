"""The path that a flow takes, by the same hash as the engine's."""

from __future__ import annotations

import zlib
from collections.abc import Collection

from twin.engine.chance import flow_hash, pick, pick_member
from twin.fabric.host import Nic
from twin.fabric.model import Endpoint, Fabric, Link
from twin.fabric.routes import Table, longest_match, routes
from twin.lab.transfer import ROCE_PORT

UDP, TCP = 17, 6


def salt(name: str) -> int:
    return zlib.crc32(name.encode())


def udp_hash(src: Nic, dst: Nic, source_port: int, port: int = ROCE_PORT) -> int:
    return flow_hash(int(src.address.ip), int(dst.address.ip), UDP, source_port, port)


class Paths:
    """Paths through a fabric's converged routes."""

    def __init__(
        self, fabric: Fabric, down: Collection[Link] = (), tables: dict[str, Table] | None = None
    ) -> None:
        """Without `tables`, the routes are those that the configs give."""
        self.fabric = fabric
        self.tables = routes(fabric, down) if tables is None else tables

    def trace(
        self, src: str, dst: str, source_port: int, port: int = ROCE_PORT
    ) -> tuple[Endpoint, ...]:
        """The ports that a packet leaves by. It ends early where there is no route."""
        fabric = self.fabric
        sender, receiver = fabric.nic(src), fabric.nic(dst)
        hashed = udp_hash(sender, receiver, source_port, port)
        path = [Endpoint(sender.host, sender.port)]
        while (node := fabric.peer(path[-1]).node) in fabric.switches:
            hops = longest_match(self.tables[node], int(receiver.address.ip))
            ports = hops[pick(hashed, salt(node), len(hops))].ports if hops else ()
            if not ports or any(end.node == node for end in path):
                break
            path.append(Endpoint(node, ports[pick_member(hashed, salt(node), len(ports))]))
        return tuple(path)

    def arrives(self, path: tuple[Endpoint, ...], dst: str) -> bool:
        return path[-1] == self.fabric.attachment(self.fabric.nic(dst))
