"""Buffer and watchdog settings that are worked out, where there is no example to copy."""

from __future__ import annotations

from collections.abc import Iterator

from chaos.fix.remedies.case import Case, Changes, Remedy
from chaos.fix.remedies.sizes import cable_of, lossless_profile
from twin.audit.roce_path import PortQos
from twin.fabric.finding import Finding
from twin.generate import reference
from twin.sonic.config import Config
from twin.sonic.tables import lossless_pg

_ALPHAS = (-4, -2, 0, 3, 7)


def _ports(case: Case, finding: Finding) -> Iterator[PortQos]:
    """The ports that the finding's row is for."""
    port = finding.key.partition("|")[0]
    for at in case.on_path.get(finding.device, ()):
        if at.port.name == port or at.profile.name == finding.key:
            yield at


def _bound(config: Config, table: str, port: str, index: int, profile: str) -> Changes:
    """A profile for one queue or group. The others of its range keep theirs."""
    row = config.by_index(table).get(port, {}).get(index)
    if row is None or len(row.ports()) > 1 or len(row.indexes()) == 1:
        key = row.key if row and len(row.ports()) == 1 else f"{port}|{index}"
        return {(table, key, "profile"): profile}
    rest: Changes = {
        (table, f"{port}|{run}"): dict(row.row)
        for run in lossless_pg.runs({*row.indexes()} - {index})
    }
    return {(table, row.key): None, **rest, (table, f"{port}|{index}"): {"profile": profile}}


def _headroom(case: Case, finding: Finding) -> Iterator[Remedy]:
    """More xoff in the profile that is named, or else a profile of the port's own."""
    config, notes, changes = case.config(finding.device), list[str](), Changes()
    in_place = "xoff" in config.entry(finding.table, finding.key).row
    links = {
        reference.LinkKind(at.port.speed, cable_of(case, at.switch, at.port.name, notes)): at
        for at in _ports(case, finding)
    }
    # Of the ports that share a profile, the one that needs most comes last.
    for link in sorted(links, key=lambda link: reference.xoff_for(link, 256)):
        name = finding.key if in_place else lossless_pg.profile_name(*link)
        row = lossless_profile(case, links[link].switch, link, name, notes)
        changes |= {("BUFFER_PROFILE", name, field): value for field, value in row.items()}
    for at in () if in_place else _ports(case, finding):
        name = lossless_pg.profile_name(at.port.speed, cable_of(case, at.switch, at.port.name, []))
        if name != at.profile.name:
            changes |= _bound(config, "BUFFER_PG", at.port.name, at.group, name)
    yield case.remedy(finding, "gave it a lossless profile for its speed and cable", changes, notes)


def _resized(case: Case, finding: Finding) -> Iterator[Remedy]:
    """A pool or a static threshold as large as the switch is known to allow."""
    switch = case.fabric.switches[finding.device]
    chip, row = switch.chip, case.config(switch.name).entry(finding.table, finding.key)
    stated = (pool.stated_bytes for pool in switch.buffers.pools.values() if not pool.beyond_memory)
    published = 0 if chip.assumed else min(chip.family.mib, default=0) << 20
    sizes = {
        "the switch's largest pool": max(stated, default=0),
        "the chip's memory": chip.memory_bytes or published,
    }
    field = "size" if finding.table == "BUFFER_POOL" else "static_th"
    for what, size in sizes.items():
        if size and field in row.row:
            note = f"{finding.table}|{finding.key} can be as large as {what}, {size} bytes"
            changes: Changes = {row.at(field): str(size)}
            yield case.remedy(finding, f"set {field} to {what}", changes, [note])


def _rebound(case: Case, finding: Finding) -> Iterator[Remedy]:
    """The finding names one port for all those whose queues have its profile."""
    config, every = case.config(finding.device), case.on_path.get(finding.device, [])
    bound = {at.port.name: at.switch.buffers.queue(at.port.name, at.queue).name for at in every}
    wrong = bound.get(finding.key.partition("|")[0])
    named = (e.key for e in config.rows("BUFFER_PROFILE") if "egress_lossless" in e.key)
    for name in (n for n in dict.fromkeys([*named, *bound.values()]) if n and n != wrong):
        changes = Changes()
        for at in (at for at in every if bound[at.port.name] == wrong):
            changes |= _bound(config, finding.table, at.port.name, at.queue, name)
        yield case.remedy(finding, f"bound {name}", changes)


def _alpha(case: Case, finding: Finding) -> Iterator[Remedy]:
    """The nearest threshold that works, in either direction."""
    row = case.config(finding.device).entry(finding.table, finding.key)
    if finding.table == "BUFFER_PROFILE" and "dynamic_th" in row.row:
        now = row.number("dynamic_th", 0, -8, 7)
        for value in sorted({*_ALPHAS} - {now}, key=lambda n: abs(n - now)):
            yield case.remedy(
                finding, f"set dynamic_th to {value}", {row.at("dynamic_th"): str(value)}
            )


def _watchdog(case: Case, finding: Finding) -> Iterator[Remedy]:
    for at in _ports(case, finding):
        row = reference.watchdog(faces_host=case.fabric.peer(at.end) in case.fabric.nic_at)
        changes: Changes = {("PFC_WD", at.port.name, field): value for field, value in row.items()}
        yield case.remedy(finding, "gave it the reference template's watchdog", changes)


def remedies(case: Case, finding: Finding) -> Iterator[Remedy]:
    if finding.rule in ("no-headroom", "headroom"):
        yield from _headroom(case, finding)
    if finding.rule in ("egress-limit", "pool-exhausted", "pool-too-large"):
        yield from (_rebound if finding.table == "BUFFER_QUEUE" else _resized)(case, finding)
    if finding.rule in ("egress-limit", "cnp-buffer"):
        yield from _alpha(case, finding)
    if finding.rule.startswith("watchdog"):
        yield from _watchdog(case, finding)
