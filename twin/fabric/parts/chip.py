"""Facts about a switch's silicon that no config_db.json holds."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Literal, NamedTuple

REFERENCE_SKU = "roce-twin-reference"
Bound = Literal["smallest", "largest"]


class Place(NamedTuple):
    """Slices form a grid. A packet's ingress port picks the row, and its egress port the column."""

    row: int = 0
    column: int = 0


Layout = tuple[Place, ...]
"""The place of each set of ports. There are as many sets as slices."""
LAYOUTS: dict[int, Layout] = {
    1: (Place(),),
    2: (Place(0), Place(1)),
    4: (Place(0, 0), Place(1, 0), Place(1, 1), Place(0, 1)),
}


class Deducts(Enum):
    """What comes off an ingress pool's `size` before the rest is shared out."""

    OWN = auto()
    """Its shared headroom, and the reservations in that pool."""
    QUEUES_TOO = auto()
    """The same, and in each slice the reservations of all egress queues."""
    NOTHING = auto()
    """Headroom and reservations lie on top of it."""


@dataclass(frozen=True)
class Family:
    name: str
    cell_bytes: int
    skus: str = ""
    """A pattern for the `hwsku` or `platform` of its switches."""
    source: str = ""
    """Where its buffer's rules come from. File names are those of sonic-mgmt's tests/qos/files."""
    counted: bool = False
    """Whether the model has been held to a real switch's packet counts."""
    mib: tuple[int, ...] = ()
    """The buffer of each of its chips. No pool in SONiC's own templates exceeds the largest."""
    deducts: Deducts = Deducts.OWN
    slices: int = 1
    may_have: int = 0
    """If the number of slices is not known, the most that there may be."""
    lanes: int = 0
    lane_gbps: int = 0
    pipes: tuple[int, ...] = ()
    """The lanes are cut into equal pipes. This is each pipe's index in the layout, if known."""
    egress_follows_ingress: bool = False
    """Dynamic egress thresholds share out no more than ingress does. Static ones can go past the
    egress pool, by the headroom and the groups' reservations."""
    spectrum: int = 0


def _spectrum(generation: int, cell: int, skus: str, *mib: int) -> Family:
    source = "mellanox/qos_param_generator.py"
    counted = generation == 3
    name = f"spectrum{generation}"
    return Family(name, cell, skus, source, counted, mib, Deducts.NOTHING, spectrum=generation)


# The pipes are those of Broadcom's OpenBCM SDK, and the SKUs those of sonic-mgmt's lists.
# fmt: off
FAMILIES = {family.name: family for family in (
    Family("reference", 256, REFERENCE_SKU, "the twin's own definition"),
    Family("trident2", 208, r"S6000|7050[-_]?QX|AS5712|AS5812|AS6712",
           "qos_params.td2.yaml", True, (12, 16)),
    Family("trident3", 256, r"7050[CS]X3|S52(12|24|32|48|96)|AS7326|AS7726|Seastone_2",
           "qos_params.td3.yaml", True, (32,), Deducts.QUEUES_TOO),
    Family("trident4", 318, r"7050DX4|Z9432|S5448|IXR7220[-_]D4",
           "qos_params.td4.yaml, for the cell alone", False, (), Deducts.QUEUES_TOO, may_have=2),
    Family("tomahawk", 208, r"7060_?CX|Z9100|S6100|DX010|AS7312|AS7712|Wedge100(?!BF)",
           "qos_params.th.yaml", True, (16, 22), Deducts.NOTHING,
           slices=4, lanes=128, lane_gbps=25, pipes=(0, 1, 2, 3)),
    Family("tomahawk2", 208, r"7260CX3|Z9264|AS7816|QFX5210",
           "qos_params.th2.yaml", True, (42,), Deducts.NOTHING,
           slices=4, lanes=256, lane_gbps=25, pipes=(0, 1, 2, 3)),
    Family("tomahawk3", 254, r"Z9332|7060[PD]X4|AS9716|Silverstone(?![-_]?(X|V?2))",
           "qos_params.th3.yaml", True, (64,), Deducts.QUEUES_TOO,
           slices=2, lanes=256, lane_gbps=50, pipes=(0, 0, 1, 1, 1, 1, 0, 0),
           egress_follows_ingress=True),
    Family("tomahawk4", 254, r"7060DX5|Z9664",
           "inferred from Tomahawk 3 and 5", False, (), Deducts.QUEUES_TOO,
           slices=2, lanes=512, lane_gbps=50, egress_follows_ingress=True),
    Family("tomahawk5", 254, r"7060X6|Z9864|NH[-_]4010|SSE[-_]T8164|S9321",
           "qos_params.th5.yaml", True, (165,), Deducts.QUEUES_TOO,
           slices=2, lanes=512, lane_gbps=100, egress_follows_ingress=True),
    Family("tomahawk6", 420, r"NH[-_]4210|IXR7220[-_]H6",
           "qos_params.th6.yaml, for the cell alone", False, (), Deducts.QUEUES_TOO, may_have=2),
    _spectrum(1, 96, r"SN2\d{3}", 16),
    _spectrum(2, 144, r"SN3\d{3}", 42),
    _spectrum(3, 144, r"SN4\d{3}", 64),
    _spectrum(4, 192, r"SN5(400|600|610)", 160),
    _spectrum(5, 192, r"SN5640"),
    _spectrum(6, 256, r"SN6600"),
    Family("cisco-gb", 384, r"Cisco-810[12]"),
    Family("cisco-gr2", 512),
)}
# fmt: on


@dataclass(frozen=True)
class Chip:
    name: str
    cell_bytes: int
    spectrum: int = 0
    """The Spectrum generation, or 0."""
    memory_bytes: int | None = None
    """Buffer memory, from which the dynamic model sizes its pools."""
    assumed: bool = False
    """True when nothing said which chip this is."""
    stated_slices: int | None = None
    """The number of slices, where the family leaves it open."""
    default_buffer: Bound | None = None
    """The extreme at which to take the vendor's default for a queue or group with no profile."""

    @property
    def family(self) -> Family:
        if self.name in FAMILIES:
            return FAMILIES[self.name]
        # An unknown chip may be cut like any that has its cell, or else like any at all.
        alike = (f for f in FAMILIES.values() if f.cell_bytes == self.cell_bytes and f.slices > 1)
        most = max((family.slices for family in alike), default=max(LAYOUTS))
        return Family(self.name, self.cell_bytes, may_have=most)

    @property
    def slices(self) -> int:
        return self.stated_slices or self.family.slices

    @property
    def most_slices(self) -> int:
        return self.stated_slices or self.family.may_have or self.family.slices

    @property
    def capacity_bytes(self) -> int | None:
        """The most buffer memory that it can have, if that is known."""
        known = 0 if self.assumed else max(self.family.mib, default=0) << 20
        return self.memory_bytes or known or None


@dataclass(frozen=True)
class PgLookup:
    """A SKU's pg_profile_lookup.ini: (speed, cable) as written -> its columns."""

    source: str = field(compare=False)
    rows: Mapping[tuple[str, str], Mapping[str, str]]

    def __hash__(self) -> int:
        return hash(tuple(self.rows))


CHIPS = {name: Chip(name, own.cell_bytes, own.spectrum) for name, own in FAMILIES.items()}


def chip_of_sku(sku: str) -> Chip | None:
    named = (f.name for f in FAMILIES.values() if f.skus and re.search(f.skus, sku, re.I))
    return CHIPS.get(next(named, ""))
