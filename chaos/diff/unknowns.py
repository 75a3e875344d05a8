"""What the twin does not understand in the new fabric, and did not meet in the old one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import PurePath

from chaos.diff.debts import portable
from twin.audit.coverage import each_open_setting, open_gaps
from twin.fabric.finding import CoverageGap
from twin.fabric.model import Fabric
from twin.fabric.source import Source
from twin.sonic.switch import ConfigDb, config_of


def _block(config: ConfigDb, source: Source) -> Hashable:
    """A line of an FRR file, with the line that it stands under and those that stand under it."""
    name, number = PurePath(source.table).name, int(source.key.split()[-1])
    text = next((file.text for file in config.frr if file.name == name), "")
    lines = [(len(row) - len(row.lstrip()), row.split()) for row in text.splitlines()]
    if not 0 < number <= len(lines):
        return source.field
    depth, own = lines[number - 1]
    before, after = (
        [line for line in part if line[1] and line[1][0][0] not in "!#"]
        for part in (lines[: number - 1], lines[number:])
    )
    heading = next((words for indent, words in reversed(before) if indent == 0 < depth), [])
    inside = (words for _, words in takewhile(lambda line: line[0] > depth, after))
    return tuple(map(tuple, (heading, own, *inside)))


def _value(fabric: Fabric, device: str, source: Source) -> Hashable:
    """What the setting is set to. It may be a secret, so it is only ever compared."""
    if device not in fabric.switches:
        nics = fabric.hosts[device].nics if device in fabric.hosts else ()
        return source.field, *(nic.settings.variables.get(source.key) for nic in nics)
    config = config_of(fabric.switches[device])
    if source.is_line:
        return _block(config, source)
    rows = config.tables.get(source.table, {})
    entries = (
        config.entry(source.table, k) for k in ([source.key] if source.key in rows else rows)
    )
    return source, frozenset(
        (entry.key, name, *entry.items(name))
        for entry in entries
        for name in ([source.field] if source.field in entry.row else entry.row)
    )


def _each(fabric: Fabric) -> Iterator[tuple[Hashable, CoverageGap]]:
    for gap, ports in each_open_setting(fabric):
        value = _value(fabric, gap.device, gap.source or Source())
        yield from (((gap.device, gap.feature, value, port), gap) for port in ports or [""])
    for gap in (gap for gap in open_gaps(fabric) if gap.cause is None):
        yield (gap.device, portable(fabric, gap.feature), portable(fabric, gap.reason)), gap


def new_gaps(old: Fabric, new: Fabric) -> list[CoverageGap]:
    """Those that are added, changed or spread. An `accept` entry counts once both have it."""
    known = Counter(key for key, _ in _each(old))
    # With no configs there is nothing to compare, however long that has been so.
    found = [gap for gap in new.gaps if gap.invalidates == "everything"]
    views = [new] + [replace(new, accepted=old.accepted)] * (new.accepted != old.accepted)
    for view in views:
        left = known.copy()
        for key, gap in _each(view):
            left[key] -= 1
            if left[key] < 0:
                found.append(gap)
    return list(dict.fromkeys(found))
