"""Whether the PFC watchdog cuts off a pause storm where it enters, and then restores the port."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from twin.audit import patches
from twin.audit.port_finding import PortFinding, listed, port_finding
from twin.audit.roce_path import PortQos, qos_on_path
from twin.fabric.model import Fabric
from twin.units import MS

_LONGEST_DETECTION_MS = 5000


def configured(fabric: Fabric) -> bool:
    """Whether any switch has a watchdog configured on a port."""
    return any(p.watchdog_stated for s in fabric.switches.values() for p in s.ports.values())


def _gaps(fabric: Fabric) -> Iterator[PortFinding]:
    for at in qos_on_path(fabric) if configured(fabric) else ():
        if not at.lossless:
            continue
        watchdog, source = at.port.watchdog, at.port.sources.watchdog
        effect = "so a pause storm on this port is never cut off."
        if not at.port.watchdog_stated:
            message, fix = f"There is no row, {effect}", "Run `config pfcwd start` for the port."
            patch = patches.start_watchdog(fabric, at)
        elif watchdog is None:
            message = f"SONiC rejects this row, {effect}"
            fix = (
                "Give detection_time 100 to 5000 and restoration_time 100 to 60000 in plain "
                "digits, a known action, and no field that the release lacks."
            )
            patch = ()
        elif at.queue not in watchdog.queues:
            source = at.port.sources.qos
            message = f"pfcwd_sw_enable is {listed(watchdog.queues)}, {effect}"
            fix = f"Add {at.queue} to pfcwd_sw_enable."
            patch = patches.setting(at.switch, source, pfcwd_sw_enable=watchdog.queues | {at.queue})
        elif watchdog.action == "alert":
            message, fix = f"action is alert, {effect}", "Set action to drop."
            patch = patches.setting(at.switch, source, action="drop")
        elif watchdog.restoration_ps is None:
            message = "There is no restoration_time, so a queue that was cut off never comes back."
            fix = "Set restoration_time."
            patch = patches.setting(at.switch, source, restoration_time=watchdog.detection_ps // MS)
        else:
            continue
        yield port_finding("watchdog", at.end, source, message, fix, "warning", patch)


class _Timer(NamedTuple):
    """A watchdog that acts on RoCE's queue. It counts whole polls, so its time has a range."""

    at: PortQos
    detection_ms: int
    earliest_ms: int
    latest_ms: int


def _timers(fabric: Fabric) -> Iterator[_Timer]:
    for at in qos_on_path(fabric):
        own = at.port.watchdog
        if own and at.lossless and at.queue in own.queues and own.action != "alert":
            latest = own.latest_ps(own.detection_ps)
            yield _Timer(at, own.detection_ps // MS, (latest - own.poll_ps) // MS, latest // MS)


def _race(inner: _Timer, host: _Timer) -> str:
    return (
        f"If the host on {host.at.end} sends a pause storm, its pauses spread to {inner.at.end}, "
        "whose watchdog can fire first. RoCE between other hosts is then dropped."
    )


def _too_soon(inner: _Timer, host: _Timer, *, tolerated: bool) -> PortFinding:
    source = inner.at.port.sources.watchdog
    message = f"detection_time is {inner.detection_ms} ms, against {host.detection_ms} ms at "
    message += f"{host.at.end}. {_race(inner, host)}"
    wanted = 2 * host.latest_ms - host.earliest_ms
    fix = f"Set detection_time to {wanted} on ports between switches."
    patch = patches.setting(inner.at.switch, source, detection_time=wanted)
    if wanted > _LONGEST_DETECTION_MS:
        fix, patch = "Shorten detection_time on the ports that face hosts.", ()
    if tolerated:
        message += " SONiC's default timers are equal like this."
        return port_finding("watchdog-equal", inner.at.end, source, message, fix, "warning", patch)
    return port_finding("watchdog-order", inner.at.end, source, message, fix, patch=patch)


def _too_late(inner: _Timer, host: _Timer, usual: _Timer) -> PortFinding:
    source = host.at.port.sources.watchdog
    message = (
        f"It takes up to {host.latest_ms} ms to detect a storm with detection_time "
        f"{host.detection_ms}, but {usual.at.end} takes only {usual.latest_ms} ms. "
        f"{_race(inner, host)}"
    )
    fix = f"Use the detection_time and POLL_INTERVAL of {usual.at.end}."
    return port_finding("watchdog-order", host.at.end, source, message, fix)


def _order(fabric: Fabric) -> Iterator[PortFinding]:
    """Watchdogs between switches must wait until the one at the storming host's port has fired."""
    timers = list(_timers(fabric))
    facing = [timer for timer in timers if fabric.peer(timer.at.end) in fabric.nic_at]
    facing.sort(key=lambda timer: -timer.latest_ms)
    slowest: dict[str, _Timer] = {}
    for timer in facing:
        slowest.setdefault(timer.at.end.node, timer)
    times: dict[str, set[int]] = {}
    for timer in timers:
        times.setdefault(timer.at.end.node, set()).add(timer.detection_ms)
    # `pfcwd start_default` gives a leaf's uplinks the same timer as its other ports.
    defaults, blamed = any(len(times[leaf]) == 1 for leaf in slowest), set()
    for inner in timers:
        near, far = inner.at.end.node, fabric.peer(inner.at.end).node
        if far not in fabric.switches:
            continue
        # A port that leads to a leaf is paused by that leaf's hosts, and an uplink by any other's.
        rail = fabric.components[near]
        others = (
            t for leaf, t in slowest.items() if leaf != near and fabric.components[leaf] == rail
        )
        host = slowest.get(far) or next(others, None)
        if host is None or inner.earliest_ms >= host.latest_ms:
            continue
        usual = facing[len(facing) // 2]
        tolerated = defaults and len(times[near]) == 1 and inner.detection_ms >= host.detection_ms
        if tolerated or inner.earliest_ms < usual.latest_ms:
            yield _too_soon(inner, host, tolerated=tolerated)
        elif host.at.end not in blamed:
            blamed.add(host.at.end)
            yield _too_late(inner, host, usual)


def audit(fabric: Fabric) -> Iterator[PortFinding]:
    yield from _gaps(fabric)
    yield from _order(fabric)
