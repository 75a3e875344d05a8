"""The ways to run a fabric."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from twin.errors import InputError, unknown

if TYPE_CHECKING:
    from twin.fabric.model import Fabric
    from twin.run.backend import Backend

LIVE_BACKENDS = ("netns", "containerlab")
BACKENDS = ("sim", *LIVE_BACKENDS)


def open(
    fabric: Fabric | str | os.PathLike[str],
    backend: str = "sim",
    *,
    timelines: bool = False,
    switches: str | None = None,
    hosts: str | None = None,
    configs: str | os.PathLike[str] | None = None,
    reference_configs: bool = False,
    template: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None = None,
    mode: str = "auto",
) -> Backend:
    """Return a backend that runs a fabric, given as a `Fabric` or as a path. Use it in `with`.

    `backend` is `sim`, `netns` or `containerlab`. With `timelines`, recordings include `samples`.
    In a live lab, `switches` is `sonic-vs` or `stand-in`, and `hosts` is `scapy` or `soft-roce`.
    `configs`, `reference_configs` and `template` apply to a path, as in `twin.load`.
    In `sim`, the `mode` `exact` plays every packet, and `fast` skips those of calm stretches.
    `auto` is exact for short runs and fast for long ones. A live lab always plays every packet.
    """
    from twin.backends.live.client.options import LabOptions
    from twin.inputs.loader import load
    from twin.run.backend import check_mode

    if backend not in BACKENDS:
        raise unknown("", "backend", backend, BACKENDS)
    check_mode(mode, backend)
    options = LabOptions(switches, hosts)
    options.check(backend)
    if isinstance(fabric, str | os.PathLike):
        fabric = load(
            fabric, configs=configs, reference_configs=reference_configs, template=template
        )
    elif configs or reference_configs or template:
        problem = "configs, reference_configs and template cannot change a loaded fabric"
        raise InputError("twin.open", problem, "Give them to twin.load.")
    if backend in LIVE_BACKENDS:
        from twin.backends.live.client.backend import open_live

        return open_live(fabric, backend, timelines, options)
    from twin.backends.sim import Sim

    return Sim(fabric, timelines=timelines, mode=mode)
