"""An edit to a file's data."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

Keys = tuple[str, ...]
APPEND = "-"
Splice = tuple[int, int, str]
"""Where a stretch of text starts and ends, and what takes its place."""


class Edit(NamedTuple):
    file: Path
    keys: Keys
    """The way to the value. With none, it is a text file's whole text. APPEND ends a list's."""
    value: Any
    """None removes it."""


class UneditableError(Exception):
    """The file is written in a way that does not let one value change alone."""


def spliced(text: str, splices: Iterable[Splice]) -> str:
    parts, done = list[str](), 0
    for start, end, written in sorted(splices, key=lambda splice: splice[:2]):
        parts += text[done:start], written
        done = end
    return "".join(parts) + text[done:]


def unshared(data: Any) -> Any:
    """A copy in which what YAML's aliases share is held once for each place."""
    if isinstance(data, dict):
        return {key: unshared(value) for key, value in data.items()}
    return [unshared(item) for item in data] if isinstance(data, list) else data


def put(data: dict[Any, Any], keys: Iterable[str], value: Any) -> None:
    *parents, last = keys
    at: Any = data
    for key, inner in zip(parents, [*parents[1:], last], strict=False):
        if at.get(key) is None:
            if value is None:
                return
            at[key] = [] if inner == APPEND else {}
        at = at[key]
    if last == APPEND:
        at.append(value)
    elif value is None:
        at.pop(last, None)
    else:
        at[last] = unshared(value)
