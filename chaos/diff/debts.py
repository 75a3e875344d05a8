"""Telling which of two fabrics' findings are the same problem.

A finding's text is no guide: it names rows, line numbers and examples, and one finding may stand
for many ports. So a problem is known by its rule and by the port or the row that suffers.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

from twin.audit import FAMILIES, port_findings
from twin.fabric.finding import Finding
from twin.fabric.model import Endpoint, Fabric
from twin.fabric.source import Source

# These are about a whole switch, and name one of its ports or rows only as an example.
_OF_A_SWITCH = ("shared-headroom", "ecn-late", "locked-out", "unmanaged", "startup-stall")

# The user chooses the names of these rules' rows. Other rows are called after a port or an address.
_IN_NAMED_ROWS = ("acl-drop", "route-policy", "pool-too-large")


class Debt(NamedTuple):
    """One finding at one port, or at none."""

    finding: Finding
    end: Endpoint | None
    place: Hashable
    """The row, or the text of the line."""
    text: str
    """The message, without what depends on where the files are."""

    @property
    def is_error(self) -> bool:
        return self.finding.severity == "error"

    @property
    def subject(self) -> Hashable:
        return self.finding.rule, self.finding.device, self.end


def portable(fabric: Fabric, text: str) -> str:
    """The text as it would be in any checkout, and with lines added to any file."""
    if "/" in text and fabric.path:
        folder = fabric.path.parent
        for each in (folder.resolve(), folder.resolve().parent, folder):
            text = text.replace(f"{each}{os.sep}", "") if each.name else text
    return re.sub(r"(\.\w+):[0-9]+", r"\1", text)


def _place(fabric: Fabric, found: Finding, end: Endpoint | None) -> Hashable:
    source = Source(found.table, found.key)
    if found.rule in _OF_A_SWITCH or (end and found.table != "nic"):
        return None
    if found.rule == "link-down":
        # One row can keep a link down in several ways, and each is an error of its own.
        return found.table, found.key, found.fix
    if source.is_line:
        return PurePath(found.table).name, found.fix.partition(f" See {source}")[2]
    return PurePath(found.table).name, portable(fabric, found.key)


def debts(fabric: Fabric, families: Collection[str] = tuple(FAMILIES)) -> list[Debt]:
    """The audit's findings, before waivers."""
    found = (
        (each, None if each.rule in _OF_A_SWITCH else end)
        for each, end in port_findings(fabric, families)
    )
    return [
        Debt(each, end, _place(fabric, each, end), portable(fabric, each.message))
        for each, end in dict.fromkeys(found)
    ]


def _keys(debt: Debt) -> Iterator[Hashable]:
    """From the closest match to the loosest: the same, then reworded, then in a renamed row."""
    own = debt.subject, debt.is_error
    yield own, debt.place, debt.text
    yield own, debt.place
    renamable = debt.finding.rule in _IN_NAMED_ROWS or not debt.is_error
    yield own, debt.text, None if renamable else debt.place


class Matched(NamedTuple):
    kept: list[tuple[Debt, Debt]]
    """Each as it was and as it is."""
    added: list[Debt]
    gone: list[Debt]


def matched(before: Iterable[Debt], after: Sequence[Debt]) -> Matched:
    """Pair them off. An old debt excuses only one new one, so a second of its kind is new."""
    old, new = ([(debt, list(_keys(debt))) for debt in side] for side in (before, after))
    kept = []
    for closeness in range(3):
        waiting: dict[Hashable, list[tuple[Debt, list[Hashable]]]] = {}
        for debt, keys in old:
            waiting.setdefault(keys[closeness], []).append((debt, keys))
        left = []
        for debt, keys in new:
            if alike := waiting.get(keys[closeness]):
                kept.append((alike.pop()[0], debt))
            else:
                left.append((debt, keys))
        old, new = [each for alike in waiting.values() for each in alike], left
    return Matched(kept, [debt for debt, _ in new], [debt for debt, _ in old])
