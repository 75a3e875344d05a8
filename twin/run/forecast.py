"""How long a run will take, which decides whether to fast-forward it, and whether to warn."""

from __future__ import annotations

from collections.abc import Sequence

from twin._ticker import LOG
from twin.fabric.model import Fabric
from twin.fabric.tiers import tiers
from twin.run.transfer import Transfer, times_played
from twin.units import wire_ps

_LONG_S, _LARGE_BYTES = 60, 2e9
_SHORT_S = 10  # the longest run that `auto` plays exactly
# Rough figures, from `make bench`.
_LIVE_HOPS_A_SECOND = 30_000
_INTERPRETED_SLOWDOWN = 70
_BYTES_A_LINK, _BYTES_A_TRANSFER = 55_000, 2_000


def _hops(fabric: Fabric, transfers: Sequence[Transfer], until: int) -> float:
    """Estimate the run's packet hops, leaving out resends and anything sent after `until`."""
    sent: dict[str, list[float]] = {}
    across = 2 * max(map(len, fabric.cached(tiers).values()), default=1)
    for t, times in zip(transfers, times_played(transfers), strict=True):
        if t.local:
            continue
        src, dst = (fabric.attachment(fabric.nic(name)) for name in (t.src, t.dst))
        own = sent.setdefault(t.src, [0.0, 0.0])
        own[0] += times * -(-t.size // t.payload(fabric)) * (2 if src.node == dst.node else across)
        own[1] += times * wire_ps(t.size, fabric.port(src).speed)
    return sum(hops * min(1.0, until / max(1, ps)) for hops, ps in sent.values())


def live_seconds(fabric: Fabric, transfers: Sequence[Transfer], until: int) -> float:
    """Estimate the wall time that a live lab needs to send the transfers once."""
    return _hops(fabric, transfers, until) / _LIVE_HOPS_A_SECOND


def _roughly(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{round(seconds, -1):.0f} seconds"


def _hops_a_second(fabric: Fabric) -> float:
    """The compiled engine slows down as the fabric outgrows the processor's caches."""
    return float(max(4e5, 5e6 * min(1.0, (32 / max(1, len(fabric.links))) ** 0.4)))


def skips(mode: str, fabric: Fabric, transfers: Sequence[Transfer], until: int) -> bool:
    """Whether to fast-forward. The machine has no say, so that a seed gives one result on all."""
    if mode != "auto":
        return mode == "fast"
    return _hops(fabric, transfers, until) / _hops_a_second(fabric) > _SHORT_S


def announce(
    fabric: Fabric, transfers: Sequence[Transfer], until: int, *, live: bool, mode: str = "exact"
) -> None:
    """Warn of a run that will take long, or need much memory."""
    from twin.engine import COMPILED

    rate = _hops_a_second(fabric) / (1 if COMPILED else _INTERPRETED_SLOWDOWN)
    memory = _BYTES_A_LINK * len(fabric.links) + _BYTES_A_TRANSFER * len(transfers)
    hops = _hops(fabric, transfers, until)
    seconds = hops / (_LIVE_HOPS_A_SECOND if live else rate)
    if seconds <= _LONG_S and memory <= _LARGE_BYTES:
        return
    skipping = not live and skips(mode, fabric, transfers, until)
    LOG.warning(
        f"This run is large: about {hops / 1e6:,.0f} million packet hops, which may take "
        f"{_roughly(seconds)} and {max(0.1, memory / 1e9):.1f} GB"
        + (" if fast-forward can skip none of them" * skipping)
        + ". Ctrl-C stops it. Smaller transfers or an earlier `until` shorten it."
    )
