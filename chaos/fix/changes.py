"""What changed in the copy, as JSON Patches and as lines to read.

Only values that changed are given. A unified diff's context could show a secret.
"""

from __future__ import annotations

import difflib
import json
from collections.abc import Callable, Iterator, Mapping
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from chaos.fix.files import yaml_text
from chaos.fix.files.draft import Contents, Draft
from chaos.fix.files.edit import APPEND, Keys
from chaos.fix.files.saved import text_of
from twin.fabric.model import Fabric
from twin.files.text import parse_json
from twin.sonic.config_db import normalise, pointer

_MOST_KEYS, _MOST_VALUE = 3, 110


class Difference(NamedTuple):
    keys: Keys
    old: Any
    new: Any

    def operation(self) -> dict[str, Any]:
        if self.new is None:
            return {"op": "remove", "path": pointer(*self.keys)}
        verb = "add" if self.old is None else "replace"
        return {"op": verb, "path": pointer(*self.keys), "value": self.new}


class Change(NamedTuple):
    device: str
    file: str
    kind: str
    """`config`, `yaml` or `text`."""
    differences: list[Difference]

    def as_json(self) -> dict[str, Any]:
        patch = [each.operation() for each in self.differences]
        return {"device": self.device, "file": self.file, "patch": patch}


def _differences(old: Any, new: Any, keys: Keys = ()) -> Iterator[Difference]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            yield from _differences(old.get(key), new.get(key), (*keys, str(key)))
    elif keys[-1:] == ("exec",) and old and new[: len(old)] == old:
        yield from (Difference((*keys, APPEND), None, item) for item in new[len(old) :])
    elif old != new:
        yield Difference(keys, old, new)


def _line_differences(old: list[str], new: list[str]) -> Iterator[Difference]:
    """From the last line up, so that each number holds when its turn comes."""
    for tag, i, j, k, n in reversed(difflib.SequenceMatcher(None, old, new).get_opcodes()):
        pairs = list(zip_longest(old[i:j], new[k:n])) if tag != "equal" else []
        for offset, (was, now) in reversed(list(enumerate(pairs))):
            yield Difference((str(i + offset if was is not None else j),), was, now)


def _data(draft: Draft, file: Path, content: bytes) -> Any:
    text = text_of(content)
    if file in draft.configs:
        return normalise(parse_json(text, str(file)), str(file))
    return yaml_text.data_of(text) if file in (draft.topology, draft.settings) else text.split("\n")


def _subject(keys: Keys) -> str:
    """The host, or the section of twin.yml, that a place in a YAML file is about."""
    return next(iter(keys[2:] if keys[:1] == ("topology",) else keys[1:] or keys), "hosts")


def changes(
    draft: Draft, fabric: Fabric, before: Callable[[Path], bytes], after: Contents
) -> list[Change]:
    switches = {own[0]: name for name, own in fabric.configs.items()}
    found: dict[tuple[str, str, str], list[Difference]] = {}
    for file, content in after.items():
        old, new = (_data(draft, file, data) for data in (before(file), content))
        is_text = isinstance(old, list)
        kind = "config" if file in draft.configs else "text" if is_text else "yaml"
        for each in _line_differences(old, new) if is_text else _differences(old, new):
            device = switches.get(file) or ("hosts" if is_text else _subject(each.keys))
            found.setdefault((device, str(file.relative_to(draft.folder)), kind), []).append(each)
    return [Change(*place, own) for place, own in found.items()]


def _shown(value: Any, *, whole: bool) -> str:
    if isinstance(value, Mapping):
        inner = (
            f"{k}: {{{_shown(v, whole=True)}}}"
            if isinstance(v, Mapping)
            else f"{k}={_shown(v, whole=True)}"
            for k, v in value.items()
        )
        text = " ".join(inner)
    else:
        text = (
            value
            if isinstance(value, str) and value and value == value.strip()
            else json.dumps(value)
        )
    return (
        text
        if whole or len(text) <= _MOST_VALUE
        else f"{text[:_MOST_VALUE].rpartition(' ')[0]} ..."
    )


def _words_changed(old: str, new: str) -> str:
    """Of pasted text, only the words that differ."""
    a, b = old.split(), new.split()
    spans = difflib.SequenceMatcher(None, a, b, autojunk=False).get_opcodes()
    pairs = ((" ".join(a[i:j]), " ".join(b[k:n])) for tag, i, j, k, n in spans if tag != "equal")
    return "; ".join(f"{was or '(nothing)'} -> {now or '(nothing)'}" for was, now in pairs)


def _by_row(each: Difference) -> Iterator[Difference]:
    """A whole table that comes or goes, row by row."""
    if len(each.keys) != 1:
        yield each
        return
    for key in each.old or each.new:
        yield Difference((*each.keys, key), each.old and each.old[key], each.new and each.new[key])


def _signed(each: Difference, *, pasted: bool, verbose: bool) -> tuple[str, str]:
    if each.new is None:
        return "-", ""
    if each.old is None:
        return "+", _shown(each.new, whole=verbose)
    if pasted and isinstance(each.old, str) and isinstance(each.new, str):
        return "~", _words_changed(each.old, each.new)
    return "~", f"{_shown(each.old, whole=verbose)} -> {_shown(each.new, whole=verbose)}"


def _table_lines(change: Change, *, verbose: bool) -> Iterator[str]:
    """Rows that changed alike share a line."""
    alike: dict[tuple[str, str, str], list[str]] = {}
    for each in (row for whole in change.differences for row in _by_row(whole)):
        (table, key, *field), (sign, value) = (
            each.keys,
            _signed(each, pasted=False, verbose=verbose),
        )
        alike.setdefault((sign, table, ": ".join(filter(None, (*field, value)))), []).append(key)
    for (sign, table, value), keys in alike.items():
        shown = keys if verbose else keys[:_MOST_KEYS]
        more = f" and {len(keys) - len(shown)} more" * (len(keys) > len(shown))
        yield f"{sign} {table} {', '.join(shown)}{more}  {value}"


def _other_lines(change: Change, *, verbose: bool) -> Iterator[str]:
    for each in change.differences[:: -1 if change.kind == "text" else 1]:
        pasted = change.kind == "text" or each.keys[-1] in ("nccl", "mlnx_qos")
        sign, value = _signed(each, pasted=pasted, verbose=verbose)
        place = ".".join(key for key in each.keys if key != APPEND)
        yield f"{sign} {f'line {int(place) + 1}' if change.kind == 'text' else place}  {value}"


def lines(change: Change, *, verbose: bool) -> tuple[str, ...]:
    """`+`, `-` or `~`, and then the place and the value."""
    own = _table_lines if change.kind == "config" else _other_lines
    return tuple(line.rstrip() for line in own(change, verbose=verbose))
