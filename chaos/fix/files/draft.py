"""The copy that is being corrected. It lies in a scratch folder until it is whole."""

from __future__ import annotations

import codecs
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import twin
from chaos.fix.files import json_text, yaml_text
from chaos.fix.files.edit import APPEND, Edit, UneditableError
from twin.errors import InputError
from twin.fabric.model import Fabric
from twin.files.folder import refuse_occupied
from twin.inputs.settings_file import find_settings

Contents = Mapping[Path, bytes]
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    b"": "utf-8",
}


def _mark(data: bytes) -> bytes:
    return next(mark for mark in _MARKS if data.startswith(mark))


def decoded(data: bytes) -> str:
    """Unlike a reader, this tidies nothing but line ends, so that it can be written back."""
    mark = _mark(data)
    return data[len(mark) :].decode(_MARKS[mark], "surrogateescape").replace("\r\n", "\n")


def _encoded(text: str, like: bytes) -> bytes:
    mark = _mark(like)
    if "\r\n".encode(_MARKS[mark]) in like:
        text = text.replace("\n", "\r\n")
    return mark + text.encode(_MARKS[mark], "surrogateescape")


class Draft:
    def __init__(self, topology: Path, configs: Iterable[Path]) -> None:
        self.folder, self.topology, self.configs = topology.parent, topology, set(configs)
        self.settings = find_settings(topology) or self.folder / "twin.yml"
        self.originals: dict[Path, bytes] = {}
        """What each file held before it was first edited."""

    def load(self) -> Fabric:
        return twin.load(self.topology)

    def read(self, file: Path) -> bytes:
        return file.read_bytes() if file.exists() else b""

    def _edited(self, file: Path, edits: list[Edit]) -> bytes:
        if not file.resolve().is_relative_to(self.folder):
            raise UneditableError
        data = self.read(file)
        if not edits[-1].keys:
            return _encoded(edits[-1].value, data)
        editor = json_text if file in self.configs else yaml_text
        try:
            return _encoded(editor.edited(decoded(data), edits), data)
        except UnicodeError:
            raise UneditableError from None

    def with_edits(self, edits: Iterable[Edit]) -> Contents:
        """What the files would hold. Those that would not change are left out."""
        by_file: dict[Path, list[Edit]] = {}
        # Two findings may ask for one command, which is to be added once.
        for edit in {repr(e) if APPEND in e.keys else e[:2]: e for e in edits}.values():
            by_file.setdefault(edit.file, []).append(edit)
        found = {file: self._edited(file, own) for file, own in by_file.items()}
        return {file: data for file, data in found.items() if data != self.read(file)}

    def write(self, contents: Contents) -> None:
        for file, data in contents.items():
            self.originals.setdefault(file, self.read(file))
            if data:
                file.write_bytes(data)
            else:
                file.unlink(missing_ok=True)

    @contextmanager
    def holding(self, contents: Contents) -> Iterator[None]:
        before = {file: self.read(file) for file in contents}
        self.write(contents)
        try:
            yield
        finally:
            self.write(before)


@contextmanager
def scratch_for(out: Path) -> Iterator[Path]:
    """A folder that becomes `out` if nothing goes wrong, and is otherwise removed."""
    refuse_occupied(out)
    target = out.resolve()
    # Beside the target, so that relative paths in the files mean the same.
    scratch = target.with_name(f".twin-{secrets.token_hex(8)}")
    try:
        scratch.mkdir(parents=True)
        yield scratch
        # This fails if anything has been put there since.
        scratch.rename(target)
    except OSError as error:
        problem = error.strerror or str(error)
        raise InputError(str(error.filename2 or out), problem, "Pick a writable place.") from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
