"""References that do not resolve."""

from __future__ import annotations

import difflib
from collections.abc import Iterator

from chaos.fix.remedies.case import Case, Changes, Remedy
from twin.fabric.finding import Finding
from twin.sonic.config import REFERENCES, copy_tables, unresolved_reference
from twin.sonic.config_db import strip_brackets
from twin.sonic.diff import diff

_MOST_NAMES = 4


def remedies(case: Case, finding: Finding) -> Iterator[Remedy]:
    config = case.config(finding.device)
    row = config.entry(finding.table, finding.key)
    if not (broken := unresolved_reference(config, row)):
        return
    field, name = broken
    if name.startswith("["):
        bare = copy_tables(config.tables)
        strip_brackets(bare)
        rows = diff(config.tables, bare)
        changes: Changes = {
            (r.table, r.key, f): bare[r.table][r.key][f] for r in rows for f in r.fields
        }
        yield case.remedy(finding, "wrote references as bare names", changes, definite=True)
        return
    table = REFERENCES[row.table][field]
    if config.has(table, name) or len(row.items(field)) > 1:
        return
    for peer in case.fabric.switches.values():
        if (
            case.config(peer.name).has(table, name)
            and peer.chip == case.fabric.switches[finding.device].chip
        ):
            changes = {(table, name): dict(case.config(peer.name).tables[table][name])}
            yield case.remedy(finding, f"copied {table}|{name} from a like switch", changes)
            break
    for other in difflib.get_close_matches(name, config.tables.get(table, {}), _MOST_NAMES, 0.6):
        yield case.remedy(finding, f"named {other}", {(row.table, row.key, field): other})
