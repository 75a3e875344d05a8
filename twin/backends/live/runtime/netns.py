"""The netns runtime: each node is a set of Linux namespaces, on an overlay of the lab image."""

from __future__ import annotations

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from pyroute2 import netns

from twin.backends.live.hosts.addressing import configure_addresses
from twin.backends.live.linux import kernel
from twin.backends.live.linux.credentials import Credentials
from twin.backends.live.linux.node import SYSTEM_PATH, Node, hostname
from twin.backends.live.linux.wiring import Wiring
from twin.backends.live.registry import RESTART
from twin.backends.live.switch.software import SwitchSoftware
from twin.backends.live.switch.standin import files
from twin.errors import LabError
from twin.fabric.model import Endpoint, Fabric

# A new namespace inherits some of these from the machine, so all are set.
_SYSCTLS = {
    f"{family}/conf/{which}/{key}": value
    for which in ("all", "default")
    for family, key, value in (
        ("ipv6", "disable_ipv6", 1),
        ("ipv4", "rp_filter", 0),
        ("ipv4", "forwarding", 0),
        ("ipv4", "send_redirects", 0),
        ("ipv4", "proxy_arp", 0),
    )
}


def _mac(number: int, port: int = 0) -> bytes:
    return b"\x02\x74" + number.to_bytes(2, "big") + port.to_bytes(2, "big")


def set_namespace_defaults(path: Path) -> None:
    """Give a node's network namespace the same settings on every machine."""
    with kernel.netlink(path) as ip:
        kernel.set_sysctls(_SYSCTLS)
        Path("/proc/sys/net/ipv4/ping_group_range").write_text("0 65535")
        ip.link("set", index=1, state="up")


class NetworkNamespaces:
    def __init__(self, folder: Path) -> None:
        self._folder, self._made = folder / "netns", 0

    def make(self) -> Path:
        self._made += 1
        path = self._folder / str(self._made)
        netns.create(str(path))
        set_namespace_defaults(path)
        return path


def cable_nodes(
    fabric: Fabric, nodes: Mapping[str, Node], wiring: Wiring
) -> dict[str, SwitchSoftware]:
    """Connect the hosts and the stand-in switches. Returns each switch's software."""
    from twin.backends.live.switch.standin.software import StandIn

    switches: dict[str, SwitchSoftware] = {}
    for number, (name, node) in enumerate(nodes.items(), 1):
        if name in fabric.switches:
            switches[name] = StandIn(name, node, wiring, _mac(number), fabric)
            continue
        for port, nic in enumerate(fabric.hosts[name].nics, 1):
            wiring.add_interface(Endpoint(name, nic.port), node.netns, _mac(number, port))
        configure_addresses(fabric, fabric.hosts[name], node.netns)
    return switches


class NamespaceNode:
    has_snmp = True

    def __init__(self, name: str, folder: Path, namespace: Path, layers: Sequence[Path]) -> None:
        self.name, self.netns, self.root = name, namespace, folder / "root"
        self.redis = self.root / files.REDIS_SOCKET
        self._log = folder / "log"
        for part in ("root", "upper", "work"):
            (folder / part).mkdir(parents=True)
        # Use short symlinks, because mount options cannot hold every character that a path can.
        for number, layer in enumerate(layers):
            (folder / f"lower{number}").symlink_to(layer)
        lower = ":".join(f"lower{number}" for number in range(len(layers)))
        options = f"nosuid,lowerdir={lower},upperdir=upper,workdir=work"
        mounted = subprocess.run(
            ["mount", "-t", "overlay", "-o", options, "overlay", "root"],
            cwd=folder,
            capture_output=True,
            text=True,
        )
        if mounted.returncode:
            raise LabError(
                f"{name}: the lab image could not be mounted as an overlay "
                f"({mounted.stderr.strip()}). Run `twin doctor` to check this machine."
            )

    def _entering(self) -> list[str]:
        return ["nsenter", f"--net={self.netns}"]

    def start(self, role: str) -> None:
        command = files.START, role, hostname(self.name)
        own = ["unshare", "--pid", "--fork", "--kill-child", "--mount", "--uts", "--ipc"]
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [*self._entering(), *own, f"--root={self.root}", *command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={"PATH": SYSTEM_PATH},
            )

    def run(self, command: Sequence[str], *, text: str = "", admin: bool = False) -> str:
        user = ["setpriv", "--reuid=admin", "--regid=admin", "--init-groups"] * admin
        try:
            done = subprocess.run(
                [*self._entering(), "unshare", f"--root={self.root}", *user, *command],
                input=text,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=60,
                env={"PATH": SYSTEM_PATH, "LANG": "C.UTF-8"},
            )
        except subprocess.TimeoutExpired:
            raise LabError(f"{self.name}: {command[0]} did not finish in 60 s. {RESTART}") from None
        if done.returncode:
            raise LabError(f"{self.name}: {(done.stdout + done.stderr).strip()[-300:]}")
        return done.stdout

    def failure(self) -> str | None:
        if self._process.poll() is None:
            return None
        lines = self._log.read_text(errors="replace").splitlines()
        return next((line for line in lines if line.endswith("has stopped")), "it has stopped")


class NetnsRuntime:
    description = "stand-in (FRR, Redis and OpenSSH, with SONiC's commands)"

    def __init__(self, fabric: Fabric, folder: Path, image: Path, keys: Credentials) -> None:
        self._fabric, self.namespace = fabric, NetworkNamespaces(folder).make
        self.nodes: dict[str, NamespaceNode] = {}
        files.install(folder / "software")
        for number, name in enumerate([*fabric.switches, *fabric.hosts]):
            layers = folder / "software", image
            node = NamespaceNode(name, folder / str(number), self.namespace(), layers)
            files.personalise(node.root, keys, fabric.switches.get(name))
            node.start("switch" if name in fabric.switches else "host")
            self.nodes[name] = node
        self.host_roots = {name: self.nodes[name].root for name in fabric.hosts}

    def connect(self, wiring: Wiring) -> Mapping[str, SwitchSoftware]:
        return cable_nodes(self._fabric, self.nodes, wiring)
