"""Editing a config_db.json in place: its order, spacing and spelling stay as they are."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from chaos.fix.files.edit import Edit, Splice, UneditableError, put, unshared
from twin.sonic.config_db import unwrapped

_DECODE = json.JSONDecoder().raw_decode
_KEY = re.compile(r'(\s*)("(?:[^"\\]|\\.)*")(\s*:\s*)')
_COMMA = re.compile(r"\s*,")
# A shell's prompt may come first.
_START = re.compile(r'^[ \t]*(\{)\s*"', re.M)


class _Member(NamedTuple):
    lead: str
    key: str
    colon: str
    start: int
    end: int
    """Where its value is."""

    @property
    def key_start(self) -> int:
        return self.start - len(self.key + self.colon)


def _members(text: str, start: int) -> Iterator[_Member]:
    at = start + 1
    while found := _KEY.match(text, at):
        end = _DECODE(text, found.end())[1]
        yield _Member(found[1], found[2], found[3], found.end(), end)
        at = comma.end() if (comma := _COMMA.match(text, end)) else end


def _written(value: Any, lead: str, unit: str) -> str:
    """A new value, on several lines if `lead`, the space before its key, begins a line."""
    if "\n" not in lead:
        return json.dumps(value)
    return json.dumps(value, indent=unit).replace("\n", lead[lead.rindex("\n") :])


def _splices(text: str, at: _Member, old: Any, new: Any, unit: str) -> Iterator[Splice]:
    if old == new:
        return
    if not (old and new and isinstance(old, dict) and isinstance(new, dict)):
        yield at.start, at.end, _written(new, at.lead, unit)
        return
    members = list(_members(text, at.start))
    kept = [own for own in members if json.loads(own.key) in new]
    first, last = members[0], members[-1]
    if kept and kept[0] != first:
        yield first.key_start, kept[0].key_start, ""
    for before, own in zip([first, *members], members, strict=False):
        if (key := json.loads(own.key)) in new:
            yield from _splices(text, own, old[key], new[key], unit)
        elif kept and own.start > kept[0].start:
            yield before.end, own.end, ""
    lead = last.lead if len(members) > 1 else last.lead or last.colon.partition(":")[2]
    # Some people keep each row on one line.
    one_line = text[last.start] == "{" and re.fullmatch(r"\{.+\}", text[last.start : last.end])
    added = "".join(
        f",{lead}{json.dumps(key)}{last.colon}{_written(value, '' if one_line else lead, unit)}"
        for key, value in new.items()
        if key not in old
    )
    if not kept:
        yield first.key_start, last.end, added.removeprefix(f",{lead}")
    elif added:
        yield last.end, last.end, added


def _put(tables: dict[str, Any], edit: Edit) -> None:
    """Rows may have flat `TABLE|key` names, and redis-dump's wrapping."""
    table, key, *field = edit.keys
    flat = table not in tables and any("|" in name for name in tables)
    keys = [f"{table}|{key}"] if flat else [table, key]
    row = (tables if flat else tables.get(table) or {}).get(keys[-1]) or {}
    if field and row.get("type") == "hash" and isinstance(row.get("value"), dict):
        keys.append("value")
    for name in field:
        put(tables, [*keys, f"{name}@"], None)
    put(tables, [*keys, *field], edit.value)
    if edit.value is None and tables.get(table) == {}:
        del tables[table]


def splices(text: str, edits: Iterable[Edit]) -> Iterator[Splice]:
    """Those that make edits whose keys are a table, a row's key and perhaps a field."""
    try:
        start = found.start(1) if (found := _START.search(text)) else 0
        old, end = _DECODE(text, start)
    except ValueError:
        raise UneditableError from None
    new = unshared(old)
    tables = unwrapped(new, "")
    for edit in edits:
        _put(tables, edit)
    unit = next(_members(text, start)).lead.rpartition("\n")[2]
    whole = _Member("\n", "", "", start, end)
    return _splices(text, whole, old, new, unit)
