"""Where a rehearsal runs: it moves a lab from one half-finished fabric to the next."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import twin
from twin.fabric.model import Fabric
from twin.run.action import Action
from twin.run.backend import UNTIL_PS, Backend, Closing
from twin.run.recording import Recording
from twin.run.shell import Shell
from twin.run.transfer import Transfer
from twin.sonic.change import Change, applied, change, updater_of
from twin.sonic.config import Tables, filled
from twin.sonic.config_db import dump, patched
from twin.sonic.diff import diff
from twin.sonic.switch import config_of, frr_texts

_FILE = "/tmp/twin-rehearsal.json"


class Stage(Closing):
    """The `sim` stage. It is a Backend, whose fabric is wherever it was last moved to."""

    name = "sim"

    def __init__(self, fabric: Fabric, *, timelines: bool, mode: str = "auto") -> None:
        self.timelines, self.mode = timelines, mode
        self._wanted = fabric
        self._first = fabric.switches
        self._backend: Backend = twin.open(fabric, self.name, timelines=timelines, mode=mode)

    @property
    def fabric(self) -> Fabric:
        return self._backend.fabric

    def move_to(self, fabric: Fabric, *, back: bool = False) -> list[str]:
        """Make the changes that the pack holds. Return the switches whose result differs."""
        before, self._wanted, wrong = self._wanted, fabric, []
        for name, switch in fabric.switches.items():
            old, new = config_of(before.switches[name]).tables, config_of(switch).tables
            if old is not new and diff(old, new):
                step = change(old, new, updater_of(self._first[name]), back=back)
                wrong += [name] * bool(diff(self._make(name, before, step), new))
        self._settle(before, fabric)
        return wrong

    def _make(self, name: str, before: Fabric, step: Change) -> Tables:
        return applied(config_of(before.switches[name]), step)

    def _settle(self, before: Fabric, fabric: Fabric) -> None:
        self._backend = twin.open(fabric, timelines=self.timelines, mode=self.mode)

    def play(
        self,
        transfers: Sequence[Transfer],
        actions: Sequence[Action] = (),
        seed: int = 0,
        until: int = UNTIL_PS,
        *,
        stop_at_loss: bool = False,
    ) -> Recording:
        return self._backend.play(transfers, actions, seed, until, stop_at_loss=stop_at_loss)

    def ssh(self, node: str) -> Any:
        return self._backend.ssh(node)

    def close(self) -> None:
        self._backend.close()


class LiveStage(Stage):
    """A live lab, changed through netmiko, and left as it was found."""

    def __init__(self, current: Fabric, backend: str, *, timelines: bool) -> None:
        self.name = backend
        super().__init__(current, timelines=timelines)
        self._booted = self._typed = current
        self._shells: dict[str, Shell] = {}
        self._logins = ExitStack()

    def _judged(self, fabric: Fabric) -> Fabric:
        return replace(
            fabric,
            intent=self._wanted.intent,
            waivers=self._wanted.waivers,
            accepted=self._wanted.accepted,
        )

    @property
    def fabric(self) -> Fabric:
        return self._judged(self._backend.fabric)

    def _make(self, name: str, before: Fabric, step: Change) -> Tables:
        # The session stays open, as an operator's would, so that a lock-out can be rolled back.
        if name not in self._shells:
            connection = self._backend.ssh(name)
            self._logins.callback(connection.paramiko_cleanup)
            self._shells[name] = Shell(name, connection)
        text = dump(step.after) if step.refusal else json.dumps(step.patch)
        if step.replaces:
            running = config_of(self._backend.fabric.switches[name])
            text = dump(filled(patched(running, step.patch, name)))
        self._shells[name].upload(text, _FILE)
        for line in step.lines(_FILE):
            self._shells[name].run(line)
        self._typed = self._typed.with_switch(self._typed.switches[name].with_tables(step.after))
        return config_of(self._backend.fabric.switches[name]).tables

    def _settle(self, before: Fabric, fabric: Fabric) -> None:
        files = [list(map(frr_texts, f.switches.values())) for f in (fabric, self._booted)]
        if fabric.hosts != self._booted.hosts or files[0] != files[1]:
            # A lab's hosts and FRR's own files are set when it starts.
            self.close()
            self._backend = twin.open(fabric, self.name, timelines=self.timelines, mode=self.mode)
            self._booted = self._typed = fabric

    def play(
        self,
        transfers: Sequence[Transfer],
        actions: Sequence[Action] = (),
        seed: int = 0,
        until: int = UNTIL_PS,
        *,
        stop_at_loss: bool = False,
    ) -> Recording:
        recording = super().play(transfers, actions, seed, until, stop_at_loss=stop_at_loss)
        judged = {id(fabric): self._judged(fabric) for fabric in recording.fabrics}
        states = tuple(
            replace(state, fabric=judged[id(state.fabric)]) for state in recording.states
        )
        return replace(recording, states=states)

    def close(self) -> None:
        try:
            for name in self._shells:
                now, booted = (
                    config_of(f.switches[name]).tables for f in (self._typed, self._booted)
                )
                if diff(now, booted):
                    self._make(
                        name,
                        self._typed,
                        change(now, booted, updater_of(self._first[name]), back=True),
                    )
        finally:
            self._shells = {}
            self._logins.close()
            super().close()
