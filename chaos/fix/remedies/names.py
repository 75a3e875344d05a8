"""References that do not resolve, or that name a row which cannot be used there."""

from __future__ import annotations

from collections.abc import Iterator
from difflib import get_close_matches

from chaos.fix.remedies.case import LIKE_SIZES, Case, Changes, Remedy
from twin.fabric.finding import Finding
from twin.sonic.config import REFERENCES, Config, Entry, copy_tables, unresolved_reference
from twin.sonic.config_db import strip_brackets
from twin.sonic.diff import diff
from twin.sonic.tables.lossless_pg import profile_name

_MOST_NAMES = 3
_RULES = ("startup-stall", "dangling-reference")


def without_brackets(case: Case, finding: Finding) -> Iterator[Remedy]:
    config = case.config(finding.device)
    broken = unresolved_reference(config, config.entry(finding.table, finding.key))
    if broken and broken[1].startswith("["):
        if (key := ("bare names", finding.device)) not in case.made:
            strip_brackets(bare := copy_tables(config.tables))
            rows = diff(config.tables, bare)
            changes: Changes = {
                (r.table, r.key, f): bare[r.table][r.key][f] for r in rows for f in r.fields
            }
            case.made[key] = case.remedy(
                finding, "wrote references as bare names", changes, definite=True
            )
        yield case.made[key]


def _from_a_peer(case: Case, device: str, table: str, name: str) -> Changes:
    own = case.fabric.switches[device]
    for peer in case.fabric.switches.values():
        alike = (peer.chip, peer.labels.sku) == (own.chip, own.labels.sku)
        if alike and case.config(peer.name).has(table, name):
            return {(table, name): dict(case.config(peer.name).tables[table][name])}
    return {}


def _usual_name(case: Case, device: str, row: Entry) -> str:
    """What SONiC's own templates call the pool or the profile that this row wants."""
    if row.table == "BUFFER_PROFILE":
        return "ingress_lossless_pool" if "xoff" in row.row else row.key.replace("profile", "pool")
    lossless = case.fabric.intent.priority in row.indexes()
    port = case.fabric.switches[device].ports.get(row.ports()[0])
    if row.table == "BUFFER_QUEUE":
        return "egress_lossless_profile" if lossless else "egress_lossy_profile"
    return profile_name(port.speed, port.cable) if lossless and port else "ingress_lossy_profile"


def _of_buffers(case: Case, finding: Finding, config: Config, row: Entry) -> Iterator[Remedy]:
    ((field, table),) = REFERENCES[row.table].items()
    if row.table == "BUFFER_PROFILE" and config.has(table, row.text(field)):
        return
    names, usual = config.tables.get(table, {}), _usual_name(case, finding.device, row)
    close = (get_close_matches(text, names, _MOST_NAMES) for text in (usual, row.text(field)))
    for name in dict.fromkeys(name for own in close for name in own):
        yield case.remedy(finding, f"named the likeliest {field}", {row.at(field): name})


def remedies(case: Case, finding: Finding) -> Iterator[Remedy]:
    config = case.config(finding.device)
    row = config.entry(finding.table, finding.key)
    if finding.rule not in _RULES or row.table not in REFERENCES or not config.has(*row.at()[:2]):
        return
    missing = {
        field: (table, row.text(field))
        for field, table in REFERENCES[row.table].items()
        if len(row.items(field)) == 1 and not config.has(table, row.text(field))
    }
    copies = [_from_a_peer(case, finding.device, *place) for place in missing.values()]
    if copies and all(copies):
        changes = {keys: value for own in copies for keys, value in own.items()}
        notes = [LIKE_SIZES] * any(table.startswith("BUFFER_") for table, *_ in changes)
        yield case.remedy(finding, "copied the missing row from a like switch", changes, notes)
    if row.table in ("BUFFER_PROFILE", "BUFFER_PG", "BUFFER_QUEUE"):
        yield from _of_buffers(case, finding, config, row)
        return
    likeliest: Changes = {}
    for field, (table, name) in missing.items():
        names = list(config.tables.get(table, ()))
        likeliest[row.at(field)] = next(
            iter(get_close_matches(name, names) if names[1:] else names), None
        )
    yield case.remedy(finding, "named the likeliest row, or else none", likeliest)
