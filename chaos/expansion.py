"""Turning traffic and faults into the transfers and actions that a backend plays."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from random import Random
from typing import Any

from chaos.faults import Fault
from chaos.traffic import Traffic
from chaos.traffic.schedule import AmongRanks
from twin.errors import InputError
from twin.fabric.model import Fabric
from twin.files import limits
from twin.files.host_list import host_list
from twin.run.action import Action
from twin.run.transfer import Transfer
from twin.run.work import CutNvlink

Item = Traffic | Fault | Transfer
MOST_LISTED = 10_000
"""A job with more transfers than this is summarised by step."""
# The options of the library's own traffic and faults that take one node.
_ONE_NODE = ("host", "node", "switch", "a", "b", "src", "dst", "receiver", "target")


@contextmanager
def _named_in_errors(item: Item) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise error.within(type(item).__name__) from None


def _for_each_node(item: Any) -> Sequence[Item]:
    """A copy of the item for each node, where it has a range in place of one name."""
    if not _is_ours(item):
        return [item]
    given = {name: getattr(item, name, None) for name in _ONE_NODE}
    with _named_in_errors(item):
        ranges = {
            name: host_list(text, name) or [text]
            for name, text in given.items()
            if isinstance(text, str) and ("[" in text or "," in text)
        }
        if math.prod(map(len, ranges.values())) > limits.NODES:
            raise InputError("", f"its ranges make over {limits.NODES:,} pairs", "Shorten them.")
    choices = (dict(zip(ranges, names, strict=True)) for names in product(*ranges.values()))
    return [replace(item, **choice) for choice in choices] if ranges else [item]


def _without_cut_nvlinks(fabric: Fabric, actions: Sequence[Action]) -> Fabric:
    """The fabric on which jobs are placed: a host whose NVLink is cut is in no NVLink domain."""
    cut = {action.host for action in actions if isinstance(action, CutNvlink)}
    if not cut:
        return fabric
    left = {host: name for host, name in fabric.placement.domains.items() if host not in cut}
    return replace(fabric, placement=replace(fabric.placement, domains=left))


def _position(after: int, start: int, earlier: Sequence[int]) -> int:
    """Where in the run a list's earlier Transfer is, or else a transfer of the list's patterns."""
    if after < 0:
        return after
    return earlier[after] if after < len(earlier) else start + after


def _in_steps(job: AmongRanks, fabric: Fabric, rng: Random) -> list[Transfer]:
    """A job's transfers, marked as equal steps. Of a long job, only the first step's."""
    once, steps = job._one_step()
    own = once.transfers(fabric, rng)
    if steps == 1 or not own or not own[0].operation:
        return own
    if len(own) * steps <= MOST_LISTED:
        own = job.transfers(fabric, rng)
    operations = {id(t.operation): t.operation for t in own if t.operation}
    marked = replace(next(iter(operations.values())).job, equal_steps=steps)
    operations = {key: replace(operation, job=marked) for key, operation in operations.items()}
    return [replace(t, operation=operations[id(t.operation)]) for t in own]


def _is_ours(item: object) -> bool:
    return type(item).__module__.startswith(("chaos.traffic.", "chaos.faults."))


def expand(
    fabric: Fabric, items: Iterable[Item | Iterable[Item]], seed: int, *, in_steps: bool = False
) -> tuple[list[Transfer], list[Action]]:
    """`in_steps` is for a backend that can play a job from its first step alone."""
    # Each item, with the number of the list that it is in. Those in none count as one list.
    flat: list[tuple[int, Item]] = []
    for number, given in enumerate(items):
        if isinstance(given, Iterable) and not isinstance(given, str):
            flat += ((number, each) for item in given for each in _for_each_node(item))
        else:
            flat += ((-1, each) for each in _for_each_node(given))
    actions: list[Action] = []
    for _, item in flat:
        if not isinstance(item, Traffic | Fault | Transfer):
            fix = "Give values from chaos.traffic and chaos.faults; checks go to expect()."
            raise InputError("run", f"{item!r} is neither traffic nor a fault", fix)
        if isinstance(item, Fault):
            with _named_in_errors(item):
                actions += item.actions(fabric)
    transfers: list[Transfer] = []
    rng, placed = Random(seed), _without_cut_nvlinks(fabric, actions)
    # A transfer may wait for any of a job's, which must then all be there.
    in_steps &= not any(isinstance(item, Transfer) and item.after for _, item in flat)
    lists: dict[int, tuple[int, list[int]]] = {}
    for position, (number, item) in enumerate(flat):
        start, earlier = lists.setdefault(number, (len(transfers), []))
        if isinstance(item, Transfer):
            after = tuple(_position(n, start, earlier) for n in item.after)
            earlier.append(len(transfers))
            transfers.append(item if after == item.after else replace(item, after=after))
            continue
        with _named_in_errors(item):
            if in_steps and isinstance(item, AmongRanks) and _is_ours(item):
                own = _in_steps(item, placed, rng)
            elif isinstance(item, Traffic):
                own = item.transfers(placed, rng)
            else:
                own = item.transfers(placed)
        first = len(transfers)
        transfers += [
            replace(t, after=tuple(first + n for n in t.after), qp=t.qp and f"{position}:{t.qp}")
            for t in own
        ]
    return transfers, actions
