"""Validating CONFIG_DB against SONiC's YANG models, with libyang's `yanglint`."""

from __future__ import annotations

import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape, quoteattr

from twin.errors import InputError
from twin.fabric.source import Source
from twin.files.text import read_text
from twin.sonic.config import Row, Tables, copy_tables, filled

_NODE = re.compile(r"([ |]*)[+xo]--(?:rw |ro |:)(\S+)(?: +\[([^\]]*)\])?( +\S)?")
_NAMESPACE = re.compile(r"""^\s*namespace\s+["']?([^"';\s]+)""", re.M)
_MOST_RUNS = 10
_FROM_SWITCH = "Copy /usr/local/yang-models from the switch, and name that folder."


class Rejection(NamedTuple):
    source: Source
    reason: str


@dataclass
class _Node:
    name: str
    keys: list[str] = field(default_factory=list)
    repeats: bool = False
    is_leaf: bool = False
    children: dict[str, _Node] = field(default_factory=dict)


def _modules(tree: str) -> dict[str, _Node]:
    """yanglint's tree diagram. The members of a choice count as its parent's."""
    modules: dict[str, _Node] = {}
    stack = [(-1, _Node(""))]
    for line in tree.split("\n"):
        if line.startswith("module: "):
            stack = [(-1, modules.setdefault(line.split()[1], _Node("")))]
        elif re.match(r"  (augment|rpcs|notifications|grouping)\b", line):
            stack = [(-1, _Node(""))]
        elif found := _NODE.match(line):
            depth, word, keys = len(found[1]), found[2], (found[3] or "").split()
            stack = [each for each in stack if each[0] < depth]
            node = parent = stack[-1][1]
            if not word.startswith("("):
                is_leaf = bool(found[4]) and not keys and not line.rstrip().endswith("}?")
                node = _Node(word.rstrip("*?!"), keys, word.endswith("*"), is_leaf)
                parent.children[node.name] = node
            stack.append((depth, node))
    return modules


def _leaf(name: str, value: str) -> str:
    # libyang would take a bare NUL for the end of the file.
    return f"<{name}>{escape(value, {chr(10): '&#10;', chr(0): '&#0;'})}</{name}>"


def _entries(node: _Node) -> _Node | None:
    """The inner list of a row such as a map's, whose fields are that list's keys."""
    lists = [child for child in node.children.values() if child.keys]
    return lists[0] if lists and len(lists[0].children) == 2 else None


def _model_of(table: _Node, key: str, row: Row) -> _Node | None:
    """The container that is named like the key, or the list whose keys and fields fit best."""
    if key in table.children and not table.children[key].keys:
        return table.children[key]
    lists = [node for node in table.children.values() if len(node.keys) == key.count("|") + 1]
    return min(lists, key=lambda node: len(row.keys() - node.children.keys()), default=None)


def _fields(node: _Node, row: Row) -> Iterator[tuple[str, str | None]]:
    """Each field's XML, or None if the model lacks the field."""
    entries = _entries(node)
    for name, value in row.items():
        own, text = node.children.get(name), value if isinstance(value, str) else ",".join(value)
        if own and own.is_leaf:
            items = (
                (text.split(",") if isinstance(value, str) else value) if own.repeats else [text]
            )
            yield (
                name,
                "".join(_leaf(name, item.strip()) for item in items if text or not own.repeats),
            )
        elif entries:
            inner = "".join(map(_leaf, entries.children, (name, text)))
            yield name, f"<{entries.name}>{inner}</{entries.name}>"
        else:
            yield name, None


class Models:
    """The models in one folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._files = sorted(self._folder.glob("*.yang"))
        if not self._files:
            raise InputError(str(folder), "it holds no .yang file", _FROM_SWITCH)
        if not shutil.which("yanglint"):
            fix = "Install it. On Debian and Ubuntu, the package is libyang2-tools."
            raise InputError("--yang", "yanglint is not on the PATH", fix)
        done = self._run("-f", "tree")
        if done.returncode:
            problem = f"yanglint cannot read these models ({_first_error(done.stderr)[0]})"
            raise InputError(str(_unreadable(folder, done.stderr)), problem, _FROM_SWITCH)
        self._tables: dict[str, tuple[str, str, _Node]] = {}
        modules = _modules(done.stdout)
        for file in self._files:
            namespace = _NAMESPACE.search(read_text(file))
            for top in modules.get(file.stem.partition("@")[0], _Node("")).children.values():
                for table in top.children.values() if namespace else ():
                    self._tables[table.name] = top.name, namespace[1] if namespace else "", table
        if "PORT" not in self._tables:
            raise InputError(str(folder), "none of its models has SONiC's PORT table", _FROM_SWITCH)

    def _run(self, *options: str, data: tuple[Path, ...] = ()) -> subprocess.CompletedProcess[str]:
        command = ["yanglint", "-p", self._folder, *options, *self._files, *data]
        return subprocess.run(
            list(map(str, command)), capture_output=True, text=True, errors="replace", check=False
        )

    def lacks(self, tables: Tables) -> list[str]:
        """The tables that have no model."""
        return sorted(filled(tables).keys() - self._tables.keys())

    def _document(self, tables: Tables, unknown: list[Rejection]) -> list[tuple[str, Source]]:
        """Lines of XML, each with the place that it came from."""
        tops: dict[tuple[str, str], list[tuple[str, Source]]] = {}
        for name in (name for name in filled(tables) if name in self._tables):
            top, namespace, table = self._tables[name]
            lines = tops.setdefault((top, namespace), [])
            lines.append((f"<{name}>", Source(name)))
            for key, row in tables[name].items():
                at = Source(name, key)
                if not (node := _model_of(table, key, row)):
                    unknown.append(Rejection(at, "the table has no key of this form"))
                    continue
                keys = "".join(map(_leaf, node.keys, key.split("|")))
                lines.append((f"<{node.name}>{keys}", at))
                for own, xml in _fields(node, row):
                    if xml is None:
                        unknown.append(Rejection(Source(name, key, own), "there is no such field"))
                    else:
                        lines.append((xml, Source(name, key, own)))
                lines.append((f"</{node.name}>", at))
            lines.append((f"</{name}>", Source(name)))
        return [
            line
            for (top, namespace), lines in tops.items()
            for line in (
                (f"<{top} xmlns={quoteattr(namespace)}>", Source()),
                *lines,
                (f"</{top}>", Source()),
            )
        ]

    def _first_rejection(self, lines: list[tuple[str, Source]]) -> Rejection | None:
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch) / "config.xml"
            path.write_text("\n".join(xml for xml, _ in lines), "utf-8", "replace")
            done = self._run("-t", "config", "-e", data=(path,))
        if not done.returncode:
            return None
        reason, place = _first_error(done.stderr)
        if number := re.search(r"ine number ([0-9]+)", place):
            return Rejection(lines[min(int(number[1]), len(lines)) - 1][1], reason)
        return Rejection(_source(place), reason)

    def rejections(self, tables: Tables) -> list[Rejection]:
        """yanglint stops at its first, so each is taken out in turn to find the next."""
        left, found = copy_tables(tables), list[Rejection]()
        for _ in range(_MOST_RUNS):
            lines = self._document(left, found)
            if not (first := self._first_rejection(lines)):
                break
            table, key, name = first.source
            if not key and any(each.source.table == table for each in found):
                # Taking a field out may be what broke its row.
                break
            found.append(first)
            if left.get(table, {}).get(key, {}).pop(name, None) is None:
                break
        return list(dict.fromkeys(found))


def _unreadable(folder: Path, output: str) -> Path:
    """The file at fault. libyang names it before those that import it."""
    for name in re.findall(r'"([^"\n]+)" (?:module )?failed', output):
        module = Path(name).name.removesuffix(".yang")
        for path in sorted(folder.glob("*.yang")):
            if module in (path.stem, path.stem.partition("@")[0]):
                return path
    return folder


def _first_error(output: str) -> tuple[str, str]:
    """libyang's message, and its words on where."""
    found = re.search(r"libyang err *: (.*?)(?=\n(?:libyang|YANGLINT)|\Z)", output, re.S)
    text = " ".join((found[1] if found else output[-300:]).split())
    reason, *place = re.split(
        r" \((?=(?:Schema|Data) location|Line number|path:|/)", text, maxsplit=1
    )
    return reason.rstrip("."), "".join(place)


def _source(place: str) -> Source:
    """The table, key and field of a path such as /module:top/TABLE/LIST[name='key']/field."""
    path = re.split(r"ata location ", place)[-1]
    predicate = r"""\[[\w.:-]+=(?:'([^']*)'|"([^"]*)")\]"""
    found = re.search(
        rf"/[\w:-]+/(\w+)(?:/([\w-]+)((?:{predicate})*)(?:/(?P<field>[\w-]+))?)?", path
    )
    if not found:
        return Source()
    keys = [a or b for a, b in re.findall(predicate, found[3] or "")]
    # A missing field is reported on its list, and not on a row.
    row = "" if not found[2] or found[2].endswith("_LIST") else found[2]
    return Source(found[1], "|".join(keys) or row, found["field"] or "")
