"""Editing a YAML file in place: its comments, order and quoting stay as they are."""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

import yaml

from chaos.fix.files.edit import Edit, UneditableError, put, unshared
from twin.files.yaml_file import dump_yaml

_Splice = tuple[int, int, str]
_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_ALIAS = re.compile(r"\s*:\s*(\*[^\s,\]}]+)")


def data_of(text: str) -> Any:
    return unshared(yaml.load(text, _PARSER)) or {}


def _inline(value: Any) -> str:
    if isinstance(value, str) and "\n" in value:
        return json.dumps(value)
    return yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=2**30)[1:-2]


def _is_block(node: yaml.Node) -> bool:
    return isinstance(node, yaml.CollectionNode) and not node.flow_style


def _alias(text: str, key: yaml.Node) -> re.Match[str] | None:
    return _ALIAS.match(text, key.end_mark.index)


def _end(text: str, node: yaml.Node) -> int:
    """Where a value's own text ends. The parser counts the comments after a block as part of it."""
    if not _is_block(node):
        start = node.start_mark.index
        return start + len(text[start : node.end_mark.index].rstrip())
    if isinstance(node, yaml.SequenceNode):
        return _end(text, node.value[-1])
    key, value = node.value[-1]
    return alias.end() if (alias := _alias(text, key)) else _end(text, value)


def _appended(text: str, node: yaml.Node, more: Any) -> _Splice:
    if not _is_block(node):
        at = len(text[: node.end_mark.index - 1].rstrip())
        return (
            at,
            at,
            ("" if text[at - 1] in "[{" else " " if text[at - 1] == "," else ", ")
            + _inline(more)[1:-1],
        )
    at = _end(text, node)
    at += len(text[at : at + 4096].partition("\n")[0])
    first = node.value[0][0] if isinstance(node, yaml.MappingNode) else node.value[0]
    before = text[first.start_mark.index - first.start_mark.column : first.start_mark.index]
    indent = before.rpartition("-")[0] if isinstance(more, list) else before
    lines = (
        "".join(f"- {_inline(item)}\n" for item in more)
        if isinstance(more, list)
        else dump_yaml(more)
    )
    return at, at, "\n" + textwrap.indent(lines, " " * len(indent)).rstrip("\n")


def _replaced(text: str, node: yaml.Node, new: Any, column: int) -> _Splice:
    start, end = node.start_mark.index, _end(text, node)
    if getattr(node, "style", "") == "|" and isinstance(new, str):
        header = text[start:end].partition("\n")[0]
        indent = re.search(r"\n( +)\S", text[start:end])
        lines = textwrap.indent(new.rstrip("\n"), indent[1] if indent else " " * (column + 2))
        return start, end, f"{header}\n{lines}"
    if _is_block(node) and (colon := re.search(r":\s*\Z", text[max(0, start - 200) : start])):
        start -= len(colon[0]) - 1
    return start, end, " " * (text[start - 1] == ":") + _inline(new)


def _splices(text: str, node: yaml.Node, old: Any, new: Any, column: int) -> Iterator[_Splice]:
    if isinstance(node, yaml.MappingNode) and isinstance(new, dict) and old.keys() <= new.keys():
        written = {key.value: (key, value) for key, value in node.value}
        changed = {key: value for key, value in new.items() if old.get(key) != value}
        for name in [name for name in changed if str(name) in written]:
            key, value = written[str(name)]
            if alias := _alias(text, key):
                yield *alias.span(1), _inline(changed.pop(name))
            else:
                yield from _splices(
                    text, value, old[name], changed.pop(name), key.start_mark.column
                )
        if changed:
            yield _appended(text, node, changed)
    elif isinstance(node, yaml.SequenceNode) and isinstance(new, list) and new[: len(old)] == old:
        yield _appended(text, node, new[len(old) :])
    else:
        yield _replaced(text, node, new, column)


def edited(text: str, edits: Iterable[Edit]) -> str:
    try:
        old, root = data_of(text), yaml.compose(text, _PARSER)
        new = unshared(old)
        for edit in edits:
            put(new, edit.keys, edit.value)
        if new == old:
            return text
        if not old or root is None:
            return text + "\n" * (text[-1:] not in ("", "\n")) + dump_yaml(new)
        parts, done = list[str](), 0
        for start, end, written in sorted(_splices(text, root, old, new, 0), key=lambda s: s[0]):
            parts += text[done:start], written
            done = end
        result = "".join(parts) + text[done:]
        # A value with an anchor would take its aliases along.
        if data_of(result) == new:
            return result
    except yaml.YAMLError:
        pass
    raise UneditableError
