"""Bringing a lab up."""

from __future__ import annotations

import json
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import twin
from twin.backends.live import doctor, image, registry
from twin.errors import LabError
from twin.fabric.model import Fabric

KEEP = b"k"
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_NAMESPACES = ("--pid", "--fork", "--kill-child", "--net", "--mount", "--propagation=slave")


@dataclass(frozen=True)
class Order:
    """What a supervisor is to build. It is pickled, from root to root."""

    fabric: Fabric
    backend: str
    folder: Path
    image: Path
    owner: int


class Launched:
    """A lab that is up. It ends with this process, unless it is kept."""

    def __init__(
        self,
        fabric: Fabric,
        backend: str,
        name: str,
        *,
        private: bool = False,
        progress: Callable[[str], None] = lambda _: None,
    ) -> None:
        doctor.require(backend)
        root = image.ensure(progress)
        self.entry, lock = registry.claim(name)
        folder = self.entry.folder
        if private:
            (folder / registry.PRIVATE).touch()
        owner = 0 if private else int(os.environ.get("SUDO_UID", 0))
        fabric = replace(fabric, path=fabric.path and fabric.path.resolve())
        with (folder / registry.LOG).open("w") as log:
            self._process = subprocess.Popen(
                ["unshare", *_NAMESPACES, sys.executable, "-BPm", "twin.backends.live.supervisor"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                pass_fds=[lock],
                start_new_session=True,
                cwd="/",
                env={
                    "PATH": SYSTEM_PATH,
                    "PYTHONPATH": str(Path(twin.__file__).parents[1]),
                    "LANG": "C.UTF-8",
                },
            )
        os.close(lock)
        try:
            self._await_ready(Order(fabric, backend, folder, root, owner), progress)
        except BaseException:
            self.close()
            raise

    def _say(self, data: bytes) -> None:
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):
            self._process.stdin.write(data)
            self._process.stdin.flush()

    def _await_ready(self, order: Order, progress: Callable[[str], None]) -> None:
        assert self._process.stdout is not None
        self._say(pickle.dumps(order))
        with self._process.stdout as lines:
            for news in map(json.loads, lines):
                if "error" in news:
                    raise LabError(f"the lab could not be built: {news['error']}")
                if "ready" in news:
                    return
                progress(news["progress"])
        log = order.folder / registry.LOG
        last = log.read_text().strip().rpartition("\n")[2] if log.exists() else ""
        raise LabError(f"the lab could not be built: {last or 'its supervisor was stopped'}.")

    def keep(self) -> None:
        self._say(KEEP)

    def close(self) -> None:
        assert self._process.stdin is not None
        if self._process.stdin.closed:
            return
        with suppress(BrokenPipeError):
            self._process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        self.entry.remove()
        self._process.wait()
