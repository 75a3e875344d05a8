"""Buffer settings that are read, but whose effect on a queue or priority group is not modelled."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from twin.fabric.parts.buffers import BufferProfile, Buffers
from twin.fabric.source import Skipped, Source
from twin.sonic.config import Config, Entry

_GROUPS = 8


def _tighter(limit: Entry, own: BufferProfile) -> str:
    """The field by which a port's profile holds less than one of its groups or queues may."""
    if limit.text("pool") != own.pool:
        return ""
    if limit.number("static_th"):
        return "static_th"
    return "dynamic_th" * (limit.number("dynamic_th", 7, -8, 7) < (own.dynamic_th or 0))


def _port_limits(
    config: Config,
    table: str,
    profiles: Mapping[str, Mapping[int, BufferProfile]],
    usual: BufferProfile,
) -> Iterator[tuple[Source, str, frozenset[int]]]:
    for port, row in config.by_port(table).items():
        own = dict.fromkeys(range(_GROUPS), usual) | dict(profiles.get(port, {}))
        for name in row.names("profile_list") if port in profiles else ():
            limit = config.entry("BUFFER_PROFILE", name)
            if tight := {i: field for i, p in own.items() if (field := _tighter(limit, p))}:
                yield limit.at(min(tight.values())), port, frozenset(tight)


def skipped(config: Config, buffers: Buffers) -> Iterator[Skipped]:
    sides = (
        ("groups", "BUFFER_PORT_INGRESS_PROFILE_LIST", buffers.groups, buffers.default_group),
        ("queues", "BUFFER_PORT_EGRESS_PROFILE_LIST", buffers.queues, buffers.default_queue),
    )
    found: dict[tuple[Source, str, str, frozenset[int]], set[str]] = {}
    for side, table, profiles, usual in sides:
        for source, port, indexes in _port_limits(config, table, profiles, usual):
            name = f"a port-level buffer limit ({source.key})"
            found.setdefault((source, name, side, indexes), set()).add(port)
    inward = {pool.key for pool in config.rows("BUFFER_POOL") if pool.text("type") == "ingress"}
    for port, queues in buffers.queues.items():
        for pool in inward.intersection(profile.pool for profile in queues.values()):
            indexes = frozenset(i for i, profile in queues.items() if profile.pool == pool)
            source, name = Source("BUFFER_POOL", pool, "type"), "queues in an ingress pool"
            found.setdefault((source, name, "queues", indexes), set()).add(port)
    for (source, name, side, indexes), ports in found.items():
        whole = Skipped(source, "unsupported", name, ports=frozenset(ports))
        yield whole._replace(queues=indexes) if side == "queues" else whole._replace(groups=indexes)
