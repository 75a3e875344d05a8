"""Starting SONiC-VS, and supplying the parts of a SONiC switch that its container lacks.

This follows platform/vs/docker-sonic-vs in sonic-buildimage, and vslib in sonic-sairedis.
"""

from __future__ import annotations

import socket
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from twin.backends.live.linux import kernel
from twin.backends.live.linux.credentials import USER, Credentials
from twin.backends.live.linux.node import Node
from twin.backends.live.linux.wiring import Wiring, with_vlan_tag
from twin.backends.live.switch import sku, sonic_start
from twin.backends.live.switch.config_sync import ConfigSync
from twin.backends.live.switch.standin import files
from twin.backends.live.switch.standin.switching import Switching
from twin.errors import LabError
from twin.fabric.model import Endpoint, Fabric
from twin.fabric.switch import Switch
from twin.sonic.config_db import dump

_SUDO, _STAGED = "usr/local/bin/sudo", "etc/sonic/twin-sku"
# The image has no admin user, and its commands need root. The SKU's files may be symlinks.
PREPARE = f"""
id {USER} >/dev/null 2>&1 || useradd --non-unique --uid 0 --gid 0 -m -s /bin/bash {USER}
usermod --non-unique --uid 0 -p '*' {USER}
rm -f /{sku.FOLDER}/*.ini.orig
cp --remove-destination /{_STAGED}/* /{sku.FOLDER}/
mkdir -p /run/sshd
/usr/sbin/sshd
"""
_START = f"HWSKU={sku.HWSKU} setsid --fork supervisord </dev/null >/dev/null 2>&1"


def write_files(root: Path, switch: Switch, keys: Credentials) -> None:
    fitted = sku.fit(switch)
    files.personalise(root, keys, None)
    files.write(root / "etc/sonic/config_db.json", dump(fitted.tables))
    files.write_frr_files(root, switch)
    for name, text in fitted.files.items():
        files.write(root / _STAGED / name, text)
    # SONiC's commands read these, which a login does not inherit from the container.
    variables = f"SetEnv PLATFORM={sku.PLATFORM} HWSKU={sku.HWSKU}\n"
    files.write(root / "etc/ssh/sshd_config", files.SSHD_CONFIG + variables)
    files.write(root / _SUDO, files.FIXED[_SUDO], 0o755)
    files.write(root / "etc/inputrc", files.FIXED["etc/inputrc"])


def set_tap_carrier(node: Node, wanted: dict[str, bool]) -> None:
    """Set each port's TAP carrier. vslib never does, so BGP would wait for its hold timer."""
    # Use `ip`, because pyroute2 silently leaves this attribute out.
    lines = [
        f"link set dev {port} carrier {'on' if up else 'off'}\n" for port, up in wanted.items()
    ]
    if lines:
        node.run(["ip", "-batch", "-"], text="".join(lines))


def learned_on(netns: Path, mac: bytes, vlan: int) -> str | None:
    """The port of the kernel's bridge on which a MAC was learned."""
    with kernel.netlink(netns) as ip:
        for entry in ip.fdb("dump"):
            if entry.get("NDA_LLADDR") == mac.hex(":") and entry.get("NDA_VLAN") in (vlan, None):
                return socket.if_indextoname(entry["ifindex"])
    return None


class SonicVs:
    def __init__(
        self,
        name: str,
        node: Node,
        wiring: Wiring,
        fabric: Fabric,
        watch: Callable[[Mapping[str, int]], None],
    ) -> None:
        """`watch` is given the process of each program that must keep running."""
        self._name, self._node, self._wiring, self._watch = name, node, wiring, watch
        self._switch = switch = fabric.switches[name]
        self._config_sync = ConfigSync(name, node)
        self._applied: Switch | None = None
        self._has_bgpcfgd = False
        self._carrier: dict[str, bool] = {}
        self._acls = Switching(name, wiring, b"", fabric)
        wiring.receivers[name] = self._from_cable
        # Create an interface even for an uncabled port, because start.sh drops ports that have
        # none.
        for number, (port, interface) in enumerate(sku.interfaces(switch).items()):
            mac, sent = b"\x02\x65\0\0" + number.to_bytes(2, "big"), partial(self._sent, port)
            wiring.add_interface(Endpoint(name, port), node.netns, mac, sent, interface=interface)
            with kernel.netlink(node.netns) as ip:
                # Otherwise the kernel also answers ARP here, with a MAC that is not the TAP's.
                kernel.set_sysctls({f"ipv4/conf/{interface}/arp_ignore": 8})
                ip.link("set", index=socket.if_nametoindex(interface), state="up")
        with kernel.inside(node.netns):
            kernel.set_sysctls({"ipv4/ip_forward": 1, "ipv6/conf/default/disable_ipv6": 0})
        node.run(["bash", "-c", _START])

    def _tag(self, port: str) -> int:
        """A port's VLAN tag. The kernel strips tags, so a port carries only its first VLAN."""
        interfaces = self._switch.interfaces
        return next(
            (v.id * v.tagged[interfaces.bundle[port]] for v in interfaces.vlans_on(port)), 0
        )

    def _sent(self, port: str, frame: bytes) -> None:
        self._wiring.transmit(Endpoint(self._name, port), frame, self._tag(port))

    def _from_cable(self, port: str, frame: bytes, tag: int | None) -> None:
        # The container has no caclmgrd, so the lab applies the control-plane ACLs.
        if self._acls.refused(port, frame):
            return
        frame = with_vlan_tag(frame, self._tag(port) if tag is None else tag)
        self._wiring.deliver(Endpoint(self._name, port), frame)

    def boot(self, fabric: Fabric) -> None:
        running = sonic_start.await_start(self._switch, self._node)
        self._watch({name: running[name] for name in sonic_start.needed(self._switch)})
        self._has_bgpcfgd = "bgpcfgd" in running
        if "bgpd" not in running:
            self._node.run(["supervisorctl", "start", "bgpd"])
        # With kernel next-hop groups, zebra can lose an ECMP path after a link flap.
        with suppress(LabError):
            self._node.run(["vtysh", "-c", "configure", "-c", "no zebra nexthop kernel enable"])

    def update(self, fabric: Fabric) -> None:
        self._switch = switch = fabric.switches[self._name]
        self._acls.update(fabric)
        ports = [end.port for end in self._wiring.endpoints if end.node == self._name]
        if switch.stalled:
            ports = sorted(sonic_start.interfaces_of(self._node).intersection(ports))
        wanted = {port: Endpoint(self._name, port) in self._wiring.up_ends for port in ports}
        changed = {port: up for port, up in wanted.items() if self._carrier.get(port) != up}
        set_tap_carrier(self._node, changed)
        self._carrier = wanted
        if switch is not self._applied:
            self._config_sync.configure_eth0(fabric, switch)
            self._config_sync.configure_frr(switch, as_daemon=not self._has_bgpcfgd)
            self._applied = switch

    def port_of(self, vlan: str, mac: bytes) -> str | None:
        return learned_on(self._node.netns, mac, self._switch.interfaces.vlans[vlan].id)

    def refused(self) -> list[str]:
        return list(self._config_sync.refused)

    def sessions_up(self) -> int:
        return self._config_sync.sessions_up()
