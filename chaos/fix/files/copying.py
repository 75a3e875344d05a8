"""Copying the files that a fabric is made of, and no others."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from chaos.fix.files.draft import Draft
from chaos.fix.files.edit import APPEND, Edit, Keys, UneditableError
from chaos.fix.files.yaml_text import data_of
from twin.errors import InputError
from twin.fabric.model import Fabric
from twin.files.sudo import open_for_user
from twin.inputs.settings_file import find_settings
from twin.inputs.topology.containerlab import Topology, read_topology
from twin.sonic.switch import config_of

_OUTSIDE = "outside"
_NODE = "__clabNodeName__"
_TOGETHER = "Keep the topology, twin.yml and the configs in one folder, as `twin import` does."


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100


def _named_by(topology: Topology) -> dict[str, list[Path]]:
    return {
        name: [_absolute(p) for p in (*(source for source, _ in node.binds), node.startup) if p]
        for name, node in topology.nodes.items()
    }


def _leaves(data: Any, keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    for key, value in data.items():
        yield from (
            _leaves(value, (*keys, key)) if isinstance(value, dict) else [((*keys, key), value)]
        )


def _data(draft: Draft, file: Path) -> Any:
    """A file that cannot be edited is copied as it is, which may well mean the same."""
    with suppress(UneditableError):
        return data_of(draft.text(file))
    return {}


class _Copier:
    """Configs from outside the fabric's folder are brought in. Other files there stay there."""

    def __init__(self, fabric: Fabric, scratch: Path) -> None:
        assert fabric.path
        self.fabric, self.scratch, self.home = fabric, scratch, _absolute(fabric.path).parent
        self.configs = {_absolute(path) for own in fabric.configs.values() for path in own}
        settings = find_settings(fabric.path) or fabric.path
        self.edited = {*self.configs, _absolute(fabric.path), _absolute(settings)}
        self.read = {_absolute(path) for path in fabric.files}
        self.named = _named_by(read_topology(fabric.path))
        self.root = Path(os.path.commonpath([self.home, *self.configs]))

    def place(self, path: Path) -> Path | None:
        """Where a file or folder is in the copy, if it is there."""
        if path.is_relative_to(self.home):
            return self.scratch / path.relative_to(self.home)
        start = Path(str(path).partition(_NODE)[0])
        start = start.parent if _NODE in str(path) and not start.exists() else start
        if path.is_relative_to(self.root) and any(c.is_relative_to(start) for c in self.configs):
            return self.scratch / _OUTSIDE / path.relative_to(self.root)
        return None

    def make_folder(self, new: Path, like: Path) -> None:
        if not new.exists():
            self.make_folder(new.parent, like.parent)
            new.mkdir(mode=like.stat().st_mode & 0o777 | 0o700)

    def copy(self, path: Path) -> None:
        """Configs hold secrets, so nobody may read a copy who may not read the original."""
        new = self.place(path)
        if new is None or new.is_symlink() or new.is_file() or not path.exists():
            return
        if path.resolve() == self.scratch or not new.resolve().is_relative_to(self.scratch):
            return
        self.make_folder(new.parent, path.parent)
        leads_out = path.is_dir() or not path.resolve().is_relative_to(self.home.resolve())
        if path.is_symlink() and leads_out and not new.exists() and path not in self.edited:
            new.symlink_to(path.resolve())
        elif path.is_dir():
            self.make_folder(new, path)
            for inner in sorted(path.iterdir()):
                self.copy(inner)
        elif path.is_file():
            new.touch(mode=path.stat().st_mode & 0o777 | 0o600)
            with open_for_user(path) as source, new.open("wb") as target:
                shutil.copyfileobj(source, target)

    def moved(self, text: Any, *, bind: bool) -> Any:
        """A value of the topology or of twin.yml, with any path in it as the copy must say it."""
        if not isinstance(text, str) or "\n" in text:
            return text
        source, colon, rest = text.partition(":") if bind else (text, "", "")
        path, whole = _absolute(self.home / source.strip()), Path(source).is_absolute()
        new = self.place(path)
        if (not new if whole else path.is_relative_to(self.home)) or not (
            bind or os.path.lexists(path)
        ):
            return text
        return os.path.relpath(new or path.resolve(), self.scratch) + colon + rest

    def edits(self, draft: Draft) -> Iterator[Edit]:
        for file in (draft.topology, draft.settings):
            for keys, value in _leaves(_data(draft, file)):
                if file == draft.settings or keys[-1] in ("binds", "startup-config"):
                    items = value if isinstance(value, list) else [value]
                    new = [self.moved(item, bind=file == draft.topology) for item in items]
                    if new != items:
                        yield Edit(file, keys, new if isinstance(value, list) else new[0])
        if "configs" in _data(draft, draft.settings):
            return
        for name, (config, *_) in self.fabric.configs.items():
            path = _absolute(config)
            if not any(path.is_relative_to(each) for each in (self.home, *self.named[name])):
                # It was found by a search, which would not find the copy.
                bind = f"{self.moved(str(path), bind=False)}:/etc/sonic/config_db.json"
                yield Edit(draft.topology, ("topology", "nodes", name, "binds", APPEND), bind)


def _meaning(fabric: Fabric) -> object:
    configs = {name: config_of(switch) for name, switch in fabric.switches.items()}
    switches = {n: (own.tables, [file.text for file in own.frr]) for n, own in configs.items()}
    return switches, fabric.hosts, fabric.links, [gap.feature for gap in fabric.gaps]


def copy_of(fabric: Fabric, scratch: Path) -> tuple[Draft, Fabric]:
    """A draft that means what the fabric does, and the fabric as it is read from there."""
    assert fabric.path
    copier = _Copier(fabric, scratch)
    scratch.chmod(scratch.stat().st_mode & copier.home.stat().st_mode & 0o777 | 0o700)
    named = {path for own in copier.named.values() for path in own}
    for path in (*sorted(copier.edited), *sorted(copier.read | named)):
        copier.copy(path)
    configs = (copier.place(_absolute(own[0])) for own in fabric.configs.values())
    draft = Draft(scratch / fabric.path.name, filter(None, configs))
    problem = "a copy of its files would not mean the same"
    try:
        draft.write(draft.with_edits(copier.edits(draft)))
        copied = draft.load()
    except (UneditableError, InputError):
        raise InputError(str(fabric.path), problem, _TOGETHER) from None
    inside = all(_absolute(own[0]) in draft.configs for own in copied.configs.values())
    if not inside or _meaning(copied) != _meaning(fabric):
        raise InputError(str(fabric.path), problem, _TOGETHER)
    # New paths are no corrections.
    draft.originals.clear()
    return draft, copied
