"""Holding off Python's cycle collector, which would walk a large fabric's objects many times."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uncollected() -> Iterator[None]:
    """For work that makes many objects, and keeps nearly all of them to its end."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    except KeyboardInterrupt:
        # Move all objects to the oldest generation, so that no collection runs on leaving.
        gc.freeze()
        gc.unfreeze()
        raise
    finally:
        if enabled:
            gc.enable()


@contextmanager
def never_collected() -> Iterator[None]:
    """For what a command makes once, and keeps until its process ends."""
    with uncollected():
        yield
        gc.freeze()
