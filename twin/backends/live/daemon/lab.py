"""The parts of a running lab, and the order in which they start."""

from __future__ import annotations

import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext

from twin.backends.dataplane.network import Network
from twin.backends.live import registry
from twin.backends.live.daemon.capture import Captures
from twin.backends.live.daemon.control import ControlPlane
from twin.backends.live.daemon.management import Management
from twin.backends.live.daemon.manual_traffic import ManualTraffic
from twin.backends.live.daemon.telemetry import Telemetry
from twin.backends.live.hosts.adapter import start_agents
from twin.backends.live.hosts.nic.files import Nics
from twin.backends.live.hosts.soft_roce.guests import Guests
from twin.backends.live.hosts.soft_roce.traffic import VerbsHosts
from twin.backends.live.hosts.traffic import AgentHosts
from twin.backends.live.linux.credentials import Credentials
from twin.backends.live.linux.oobm import Oobm
from twin.backends.live.linux.wiring import Wiring
from twin.backends.live.protocol import NodeStatus, Status
from twin.backends.live.runtime.base import Runtime
from twin.backends.live.runtime.spec import LabSpec
from twin.errors import LabError, TwinError, unknown
from twin.fabric.access import accesses
from twin.fabric.model import Fabric

_READY_S = 60


class LiveLab:
    def __init__(
        self, spec: LabSpec, runtime: Runtime, keys: Credentials, progress: Callable[[str], None]
    ) -> None:
        """Returns once the ports, BGP and SSH are up, as far as the configs allow."""
        self.spec, self.backend, self.runtime = spec, spec.backend, runtime
        fabric, folder = spec.fabric, spec.folder
        self.broken = ""
        self.telemetry = Telemetry(fabric)
        progress("Cabling the nodes")
        self.wiring = Wiring(fabric)
        oobm = Oobm(fabric, runtime.nodes, runtime.namespace)
        roots = {name: at for name, at in runtime.host_roots.items() if name not in spec.guests}
        self.control = ControlPlane(fabric, runtime, self.wiring, oobm, Nics(fabric, roots))
        self.captures = Captures(fabric, self.wiring.macs)
        self.wiring.tap = self.captures.record
        self.management = Management(runtime, oobm.jump, folder, keys.community)
        threading.Thread(target=self.wiring.forward_forever, daemon=True).start()
        self.adapters = start_agents(fabric, runtime.nodes, self.wiring)
        self.guests = Guests(spec.guest_image, spec.guests) if spec.guest_image else None
        progress("Loading CONFIG_DB")
        self.control.boot()
        self.started = self.control.fabric
        """The fabric after boot, including whatever the switches added to CONFIG_DB."""
        threading.Thread(target=self.control.watch_forever, daemon=True).start()
        for note in self.control.refusals():
            progress(f"Note: {note}")
        progress("Waiting for BGP and SSH")
        # These are slow to import, so import them while BGP comes up.
        import netmiko  # noqa: F401
        import scapy.layers.snmp  # noqa: F401

        if unexpected := self.control.converge().unexpected:
            progress(
                f"Note: FRR's routes on {', '.join(unexpected)} differ from those that the sim "
                "backend computes"
            )
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(self._await_ssh, fabric.switches))
        for adapter in self.adapters.values():
            adapter.reset()
        self._manual_traffic = None
        if self.guests:
            accelerator = (
                "KVM" if self.guests.guest_image.accelerator == "kvm" else "software emulation"
            )
            progress(f"Booting {len(spec.guests)} soft-RoCE guests, with {accelerator}")
            self.guests.start(fabric, runtime.namespace, self.wiring, keys, folder / registry.NODES)
            self.guests.await_ready()
            self._manual_traffic = ManualTraffic(
                self.control, self.captures, self.telemetry, self.guests
            )
            threading.Thread(target=self._manual_traffic.forward_forever, daemon=True).start()

    def hosts(self, network: Network, fabric: Fabric) -> AgentHosts:
        """The hosts that send and receive one run's traffic."""
        if self.guests:
            return VerbsHosts(network, fabric, self.adapters, self.wiring.macs, self.guests)
        return AgentHosts(network, fabric, self.adapters, self.wiring.macs)

    def manual_traffic_suspended(self) -> AbstractContextManager[None]:
        """Keep traffic that users start on the guests out of the fabric during a run."""
        return self._manual_traffic.suspended() if self._manual_traffic else nullcontext()

    def _await_ssh(self, name: str) -> None:
        fabric, deadline = self.control.fabric, time.monotonic() + _READY_S
        switch = fabric.switches[name]
        permitted = [
            access
            for access in accesses(fabric, switch)
            if not switch.management.firewall.refusal(access)
        ]
        # With in-band management the configs may give no route. The tests report that, so do not
        # wait.
        must_answer = any(access.nic is None for access in permitted)
        while self.management.probe(switch, permitted) is None and must_answer:
            self.control.check_alive()
            if time.monotonic() > deadline:
                raise LabError(
                    f"{name}: SSH and SNMP did not come up within {_READY_S} s. Run "
                    "`twin check PATH` to check its management settings."
                )
            time.sleep(0.2)

    def connect_ssh(self, name: str) -> socket.socket:
        fabric = self.control.fabric
        if self.guests and name in self.guests.hosts:
            return self.guests.hosts[name].connect_ssh()
        if name in fabric.hosts:
            return self.management.connect_host_ssh(name)
        if name not in fabric.switches:
            raise unknown("", "node", name, self.runtime.nodes)
        return self.management.connect_ssh(name, accesses(fabric, fabric.switches[name]))

    def status(self) -> Status:
        control, problem = self.control, self.broken
        try:
            control.current()
            if self.guests:
                self.guests.check_alive()
        except TwinError as error:
            problem = problem or str(error)
        fabric, nodes = control.fabric, []
        for name, switch in fabric.switches.items():
            ends = [end for end in fabric.link_at if end.node == name]
            alive = not self.runtime.nodes[name].failure()
            status = NodeStatus(
                name,
                switch.role,
                " ".join(dict.fromkeys(str(access.target) for access in accesses(fabric, switch))),
                (sum(map(control.has_carrier, ends)), len(ends)),
                (
                    control.software[name].sessions_up() if alive else 0,
                    sum(len(bgp.neighbors) for bgp in switch.routing.bgp.values()),
                ),
                edited=switch is not self.started.switches[name],
            )
            nodes.append(status)
        for name, host in fabric.hosts.items():
            links_up = sum(fabric.attachment(nic) in self.wiring.up_ends for nic in host.nics)
            addresses = " ".join(str(nic.address.ip) for nic in host.nics)
            role = "jump" if host.jump else "soft-roce" if name in self.spec.guests else "host"
            links, edited = (links_up, len(host.nics)), host != self.started.hosts[name]
            nodes.append(NodeStatus(name, role, addresses, links, edited=edited))
        return Status(
            self.backend, self.runtime.description, str(fabric.path or ""), nodes, problem
        )
