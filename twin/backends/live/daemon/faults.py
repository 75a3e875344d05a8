"""Applying a scenario's faults to the lab, checking that they took effect, and undoing them."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from twin.backends.live.daemon.control import ControlPlane
from twin.backends.live.daemon.management import Management, UnreachableError
from twin.backends.live.registry import RESTART
from twin.errors import LabError
from twin.fabric.parts.management import Access
from twin.run.timeline import State
from twin.sonic.change import ignoring, lab_updater_of, ordered_patch
from twin.sonic.config import Tables, copy_tables, filled
from twin.sonic.diff import diff
from twin.sonic.patch_validity import excuses
from twin.sonic.switch import config_of

_FILE = "/tmp/twin-change.json"


class Faults:
    """Changes only the rows that a fault touches, so that a user's own edits are kept."""

    def __init__(
        self,
        control: ControlPlane,
        management: Management,
        healthy: State,
        accesses: Mapping[str, Sequence[Access]],
    ) -> None:
        self._control, self._management, self._accesses = control, management, accesses
        self._healthy = self._state = healthy
        self._touched: dict[str, set[tuple[str, str]]] = {}
        self.by_console: set[str] = set()
        """The switches that had to be changed without SSH, because a fault had cut it off."""

    def move_to(self, state: State) -> None:
        control, before, self._state = self._control, self._state, state
        # Bring links up first and take them down last, so that SSH works for the changes if it can.
        control.set_links_down(control.cut & state.cut, control.unplugged & state.unplugged)
        for name, switch in state.fabric.switches.items():
            if switch is not before.fabric.switches[name]:
                rows = diff(
                    config_of(before.fabric.switches[name]).tables, config_of(switch).tables
                )
                self._touched.setdefault(name, set()).update((row.table, row.key) for row in rows)
        for name in self._touched:
            self._configure(name, config_of(state.fabric.switches[name]).tables)
        control.set_bgp_shutdown(
            {name: config_of(s).shut for name, s in state.fabric.switches.items()}
        )
        control.set_links_down(state.cut, state.unplugged)

    def undo(self) -> None:
        self.move_to(self._healthy)

    def _ends(self, name: str, wanted: Tables) -> tuple[Tables, Tables]:
        """The running tables, and what they must become."""
        running = filled(self._control.config_of(name))
        target: dict[str, dict[str, Any]] = {**copy_tables(running)}
        for table, key in self._touched[name]:
            target.setdefault(table, {}).pop(key, None)
            if key in wanted.get(table, {}):
                target[table][key] = wanted[table][key]
        return running, filled(target)

    def _typed(self, name: str, wanted: Tables) -> tuple[str, str] | None:
        """The command that makes the change, and the text of its file, if anything is to change."""
        running, target = self._ends(name, wanted)
        if not (patch := ordered_patch(running, target)):
            return None
        release = lab_updater_of(self._healthy.fabric.switches[name]).release
        if ignored := excuses(running, release):
            # This takes --ignore-path on every release, as apply-patch does not.
            return f"sudo config replace {ignoring(ignored)}{_FILE}", json.dumps(target)
        return f"sudo config apply-patch {_FILE}", json.dumps(patch)

    def _configure(self, name: str, wanted: Tables) -> None:
        if not (typed := self._typed(name, wanted)):
            return
        try:
            with self._management.shell(name, self._accesses[name]) as shell:
                shell.upload(typed[1], _FILE)
                shell.run(typed[0])
        except UnreachableError:
            if typed := self._typed(name, wanted):
                self.by_console.add(name)
                node = self._control.runtime.nodes[name]
                node.run(["sh", "-c", f"cat > {_FILE} && {typed[0]}"], text=typed[1], admin=True)
        if left := ordered_patch(*self._ends(name, wanted)):
            raise LabError(
                f"{name} accepted a change to {left[0]['path']}, but its CONFIG_DB does not show "
                f"it. {RESTART}"
            )
