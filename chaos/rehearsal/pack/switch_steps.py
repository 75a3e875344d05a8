"""One switch's part of a change pack: its files, and what to type forward and back."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files

from chaos.rehearsal import drain, on_switch
from chaos.rehearsal.plan import Rollout
from twin.errors import InputError
from twin.fabric.switch import Switch
from twin.sonic import secrets
from twin.sonic.change import Change, ignoring
from twin.sonic.config_db import dump
from twin.sonic.differences import OWN_FIELDS
from twin.sonic.ownership import PLACEHOLDER, original, placeholders_written, with_own_stamp
from twin.sonic.switch import config_of, frr_texts

_STEP = "sudo python3 step.py"
_CHECKPOINT = "before-twin-change"
_RESTART = "sudo systemctl restart bgp"


def _patching(step: Change, file: str) -> list[str]:
    if step.replaces:
        return [f"{_STEP} patch {file}", *step.lines("next.json")]
    return step.lines(file)


@dataclass(frozen=True)
class SwitchSteps:
    rollout: Rollout
    name: str
    drained: bool

    @property
    def _ends(self) -> tuple[Switch, Switch]:
        return self.rollout.current.switches[self.name], self.rollout.target.switches[self.name]

    def check_secrets(self) -> None:
        """Refuse a change that would give the switch a placeholder in place of a secret."""
        places = placeholders_written(*(config_of(switch).tables for switch in self._ends))
        old, new = map(frr_texts, self._ends)
        for name, text in new.items():
            added = (
                line for *_, lines in on_switch.edits(old.get(name, ""), text) for line in lines
            )
            places += [name] * any(map(PLACEHOLDER.search, added))
        if places:
            raise InputError(
                f"{config_of(self._ends[1]).source}: {places[0]}",
                "the pack would write `removed`, which `twin import` left in place of a secret",
                "Put the real value in the target, or leave that change out and make it by hand.",
            )

    def files(self) -> Iterator[tuple[str, str]]:
        current, sides = self._ends[0], dict(zip(("before", "after"), self._ends, strict=True))
        tables = {side: with_own_stamp(config_of(s).tables, current) for side, s in sides.items()}
        states = {
            **tables,
            "frr": {side: frr_texts(switch) for side, switch in sides.items()},
            "drained": [key for s in self._ends if self.drained for key in drain.rows(s)],
            "own_fields": sorted(OWN_FIELDS),
            "secret_table": secrets.SECRET_TABLE.pattern,
            "secret_field": secrets.SECRET_FIELD.pattern,
            "secret_in_url": secrets.IN_URL.pattern,
        }
        yield "states.json", json.dumps(states, indent=1) + "\n"
        yield "step.py", files("chaos.rehearsal").joinpath("on_switch.py").read_text()
        for way, whole in (("forward", tables["after"]), ("reverse", original(current))):
            step = self.rollout.change(self.name, back=way == "reverse")
            if step.refusal:
                yield f"{way}.config_db.json", dump(whole)
            elif step.patch:
                yield f"{way}.patch.json", json.dumps(step.patch, indent=2) + "\n"

    def _around(self, step: Change, lines: list[str], frr: str) -> list[str]:
        """FRR reads its files when it starts, so they go first."""
        if not self.rollout.changes_frr(self.name):
            return lines
        return [f"{_STEP} {frr}", *lines, *[_RESTART] * (not step.refusal)]

    def forward(self) -> list[tuple[str, list[str]]]:
        """Each stage's title and commands."""
        step = self.rollout.change(self.name)
        if step.refusal:
            lines = [f"{_STEP} merge", *step.lines("next.json")]
        else:
            lines = _patching(step, "forward.patch.json")
        keep = [f"{_STEP} save"]
        keep += [f"sudo config checkpoint {_CHECKPOINT}"] * self._returns_by_checkpoint
        check = f"{_STEP} check before"
        first = [("Check and drain", [check, *drain.commands(self._ends[0])])] * self.drained
        change = ("Check, save and change", keep + self._around(step, lines, "edit-frr"))
        return [*first, change, self._last(self._ends[1], "after")]

    @property
    def _returns_by_checkpoint(self) -> bool:
        step = self.rollout.change(self.name, back=True)
        return step.method == "patch" and bool(step.patch)

    def reverse(self) -> list[tuple[str, list[str]]]:
        step = self.rollout.change(self.name, back=True)
        if step.refusal:
            lines = step.lines("saved/config_db.json")
        elif self._returns_by_checkpoint:
            lines = [f"sudo config rollback {ignoring(step.ignored)}{_CHECKPOINT}"]
        else:
            lines = _patching(step, "reverse.patch.json")
        return [
            ("Check for other changes, which a rollback may undo", [f"{_STEP} check either"]),
            *[("Drain, unless it still is", drain.commands(self._ends[1]))] * self.drained,
            ("Roll back", self._around(step, lines, "restore-frr")),
            self._last(self._ends[0], "before"),
        ]

    def _last(self, switch: Switch, side: str) -> tuple[str, list[str]]:
        undo = drain.commands(switch, undo=True) if self.drained else []
        title = "When its ports are up, end the drain and check" if undo else "Check"
        return title, [*undo, f"{_STEP} check {side}"]
