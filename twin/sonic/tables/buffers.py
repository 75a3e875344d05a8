"""The buffer pools and profiles that buffermgrd and orchagent make of a config."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from twin.errors import InputError
from twin.fabric.parts.buffers import BufferProfile, Buffers, Pool
from twin.fabric.parts.chip import FAMILIES, Chip, Deducts, PgLookup
from twin.fabric.parts.ports import Port
from twin.fabric.source import Source
from twin.sonic.config import Config, Entry, Qos, Row, unresolved_reference
from twin.sonic.tables import buffer_limits, lossless_pg
from twin.sonic.tables.lossless_pg import LOSSLESS_POOL
from twin.sonic.tables.ports import resolve_ports

# For a switch with no pools at all: about the smallest buffer that SONiC ships on.
ASSUMED_POOL_BYTES = 12_000_000
_MOST_MEMORY_BYTES = max(mib for family in FAMILIES.values() for mib in family.mib) << 20
# An alpha of 1/128, the least that Broadcom's chips take, and of 128, the most that YANG does.
_DEFAULT_THRESHOLD = {"smallest": -7, None: 0, "largest": 7}
MANAGEMENT_BYTES = 256 * 1024


class _Resolver:
    def __init__(self, config: Config, chip: Chip, lookup: PgLookup | None) -> None:
        self.config, self.chip, self.lookup = config, chip, lookup
        self.assumptions: dict[str, None] = {}
        self._known: dict[str, BufferProfile] = {}
        self._qos_rows = config.by_port("PORT_QOS_MAP")

    def shares_headroom(self, pool: str) -> bool:
        if pool == LOSSLESS_POOL and self.config.dynamic_buffers:
            return lossless_pg.shares_headroom(self.config)
        return self.config.entry("BUFFER_POOL", pool).number("xoff") > 0

    def parse(self, name: str, row: Row) -> BufferProfile:
        entry = Entry(self.config.source, "BUFFER_PROFILE", name, row)
        pool, size, xoff = entry.text("pool"), entry.number("size"), entry.number("xoff")
        if not pool:
            raise InputError(entry.where, "it has no pool", "Name a BUFFER_POOL row in `pool`.")
        # A group that owns its headroom has it counted in `size`.
        if xoff and not self.shares_headroom(pool):
            if size >= xoff:
                size -= xoff
            else:
                self.assumptions[f"{name} is smaller than its xoff: headroom comes on top"] = None
        static = "static_th" in row and "dynamic_th" not in row
        threshold = None if static else entry.number("dynamic_th", 0, -8, 7)
        xon, offset = entry.number("xon"), entry.number("xon_offset")
        most = entry.number("static_th")
        return BufferProfile(name, pool, size, threshold, most, xoff, xon, offset, entry.at())

    def named(self, name: str) -> BufferProfile:
        if name not in self._known:
            self._known[name] = self.parse(name, self.config.entry("BUFFER_PROFILE", name).row)
        return self._known[name]

    def computed(self, port: Port) -> BufferProfile | None:
        """The profile that buffermgrd gives this port's lossless groups, if it can make one."""
        config, name = self.config, lossless_pg.profile_name(port.speed, port.cable)
        if not port.cable_m or not config.has("BUFFER_POOL", LOSSLESS_POOL):
            return None
        if config.entry("BUFFER_POOL", LOSSLESS_POOL).text("type") == "egress":
            return None
        # The dynamic model reuses a profile too, but puts another MTU or eight lanes in the name.
        same_name = not config.dynamic_buffers or (port.mtu == 9100 and port.lanes != 8)
        if same_name and config.has("BUFFER_PROFILE", name):
            usable = not unresolved_reference(config, config.entry("BUFFER_PROFILE", name))
            return self.named(name) if usable else None
        if config.dynamic_buffers:
            if (metres := lossless_pg.formula_metres(port.cable)) is None:
                return None
            row = lossless_pg.from_formula(
                config,
                self.chip,
                speed=max(port.advertised, default=port.speed),
                metres=metres,
                mtu=port.mtu,
                lanes=port.lanes,
            )
            return self.parse(name, row)
        found = self.lookup and lossless_pg.from_lookup(config, self.lookup, port.speed, port.cable)
        return self.parse(name, found) if found else None

    def bound(self, port: Port, rows: Mapping[int, Entry]) -> dict[int, BufferProfile]:
        found = {}
        for index, entry in rows.items():
            name = entry.text("profile")
            if not name or unresolved_reference(self.config, entry):
                continue
            source = self.config.entry("BUFFER_PROFILE", name)
            if name != "NULL" and source.text("headroom_type") != "dynamic":
                found[index] = self.named(name)
            elif made := self.computed(port):
                found[index] = replace(
                    made, dynamic_th=source.number("dynamic_th", made.dynamic_th or 0, -8, 7)
                )
        return found

    def groups(self, port: Port, rows: Mapping[int, Entry]) -> dict[int, BufferProfile]:
        found = self.bound(port, rows)
        made = self.computed(port) if port.pfc and not self.config.dynamic_buffers else None
        # buffermgrd looks the port up first, even if the config already has the profile.
        speed = self.config.entry("PORT", port.name).text("speed", str(port.speed))
        if made is None or (self.lookup and (speed, port.cable) not in self.lookup.rows):
            return found
        for index in lossless_pg.bound_priorities(self._qos_rows[port.name]):
            if index not in rows:
                found[index] = made
                if not self.lookup:
                    self.assumptions[f"the SKU's lookup file has a line for {made.name}"] = None
            elif self.lookup and index in found and made.xoff < found[index].xoff:
                self.assumptions[
                    f"buffermgrd replaces {found[index].name} with the lookup file's {made.name}"
                ] = None
                found[index] = made
        return found

    def largest_pool(self) -> int:
        """SONiC's templates give the lossless egress pool the chip's whole memory."""
        return max(entry.number("size") for entry in self.config.rows("BUFFER_POOL"))

    def memory(self, pool: Entry) -> int:
        if self.chip.memory_bytes:
            return self.chip.memory_bytes
        largest = self.largest_pool()
        if not largest:
            raise InputError(
                pool.where,
                "the pool has no size, and the chip's memory is not known",
                "Give the pool a size, or set switches.defaults.memory in twin.yml.",
            )
        self.assumptions[f"the chip's memory is its largest pool, {largest} bytes"] = None
        return largest

    def unreserved(self, size: int, reserved: int, headroom: int, *, ingress: bool) -> int:
        """What a pool of this size has to share out, in all slices together."""
        chip = self.chip
        if chip.family.egress_follows_ingress and not ingress:
            return size
        if chip.family.deducts is not Deducts.NOTHING:
            return size - reserved - headroom
        # What lies on top of the pool must still fit in the memory.
        over = size + reserved + headroom - (chip.capacity_bytes or self.largest_pool())
        return size - max(0, min(over, reserved + (0 if chip.spectrum else headroom)))

    def pools(self, in_use: list[BufferProfile]) -> dict[str, Pool]:
        taken: Counter[str] = Counter()
        for profile in in_use:
            taken[profile.pool] += profile.reserved
            if profile.xoff and not self.shares_headroom(profile.pool):
                taken[profile.pool] += profile.xoff
        entries = list(self.config.rows("BUFFER_POOL"))
        headroom = {entry.key: entry.number("xoff") for entry in entries}
        ratio = self.config.first("DEFAULT_LOSSLESS_BUFFER_PARAMETER").number(
            "over_subscribe_ratio"
        )
        if ratio and self.config.dynamic_buffers and not headroom.get(LOSSLESS_POOL):
            headroom[LOSSLESS_POOL] = sum(max(0, c.xoff - 5120) for c in in_use) // ratio
        unsized = sum(e.text("type") == "ingress" and "size" not in e.row for e in entries)
        family, slices, pools = self.chip.family, self.chip.slices, {}
        outward = {
            e.key for e in entries if e.choice("type", "both", "ingress", "egress") == "egress"
        }
        queues = sum(taken[name] for name in outward)
        for entry in entries:
            ingress = entry.key not in outward
            if "size" in entry.row:
                held = taken[entry.key], headroom[entry.key]
                shared = self.unreserved(entry.number("size"), *held, ingress=ingress) // slices
                shared -= queues if ingress and family.deducts is Deducts.QUEUES_TOO else 0
            else:
                shared = self.memory(entry) - taken.total() - sum(headroom.values())
                share = entry.number("percentage", 100 // max(1, unsized), high=100)
                shared = (shared - MANAGEMENT_BYTES) * share // 100 // slices
            pools[entry.key] = Pool(
                entry.key,
                ingress,
                max(0, shared),
                headroom[entry.key],
                entry.number("size"),
                entry.at(),
                slices=slices,
            )
        if family.egress_follows_ingress:
            pools |= _following_ingress(pools, taken.total() - queues)
        return _in_memory(pools, self.chip)


def _following_ingress(pools: Mapping[str, Pool], reserved: int) -> dict[str, Pool]:
    """The egress pools, on a chip where they do not count what groups reserve, or headroom."""
    inward = [pool for pool in pools.values() if pool.ingress]
    outside = reserved + sum(pool.slice_headroom_bytes for pool in inward)
    found = {}
    for name, pool in pools.items():
        if inward and not pool.ingress:
            shared = min(pool.shared_bytes, sum(own.shared_bytes for own in inward))
            overdraft = pool.shared_bytes - shared + outside
            found[name] = replace(pool, shared_bytes=shared, overdraft_bytes=overdraft)
    return found


def _beyond_memory(pool: Pool, chip: Chip, memory: int) -> bool:
    size = pool.stated_bytes + (pool.headroom_bytes if chip.spectrum else 0)
    # Data sheets write MB for MiB. SONiC long gave Spectrum-1 an egress pool a fifth too large.
    return size > memory * (1.25 if chip.spectrum and not pool.ingress else 1.05)


def _in_memory(pools: dict[str, Pool], chip: Chip) -> dict[str, Pool]:
    """Ingress still admits what its pool says, but queues hold only what the chip can."""
    memory = chip.capacity_bytes
    for name, pool in pools.items():
        if memory and _beyond_memory(pool, chip, memory):
            most = pool.shared_bytes + pool.overdraft_bytes
            most = most if pool.ingress else min(most, memory // pool.slices)
            shared = min(pool.shared_bytes, most)
            pools[name] = replace(
                pool, shared_bytes=shared, overdraft_bytes=most - shared, beyond_memory=True
            )
    return pools


def _default(pools: dict[str, Pool], chip: Chip, *, ingress: bool) -> BufferProfile:
    own, bound = [pool for pool in pools.values() if pool.ingress == ingress], chip.default_buffer
    if not own:
        name = f"(assumed {'ingress' if ingress else 'egress'} pool)"
        most = chip.capacity_bytes or _MOST_MEMORY_BYTES
        size = most if bound == "largest" else ASSUMED_POOL_BYTES
        own = [pools.setdefault(name, Pool(name, ingress, size, 0, 0, Source("BUFFER_POOL", name)))]
    pool = (min if bound == "smallest" else max)(own, key=lambda pool: pool.shared_bytes)
    return BufferProfile(
        "", pool.name, 0, _DEFAULT_THRESHOLD[bound], source=Source("BUFFER_PROFILE")
    )


@lru_cache(maxsize=64)
def resolve_buffers(part: Qos, chip: Chip, lookup: PgLookup | None) -> Buffers:
    config, ports = part.config, resolve_ports(part.config)
    resolver = _Resolver(config, chip, lookup)
    group_rows, queue_rows = config.by_index("BUFFER_PG"), config.by_index("BUFFER_QUEUE")
    groups = {n: resolver.groups(port, group_rows.get(n, {})) for n, port in ports.items()}
    queues = {n: resolver.bound(port, queue_rows.get(n, {})) for n, port in ports.items()}
    # Spectrum gives back the reservations of a port that is shut down.
    holding = {name for name, port in ports.items() if port.admin_up or not chip.spectrum}
    in_use = [p for name in holding for side in (groups, queues) for p in side[name].values()]
    for table in ("BUFFER_PORT_INGRESS_PROFILE_LIST", "BUFFER_PORT_EGRESS_PROFILE_LIST"):
        for name, entry in config.by_port(table).items():
            if name in holding and not unresolved_reference(config, entry):
                in_use += [resolver.named(profile) for profile in entry.items("profile_list")]
    pools = resolver.pools(in_use)
    defaults = _default(pools, chip, ingress=True), _default(pools, chip, ingress=False)
    sources = {n: {i: entry.at() for i, entry in group_rows.get(n, {}).items()} for n in ports}
    assumptions = tuple(resolver.assumptions)
    made = Buffers(pools, groups, queues, *defaults, assumptions, config.dynamic_buffers, sources)
    return replace(made, skipped=tuple(buffer_limits.skipped(config, made)))
