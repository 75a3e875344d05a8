"""Values whose meaning is plain, but that SONiC's daemons misread: 9100.0, "0200" or null."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from chaos.fix.remedies.acls import is_login
from chaos.fix.remedies.case import Case, Changes, Remedy
from twin.fabric.finding import Finding
from twin.sonic.config import (
    INDEXED_TABLES,
    PORT_TABLES,
    QOS_TABLES,
    REFERENCES,
    Row,
    Tables,
    c_number,
)

_HOW = "wrote the value as SONiC reads it"
_MOST_ELSEWHERE = 4
_NUMBER = re.compile(r"\s*([0-9]{1,18})(\.0+)?\s*")
# Elsewhere in QoS, orchagent reads these numbers as they were meant.
_STRICT_NUMBERS = ("PORT", "PFC_WD", "PORT_QOS_MAP")
_FREE_TEXT = ("description", "alias")
_NAMES = {
    **REFERENCES,
    "VLAN": ("members",),
    "PORTCHANNEL": ("members",),
    "COPP_TRAP": ("trap_ids",),
    "ACL_TABLE": ("ports", "services"),
}
_NAMES_IN_KEYS = (*PORT_TABLES, *INDEXED_TABLES, "VLAN_MEMBER", "PORTCHANNEL_MEMBER")


def _item(table: str, field: str, text: str) -> str:
    if field in _NAMES.get(table, ()):
        return text.strip()
    if table == "WRED_PROFILE" and text in ("True", "False"):
        return text.lower()
    number = _NUMBER.fullmatch(text) if table in _STRICT_NUMBERS else None
    return str(int(number[1])) if number and c_number(text) != int(number[1]) else text


def _as_meant(table: str, row: Row) -> Iterator[tuple[str, str | list[str] | None]]:
    for field, value in row.items():
        if field in _FREE_TEXT:
            yield field, value
        elif isinstance(value, list):
            yield field, [_item(table, field, item) for item in value]
        elif value == "None" and table in QOS_TABLES:
            yield field, None
        else:
            yield field, ",".join(_item(table, field, item) for item in value.split(","))


def _of_row(tables: Tables, table: str, key: str) -> Changes:
    row = tables[table][key]
    meant = dict(_as_meant(table, row))
    name = re.sub(r"\s", "", key) if table in _NAMES_IN_KEYS else key
    if name not in tables[table]:
        return {
            (table, key): None,
            (table, name): {f: v for f, v in meant.items() if v is not None},
        }
    return {(table, key, f): value for f, value in meant.items() if value != row[f]}


def _misread(case: Case, device: str) -> dict[str, dict[str, Changes]]:
    """By table and key. No other table is looked at, so a secret is never taken for a number."""
    if (key := ("misread", device)) not in case.made:
        config = case.config(device)
        tables = config.unmigrated or config.tables
        case.made[key] = {
            table: {k: own for k in rows if (own := _of_row(tables, table, k))}
            for table, rows in tables.items()
            if table in (*QOS_TABLES, *_NAMES, *_NAMES_IN_KEYS)
        }
    found: dict[str, dict[str, Changes]] = case.made[key]
    return found


def remedies(case: Case, finding: Finding) -> Iterator[Remedy]:
    """The finding's own row. An error may also have its cause in another table."""
    is_error = finding.severity == "error"
    if finding.device not in case.fabric.configs or not (is_error or finding.table in QOS_TABLES):
        return
    # Of all these tables, only ACL_TABLE says who can log in.
    misread = {
        table: rows
        for table, rows in _misread(case, finding.device).items()
        if rows and (table == "ACL_TABLE") == is_login(finding)
    }
    if own := misread.get(finding.table, {}).get(finding.key):
        yield Remedy(_HOW, case.edits(finding.device, own), definite=True, as_meant=True)
    elif is_error:
        for rows in islice(misread.values(), _MOST_ELSEWHERE):
            changes = {keys: value for row in rows.values() for keys, value in row.items()}
            yield Remedy(
                f"{_HOW}, in {next(iter(changes))[0]}", case.edits(finding.device, changes)
            )
