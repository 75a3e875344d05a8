"""One scenario, played at each combination of some buffer and ECN settings."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import product

import twin
from chaos import checks, traffic
from chaos.journal import Journal
from chaos.lab import Lab
from chaos.scenario import Scenario
from chaos.verdict import Result, Verdict
from chaos.workers import Workers
from twin.audit.roce_path import PortQos, by_switch, port_qos, qos_on_path
from twin.errors import InputError, unknown
from twin.fabric.model import Fabric
from twin.fabric.tenants import host_groups
from twin.run.backend import check_mode
from twin.run.flow import SUCCESS
from twin.sonic.config import MutableTables, copy_tables
from twin.sonic.switch import config_of
from twin.units import size_bytes

_MOST_POINTS = 10_000


def _percent(text: str, where: str) -> int:
    number = text.removesuffix("%")
    if not (number.isascii() and number.isdigit() and len(number) < 4 and int(number) <= 100):
        raise InputError(where, f"{text!r} is not a whole percentage", "Write it like 5%.")
    return int(number)


def _dynamic_th(text: str, where: str) -> int:
    known = {str(Fraction(2) ** n): n for n in range(-8, 8)}
    if text not in known:
        raise InputError(where, f"{text!r} is not an alpha", f"Choose from {', '.join(known)}.")
    return known[text]


def _wred(tables: MutableTables, at: PortQos, field: str, value: int) -> bool:
    wred = at.port.queue(at.queue).wred
    if wred and wred.enabled:
        tables["WRED_PROFILE"][wred.name][field] = str(value)
    return bool(wred and wred.enabled)


def _pool(tables: MutableTables, at: PortQos, field: str, value: int) -> bool:
    if shared := bool(at.switch.buffers.pools[at.profile.pool].headroom_bytes):
        tables["BUFFER_POOL"][at.profile.pool][field] = str(value)
    return shared


def _profile(tables: MutableTables, at: PortQos, field: str, value: int) -> bool:
    """A copy of the profile is bound, since SONiC may only have computed the one in use."""
    old, name = at.profile, f"swept_{at.profile.name}"
    if field == "dynamic_th" and old.dynamic_th is None:
        return False
    copy = {"pool": old.pool, "xoff": old.xoff, "xon": old.xon, "xon_offset": old.xon_offset}
    copy |= (
        {"static_th": old.static_th} if old.dynamic_th is None else {"dynamic_th": old.dynamic_th}
    )
    profiles = tables.setdefault("BUFFER_PROFILE", {})
    row = profiles.setdefault(name, {key: str(item) for key, item in copy.items()})
    row[field] = str(value)
    shared = at.switch.buffers.pools[old.pool].headroom_bytes
    row["size"] = str(old.reserved + (0 if shared else int(str(row["xoff"]))))
    # The last row for a group is the one that counts.
    groups, key = tables.setdefault("BUFFER_PG", {}), f"{at.port.name}|{at.group}"
    groups.pop(key, None)
    groups[key] = {"profile": name}
    return True


@dataclass(frozen=True)
class _Knob:
    read: Callable[[str, str], int]
    write: Callable[[MutableTables, PortQos, str, int], bool]
    field: str


_KNOBS = {
    "ecn_min": _Knob(size_bytes, _wred, "green_min_threshold"),
    "ecn_max": _Knob(size_bytes, _wred, "green_max_threshold"),
    "ecn_probability": _Knob(_percent, _wred, "green_drop_probability"),
    "alpha": _Knob(_dynamic_th, _profile, "dynamic_th"),
    "headroom": _Knob(size_bytes, _profile, "xoff"),
    "shared_headroom": _Knob(size_bytes, _pool, "xoff"),
}


def tuned(fabric: Fabric, values: Mapping[str, str]) -> Fabric:
    """The fabric with these settings wherever RoCE is lossless."""
    unused = dict(values)
    for node, own in by_switch(fabric).items():
        switch = fabric.switches[node]
        tables = copy_tables(config_of(switch).tables)
        for name, text in values.items():
            knob = _KNOBS[name]
            value = knob.read(text, name)
            if [at for at in own if knob.write(tables, at, knob.field, value)]:
                unused.pop(name, None)
        try:
            fabric = fabric.with_switch(switch.with_tables(tables))
        except InputError as error:
            raise error.within(", ".join(map("=".join, values.items()))) from None
    if "headroom" in values and any(
        at.profile.xoff != size_bytes(values["headroom"])
        for at in qos_on_path(fabric)
        if at.lossless
    ):
        problem = f"buffermgrd would replace {values['headroom']} with the lookup file's value"
        raise InputError("headroom", problem, "Take pg_lookup out of twin.yml to try more.")
    for name in unused:
        problem = "no lossless RoCE class of this fabric has that setting"
        raise InputError(name, problem, "Run `twin check`, or vary another.")
    return fabric


@dataclass(frozen=True)
class Point:
    values: Mapping[str, str]
    journal: Journal
    goodput_mbps: float
    """The bytes of the RoCE transfers that completed, over the time until the last one ended."""
    unfinished: int
    refusal: InputError | None = None
    """Why these settings could not be played, if they could not."""


def _measure(case: tuple[Fabric, Scenario, Mapping[str, str], str]) -> Point:
    fabric, scenario, values, mode = case
    try:
        lab = Lab(twin.open(tuned(fabric, values), mode=mode), seed=scenario.seed)
        run = lab.run(scenario.items, until=scenario.until)
    except InputError as error:
        result = Result("settings", Verdict.UNPROVEN, f"it was not played: {error}")
        return Point(values, Journal([result]), 0, 0, error)
    lab.journal.results += run.judge(*scenario.checks)
    flows = run.recording.roce_flows
    done = [flow for flow in flows if flow.status == SUCCESS]
    first = min((flow.start_ps or 0 for flow in done), default=0)
    last = max((flow.end_ps or run.recording.end_ps for flow in flows), default=0)
    goodput = 8e6 * sum(flow.bytes * flow.steps for flow in done) / max(1, last - first)
    return Point(values, lab.journal, goodput, len(flows) - len(done))


def usual_scenario(fabric: Fabric) -> Scenario:
    """Up to eight hosts into one, each with enough to fill its port's buffer three times."""
    hosts = max((names for _, names in host_groups(fabric)), key=len, default=[])
    if len(hosts) < 3:
        problem = "an incast needs three hosts that are meant to reach each other"
        raise InputError(fabric.name, problem, "Give a scenario file.")
    receiver, *others = hosts
    at = port_qos(fabric, fabric.attachment(fabric.nics[receiver]))
    size = max(1_000_000, 3 * at.switch.buffers.limit(at.profile))
    incast = traffic.Incast(tuple(others[:: math.ceil(len(others) / 8)]), receiver, size)
    return Scenario(0, "60s", (incast,), (checks.Lossless(), checks.Completes()))


def sweep(
    fabric: Fabric,
    scenario: Scenario,
    grid: Mapping[str, Sequence[str]],
    workers: Workers,
    mode: str = "auto",
) -> Iterator[Point]:
    """A Point for each combination of the grid's values, the last setting changing fastest."""
    check_mode(mode)
    for name, texts in grid.items():
        if name not in _KNOBS:
            raise unknown("--vary", "setting", name, _KNOBS)
        for text in texts:
            _KNOBS[name].read(text, name)
    if math.prod(map(len, grid.values())) > _MOST_POINTS:
        raise InputError("--vary", f"it makes over {_MOST_POINTS:,} runs", "Give fewer values.")
    points = (dict(zip(grid, texts, strict=True)) for texts in product(*grid.values()))
    return workers.map(_measure, ((fabric, scenario, values, mode) for values in points))
