"""The reference QoS template: one lossless class for DSCP 26, on a 32-port switch of 32 MiB."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import NamedTuple

from twin import units
from twin.fabric import wire
from twin.fabric.model import Intent
from twin.fabric.parts.chip import CHIPS, REFERENCE_SKU, Chip, Deducts
from twin.fabric.parts.slices import packed, share_of_chip
from twin.generate.template import Template
from twin.sonic.config import MutableTables
from twin.sonic.tables import lossless_pg
from twin.sonic.tables.lossless_pg import LOSSLESS_POOL

PORTS = 32
_MEMORY = 32 * 2**20
_CHIP = CHIPS["reference"]
_MARK_FROM = 262144
_GROUP_BYTES, _QUEUE_BYTES, _DYNAMIC_TH = 4608, 9216, -3
PORT = "Ethernet0"
SOURCE = "the reference template"


class LinkKind(NamedTuple):
    speed: int
    cable: str


def _headroom(link: LinkKind, frame: int, cell: int) -> int:
    needed = wire.headroom_needed(
        frame=frame,
        cell=cell,
        mbps=link.speed,
        metres=units.length_m(link.cable),
        reverse_mtu=9100,
        reaction=wire.reaction_bytes(link.speed),
    )
    return math.ceil(needed / 1024) * 1024


def xoff_for(link: LinkKind, cell: int) -> int:
    """Headroom that holds for frames of any size."""
    # Small frames need the most: small messages, and ACKs that a pause has bunched up.
    return max(_headroom(link, frame, cell) for frame in (wire.SMALLEST_FRAME, cell + 1))


def _identity() -> dict[str, str | list[str]]:
    return {str(index): str(index) for index in range(8)}


class _Sizes(NamedTuple):
    memory: int
    pool: int
    shared_headroom: int
    mark_from: int


def _sizes(chip: Chip, xoff: Mapping[LinkKind, int], ports: int) -> _Sizes:
    """Pools that let every port pause at once, however the ports fall into the chip's slices."""
    family, slices = chip.family, chip.most_slices
    share = share_of_chip(family, min((link.speed for link in xoff), default=1))
    crowd = max(Counter(packed([share] * ports, slices)).values())
    headroom = slices * crowd * max(xoff.values(), default=0)
    memory = max(_MEMORY * ports // PORTS * slices, 2 * headroom)
    if known := chip.memory_bytes or min(family.mib, default=0) << 20:
        memory = min(memory, known)
        # Only small frames need all of it, and they take several times what others do.
        headroom = min(headroom, memory // 2)
    reserved = ports * (_GROUP_BYTES + 7 * _QUEUE_BYTES)
    outside = headroom + reserved if family.deducts is Deducts.NOTHING else 0
    # With every port of a slice congested, a queue is about this deep when its senders pause.
    # Well before that, every packet must be marked.
    shared = (memory - headroom) // slices - reserved
    depth = 2 * shared // (2**-_DYNAMIC_TH + crowd)
    mark_from = _MARK_FROM if chip == _CHIP else min(_MARK_FROM, max(depth // 10240, 8) * 1024)
    return _Sizes(memory, memory - outside, headroom, mark_from)


def _tables(
    links: Collection[LinkKind], ports: int, chip: Chip, intent: Intent, wred: str
) -> MutableTables:
    xoff = {link: xoff_for(link, chip.cell_bytes) for link in sorted(links)}
    memory, pool, shared_headroom, mark_from = _sizes(chip, xoff, ports)
    roce, cnps = str(intent.priority), "5" if intent.priority == 6 else "6"
    classes = {intent.cnp_dscp: cnps, intent.dscp: roce}
    queues = (
        lossless_pg.runs(range(intent.priority)),
        lossless_pg.runs(range(intent.priority + 1, 8)),
    )
    tables: MutableTables = {
        "DEVICE_METADATA": {"localhost": {"hwsku": REFERENCE_SKU, "buffer_model": "traditional"}},
        "DSCP_TO_TC_MAP": {"ROCE": {str(dscp): classes.get(dscp, "0") for dscp in range(64)}},
        "TC_TO_PRIORITY_GROUP_MAP": {"ROCE": {**dict.fromkeys(_identity(), "0"), roce: roce}},
        "TC_TO_QUEUE_MAP": {"ROCE": _identity()},
        "MAP_PFC_PRIORITY_TO_QUEUE": {"ROCE": _identity()},
        "PORT_QOS_MAP": {
            PORT: {
                "dscp_to_tc_map": "ROCE",
                "tc_to_pg_map": "ROCE",
                "tc_to_queue_map": "ROCE",
                "pfc_to_queue_map": "ROCE",
                "pfc_enable": roce,
                "pfcwd_sw_enable": roce,
            }
        },
        "SCHEDULER": {
            "best_effort": {"type": "DWRR", "weight": "10"},
            "roce": {"type": "DWRR", "weight": "40"},
            "cnp": {"type": "STRICT"},
        },
        "WRED_PROFILE": {
            wred: {
                "ecn": "ecn_all",
                "wred_green_enable": "true",
                "green_min_threshold": str(mark_from),
                "green_max_threshold": str(8 * mark_from),
                "green_drop_probability": "5",
            }
        },
        "QUEUE": {
            f"{PORT}|0": {"scheduler": "best_effort"},
            f"{PORT}|{roce}": {"scheduler": "roce", "wred_profile": wred},
            f"{PORT}|{cnps}": {"scheduler": "cnp"},
        },
        "BUFFER_POOL": {
            LOSSLESS_POOL: {
                "type": "ingress",
                "mode": "dynamic",
                "size": str(pool),
                "xoff": str(shared_headroom),
            },
            # As large as all that ingress can admit, so that only ingress ever limits RoCE.
            "egress_lossless_pool": {"type": "egress", "mode": "static", "size": str(memory)},
            # Small, so that best-effort traffic cannot crowd RoCE out of the ingress pool.
            "egress_lossy_pool": {"type": "egress", "mode": "dynamic", "size": str(memory // 4)},
        },
        "BUFFER_PROFILE": {
            "ingress_lossy_profile": {"pool": LOSSLESS_POOL, "size": "0", "dynamic_th": "3"},
            "egress_lossless_profile": {
                "pool": "egress_lossless_pool",
                "size": "0",
                "static_th": str(memory),
            },
            "egress_lossy_profile": {
                "pool": "egress_lossy_pool",
                "size": str(_QUEUE_BYTES),
                "dynamic_th": "-2",
            },
        },
        "BUFFER_PG": {f"{PORT}|0": {"profile": "ingress_lossy_profile"}},
        "BUFFER_QUEUE": {
            f"{PORT}|{run}": {"profile": f"egress_{'lossless' if run == roce else 'lossy'}_profile"}
            for run in (*queues[0], roce, *queues[1])
        },
    }
    for link, needed in xoff.items():
        tables["BUFFER_PROFILE"][lossless_pg.profile_name(*link)] = {
            "pool": LOSSLESS_POOL,
            "size": str(_GROUP_BYTES),
            "xon": "4608",
            "xon_offset": "18432",
            "xoff": str(needed),
            "dynamic_th": str(_DYNAMIC_TH),
        }
    return tables


def reference(speed: int, cables: set[str], ports: int, chip: str | None = None) -> Template:
    """The template for links of this speed and these lengths, on a switch of at least `ports`."""
    return reference_for(frozenset(LinkKind(speed, cable) for cable in cables), ports, chip)


def reference_for(links: frozenset[LinkKind], ports: int, chip: str | None = None) -> Template:
    """The template with a lossless profile for each of these, and pools that suit the chip."""
    return fitted(links, ports, CHIPS[chip] if chip else _CHIP, Intent(), "ROCE_ECN")


@lru_cache(maxsize=64)
def fitted(
    links: frozenset[LinkKind], ports: int, chip: Chip, intent: Intent, wred: str
) -> Template:
    """The same for any chip and any class but priority 0. `wred` names the WRED profile."""
    ports = max(ports, PORTS)
    tables = _tables(links, ports, chip, intent, wred)
    return Template(SOURCE, tables, port_count=ports)


def watchdog(*, faces_host: bool) -> dict[str, str | list[str]]:
    """Ports between switches wait longer, so that a storm is cut off where it enters."""
    detection = "200" if faces_host else "600"
    return {"action": "drop", "detection_time": detection, "restoration_time": "200"}
