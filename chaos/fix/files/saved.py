"""A file as it was saved, and the tidy text that the twin reads in it."""

from __future__ import annotations

import codecs
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from itertools import accumulate

from chaos.fix.files.edit import Splice, spliced
from twin.files.text import decoded, left_out, tidied

_BIG_ENDIAN = codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE


def text_of(data: bytes) -> str:
    return tidied(decoded(data)[1])


def rewritten(data: bytes, splices: Iterable[Splice]) -> bytes:
    """The file after splices of its tidy text. Every byte outside them stays."""
    encoding, raw = decoded(data)
    if encoding in ("utf_16", "utf_32"):
        encoding += "_be" if data.startswith(_BIG_ENDIAN) else "_le"
    mark = data.removesuffix(raw.encode(encoding))
    unread = [] if tidied(raw) == raw else left_out(raw)
    skipped = [0, *accumulate(end - start for start, end in unread)]
    places = [start - n for (start, _), n in zip(unread, skipped, strict=False)]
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
