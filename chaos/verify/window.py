"""How far each counter moved between two readings, and why that is unknown for the others."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from twin.fabric.model import Fabric
from twin.fabric.switch import Switch
from twin.inputs.counters import host, switch
from twin.inputs.counters.reading import Key, Reading
from twin.inputs.counters.sessions import Sessions

NOISE = 100
"""The packets that a port's own protocols, or the time between two commands, can account for."""
_SETTLE = "Wait for a poll after the traffic ends, and see `counterpoll show`"
_Counters = Mapping[Key, int | None]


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
        command = switch.COMMAND_OF.get(key.name, host.RDMA)
        if reason := self.unusable or self.void.get(command):
            return f"{self.name} {reason}"
        for which, reading in (("first", self.before), ("second", self.after)):
            if command not in reading.commands:
                return f"{self.name} has no output of `{command}` in the {which} reading"
        return f"{self.name} has no number for {key.name} of {key.place}, in `{command}`"

    def total(self, names: Collection[str]) -> int | None:
        """Over all ports or RDMA devices. None unless each that has the counter can be trusted."""
        keys = {key for key in (*self.before.counters, *self.after.counters) if key.name in names}
        return sum(self.grown[key] for key in keys) if keys and keys <= self.grown.keys() else None

    def discard(self, command: str, reason: str) -> None:
        self.void.setdefault(command, reason)
        self.grown = {k: n for k, n in self.grown.items() if switch.COMMAND_OF[k.name] != command}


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


def _unusable(fabric: Fabric, device: Device, first: _Counters) -> str:
    before, after = device.before, device.after
    names = {own.labels.hostname: name for name, own in fabric.switches.items()} | {"": device.name}
    names |= {name: name for name in (*fabric.switches, *fabric.hosts)}
    own = fabric.switches.get(device.name)
    for shown in sorted((before.prompts | after.prompts) - {own.labels.hostname if own else ""}):
        if names.get(shown, device.name) != device.name:
            return f"has a session that was typed on {names[shown]}"
    if "after" in before.clears or "before" in after.clears:
        return "had its counters cleared between the readings"
    for key, old in first.items():
        new = device.last.get(key)
        if old and new is not None and new < old and key.name not in switch.GAUGES:
            return (
                f"has a counter that fell ({key.name} of {key.place or 'its NIC'}, from {old:,} to "
                f"{new:,}): it was cleared, restarted or wrapped, or the readings are swapped"
            )
    return ""


def _untrusted(device: Device) -> Iterator[tuple[str, str]]:
    before, after = device.before, device.after
    for command, group in switch.POLLED_AS.items():
        if before.zeroed.get(command) != after.zeroed.get(command) and all(
            command in reading.commands for reading in (before, after)
        ):
            yield command, f"had `{command}` cleared between the readings, or two users read it"
        if 0 in (before.polls_ms.get(group), after.polls_ms.get(group)):
            yield command, f"does not poll {group}. Enable it with `counterpoll`"
    queued: dict[str, int] = {}
    for key, packets in device.grown.items():
        if key.name in ("Counter/pkts", "multicast"):
            queued[key.place] = queued.get(key.place, 0) + packets
    for port, packets in queued.items():
        sent = device.grown.get(Key("TX_OK", port))
        # Some chips count pause frames as packets that the port sent.
        pauses = sum(device.grown.get(Key("Tx PFC", port, n), 0) for n in range(8))
        if sent is not None and max(sent - pauses, packets) > 2 * min(sent, packets) + 10 * NOISE:
            reason = f"counted {sent:,} packets out of {port}, and {packets:,} in its queues"
            for command in [switch.QUEUES] if packets < sent else [switch.PORTS, switch.PFC]:
                yield command, f"{reason}, so some counters are stale. {_SETTLE}"


def _device(fabric: Fabric, name: str, before: Reading, after: Reading) -> Device:
    own = fabric.switches.get(name)
    first, last = (_by_port_name(own, r) if own else r.counters for r in (before, after))
    if switch.WATCHDOG in before.commands:
        # SONiC leaves out the queues that have never stormed.
        first = {**{k: 0 for k in last if switch.COMMAND_OF[k.name] == switch.WATCHDOG}, **first}
    device = Device(name, last=last, before=before, after=after)
    if reason := _unusable(fabric, device, first):
        return Device(name, after=after if "typed on" not in reason else Reading(), unusable=reason)
    for key, new in last.items():
        if (old := first.get(key)) is not None and new is not None:
            device.grown[key] = new - old
    for key in first.keys() - last.keys() if own else ():
        if switch.COMMAND_OF[key.name] == switch.WATCHDOG and switch.WATCHDOG in after.commands:
            device.discard(switch.WATCHDOG, f"no longer lists the storms on {key.place}")
    for command, reason in list(_untrusted(device)) if own else ():
        device.discard(command, reason)
    return device


def _discard_frozen(fabric: Fabric, devices: Mapping[str, Device]) -> None:
    """A switch whose counters stand still while its neighbour sends to it is not counting."""
    for link in fabric.fabric_links:
        for near, far in (link.ends, link.ends[::-1]):
            if near.node not in devices or far.node not in devices:
                continue
            for there, here in (("TX_OK", "RX_OK"), ("RX_OK", "TX_OK")):
                packets = devices[far.node].grown.get(Key(there, far.port), 0)
                if packets > 10 * NOISE and devices[near.node].grown.get(Key(here, near.port)) == 0:
                    reason = (
                        f"counted nothing on {near.port} while {far} counted {packets:,} packets, "
                        "so its counters stand still, or the cable is not as in the topology"
                    )
                    for command in switch.POLLED_AS:
                        devices[near.node].discard(command, reason)


def between(
    fabric: Fabric, nodes: Collection[str], before: Sessions, after: Sessions
) -> dict[str, Device]:
    devices = {}
    for name in nodes:
        if reason := before.missing.get(name) or after.missing.get(name):
            devices[name] = Device(name, unusable=reason)
        else:
            devices[name] = _device(fabric, name, before.readings[name], after.readings[name])
    _discard_frozen(fabric, devices)
    return devices
