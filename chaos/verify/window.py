"""How far each counter moved between two readings, and why that is unknown for the others."""

from __future__ import annotations

import operator
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from twin.fabric.model import Fabric
from twin.fabric.switch import Switch
from twin.inputs.counters import host, switch
from twin.inputs.counters.reading import Key, Reading
from twin.inputs.counters.sessions import Sessions

NOISE = 100
"""The packets that a port's own protocols, or the time between two commands, can account for."""
_NO_NAMES = {"", "sonic", "localhost"}
_SWITCH_LOSSES = ("PG drops", "Drop/pkts", "WredDrp/pkts", "storms")
_HOST_LOSSES = (*host.LOST, *host.NOT_READY, *host.EARLY_RESENDS)
_Counters = Mapping[Key, int | None]


def _command(key: Key) -> str:
    """A host's commands stand or fall together."""
    return switch.COMMAND_OF.get(key.name, host.RDMA)


def _is_loss(key: Key) -> bool:
    return key.name in (*_SWITCH_LOSSES, *_HOST_LOSSES) or "discard" in key.name


@dataclass
class Device:
    """One device's counters. A counter is in `grown` only if both readings can be trusted."""

    name: str
    grown: dict[Key, int] = field(default_factory=dict)
    last: _Counters = field(default_factory=dict)
    before: Reading = field(default_factory=Reading)
    after: Reading = field(default_factory=Reading)
    unusable: str = ""
    """Why none of its counters can be trusted."""
    void: dict[str, str] = field(default_factory=dict)
    """Why the counters of a command cannot."""

    def why_unknown(self, key: Key) -> str:
        command = _command(key)
        if reason := self.unusable or self.void.get(command):
            return f"{self.name} {reason}"
        for which, reading in (("first", self.before), ("second", self.after)):
            if command not in reading.commands:
                return f"{self.name} has no output of `{command}` in the {which} reading"
        return f"{self.name} has no number for {key.name} of {key.place}, in `{command}`"

    def total(self, names: Collection[str], place: str | None = None) -> int | None:
        """In one place, or in all. None unless each that has the counter can be trusted."""
        shown = (*self.before.counters, *self.after.counters)
        keys = {key for key in shown if key.name in names and place in (None, key.place)}
        return sum(self.grown[key] for key in keys) if keys and keys <= self.grown.keys() else None

    def discard(self, command: str, reason: str) -> None:
        self.void.setdefault(command, reason)
        self.grown = {key: n for key, n in self.grown.items() if _command(key) != command}

    def distrust(self, command: str, reason: str) -> None:
        """For counters that may have missed a part of the trial. A loss that they show is real."""
        lost = {key: n for key, n in self.grown.items() if n > 0 and _is_loss(key)}
        self.discard(command, reason)
        self.grown |= lost


def _by_port_name(own: Switch, reading: Reading) -> _Counters:
    """Some aliases are other ports' names, so each command's output is taken one way whole."""
    rows = (reading.config or {}).get("PORT", {})
    aliases = {port.alias: name for name, port in own.ports.items() if port.alias}
    aliases |= {str(row["alias"]): name for name, row in rows.items() if "alias" in row}
    names, places = {*own.ports, *rows}, dict[str, set[str]]()
    for key in reading.counters:
        places.setdefault(switch.COMMAND_OF[key.name], set()).add(key.place)
    aliased = {c for c, shown in places.items() if len(shown & aliases.keys()) > len(shown & names)}
    return {
        key._replace(place=aliases.get(key.place, key.place))
        if switch.COMMAND_OF[key.name] in aliased
        else key: value
        for key, value in reading.counters.items()
    }


def _other_device(fabric: Fabric, name: str, before: Reading, after: Reading) -> str:
    """Why the sessions are not this device's. Its real name need not be the topology's."""
    nodes = {own.labels.hostname.lower(): node for node, own in fabric.switches.items()}
    nodes |= {node.lower(): node for node in (*fabric.switches, *fabric.hosts)}
    if own := fabric.switches.get(name):
        nodes[own.labels.hostname.lower()] = name
    strange: tuple[set[str], set[str]] = set(), set()
    for unknown, reading in zip(strange, (before, after), strict=True):
        for shown in sorted({shown.lower() for shown in reading.names} - _NO_NAMES):
            short = shown.partition(".")[0]
            if not (node := nodes.get(shown) or nodes.get(short)):
                unknown.add(short)
            elif node != name:
                return f"has a session that was typed on {node}"
    if all(strange) and strange[0].isdisjoint(strange[1]):
        return f"has one session that was typed on {min(strange[0])}, and one on {min(strange[1])}"
    return ""


def _fell(device: Device, first: _Counters) -> str:
    for key, old in first.items():
        new = device.last.get(key)
        if old and new is not None and new < old and key.name not in switch.GAUGES:
            return (
                f"has a counter that fell ({key.name} of {key.place or 'its NIC'}, from {old:,} to "
                f"{new:,}): it was cleared, restarted or wrapped, or the readings are swapped"
            )
    return ""


def _cleared(device: Device) -> Iterator[tuple[str, str]]:
    before, after = device.before, device.after
    for command in sorted(before.commands & after.commands):
        if command in before.cleared_after | after.cleared_before:
            yield command, f"had `{command}` cleared between the readings"
        elif before.zeroed.get(command) != after.zeroed.get(command):
            yield command, f"had `{command}` cleared between the readings, or two users read it"


def _incomplete(device: Device) -> Iterator[tuple[str, str]]:
    before, after = device.before, device.after
    for command, group in switch.POLLED_AS.items():
        if 0 in (before.polls_ms.get(group), after.polls_ms.get(group)):
            yield command, f"does not poll {group}. Enable it with `counterpoll`"
    # The later of two outputs counts, so a first session that ran on would hide the trial's losses.
    for which, reading, hides in (("first", before, operator.ne), ("second", after, operator.gt)):
        for key, new in reading.counters.items():
            old = reading.earliest[key]
            if old is not None and new is not None and hides(old, new) and _is_loss(key):
                seen = f"{key.name} of {key.place or 'its NIC'} as {old:,} and then as {new:,}"
                yield _command(key), f"shows {seen} in the {which} reading. Keep one output"


def _device(fabric: Fabric, name: str, before: Reading, after: Reading) -> Device:
    if reason := _other_device(fabric, name, before, after):
        return Device(name, unusable=reason)
    own = fabric.switches.get(name)
    first, last = (_by_port_name(own, r) if own else r.counters for r in (before, after))
    if switch.WATCHDOG in before.commands:
        # SONiC leaves out the queues that have never stormed.
        first = {**{k: 0 for k in last if switch.COMMAND_OF[k.name] == switch.WATCHDOG}, **first}
    device = Device(name, last=last, before=before, after=after)
    if reason := _fell(device, first):
        return Device(name, after=after, unusable=reason)
    for key, new in last.items():
        if (old := first.get(key)) is not None and new is not None:
            device.grown[key] = new - old
    for key in first.keys() - last.keys() if own else ():
        if switch.COMMAND_OF[key.name] == switch.WATCHDOG and switch.WATCHDOG in after.commands:
            device.discard(switch.WATCHDOG, f"no longer lists the storms on {key.place}")
    for command, reason in _cleared(device):
        device.discard(command, reason)
    for command, reason in _incomplete(device):
        device.distrust(command, reason)
    return device


def between(
    fabric: Fabric, nodes: Collection[str], before: Sessions, after: Sessions
) -> dict[str, Device]:
    devices, after = {}, after.since(fabric, before)
    for name in nodes:
        if reason := before.missing.get(name) or after.missing.get(name):
            devices[name] = Device(name, unusable=reason)
        else:
            devices[name] = _device(fabric, name, before.readings[name], after.readings[name])
    return devices
