"""A host's addresses and routes, for ARP, ping and SSH."""

from __future__ import annotations

import socket
from pathlib import Path

from twin.backends.live import kernel
from twin.fabric.host import Host
from twin.fabric.model import Fabric

_FIRST_TABLE = 1000
# Room for the smallest RoCE frame. The engine enforces the NIC's real MTU.
_LEAST_MTU = 576


def give_addresses(fabric: Fabric, host: Host, netns: Path) -> None:
    """Each NIC has a default route through its switch, used by packets from its own address."""
    with kernel.netlink(netns) as ip:
        kernel.set_sysctls({"ipv4/conf/all/arp_ignore": 1, "ipv4/conf/all/arp_announce": 2})
        for table, nic in enumerate(host.nics, _FIRST_TABLE):
            index, own, end = socket.if_nametoindex(nic.port), nic.address, fabric.attachment(nic)
            mtu = min(max(nic.settings.mtu, _LEAST_MTU), kernel.LARGEST_MTU)
            ip.link("set", index=index, state="up", mtu=mtu)
            ip.addr("add", index=index, address=str(own.ip), prefixlen=own.network.prefixlen)
            ip.rule("add", src=str(own.ip), src_len=32, table=table, priority=table)
            ip.route("add", dst=str(own.network), oif=index, table=table, scope="link")
            routed = fabric.switches[end.node].interfaces.routed_on(end.port)
            gateways = [a.ip for i in routed for a in i.addresses if a.ip in own.network]
            for gateway in [str(address) for address in gateways if address != own.ip][:1]:
                ip.route("add", dst="0.0.0.0/0", gateway=gateway, oif=index, table=table)
                ip.route("add", dst="0.0.0.0/0", gateway=gateway, oif=index, priority=table)
