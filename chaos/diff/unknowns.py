"""What the twin does not understand in the new fabric, and did not meet in the old one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import PurePath

from chaos.diff.debts import portable
from chaos.diff.unread import given_to, lines_naming
from twin.audit.coverage import each_open_setting, gaps, open_gaps
from twin.audit.roce_path import roce_ports
from twin.fabric.finding import CoverageGap
from twin.fabric.model import Endpoint, Fabric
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
    if source.table == "exec":
        return given_to(fabric, device)
    if device not in fabric.switches:
        nics = fabric.hosts[device].nics if device in fabric.hosts else ()
        values = tuple(nic.settings.variables.get(source.key) for nic in nics)
        # The model holds no value for a variable that is worked out when the job runs.
        computed = source.key.isupper() and not any(values)
        return source.field, lines_naming(fabric, source.key) if computed else values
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
    others = [gap for gap in open_gaps(fabric) if gap.cause is None]
    of_files = set(fabric.gaps)
    unset = {gap for gap in others if gap not in of_files and gap.device in fabric.switches}
    for gap in (gap for gap in others if gap not in unset):
        texts = portable(fabric, gap.feature), portable(fabric, gap.reason)
        yield (gap.device, texts, gap in of_files and given_to(fabric, gap.device)), gap
    # A gap names only its switch, so asking for one port of each at a time shows where it is.
    ends: dict[str, list[Endpoint]] = {}
    for end in roce_ports(fabric) if unset else ():
        ends.setdefault(end.port, []).append(end)
    for port, own in ends.items():
        yield from (((gap, port), gap) for gap in gaps(fabric, own, local=True) if gap in unset)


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
