"""Reading text and JSON as people save them, with errors that name the place."""

from __future__ import annotations

import json
import math
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from twin.errors import InputError
from twin.files import limits
from twin.files.boundary import note_read
from twin.files.sudo import open_for_user

# The first of these that fits is taken, because the library's own best guess misreads short
# files. Any bytes fit cp437, which is harmless: all that matters in these files is ASCII.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "cp437"]
# Colour codes from a terminal, and the fences of a chat or a wiki.
_PASTED = re.compile(r"\x1b\[[0-9;]*m|^```\w*[ \t]*(?=\r?$)", re.M)
# admin@leaf1:~$ show runningconfiguration all
_PROMPT = re.compile(r"^(?:[\w.@()-]{1,99}(?::\S{0,200})?)?[$#>](?: .*)?$", re.M)


def read_text(path: Path, most: int = limits.FILE_BYTES) -> str:
    text = peek_text(path, most)
    note_read(path, text)
    return text


def peek_text(path: Path, most: int = limits.FILE_BYTES) -> str:
    """As `read_text`, for a file that is only looked at, so that a result does not name it."""
    try:
        with open_for_user(path) as file:
            data = file.read(most + 1)
    except FileNotFoundError:
        raise InputError(str(path), "no such file", "Check the path.") from None
    except (OSError, ValueError) as error:
        raise InputError(
            str(path), getattr(error, "strerror", None) or str(error), "Give a readable file."
        ) from None
    if len(data) > most:
        raise InputError(
            str(path), f"it is larger than {most // 2**20} MiB", "Check that it is the right file."
        )
    _, text = decoded(data)
    if "\0" in text:
        raise InputError(str(path), "it is not text in a known encoding", "Save it as UTF-8.")
    return tidied(text)


def decoded(data: bytes) -> tuple[str, str]:
    """The encoding, and the text without its byte order mark."""
    fitting = from_bytes(
        data,
        steps=1,
        chunk_size=16,
        threshold=math.inf,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    )
    match = min(fitting, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    return (match.encoding, str(match)) if match else ("utf_8", "\0")


def tidied(text: str) -> str:
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ")
    return _PASTED.sub("", text) if "\x1b" in text or "```" in text else text


def left_out(text: str) -> list[tuple[int, int]]:
    """The stretches that `tidied` removes. Each other character stays, or is swapped for one."""
    swapped = re.sub(r"\r(?!\n)", "\n", text).replace("\xa0", " ")
    return [found.span() for found in re.finditer(rf"\r|{_PASTED.pattern}", swapped, re.M)]


def _hint(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if not after.strip():
        return "The file is empty." if not before else "The file ends early: copy it again."
    if after.startswith(("//", "/*", "#")):
        return "JSON has no comments, and SONiC would refuse the file. Remove this one."
    if before.endswith(",") and after[0] in "]}":
        return "Remove the comma after the last item."
    return "Look there for a missing or extra comma, quote or brace."


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), str(path))


def parse_json(text: str, path: str) -> Any:
    """`path` names the text in errors. Shell prompts around it are passed over."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        for key, value in pairs if len(found) < len(pairs) else ():
            if found[key] != value:
                raise InputError(
                    path,
                    f"the key {key!r} appears twice in one object, with different values",
                    "SONiC would keep only the last. Merge the two.",
                )
        return found

    try:
        # Most files have no prompt, and looking for one takes as long as reading them.
        with suppress(json.JSONDecodeError):
            return json.loads(text, object_pairs_hook=unique)
        return json.loads(_PROMPT.sub("", text), object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}:{error.lineno}:{error.colno}",
            f"broken JSON ({error.msg})",
            _hint(error),
        ) from None
    except (RecursionError, ValueError):
        raise InputError(path, "the JSON is too deep or too large", "Check the file.") from None
