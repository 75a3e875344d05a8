"""The interface that the simulator and the live labs implement."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, Self

from twin.errors import InputError, unknown
from twin.fabric.model import Fabric
from twin.run.action import Action
from twin.run.transfer import Transfer
from twin.units import SECOND

if TYPE_CHECKING:
    from twin.run.recording import Recording

UNTIL_PS = 60 * SECOND
_MODES = ("exact", "fast", "auto")


def check_mode(mode: str, backend: str = "sim") -> None:
    if mode not in _MODES:
        raise unknown("", "mode", mode, _MODES)
    if mode == "fast" and backend != "sim":
        problem = f"a lab on {backend} plays every packet, so it has no fast mode"
        raise InputError("mode", problem, "Leave the mode out, or use the sim backend.")


class Closing(Protocol):
    """Makes a `with` block call `close` when it ends."""

    def close(self) -> None:
        """Bring down any lab that this backend brought up. It is safe to call this twice."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class Backend(Closing, Protocol):
    """A simulator or a live lab that runs one fabric.

    `twin.open` returns one. Use it in a `with` statement, or call `close` when you are done.
    """

    @property
    def name(self) -> str:
        """`sim`, `netns` or `containerlab`."""

    @property
    def fabric(self) -> Fabric:
        """The fabric as it is now. On a live lab, this includes changes typed on the switches."""

    @property
    def timelines(self) -> bool:
        """Whether its recordings include `samples`, from which reports draw their charts."""

    def play(
        self,
        transfers: Sequence[Transfer],
        actions: Sequence[Action] = (),
        seed: int = 0,
        until: int = UNTIL_PS,
        *,
        stop_at_loss: bool = False,
    ) -> Recording:
        """Run transfers and actions, starting with empty queues, and return what was observed.

        The run ends when the transfers have ended and the actions are undone, or at `until`
        picoseconds. With `stop_at_loss`, it also ends soon after RoCE is dropped, unless a fault
        explains the drop. Tests usually call `chaos.Lab.run`, which takes traffic and faults.
        """

    def ssh(self, node: str) -> Any:
        """Open a netmiko connection to a node. In `sim` this raises `LabError`."""
