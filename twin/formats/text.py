"""Reading text, JSON and YAML as people save them, with errors that name the place."""

from __future__ import annotations

import codecs
import io
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedSeq
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from twin.errors import InputError

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# admin@leaf1:~$ show runningconfiguration all
_PROMPT = re.compile(r"^[\w.-]+@[\w.-]+:\S*[$#].*$", re.M)


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        raise InputError(str(path), "no such file", "Check the path.") from None
    except OSError as error:
        raise InputError(str(path), error.strerror or str(error), "Give a readable file.") from None
    encoding = next((name for bom, name in _BOMS if data.startswith(bom)), "utf-8-sig")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        # Everything that matters in these files is ASCII, so a legacy code page is harmless.
        text = data.decode("cp1252", errors="replace")
    if "\0" in text:
        raise InputError(str(path), "it is not text in a known encoding", "Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_json(path: Path) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if found.setdefault(key, value) != value:
                raise InputError(
                    str(path),
                    f"the key {key!r} appears twice in one object, with different values",
                    "SONiC would keep only the last. Merge the two.",
                )
        return found

    try:
        return json.loads(_PROMPT.sub("", read_text(path)), object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}:{error.lineno}:{error.colno}",
            f"broken JSON ({error.msg})",
            "Look there for a missing or extra comma, quote or brace.",
        ) from None
    except (RecursionError, ValueError):
        raise InputError(
            str(path), "the JSON is too deep or too large", "Check the file."
        ) from None


class YamlFile:
    """A YAML file's data, and the line of any value in it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._text = read_text(path)
        try:
            self.data: Any = YAML(typ="safe").load(self._text)
        except MarkedYAMLError as error:
            mark = error.problem_mark
            raise InputError(
                f"{path}:{mark.line + 1}:{mark.column + 1}" if mark else str(path),
                f"broken YAML ({error.problem})",
                "Check the indentation (spaces, not tabs), quotes and brackets there.",
            ) from None
        except (YAMLError, RecursionError, ValueError, TypeError) as error:
            raise InputError(str(path), f"broken YAML ({error})", "Check the file.") from None

    def place(self, keys: Sequence[str | int]) -> str:
        """`file:line: a.b.c`. Parses again, so it is for errors only."""
        node, line = YAML(typ="safe", pure=True).compose(self._text), 0
        for key in keys:
            children = node.value if node is not None and isinstance(node.value, list) else []
            named: list[tuple[Any, ...]] = [
                (str(child[0].value), *child)
                if isinstance(child, tuple)
                else (str(i), child, child)
                for i, child in enumerate(children)
            ]
            found = next((child for child in named if child[0] == str(key)), None)
            if found is None:
                break
            line, node = found[1].start_mark.line, found[2]
        dotted = ".".join(str(key) for key in keys)
        return f"{self.path}:{line + 1}: {dotted}" if dotted else str(self.path)


def _styled(value: object) -> object:
    """Block style, but with short lists of plain words on one line."""
    if isinstance(value, dict):
        return {key: _styled(item) for key, item in value.items()}
    if not isinstance(value, list | tuple):
        return value
    items = CommentedSeq(_styled(item) for item in value)
    if all(re.fullmatch(r"[\w:.-]+", str(item)) for item in value):
        items.fa.set_flow_style()
    return items


def dump_yaml(data: object) -> str:
    yaml = YAML()
    yaml.width = 200
    yaml.indent(mapping=2, sequence=4, offset=2)
    stream = io.StringIO()
    yaml.dump(_styled(data), stream)
    return stream.getvalue()
