"""Editing a YAML file in place: its comments, order and quoting stay as they are."""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

import yaml

from chaos.fix.files.edit import Edit, Splice, UneditableError, put, spliced, unshared
from twin.files.yaml_file import dump_yaml

_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_ALIAS = re.compile(r"\s*:\s*(\*[^\s,\]}]+)")


def data_of(text: str) -> Any:
    try:
        return unshared(next(filter(None, yaml.load_all(text, _PARSER)), {}))
    except (yaml.YAMLError, ValueError):
        # The twin's own reader takes more: unknown tags, and $VARIABLES that break the syntax.
        raise UneditableError from None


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


def _appended(text: str, node: yaml.Node, more: Any) -> Splice:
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


def _replaced(text: str, node: yaml.Node, new: Any, column: int) -> Splice:
    start, end = node.start_mark.index, _end(text, node)
    if getattr(node, "style", "") == "|" and isinstance(new, str):
        header = text[start:end].partition("\n")[0]
        indent = re.search(r"\n( +)\S", text[start:end])
        lines = textwrap.indent(new.rstrip("\n"), indent[1] if indent else " " * (column + 2))
        return start, end, f"{header}\n{lines}"
    if _is_block(node) and (colon := re.search(r":\s*\Z", text[max(0, start - 200) : start])):
        start -= len(colon[0]) - 1
    return start, end, " " * (text[start - 1] == ":") + _inline(new)


def _removed(text: str, start: int, end: int) -> Splice:
    """The lines of one entry of a block, which is not the file's first line."""
    return text.rfind("\n", 0, start), end + len(text[end:].partition("\n")[0]), ""


def _of_mapping(text: str, node: yaml.Node, old: Any, new: Any) -> Iterator[Splice]:
    written = {key.value: (key, value) for key, value in node.value}
    for key, value in (written[str(n)] for n in old if n not in new and str(n) in written):
        yield _removed(text, key.start_mark.index, _end(text, value))
    changed = {key: value for key, value in new.items() if old.get(key) != value}
    for name in [name for name in changed if str(name) in written]:
        key, value = written[str(name)]
        if alias := _alias(text, key):
            yield *alias.span(1), _inline(changed.pop(name))
        else:
            yield from _splices(text, value, old[name], changed.pop(name), key.start_mark.column)
    if changed:
        yield _appended(text, node, changed)


def _of_list(text: str, node: yaml.Node, old: Any, new: Any, column: int) -> Iterator[Splice]:
    kept = [item for item in old if item in new]
    if len(new) == len(old):
        for item, was, now in zip(node.value, old, new, strict=True):
            if was != now:
                yield from _splices(text, item, was, now, column)
    elif kept == new[: len(kept)] and (kept == old or (new and _is_block(node))):
        for item in (item for item, was in zip(node.value, old, strict=True) if was not in new):
            yield _removed(text, item.start_mark.index, _end(text, item))
        if more := new[len(kept) :]:
            yield _appended(text, node, more)
    else:
        yield _replaced(text, node, new, column)


def _splices(text: str, node: yaml.Node, old: Any, new: Any, column: int) -> Iterator[Splice]:
    is_mapping = isinstance(node, yaml.MappingNode) and isinstance(new, dict)
    if is_mapping and (old.keys() <= new.keys() or (new and _is_block(node))):
        yield from _of_mapping(text, node, old, new)
    elif isinstance(node, yaml.SequenceNode) and isinstance(new, list):
        yield from _of_list(text, node, old, new, column)
    else:
        yield _replaced(text, node, new, column)


def splices(text: str, edits: Iterable[Edit]) -> list[Splice]:
    old = data_of(text)
    new = unshared(old)
    for edit in edits:
        put(new, edit.keys, edit.value)
    if new == old:
        return []
    if old:
        documents = yaml.compose_all(text, _PARSER)
        root = next(node for node in documents if isinstance(node, yaml.MappingNode))
        found = list(_splices(text, root, old, new, 0))
    else:
        found = [(len(text), len(text), "\n" * (text[-1:] not in ("", "\n")) + dump_yaml(new))]
    # A value with an anchor would take its aliases along.
    if data_of(spliced(text, found)) != new:
        raise UneditableError
    return found
