"""The text of a terminal session, without what the terminal, a pager or a logger added."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

_ESCAPES = re.compile(
    r"\x1b(?:\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\[[0-?]*[ -/]*[@-~]|[()][0-9A-Z]|[=>M78])"
)
_PAGERS = re.compile(
    r"(?:<-+|-{2,4}) ?\(?more\)?(?: [0-9]+%)? ?-{2,4}>?(?:\([0-9]+%\))?|\(END\)"
    r"|^lines [0-9]+-[0-9]+(?:/[0-9]+)?(?: [0-9]+%)?|^:",
    re.I,
)
# A logger's time stamp, and the quoting of a mail.
_MARGIN = re.compile(
    r"^(?:> ?)*(?:\[?(?:[0-9-/]{8,10}[T ]|[A-Z][a-z]{2} +[0-9]+ )?"
    r"[0-9]{2}:[0-9]{2}:[0-9]{2}(?:[.,][0-9]+)?Z?\]?:? )?"
)
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\u200b\ufeff]")
_PROMPT = re.compile(r"(?:\(\S+\) )?\[?[\w.-]+@([\w.-]+)(?:[: ][^$#\n]*)?\]? ?[$#](?: |$)|[$#] ")
_DASHES = re.compile(r"[- ]+")
_OPENS_JSON = re.compile(r'^ *(?:\{\s*"|\[\s*\{)', re.M)


def _shown(line: str, node: str) -> str:
    line = _PAGERS.sub("", _MARGIN.sub("", _ESCAPES.sub("", line)))
    # pdsh and clush put the node's name before every line.
    line = line.removeprefix(f"{node}: ")
    kept: list[str] = []
    for character in line if "\b" in line else ():
        kept[len(kept) - (character == "\b") :] = character.strip("\b")
    return _CONTROLS.sub("", "".join(kept) if "\b" in line else line).rstrip()


def _unfolded(lines: list[str]) -> list[str]:
    """A narrow terminal folds a wide table, whose dashes then show into how many lines."""
    width, found, at = max(map(len, lines), default=0), list[str](), 0

    def joined(start: int, parts: int) -> str:
        return "".join(line.ljust(width) for line in lines[start : start + parts]).rstrip()

    while at < len(lines):
        parts = len(list(takewhile(_DASHES.fullmatch, lines[at : at + 5])))
        if parts < 2 or len(found) < parts or len(lines[at]) < width - 2:
            found.append(lines[at])
            at += 1
            continue
        found[-parts:], length = [joined(at - parts, parts)], len(joined(at, parts))
        while len(joined(at, parts)) == length:
            found.append(joined(at, parts))
            at += parts
    return found


def lines_of(text: str, node: str) -> list[str]:
    """The lines that have any text. A pager leaves blank ones in the middle of a table."""
    lines = [shown for line in text.split("\n") if (shown := _shown(line, node))]
    return [line.strip() for line in _unfolded(lines)]


def prompt(line: str) -> str | None:
    """The host's name if the line begins with a prompt, or "" if that prompt has none."""
    found = _PROMPT.match(line)
    # What is typed on a jump host may run elsewhere.
    return found and ("" if re.search(r"(ssh|pdsh|clush) ", line) else found[1] or "")


def with_json(lines: list[str]) -> Iterator[Any]:
    """The lines, with each whole JSON value in place of those that it is written on."""
    text, done, decoder = "\n".join(lines), 0, json.JSONDecoder()
    for opening in _OPENS_JSON.finditer(text):
        if opening.start() < done:
            continue
        try:
            value, end = decoder.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            continue
        yield from filter(None, text[done : opening.start()].split("\n"))
        yield value
        done = end
    yield from filter(None, text[done:].split("\n"))
