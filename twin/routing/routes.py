"""The routes that the configs give: connected subnets, static routes, converged BGP and EVPN."""

from __future__ import annotations

from collections.abc import Collection

from twin.fabric.model import Fabric, Link
from twin.routing.evpn import add_tunnels
from twin.routing.fib import Fib
from twin.routing.rib import Rib


def has_tunnels(fabric: Fabric) -> bool:
    return any(switch.overlay.vnis for switch in fabric.switches.values())


def _converge(fabric: Fabric, down: Collection[Link] = ()) -> Rib:
    rib = Rib(fabric, down)
    if has_tunnels(fabric):
        add_tunnels(rib)
    return rib


def converged(fabric: Fabric, down: Collection[Link] = ()) -> Rib:
    """The routes and how they came about. Callers share the result, and must not change it."""
    return _converge(fabric, down) if down else fabric.cached(_converge)


def borrow_routes(fabric: Fabric, other: Fabric) -> None:
    """Spare a fabric the work of converging, if it differs from `other` only in its QoS."""
    fabric.borrow(other, _converge)


def routes(fabric: Fabric, down: Collection[Link] = ()) -> dict[str, Fib]:
    """Each switch's converged routes, with the links in `down` out of service."""
    return converged(fabric, down).tables
