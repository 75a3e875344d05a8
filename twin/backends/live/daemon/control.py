"""The running state of the fabric: each switch's CONFIG_DB and routes, and each link's carrier."""

from __future__ import annotations

import threading
import time
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from twin.backends.live.hosts.nic.files import Nics
from twin.backends.live.linux.oobm import Oobm
from twin.backends.live.linux.wiring import Wiring
from twin.backends.live.registry import RESTART
from twin.backends.live.runtime.base import Runtime
from twin.backends.live.switch.access import SwitchAccess
from twin.backends.live.switch.fib import FibBuilder, forwarding
from twin.backends.live.switch.software import SwitchSoftware
from twin.errors import InputError, LabError, TwinError
from twin.fabric.model import Endpoint, Fabric, Link
from twin.fabric.switch import Switch
from twin.routing.fib import Fib, Prefix
from twin.routing.routes import routes
from twin.sonic.config import Tables, copy_tables
from twin.sonic.diff import diff
from twin.sonic.routing.shut import Shut
from twin.sonic.switch import config_of

# Routes that match the configs have converged. Other routes must first stay unchanged for longer
# than the usual BGP hold time, or for a shorter time if they already differed at the last
# convergence.
_STABLE_S, _STABLE_AGAIN_S, _LONGEST_S = 15.0, 4.0, 120.0
_LISTED = 5


@dataclass(frozen=True)
class Converged:
    """The switches' routes once they stopped changing, and how long that took in wall time."""

    tables: dict[str, Fib]
    seconds: float
    differing: frozenset[tuple[str, Prefix]]
    """The routes, as (switch, prefix), that differ from those computed from the configs."""

    @property
    def unexpected(self) -> list[str]:
        return sorted({name for name, _ in self.differing})


def _while_reloading(switch: Switch) -> Switch:
    """A switch in the middle of `config reload`."""
    tables = copy_tables(config_of(switch).tables)
    for row in tables.get("PORT", {}).values():
        row["admin_status"] = "down"
    tables.pop("BGP_NEIGHBOR", None)
    # Drop the FRR files that SONiC ignores. With no BGP_NEIGHBOR row, they would be read instead.
    files = config_of(switch).frr if switch.routing.owner == "files" else ()
    return switch.with_config(replace(config_of(switch), tables=tables, frr=files))


class ControlPlane:
    """Keeps the links, the switch software and `fabric` in step with each switch's CONFIG_DB."""

    def __init__(
        self, fabric: Fabric, runtime: Runtime, wiring: Wiring, oobm: Oobm, nics: Nics
    ) -> None:
        self.nics = nics
        self.booted = self._started = self.fabric = fabric
        self.runtime, self.wiring, self.oobm = runtime, wiring, oobm
        self.software: Mapping[str, SwitchSoftware] = runtime.connect(wiring)
        self.access = {name: SwitchAccess(name, runtime.nodes[name]) for name in fabric.switches}
        self.cut: frozenset[Link] = frozenset()
        self.unplugged: frozenset[str] = frozenset()
        self._shut: dict[str, frozenset[Shut]] = {}
        self._reloading: set[str] = set()
        self.version = 0
        self._unreadable: dict[str, TwinError] = {}
        self._applied: tuple[object, ...] = ()
        self._lock = threading.RLock()
        self._settled: object = None

    def boot(self) -> None:
        for software in self.software.values():
            software.boot(self.fabric)
        self.refresh()
        # SONiC-VS adds to its tables as it starts, and an undone change must return to those.
        self._started = self.fabric

    def watch_forever(self) -> None:
        """Poll for changes that users make on the switches. This never returns."""
        while True:
            time.sleep(0.2)
            try:
                self.refresh()
            except TwinError:
                time.sleep(1)  # The next run, or `twin status`, reports it.
            except Exception:
                traceback.print_exc()
                time.sleep(5)

    def check_alive(self) -> None:
        for name, node in self.runtime.nodes.items():
            if failure := node.failure():
                raise LabError(f"{name}: {failure}. {RESTART}")

    def _switch(self, name: str, tables: Tables, ready: bool) -> Switch:
        now, booted = self.fabric.switches[name], self.booted.switches[name]
        self._unreadable.pop(name, None)
        if not ready:
            self._unreadable[name] = LabError(f"{name} is reloading. Wait, or run `config reload`.")
            self._reloading.add(name)
            return _while_reloading(now)
        running = not now.stalled and name not in self._reloading
        self._reloading.discard(name)
        shut = self._shut.get(name, frozenset())
        for known in (now, self._started.switches[name], booted):
            config = config_of(known)
            if config.shut == shut and not diff(config.tables, tables, exact=True):
                return known
        try:
            config = replace(config_of(booted), source=f"{name}'s running CONFIG_DB", shut=shut)
            switch = booted.with_config(replace(config, tables=tables, running=running))
            for end in self.fabric.link_at:
                if end.node == name and end.port not in switch.ports:
                    problem = f"the cabled port {end.port} has no PORT row"
                    raise InputError(
                        config.source, problem, "Add the row again, or run `config reload`."
                    )
        except InputError as error:
            self._unreadable[name] = error
            return now
        return switch

    def refresh(self) -> None:
        """Read every CONFIG_DB that has changed, and apply the changes to the lab."""
        with self._lock:
            self.check_alive()
            for name, access in self.access.items():
                if found := access.config_if_written():
                    switch = self._switch(name, *found)
                    if switch is not self.fabric.switches[name]:
                        self.fabric = self.fabric.with_switch(switch)
                        self.version += 1
            wanted = self.version, self.cut, self.unplugged
            if wanted != self._applied:
                self._update()
                self._applied = wanted

    def current(self) -> Fabric:
        with self._lock:
            if (fabric := self.nics.applied_to(self.fabric)) is not self.fabric:
                self.fabric = fabric
                self.version += 1
            self.refresh()
            for error in self._unreadable.values():
                raise error.with_traceback(None)
            return self.fabric

    def config_of(self, name: str) -> Tables:
        """One switch's CONFIG_DB, even if another switch's cannot be read."""
        with self._lock:
            self.refresh()
            if name in self._unreadable:
                raise self._unreadable[name].with_traceback(None)
            return config_of(self.fabric.switches[name]).tables

    def _update(self) -> None:
        fabric, wiring = self.fabric, self.wiring
        up = [link for link in fabric.links if link not in self.cut and fabric.comes_up(link)]
        wiring.up_ends = frozenset(end for link in up for end in link.ends)
        for end in fabric.link_at:
            # A host's interface leads to its NIC, in the engine, so it never loses carrier.
            wiring.set_carrier(end, end in wiring.up_ends or end.node not in fabric.switches)
        self.oobm.update(fabric, self.unplugged)
        for software in self.software.values():
            software.update(fabric)

    def set_links_down(self, cut: frozenset[Link], unplugged: frozenset[str]) -> None:
        """Keep exactly these links and management ports down, and wait until the kernels agree."""
        with self._lock:
            links, ports = cut ^ self.cut, unplugged ^ self.unplugged
            self.cut, self.unplugged = cut, unplugged
            self.refresh()
            wanted = {
                e: e in self.wiring.up_ends for k in links for e in k.ends if e.node in self.access
            }
            wanted |= {Endpoint(name, "eth0"): self.oobm.has_carrier(name) for name in ports}
            deadline = time.monotonic() + _STABLE_S
            while wrong := [end for end, up in wanted.items() if self.has_carrier(end) != up]:
                if time.monotonic() > deadline:
                    raise LabError(
                        f"{wrong[0]} did not {'regain' if wanted[wrong[0]] else 'lose'} carrier. "
                        f"{RESTART}"
                    )
                time.sleep(0.02)

    def set_bgp_shutdown(self, shut: Mapping[str, frozenset[Shut]]) -> None:
        """Keep exactly these BGP neighbours of each switch shut down in vtysh."""
        with self._lock:
            for name, own in shut.items():
                if own != self._shut.get(name, frozenset()):
                    self._shut[name] = own
                    self.access[name].forget_config()
            self.refresh()

    def refusals(self) -> list[str]:
        """A sentence for each switch whose FRR has refused commands."""
        found = []
        for name, software in self.software.items():
            if lines := software.refused():
                more = f", and {len(lines) - _LISTED} more" * (len(lines) > _LISTED)
                found.append(f"the lab's FRR on {name} refused {', '.join(lines[:_LISTED])}{more}")
        return found

    def has_carrier(self, end: Endpoint) -> bool:
        with self._lock:
            self.access[end.node].read_kernel()
            return self.access[end.node].carrier.get(end.port, False)

    def tables(self) -> dict[str, Fib]:
        found = {}
        with self._lock:
            for name, access in self.access.items():
                access.read_kernel()
                fib = FibBuilder(self.fabric, access, self.software[name], self.wiring.up_ends)
                if fib.unresolved:
                    access.solicit(fib.unresolved)
                found[name] = fib.table
        return found

    def converge(self, waiting: Callable[[], None] = lambda: None) -> Converged:
        """Wait for routing to converge, and return the kernels' routes, expected or not."""
        began = changed = time.monotonic()
        version, seen, expected = -1, None, {}
        while True:
            waiting()
            self.refresh()
            if version != self.version:
                version, expected = self.version, forwarding(routes(self.fabric, self.cut))
            tables, now = self.tables(), time.monotonic()
            found = forwarding(tables)
            if found != seen:
                seen, changed = found, now
            stable_s = _STABLE_S if self._settled is None else _STABLE_AGAIN_S
            if found == expected or (found, expected) == self._settled or now - changed > stable_s:
                break
            if now - began > _LONGEST_S:
                raise LabError(
                    f"routes were still changing after {_LONGEST_S:.0f} s. Run "
                    "`twin ssh SWITCH show ip bgp summary` to look for a flapping BGP session."
                )
            time.sleep(0.05)
        self._settled = None if found == expected else (found, expected)
        differing = frozenset(route for route, _ in found.items() ^ expected.items())
        return Converged(tables, changed - began, differing)
