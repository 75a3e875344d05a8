"""The text of commands and files that the model does not hold. It is compared, and never shown."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping
from pathlib import Path

from twin.fabric.model import Fabric
from twin.inputs.topology.config_search import text_of
from twin.inputs.topology.containerlab import Node, read_topology
from twin.inputs.topology.node_files import bound_at


def _nodes(fabric: Fabric) -> Mapping[str, Node]:
    return read_topology(fabric.path).nodes if fabric.path and fabric.path.is_file() else {}


def given_to(fabric: Fabric, name: str) -> Hashable:
    """A node's commands, the files bound into it, and those in bound folders that these name."""
    if (node := fabric.cached(_nodes).get(name)) is None:
        return None
    seen: set[Path | None] = {None, *fabric.configs.get(name, ())}
    waiting = [node.startup, *(source for source, _ in node.binds)]
    texts = [*node.commands]
    waiting += (bound_at(node, word) for word in _words("\n".join(texts)))
    for path in waiting:
        if path and path not in seen and (text := text_of(path)):
            seen.add(path)
            texts.append(text)
            waiting += (bound_at(node, word) for word in _words(text))
    return tuple(texts), frozenset(node.sysctls.items())


def _words(text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"[\w./+-]+", text)))


def _settings(fabric: Fabric) -> list[str]:
    """The lines of twin.yml and of the files that it names."""
    others = {fabric.path, *(path for own in fabric.configs.values() for path in own)}
    texts = (text_of(path) for path in fabric.files if path not in others)
    return [line.strip() for text in texts for line in text.splitlines()]


def lines_naming(fabric: Fabric, variable: str) -> Hashable:
    """The lines that name a job's variable, or one that such a line takes its value from."""
    names, found = [variable], set[str]()
    for name in names:
        own = {line for line in fabric.cached(_settings) if name in line and name in _words(line)}
        found |= own
        names += {used for line in own for used in re.findall(r"\$\{?(\w+)", line)} - set(names)
    return frozenset(found)
