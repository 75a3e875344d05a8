"""The copy that is being corrected. It lies in a scratch folder until it is whole."""

from __future__ import annotations

import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import twin
from chaos.fix.files import json_text, yaml_text
from chaos.fix.files.edit import APPEND, Edit, UneditableError
from chaos.fix.files.saved import line_splices, rewritten, text_of
from twin.errors import InputError
from twin.fabric.model import Fabric
from twin.files.folder import refuse_occupied
from twin.inputs.settings_file import find_settings

Contents = Mapping[Path, bytes]


class Draft:
    def __init__(self, topology: Path, configs: Iterable[Path]) -> None:
        self.folder, self.topology, self.configs = topology.parent, topology, set(configs)
        self.settings = find_settings(topology) or self.folder / "twin.yml"
        self._new = None if self.settings.exists() else self.settings
        self.originals: dict[Path, bytes] = {}
        """What each file held before it was first edited."""

    def load(self) -> Fabric:
        return twin.load(self.topology)

    def read(self, file: Path) -> bytes:
        return file.read_bytes() if file.exists() else b""

    def text(self, file: Path) -> str:
        return text_of(self.read(file))

    def _edited(self, file: Path, edits: list[Edit]) -> bytes:
        if not file.resolve().is_relative_to(self.folder):
            raise UneditableError
        text = text_of(data := self.read(file))
        editor = json_text if file in self.configs else yaml_text
        try:
            if edits[-1].keys:
                return rewritten(data, editor.splices(text, edits))
            return rewritten(data, line_splices(text, edits[-1].value))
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
            if data or file != self._new:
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
