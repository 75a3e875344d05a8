"""The ways in which a host could reach a switch's management through the fabric."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from twin.fabric.management import Access
from twin.fabric.model import Fabric

SERVICES = ("SSH", "SNMP")


def attempts(fabric: Fabric, switches: Sequence[str]) -> Iterator[Access]:
    """From every RoCE host to every front-panel and loopback address of these switches."""
    for name in switches:
        for interface in fabric.switches[name].interfaces.routed.values():
            for address in interface.addresses:
                for nic in fabric.nics.values():
                    yield Access(name, nic.address.ip, address.ip, nic)
