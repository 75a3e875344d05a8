"""The interface that the netns and containerlab runtimes both implement."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Protocol

from twin.backends.live.linux.node import Node
from twin.backends.live.linux.wiring import Wiring
from twin.backends.live.switch.software import SwitchSoftware


class Runtime(Protocol):
    """Creates a lab's nodes, and connects them."""

    @property
    def description(self) -> str:
        """The name of the switch software, as results show it."""

    @property
    def nodes(self) -> Mapping[str, Node]: ...

    @property
    def host_roots(self) -> Mapping[str, Path]:
        """The root folder of each host whose /sys the lab may fill."""

    @property
    def namespace(self) -> Callable[[], Path]:
        """A function that creates an empty network namespace."""

    def connect(self, wiring: Wiring) -> Mapping[str, SwitchSoftware]:
        """Create the links and configure the hosts' addresses. Returns each switch's software."""
