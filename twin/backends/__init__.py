"""The ways to run a fabric."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from twin.errors import unknown

if TYPE_CHECKING:
    from twin.fabric.model import Fabric
    from twin.lab.backend import Backend

LIVE_BACKENDS = ("netns",)
BACKENDS = ("sim", *LIVE_BACKENDS)


def open(
    fabric: Fabric | str | os.PathLike[str], backend: str = "sim", *, timelines: bool = False
) -> Backend:
    """A backend that runs this fabric, or the one at this path. Close it when done.

    With `timelines`, which cost a little time, its Recordings hold `samples`.
    """
    from twin.formats.loader import load

    if backend not in BACKENDS:
        raise unknown("", "backend", backend, BACKENDS)
    fabric = load(fabric) if isinstance(fabric, str | os.PathLike) else fabric
    if backend in LIVE_BACKENDS:
        from twin.backends.live.client import open_live

        return open_live(fabric, backend, timelines)
    from twin.backends.sim import Sim

    return Sim(fabric, timelines=timelines)
