"""Preparing the containers that containerlab has deployed, and running commands in them."""

from __future__ import annotations

import io
import os
import tarfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from twin.backends.live.linux.credentials import USER, Credentials
from twin.backends.live.linux.wiring import Wiring
from twin.backends.live.runtime.containerlab.deployment import Container
from twin.backends.live.runtime.containerlab.tools import Tools
from twin.backends.live.runtime.containerlab.topology import READY_FILE, ClabTopology
from twin.backends.live.runtime.netns import (
    NetnsRuntime,
    NetworkNamespaces,
    cable_nodes,
    set_namespace_defaults,
)
from twin.backends.live.switch import sonic_vs
from twin.backends.live.switch.software import SwitchSoftware
from twin.backends.live.switch.standin import files
from twin.errors import LabError
from twin.fabric.model import Endpoint


class ContainerNode:
    def __init__(self, name: str, container: Container, tools: Tools, *, has_snmp: bool) -> None:
        self.name, self.has_snmp = name, has_snmp
        self._identity, self._tools = container.identity, tools
        # Hold the process by descriptor, so that a reused PID is never mistaken for it.
        held = Path("/proc/self/fd").resolve()
        try:
            process = os.open(f"/proc/{container.pid}", os.O_RDONLY)
            self.netns = held / str(os.open("ns/net", os.O_RDONLY, dir_fd=process))
        except OSError:
            raise LabError(
                f"{name}'s container stopped as soon as it had started. Run `twin doctor` to "
                "check Docker and its images."
            ) from None
        self._root = held / str(process) / "root"
        self.redis = self._root / files.REDIS_SOCKET
        self._failure: str | None = None
        self._daemons: Mapping[str, int] = {}

    def _exec(self, options: Sequence[str], command: Sequence[str], data: bytes) -> str:
        try:
            return self._tools.run_docker(
                "exec", "-i", *options, self._identity, *command, data=data
            )
        except LabError as error:
            raise LabError(f"{self.name}: {error}") from None

    def run(self, command: Sequence[str], *, text: str = "", admin: bool = False) -> str:
        return self._exec([f"--user={USER}"] * admin, command, text.encode())

    def unpack(self, folders: Sequence[Path], then: str) -> None:
        """Copy these folders over the container's root, and then run a script in it."""
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for folder in folders:
                for path in sorted(folder.rglob("*")):
                    # The image's own folders keep their owners and modes.
                    if path.is_file() or path.stat().st_uid:
                        tar.add(path, str(path.relative_to(folder)), recursive=False)
        script = f"tar --numeric-owner -xC /\n{then}"
        self._exec([], ["bash", "-ec", script], archive.getvalue())

    def watch(self, daemons: Mapping[str, int]) -> None:
        """Count it as a failure if one of these processes ends, though the container lives on."""
        self._daemons = daemons

    def failure(self) -> str | None:
        if self._failure is None and not self._root.exists():
            lines = []
            with suppress(LabError):
                lines = self._tools.run_docker("logs", "--tail=50", self._identity).splitlines()
            ended = (line for line in lines if line.endswith("has stopped"))
            self._failure = next(ended, "its container has stopped")
        gone = (n for n, pid in self._daemons.items() if not (self._root / f"proc/{pid}").exists())
        return self._failure or next((f"{name} has stopped" for name in gone), None)


class ContainerlabRuntime:
    def __init__(
        self,
        topology: ClabTopology,
        containers: Mapping[str, Container],
        tools: Tools,
        folder: Path,
        keys: Credentials,
    ) -> None:
        self._topology, self._folder, self._keys = topology, folder, keys
        self.namespace = NetworkNamespaces(folder).make
        self.nodes = {
            name: ContainerNode(name, containers[name], tools, has_snmp=name not in topology.sonic)
            for name in (*topology.fabric.switches, *topology.fabric.hosts)
        }
        images = ", ".join(sorted(set(topology.sonic.values())))
        self.description = f"SONiC-VS ({images})" if topology.sonic else NetnsRuntime.description
        self.host_roots: dict[str, Path] = {}
        files.install(folder / "software")
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(self._prepare, range(len(self.nodes)), self.nodes.values()))

    def _prepare(self, number: int, node: ContainerNode) -> None:
        own, switch = self._folder / str(number), self._topology.fabric.switches.get(node.name)
        set_namespace_defaults(node.netns)
        if switch and node.name in self._topology.sonic:
            sonic_vs.write_files(own, switch, self._keys)
            node.unpack([own], sonic_vs.PREPARE)
        else:
            files.personalise(own, self._keys, switch)
            node.unpack([self._folder / "software", own], f"touch {READY_FILE}")

    def connect(self, wiring: Wiring) -> Mapping[str, SwitchSoftware]:
        topology = self._topology
        for end, cable in topology.cables().items():
            wiring.existing_veths[Endpoint(end.node, topology.interface(end))] = cable
        others = {name: node for name, node in self.nodes.items() if name not in topology.sonic}
        switches = cable_nodes(topology.fabric, others, wiring)
        for name in topology.sonic:
            node = self.nodes[name]
            switches[name] = sonic_vs.SonicVs(name, node, wiring, topology.fabric, node.watch)
        return switches
