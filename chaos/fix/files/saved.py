"""A file as it was saved, and the tidy text that the twin reads in it."""

from __future__ import annotations

import codecs
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import accumulate

from chaos.fix.files.edit import Splice, spliced

_MARKS = {
    codecs.BOM_UTF32_LE: ("utf-32-le",),
    codecs.BOM_UTF32_BE: ("utf-32-be",),
    codecs.BOM_UTF8: ("utf-8",),
    codecs.BOM_UTF16_LE: ("utf-16-le",),
    codecs.BOM_UTF16_BE: ("utf-16-be",),
    b"": ("utf-8", "cp1252"),
}
# What the readers pass over: half of a CRLF, colour codes and Markdown fences.
_UNREAD = re.compile(r"\r(?=\n)|\x1b\[[0-9;]*m|^```\w*[ \t]*(?=\r?$)", re.M)


def _decoded(data: bytes) -> tuple[bytes, str, str]:
    """The byte order mark, an encoding that gives the same bytes back, and the text."""
    mark = next(mark for mark in _MARKS if data.startswith(mark))
    for encoding in _MARKS[mark]:
        with suppress(UnicodeError):
            return mark, encoding, data[len(mark) :].decode(encoding)
    return b"", "cp437", data.decode("cp437")


def _tidy(raw: str) -> str:
    # Searching takes longer than all else that is done to a usual file.
    text = _UNREAD.sub("", raw) if "\r" in raw or "\x1b" in raw or "```" in raw else raw
    return text.replace("\r", "\n").replace("\xa0", " ")


def text_of(data: bytes) -> str:
    return _tidy(_decoded(data)[2])


def rewritten(data: bytes, splices: Iterable[Splice]) -> bytes:
    """The file after splices of its tidy text. Every byte outside them stays."""
    mark, encoding, raw = _decoded(data)
    unread = [] if _tidy(raw) == raw else list(_UNREAD.finditer(raw))
    skipped = [0, *accumulate(len(found[0]) for found in unread)]
    places = [found.start() - n for found, n in zip(unread, skipped, strict=False)]
    line_end = max(("\n", "\r\n", "\r"), key=re.findall("\r\n?|\n", raw[:9999]).count)

    def in_raw(at: int) -> int:
        return at + skipped[bisect_left(places, at)]

    moved = ((in_raw(a), in_raw(b), new.replace("\n", line_end)) for a, b, new in splices)
    return mark + spliced(raw, moved).encode(encoding)


def line_splices(old: str, new: str) -> Iterator[Splice]:
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    starts = [0, *accumulate(map(len, before))]
    for tag, i, j, k, n in SequenceMatcher(None, before, after).get_opcodes():
        if tag != "equal":
            yield starts[i], starts[j], "".join(after[k:n])
