"""The plan file, and the half-finished fabrics that it leads through."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import Field

import twin
from chaos import traffic
from chaos.lab import expand
from chaos.rehearsal import bounds
from chaos.rehearsal.on_switch import edits
from chaos.rehearsal.shortcuts import conditions
from chaos.scenario import build_entry
from twin.errors import InputError, unknown
from twin.fabric.model import Fabric
from twin.fabric.parts.chip import Bound
from twin.fabric.switch import Switch
from twin.files import limits, schema
from twin.files.yaml_file import YamlFile
from twin.sonic.change import Change, change, updater_of
from twin.sonic.diff import diff
from twin.sonic.ownership import as_changed, left_alone
from twin.sonic.switch import config_of, frr_texts
from twin.units import MS, SECOND

Gate = Literal["audit", "change", "pairs", "suites", "rollback"]
GATES: tuple[Gate, ...] = get_args(Gate)
_ROLES = {"leaves": "leaf", "leafs": "leaf", "spines": "spine", "hosts": "host"}


class Criteria(schema.Strict):
    """A change that goes past any of these is rolled back."""

    drops: Annotated[int, Field(ge=0)] = 0
    paused: schema.Time = 10 * MS
    goodput: Annotated[str, Field(pattern=r"^(100|[0-9]{1,2}(\.[0-9]+)?) ?%$")] = "95%"
    management_loss: schema.Time = 0

    @property
    def share(self) -> float:
        return float(self.goodput.rstrip(" %")) / 100


class _Options(schema.Strict):
    gates: list[Gate] | None = None
    traffic: list[Any] | None = None
    rollback: Criteria = Criteria()


class _Wave(_Options):
    name: Annotated[str, Field(pattern=r"\S")]
    nodes: list[str] | str
    drain: bool = False


class _File(_Options):
    format: int = schema.FORMAT
    current: str
    target: str
    seed: int = 0
    reload_time: schema.Time = 90 * SECOND
    waves: list[_Wave] | None = None


@dataclass(frozen=True)
class Wave:
    name: str
    nodes: tuple[str, ...]
    drain: bool = False
    gates: tuple[Gate, ...] = GATES
    traffic: tuple[traffic.Traffic, ...] = ()
    criteria: Criteria = Criteria()


@dataclass(frozen=True)
class Rollout:
    path: Path
    current: Fabric
    target: Fabric
    waves: tuple[Wave, ...]
    seed: int
    reload_ps: int
    usual: Wave
    """The plan's own options, for the waves that --suggest generates."""
    kept: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By switch, the places in which the target's files differ and are not followed."""
    mode: str = "auto"
    """Whether runs in `sim` skip calm stretches."""

    @cached_property
    def changed(self) -> list[str]:
        old, new = self.current, self.target
        switches = [
            name
            for name, switch in old.switches.items()
            if diff(config_of(switch).tables, config_of(new.switches[name]).tables)
            or self.changes_frr(name)
        ]
        return switches + [name for name, host in old.hosts.items() if host != new.hosts[name]]

    @cached_property
    def routed(self) -> Fabric | None:
        """A fabric with the routes of every state, if the conditions for shortcuts hold."""
        return self.target if conditions.hold(self.current, self.target) else None

    def change(self, name: str, *, back: bool = False) -> Change:
        """How a switch gets to the target, or back, on the release and SKU that it has today."""
        old, new = (config_of(f.switches[name]).tables for f in (self.current, self.target))
        ends = (new, old) if back else (old, new)
        return change(*ends, updater_of(self.current.switches[name]), back=back)

    def changes_frr(self, name: str) -> list[str]:
        """Those of FRR's own files that change on a switch."""
        old, new = (frr_texts(f.switches[name]) for f in (self.current, self.target))
        return [
            file for file in sorted({*old, *new}) if edits(old.get(file, ""), new.get(file, ""))
        ]

    def done_before(self, index: int) -> frozenset[str]:
        return frozenset(name for wave in self.waves[:index] for name in wave.nodes)

    def on_defaults(self, index: int) -> list[str]:
        """The switches that have their vendor's default buffers when this wave begins."""
        done = self.done_before(index).intersection(self.changed)
        # Halfway through a patch, a switch can have the target's maps and its own buffers.
        return [
            name
            for name, today in self._on_defaults.items()
            if name not in done
            and (today or (name in self.waves[index].nodes and not self.change(name).refusal))
        ]

    @cached_property
    def _on_defaults(self) -> Mapping[str, bool]:
        return bounds.on_defaults(self.current, self.target)

    @cached_property
    def _at_bounds(self) -> Mapping[str, Mapping[Bound, list[Switch]]]:
        """Each such switch at each bound, before its change and after."""
        sides = self.current, self.target
        return {
            name: {b: [bounds.at_bound(f.switches[name], b) for f in sides] for b in bounds.BOUNDS}
            for name in self._on_defaults
        }

    def state(self, done: Collection[str], bounded: Mapping[str, Bound] | None = None) -> Fabric:
        """The fabric with these nodes changed, judged against the target's intent."""
        old, new, waiting = self.current, self.target, set(self.changed).difference(done)
        switches = {n: old.switches[n] if n in waiting else s for n, s in new.switches.items()}
        switches |= {n: self._at_bounds[n][b][n not in waiting] for n, b in (bounded or {}).items()}
        return replace(
            new,
            switches=switches,
            hosts={n: old.hosts[n] if n in waiting else h for n, h in new.hosts.items()},
        )

    def new_nics(self, done: Collection[str]) -> list[str]:
        """The NICs that have been cut over.

        That is when the host has changed; or, if it does not change, its leaf; or else everything.
        """
        changed, found = set(self.changed), []
        for name, nic in self.target.nics.items():
            own = changed & {nic.host} or changed & {self.target.attachment(nic).node} or changed
            if own.issubset(done):
                found.append(name)
        return found

    def hosts_under(self, nodes: Collection[str]) -> list[str]:
        """The hosts among these nodes, or cabled to them."""
        fabric = self.current
        nics = fabric.nics.values()
        return list(
            dict.fromkeys(
                n.host for n in nics if n.host in nodes or fabric.attachment(n).node in nodes
            )
        )


def _named(fabric: Fabric, text: str, where: str) -> list[str]:
    """The nodes that a name, a range or a role stands for."""
    from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException

    roles = {name: switch.role for name, switch in fabric.switches.items()}
    roles |= {name: "jump" if host.jump else "host" for name, host in fabric.hosts.items()}
    if text in roles:
        return [text]
    if with_role := [name for name, role in roles.items() if role == _ROLES.get(text, text)]:
        return with_role
    spans = (
        re.findall(r"([0-9]{1,18})-([0-9]+)", group) for group in re.findall(r"\[([^\]]*)", text)
    )
    if (
        math.prod(1 + sum(abs(int(b[:18]) - int(a)) for a, b in own) for own in spans)
        > limits.NODES
    ):
        raise InputError(
            where, f"{text!r} names more than {limits.NODES:,} nodes", "Correct the range."
        )
    try:
        names = list(NodeSet(text, resolver=RESOLVER_NOGROUP))
    except (NodeSetException, ValueError):
        raise InputError(where, f"{text!r} is not a range", "Write it like leaf[1-4].") from None
    for name in names or [text]:
        if name not in roles:
            raise unknown(where, "node or role", name, [*dict.fromkeys(roles.values()), *roles])
    return names


def _same_wiring(file: YamlFile, current: Fabric, target: Fabric) -> None:
    cables = [{frozenset(link.ends): link for link in f.links} for f in (current, target)]
    odd = [str(cables[0].get(key) or cables[1][key]) for key in cables[0].keys() ^ cables[1].keys()]
    odd += current.switches.keys() ^ target.switches.keys()
    if odd:
        problem = f"its wiring differs from the current fabric's, at {min(odd)}"
        raise InputError(file.place(["target"]), problem, "A rollout changes settings, not cables.")


def _wave(
    file: YamlFile, keys: list[str | int], given: _Options, base: Wave, fabric: Fabric
) -> Wave:
    """`base`, with the options given at this place in the file."""
    patterns = []
    for index, entry in enumerate(given.traffic or ()):
        patterns.append(build_entry(file, [*keys, "traffic", index], entry, traffic))
        try:
            expand(fabric, patterns[-1:], 0)
        except InputError as error:
            raise error.within(file.place([*keys, "traffic", index])) from None
    if given.gates == []:
        raise InputError(
            file.place([*keys, "gates"]), "with no gate, nothing is judged", "Name one."
        )
    own = {name: getattr(given.rollback, name) for name in given.rollback.model_fields_set}
    return replace(
        base,
        gates=tuple(given.gates or base.gates),
        traffic=tuple(patterns) or base.traffic,
        criteria=base.criteria.model_copy(update=own),
    )


def _waves(file: YamlFile, given: Sequence[_Wave], rollout: Rollout) -> tuple[Wave, ...]:
    waves: list[Wave] = []
    owner: dict[str, str] = {}
    for index, each in enumerate(given):
        where = file.place(["waves", index, "nodes"])
        if any(wave.name == each.name for wave in waves):
            raise InputError(
                file.place(["waves", index, "name"]), "two waves have this name", "Rename one."
            )
        texts = [each.nodes] if isinstance(each.nodes, str) else each.nodes
        nodes = [name for text in texts for name in _named(rollout.current, text, where)]
        if not nodes:
            raise InputError(where, "the wave has no nodes", "Name some, or remove it.")
        for name in nodes:
            if name in owner:
                problem = f"{name} is named twice; the wave {owner[name]!r} has it already"
                raise InputError(where, problem, "Give each node one wave.")
            owner[name] = each.name
        wave = _wave(file, ["waves", index], each, rollout.usual, rollout.current)
        waves.append(replace(wave, name=each.name, nodes=tuple(nodes), drain=each.drain))
    if missing := [name for name in rollout.changed if name not in owner]:
        problem = f"{', '.join(missing[:12])} would change, but no wave names them"
        raise InputError(
            file.place(["waves"]), problem, "Add them, or see `twin rehearse --suggest`."
        )
    if not waves:
        raise InputError(
            file.place(["waves"]), "there are no waves", "Add some, each with a name and nodes."
        )
    return tuple(waves)


def read_plan(path: Path, *, with_waves: bool = True) -> Rollout:
    """Read a plan, and refuse it now if anything in it cannot be rehearsed."""
    file = YamlFile(path)
    parsed = schema.parse(file, _File)
    current, target = (twin.load(path.parent / name) for name in (parsed.current, parsed.target))
    _same_wiring(file, current, target)
    pairs = {name: (current.switches[name], new) for name, new in target.switches.items()}
    kept = {name: left_alone(*(config_of(s).tables for s in pair)) for name, pair in pairs.items()}
    target = replace(target, switches={name: as_changed(*pair) for name, pair in pairs.items()})
    usual, reload_ps = _wave(file, [], parsed, Wave("", ()), current), max(MS, parsed.reload_time)
    rollout = Rollout(path, current, target, (), parsed.seed, reload_ps, usual, kept)
    return (
        replace(rollout, waves=_waves(file, parsed.waves or (), rollout)) if with_waves else rollout
    )
