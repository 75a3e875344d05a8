"""What SONiC's managers do, for the stand-in: CONFIG_DB into the kernel, FRR and the firewall."""

from __future__ import annotations

import json
import socket
import time
from contextlib import suppress
from functools import partial
from ipaddress import IPv4Interface
from typing import Any

from twin.backends.live import config_store, kernel
from twin.backends.live.site import Node
from twin.backends.live.standin import frr
from twin.backends.live.standin.switching import Switching
from twin.backends.live.switch_access import database
from twin.backends.live.wiring import Wiring
from twin.errors import LabError
from twin.fabric.management import Access, eth0_address, oobm_obstacle, refusal
from twin.fabric.model import Endpoint, Fabric
from twin.fabric.switch import Switch

_BOOT_S = 60
_DAEMONS = {"zebra", "bgpd", "staticd"}


class StandIn:
    def __init__(self, name: str, node: Node, wiring: Wiring, mac: bytes, fabric: Fabric) -> None:
        self._name, self._node, self._wiring, self._mac = name, node, wiring, mac
        self._switching = Switching(name, wiring, mac, fabric)
        wiring.inlets[name] = self._switching.from_cable
        self._applied: Switch | None = None
        self._addresses: dict[str, set[IPv4Interface]] = {}
        self._frr: frr.Blocks = {}
        self._denied = ""
        self._cabled = [end.port for end in fabric.link_at if end.node == name]
        for port in self._cabled:
            self._plug(port)
        with kernel.inside(node.netns):
            kernel.set_sysctls(
                {"ipv4/ip_forward": 1, "ipv4/conf/all/ignore_routes_with_linkdown": 1}
            )

    def _plug(self, interface: str) -> None:
        sent = partial(self._switching.from_cpu, interface)
        self._wiring.plug(Endpoint(self._name, interface), self._node.netns, self._mac, sent)
        self._addresses[interface] = set()

    def _started(self) -> bool:
        with suppress(LabError):
            daemons = self._node.run(["vtysh", "-c", "show daemons"]).split()
            return _DAEMONS.issubset(daemons) and self._node.redis.exists()
        return False

    def boot(self, fabric: Fabric) -> None:
        deadline = time.monotonic() + _BOOT_S
        while not self._started():
            late = time.monotonic() > deadline and f"FRR and Redis did not start in {_BOOT_S} s"
            if trouble := self._node.trouble() or late:
                raise LabError(f"{self._name}: {trouble}.")
            time.sleep(0.05)
        with database(self._name, self._node, config_store.CONFIG_DB) as client:
            config_store.write(client, {}, fabric.switches[self._name].config.tables)

    def follow(self, fabric: Fabric) -> None:
        switch = fabric.switches[self._name]
        self._switching.follow(fabric)
        changed = switch is not self._applied
        if changed:
            self._configure_kernel(fabric, switch)
        for name in self._addresses.keys() - switch.ports.keys() - {"eth0"}:
            up = name in self._switching.members or name not in switch.interfaces.channels
            self._wiring.set_carrier(Endpoint(self._name, name), up)
        if changed:
            self._configure_frr(switch)
            self._guard_eth0(fabric, switch)
            self._applied = switch

    def _configure_kernel(self, fabric: Fabric, switch: Switch) -> None:
        interfaces = switch.interfaces
        mtus = {
            name: switch.mtu(name)
            for name in switch.ports
            if name in (*self._cabled, *interfaces.routed)
        }
        mtus |= {name: vlan.mtu for name, vlan in interfaces.vlans.items()}
        mtus |= {name: channel.mtu for name, channel in interfaces.channels.items()}
        mtus |= {name: 1500 for name in interfaces.routed if name.startswith("Loopback")}
        for name in sorted(mtus.keys() - self._addresses.keys()):
            self._plug(name)
        unnumbered = {neighbor.peer for neighbor in interfaces.neighbors}
        with kernel.netlink(self._node.netns) as ip:
            for name in sorted(self._addresses.keys() - {"eth0"}):
                up = name in mtus and (name not in switch.ports or switch.ports[name].admin_up)
                index = socket.if_nametoindex(name)
                if name in unnumbered:
                    kernel.set_sysctls(
                        {f"ipv6/conf/{name}/accept_dad": 0, f"ipv6/conf/{name}/disable_ipv6": 0}
                    )
                ip.link("set", index=index, mtu=mtus.get(name, 1500), state="up" if up else "down")
                routed = interfaces.routed.get(name)
                self._address(ip, name, set(routed.addresses if routed else ()))
            if "eth0" in dict(socket.if_nameindex()).values():
                ip.link("set", index=socket.if_nametoindex("eth0"), state="up")
                self._address(ip, "eth0", set(filter(None, [eth0_address(switch)])))
                if fabric.oobm_routed and fabric.oobm_jump and not oobm_obstacle(fabric, switch):
                    index, jump = socket.if_nametoindex("eth0"), f"{fabric.oobm_jump.ip}/32"
                    ip.route("replace", dst=jump, oif=index, scope="link")

    def _address(self, ip: Any, name: str, wanted: set[IPv4Interface]) -> None:
        index, held = socket.if_nametoindex(name), self._addresses.get(name, set())
        if held - wanted:
            ip.flush_addr(index=index, family=socket.AF_INET)
            held = set()
        for address in sorted(wanted - held):
            ip.addr(
                "replace", index=index, address=str(address.ip), prefixlen=address.network.prefixlen
            )
        self._addresses[name] = wanted

    def _vtysh(self, lines: list[str]) -> None:
        if lines:
            self._node.run(
                ["vtysh", *(f"--command={line}" for line in ["configure terminal", *lines])]
            )

    def _configure_frr(self, switch: Switch) -> None:
        wanted = frr.blocks(switch, self._addresses)
        *removals, additions = frr.changes(self._frr, wanted)
        for removal in removals:
            with suppress(LabError):  # It may have been removed by hand.
                self._vtysh(removal)
        self._vtysh(additions)
        self._frr = wanted

    def _guard_eth0(self, fabric: Fabric, switch: Switch) -> None:
        """eth0 bypasses the engine, so there the daemons' own TCP wrappers apply the ACLs."""
        own, jump, text = eth0_address(switch), fabric.oobm_jump, ""
        if own and jump:
            way = Access(self._name, jump.ip, own.ip)
            for daemon, service in (("sshd", "SSH"), ("snmpd", "SNMP")):
                text += f"{daemon}: {jump.ip}\n" * bool(refusal(switch, way, service))
        if text != self._denied:
            self._node.run(["tee", "/etc/hosts.deny"], text=text)
            self._denied = text

    def port_of(self, vlan: str, mac: bytes) -> str | None:
        return self._switching.learned.get((vlan, mac))

    def sessions_up(self) -> int:
        summary = json.loads(self._node.run(["vtysh", "-c", "show ip bgp summary json"]))
        peers = summary.get("ipv4Unicast", {}).get("peers", {})
        return sum(peer["state"] == "Established" for peer in peers.values())
