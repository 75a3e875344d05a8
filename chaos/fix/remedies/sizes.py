"""The facts that new buffer sizes rest on. Each one that is assumed is added to `notes`."""

from __future__ import annotations

import math
from dataclasses import replace

from chaos.fix.remedies.case import Case
from twin.fabric.model import Endpoint
from twin.fabric.parts.chip import CHIPS, Chip
from twin.fabric.switch import Switch
from twin.generate import reference
from twin.sonic.config import Config, Row
from twin.sonic.tables.lossless_pg import LOSSLESS_POOL, profile_name

# SONiC's own lengths for a ToR's ports.
_HOST_CABLE, _UPLINK_CABLE = "5m", "40m"
# Gb/s -> the MiB of the smallest chip in the table that switches that much
_LEAST_MEMORY = {1_280: 12, 3_200: 16, 6_400: 42, 12_800: 64}
_LARGEST_CELL = max(chip.cell_bytes for chip in CHIPS.values())
_SERVICE_PORTS_GBPS = 50


def faces_host(case: Case, switch: Switch, port: str) -> bool:
    end = Endpoint(switch.name, port)
    if end in case.fabric.link_at:
        return case.fabric.peer(end) in case.fabric.nic_at
    return bool(switch.interfaces.vlans_on(port)) or not switch.interfaces.routed_on(port)


def cable_of(case: Case, switch: Switch, name: str, notes: list[str]) -> str:
    """The length to size a port's headroom for: the longest that is stated, or else a usual one."""
    fabric, port = case.fabric, switch.ports[name]
    link = fabric.link_at.get(Endpoint(switch.name, name))
    ends = [fabric.port(end) for end in link.ends if end.node in fabric.switches] if link else []
    if link and (link.cable_m or any(end.cable_m for end in ends)):
        metres = fabric.cable_m(link)
        return port.cable if (port.cable_m or 0) >= metres else f"{math.ceil(metres)}m"
    if port.cable_m or (port.cable and not link):
        return port.cable
    to_host, options = faces_host(case, switch, name), case.options
    if given := options.host_cable if to_host else options.uplink_cable:
        return given
    cable, flag = (_HOST_CABLE, "host") if to_host else (_UPLINK_CABLE, "uplink")
    notes.append(
        f"cables {'to hosts' if to_host else 'between switches'} that have no stated length are "
        f"at most {cable}, and a longer one needs more headroom (give --{flag}-cable)"
    )
    return cable


def _cell_of(chip: Chip) -> int:
    """The cell to size headroom for."""
    return _LARGEST_CELL if chip.assumed else chip.cell_bytes


def sized_chip(switch: Switch, notes: list[str]) -> Chip:
    """The chip, with the least favourable value for each fact that is not known."""
    chip, ask = switch.chip, "set switches.defaults.memory in twin.yml"
    if chip.assumed:
        chip = replace(chip, name="unknown", cell_bytes=_cell_of(chip), spectrum=0)
        ask = f"give --chip, or {ask}"
        notes.append(
            f"where the chip is not known, the new headroom is sized for cells of "
            f"{chip.cell_bytes} bytes, the largest of any known chip (give --chip)"
        )
    if chip.memory_bytes or chip.name == "reference":
        return chip
    if sizes := chip.family.mib:
        which = "the smaller of its family's" if sizes[1:] else "its published size"
        notes.append(
            f"the new pools of a {chip.name} fit {min(sizes)} MiB of buffer, {which} ({ask})"
        )
        return chip
    total = sum(port.speed for port in switch.ports.values()) // 1000 - _SERVICE_PORTS_GBPS
    mib = next((n for most, n in _LEAST_MEMORY.items() if total <= most), _LEAST_MEMORY[12_800])
    notes.append(
        f"where the chip's memory is not known, it is at least {mib} MiB, the least of any known "
        f"chip that carries such ports, and the new pools are sized for that ({ask})"
    )
    return replace(chip, memory_bytes=mib << 20)


def ingress_pool(config: Config) -> str:
    """The switch's own pool for lossless priority groups, if it has one."""
    names = (pool.key for pool in config.rows("BUFFER_POOL") if pool.text("type") == "ingress")
    return LOSSLESS_POOL if config.has("BUFFER_POOL", LOSSLESS_POOL) else next(names, "")


def lossless_profile(
    case: Case, switch: Switch, link: reference.LinkKind, name: str, notes: list[str]
) -> Row:
    """The profile of this name, or else one like the switch's others, with enough headroom."""
    config = case.config(switch.name)
    usual = reference.reference_for(frozenset([link]), 0).tables["BUFFER_PROFILE"]
    others = (entry.row for entry in config.rows("BUFFER_PROFILE") if entry.number("xoff"))
    own = config.entry("BUFFER_PROFILE", name)
    new = {**usual[profile_name(*link)], "pool": ingress_pool(config) or LOSSLESS_POOL}
    like = own._replace(row=own.row or next(others, new))
    xoff = reference.xoff_for(link, _cell_of(switch.chip))
    if own.number("xoff") >= xoff:
        return own.row
    notes.append(
        "new headroom is computed from the speed, the cable and the chip's cell, for frames of "
        "any size, and is not the vendor's"
    )
    pool = switch.buffers.pools.get(like.text("pool"))
    # A group that owns its headroom has it counted in `size`.
    size = {"size": str(like.number("xon") + xoff)} if pool and not pool.headroom_bytes else {}
    return {**like.row, "xoff": str(xoff), **size}
