"""Starting a lab: checking the machine, building the images, and starting the supervisor."""

from __future__ import annotations

import json
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from importlib import resources
from pathlib import Path

from twin.backends.live import registry
from twin.backends.live.client import doctor, lab_folder
from twin.backends.live.client.options import LabOptions
from twin.backends.live.hosts.soft_roce.guest_image import GuestImage
from twin.backends.live.linux import image
from twin.backends.live.linux.node import SYSTEM_PATH
from twin.backends.live.runtime.containerlab.tools import Tools
from twin.backends.live.runtime.containerlab.topology import ensure_stand_in
from twin.backends.live.runtime.spec import (
    CONTAINER_LIFECYCLE,
    KEEP,
    SUPERVISOR,
    UNSHARE_OPTIONS,
    LabSpec,
)
from twin.backends.live.sim_only import refuse_sim_only
from twin.backends.live.switch import sku
from twin.errors import LabError
from twin.fabric.model import Fabric


def _rewrites(fabric: Fabric, switches: Iterable[str]) -> Iterator[str]:
    found: dict[str, list[str]] = {}
    for name in switches:
        for text in sku.fit(fabric.switches[name]).rewrites:
            found.setdefault(text, []).append(name)
    return (f"Note: for SONiC-VS on {', '.join(names)}, {text}" for text, names in found.items())


class LaunchedLab:
    """A lab that this process started. It stops when this process ends, unless `keep` is called."""

    def __init__(
        self,
        fabric: Fabric,
        backend: str,
        name: str,
        *,
        options: LabOptions,
        private: bool = False,
        progress: Callable[[str], None] = lambda _: None,
    ) -> None:
        options.check(backend)
        guests, sonic = options.guests(fabric), options.sonic_images(fabric, backend)
        refuse_sim_only(fabric, guests)
        for switch in sonic:
            sku.check_lanes(fabric.switches[switch])
        doctor.require(backend, sonic.values(), guests=bool(guests))
        root = image.ensure(progress)
        guest_image = GuestImage.prepare(progress) if guests else None
        tools = Tools.find() if backend == "containerlab" else None
        if tools:
            ensure_stand_in(tools, progress)
        for note in _rewrites(fabric, sonic):
            progress(note)
        own, module = ((), CONTAINER_LIFECYCLE) if tools else (UNSHARE_OPTIONS, SUPERVISOR)
        self.entry, lock = lab_folder.claim(name)
        folder = self.entry.folder
        if private:
            (folder / registry.PRIVATE).touch()
        owner = 0 if private else int(os.environ.get("SUDO_UID", 0))
        fabric = replace(fabric, path=fabric.path and fabric.path.resolve())
        with (folder / registry.LOG).open("w") as log:
            self._process = subprocess.Popen(
                ["unshare", "--net", *own, sys.executable, "-BPm", module],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                pass_fds=[lock],
                start_new_session=True,
                cwd="/",
                env={
                    "PATH": SYSTEM_PATH,
                    "PYTHONPATH": str(Path(str(resources.files("twin"))).parent),
                    "LANG": "C.UTF-8",
                },
            )
        os.close(lock)
        try:
            spec = LabSpec(fabric, backend, folder, root, owner, guests, guest_image, tools, sonic)
            self._await_ready(spec, progress)
        except BaseException:
            self.close()
            raise

    def _send(self, data: bytes) -> None:
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):
            self._process.stdin.write(data)
            self._process.stdin.flush()

    def _await_ready(self, spec: LabSpec, progress: Callable[[str], None]) -> None:
        assert self._process.stdout is not None
        self._send(pickle.dumps(spec))
        with self._process.stdout as lines:
            for message in map(json.loads, lines):
                if "error" in message:
                    raise LabError(f"the lab could not be built: {message['error']}")
                if "ready" in message:
                    return
                progress(message["progress"])
        log = spec.folder / registry.LOG
        last = log.read_text().strip().rpartition("\n")[2] if log.exists() else ""
        raise LabError(
            f"the lab could not be built: {last or 'its supervisor was stopped'}. Run "
            "`twin doctor` to check this machine."
        )

    def keep(self) -> None:
        self._send(KEEP)

    def close(self) -> None:
        assert self._process.stdin is not None
        if self._process.stdin.closed:
            return
        with suppress(BrokenPipeError):
            self._process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        lab_folder.remove(self.entry)
        self._process.wait()
