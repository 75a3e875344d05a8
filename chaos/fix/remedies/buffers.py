"""Buffer and watchdog settings that are worked out, where there is no example to copy."""

from __future__ import annotations

from collections.abc import Iterator

from chaos.fix.remedies.case import Case, Changes, Remedy
from chaos.fix.remedies.qos import cable_of, cell_of
from twin.audit.roce_path import PortQos, qos_on_path
from twin.fabric.finding import Finding
from twin.generate import reference
from twin.sonic.config import Config
from twin.sonic.tables import lossless_pg

_COMPUTED = (
    "new headroom is computed from the speed, the cable and the chip's cell, for any frame size"
)
_LARGEST_ALPHA = 7


def _ports(case: Case, finding: Finding) -> Iterator[PortQos]:
    """The ports that the finding's row is for."""
    port = finding.key.partition("|")[0]
    for at in qos_on_path(case.fabric):
        if (at.end.node == finding.device and finding.key in (at.profile.name,)) or at.end == (
            finding.device,
            port,
        ):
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
    config, notes, changes = (
        case.config(finding.device),
        [_COMPUTED],
        Changes(),
    )
    needs = {
        at.port.name: (at, link, reference.xoff_for(link, cell_of(at.switch.chip)))
        for at in _ports(case, finding)
        for link in [
            reference.LinkKind(at.port.speed, cable_of(case, at.switch, at.port.name, notes))
        ]
    }
    lossless = [e.row for e in config.rows("BUFFER_PROFILE") if e.number("xoff")]
    for at, link, xoff in needs.values():
        name = lossless_pg.profile_name(*link)
        if (
            at.profile.name == finding.key
            and "xoff" in config.entry(finding.table, finding.key).row
        ):
            name, xoff = finding.key, max(need[2] for need in needs.values())
        usual = reference.reference_for(frozenset([link]), 0).config.entry(
            "BUFFER_PROFILE", lossless_pg.profile_name(*link)
        )
        row = dict(config.entry("BUFFER_PROFILE", name).row or next(iter(lossless), usual.row))
        old = config.entry("BUFFER_PROFILE", name)._replace(row=row)
        if not config.has(old.table, name) or old.number("xoff") < xoff:
            pool = at.switch.buffers.pools.get(old.text("pool"))
            row["xoff"] = str(xoff)
            if pool and not pool.headroom_bytes:
                row["size"] = str(old.number("xon") + xoff)
            changes |= {(old.table, name, field): value for field, value in row.items()}
        if name != at.profile.name:
            changes |= _bound(config, "BUFFER_PG", at.port.name, at.group, name)
    yield case.remedy(finding, "gave it a lossless profile for its speed and cable", changes, notes)


def _egress(case: Case, finding: Finding) -> Iterator[Remedy]:
    """Let RoCE's queues hold all that the largest pool does."""
    switch, config = case.fabric.switches[finding.device], case.config(finding.device)
    pools, row = switch.buffers.pools.values(), config.entry(finding.table, finding.key)
    largest = (
        max(pool.stated_bytes for pool in pools if not pool.beyond_memory or not pool.stated_bytes)
        if any(not p.beyond_memory for p in pools)
        else 0
    )
    sizes = {largest: "the switch's largest pool"}
    if switch.chip.memory_bytes or (switch.chip.family.mib and not switch.chip.assumed):
        sizes.setdefault(
            switch.chip.memory_bytes or min(switch.chip.family.mib) << 20, "the chip's memory"
        )
    field = "size" if finding.table == "BUFFER_POOL" else "static_th"
    for size, what in sizes.items():
        if size and field in row.row:
            note = f"{finding.table}|{finding.key} can be as large as {what}, {size} bytes"
            yield case.remedy(
                finding, f"set {field} to {what}", {(*row.at(field),): str(size)}, [note]
            )
    for at in _ports(case, finding) if finding.table == "BUFFER_QUEUE" else ():
        others = (switch.buffers.queue(port, at.queue) for port in switch.ports)
        named = (e.key for e in config.rows("BUFFER_PROFILE") if "egress_lossless" in e.key)
        for name in dict.fromkeys([*named, *(own.name for own in others if own.name)]):
            changes = _bound(config, finding.table, at.port.name, at.queue, name)
            yield case.remedy(finding, f"bound {name}", changes)


def _alpha(case: Case, finding: Finding) -> Iterator[Remedy]:
    """The nearest threshold that works, in either direction."""
    row = case.config(finding.device).entry(finding.table, finding.key)
    if finding.table == "BUFFER_PROFILE" and "dynamic_th" in row.row:
        now = row.number("dynamic_th", 0, -8, _LARGEST_ALPHA)
        for value in sorted({-4, -2, 0, 3, _LARGEST_ALPHA} - {now}, key=lambda n: abs(n - now)):
            yield case.remedy(
                finding, f"set dynamic_th to {value}", {(*row.at("dynamic_th"),): str(value)}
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
        yield from _egress(case, finding)
    if finding.rule in ("egress-limit", "cnp-buffer"):
        yield from _alpha(case, finding)
    if finding.rule.startswith("watchdog"):
        yield from _watchdog(case, finding)
