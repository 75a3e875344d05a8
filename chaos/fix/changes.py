"""What changed in the copy, as JSON Patches and as lines to read.

Only values that changed are given. A unified diff's context could show a secret.
"""

from __future__ import annotations

import difflib
import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from chaos.fix.files import yaml_text
from chaos.fix.files.draft import Contents, Draft, decoded
from chaos.fix.files.edit import APPEND, Keys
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


def _data(draft: Draft, file: Path, content: bytes) -> Any:
    text = decoded(content)
    if file in draft.configs:
        return normalise(
            parse_json(text[text.find("{") : text.rfind("}") + 1], str(file)), str(file)
        )
    return yaml_text.data_of(text) if file in (draft.topology, draft.settings) else text


def _subject(keys: Keys) -> str:
    """The host, or the section of twin.yml, that a place in a YAML file is about."""
    return next(iter(keys[2:] if keys[:1] == ("topology",) else keys[1:] or keys), "hosts")


def changes(
    draft: Draft, fabric: Fabric, before: Callable[[Path], bytes], after: Contents
) -> list[Change]:
    switches = {own[0]: name for name, own in fabric.configs.items()}
    found: dict[tuple[str, str], list[Difference]] = {}
    for file, content in after.items():
        old, new = (_data(draft, file, data) for data in (before(file), content))
        for each in _differences(old, new):
            device = switches.get(file) or _subject(each.keys)
            found.setdefault((device, str(file.relative_to(draft.folder))), []).append(each)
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
        text = value if isinstance(value, str) and value else json.dumps(value)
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


def lines(change: Change, *, is_config: bool, verbose: bool) -> list[str]:
    """`+`, `-` or `~`, the place and the value. Rows that changed alike share a line."""
    alike: dict[tuple[str, str, str], list[str]] = {}
    parts = (
        part for each in change.differences for part in (_by_row(each) if is_config else [each])
    )
    for keys, old, new in parts:
        sign = "+" if old is None else "-" if new is None else "~"
        if sign != "~":
            value = _shown(new, whole=verbose) if sign == "+" else ""
        elif (
            isinstance(old, str)
            and isinstance(new, str)
            and (not keys or keys[-1] in ("nccl", "mlnx_qos"))
        ):
            value = _words_changed(old, new)
        else:
            value = f"{_shown(old, whole=verbose)} -> {_shown(new, whole=verbose)}"
        if is_config:
            table, key, *field = keys
            alike.setdefault((sign, table, ": ".join(filter(None, (*field, value)))), []).append(
                key
            )
        else:
            alike.setdefault((sign, ".".join(key for key in keys if key != APPEND), value), [])
    found = []
    for (sign, table, value), own in alike.items():
        shown = own if verbose else own[:_MOST_KEYS]
        names = ", ".join(shown) + f" and {len(own) - len(shown)} more" * (len(own) > len(shown))
        found.append(" ".join(filter(None, (sign, table, names))) + f"  {value}" * bool(value))
    return found
