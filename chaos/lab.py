"""The Lab that tests are given, and the Run that it returns."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import twin
from chaos.analysis.causes import only_slows
from chaos.analysis.measure import measured
from chaos.checks.audited import audited
from chaos.checks.base import Check, unproven_because
from chaos.checks.other_hardware import other_hardware
from chaos.expansion import Item as Item
from chaos.expansion import expand as expand
from chaos.journal import Journal, show_evidence
from chaos.traffic.base import Time
from chaos.verdict import Failed, Result, Results, Unproven, Verdict, as_warning, worst
from twin.audit.assumptions import assumptions
from twin.errors import InputError
from twin.fabric.access import oob_unreachable_reason
from twin.fabric.model import Fabric
from twin.run.backend import Backend
from twin.run.forecast import announce
from twin.run.progress import Progress, Service
from twin.run.recording import Recording
from twin.units import time_ps

if TYPE_CHECKING:
    from netmiko import BaseConnection


def _replayed(run: Recording, mode: str, fabric: Fabric) -> Recording:
    """The same scenario on another fabric, in `sim`."""
    played = twin.open(fabric, mode=mode).play(run.transfers, run.actions, run.seed, run.until_ps)
    return measured(run.transfers, played)


class Run:
    """One scenario that has been played. `recording` holds everything observed."""

    def __init__(
        self, lab: Lab, recording: Recording, replay: Callable[[Fabric], Recording]
    ) -> None:
        self.recording = recording
        self._lab = lab
        self._replay = replay
        self._replays: dict[str, Recording] = {}

    @classmethod
    def of(cls, recording: Recording) -> Run:
        """Return a Run that judges a recording again, such as one from `Recording.load`."""
        lab = Lab(twin.open(recording.fabric), seed=recording.seed)
        lab.journal.add(recording)
        mode = "fast" if recording.skipped_packets else "exact"
        return cls(lab, recording, partial(_replayed, recording, mode))

    def __repr__(self) -> str:
        return f"<Run on {self.recording.backend}, seed {self.recording.seed}>"

    @property
    def jobs(self) -> tuple[Progress, ...]:
        """The step times and bandwidth of each training job and collective, in the order given."""
        return self.recording.jobs

    @property
    def services(self) -> tuple[Service, ...]:
        """The requests answered and the token latencies of each Inference."""
        return self.recording.services

    def _judge(self, check: Check) -> Result:
        if not isinstance(check, Check):
            fix = "Give instances from chaos.checks, such as checks.Lossless()."
            raise InputError("expect", f"{check!r} is not a check", fix)
        result = check(self.recording)
        opposite = {Verdict.PASS: Verdict.FAIL, Verdict.FAIL: Verdict.PASS}.get(result.counts_as)
        if not opposite or not check.data_plane:
            return result
        differing: dict[str, Result] = {}
        for text, fabric in other_hardware(self.recording, failed=not result):
            if text not in self._replays:
                self._replays[text] = self._replay(fabric)
            if (other := check(self._replays[text])).counts_as is opposite:
                differing[text] = other
                # Go on only while a worse failure could still turn up.
                if not only_slows(other):
                    break
        if not differing:
            return result
        doubted = unproven_because(result, f"it would {opposite} if {list(differing)[-1]}")
        return replace(doubted, _at_worst=tuple(differing.values()) if result else (result,))

    def judge(self, *checks: Check) -> list[Result]:
        """Return each check's result, in a list that is true only if they all pass.

        A check that lacks evidence, or has nothing to judge, is unproven. So is a verdict that
        changes when an assumed value, such as the cell size, does.
        """
        results = Results(map(self._judge, checks))
        # A waived failure is true, so a test that only asserts it must still report it.
        self._lab.journal.record(result for result in results if result.warning)
        return results

    def expect(self, *checks: Check) -> list[Result]:
        """Judge the run, and raise `Failed` or `Unproven` unless all the checks pass."""
        __tracebackhide__ = True
        if not checks:
            raise InputError("expect", "no check was given", "Name one, such as checks.Lossless().")
        return self._lab.require(self.judge(*checks))


class Lab:
    """A fabric on a backend. Every run starts clean: empty queues, and no earlier fault."""

    def __init__(self, backend: Backend, *, seed: int = 0) -> None:
        self._backend = backend
        self._base_seed = self.seed = seed
        self.journal = Journal()

    def __repr__(self) -> str:
        return f"<Lab {self.fabric.name} on {self.backend}>"

    @property
    def backend(self) -> str:
        """The name of the backend: `sim`, `netns` or `containerlab`."""
        return self._backend.name

    @property
    def mode(self) -> str:
        """Whether runs skip calm stretches: `exact`, `fast` or `auto`. See `twin.open`."""
        return getattr(self._backend, "mode", "exact")

    @property
    def fabric(self) -> Fabric:
        """The fabric under test."""
        return self._backend.fabric

    @property
    def hosts(self) -> list[str]:
        """The RoCE hosts. One with several NICs appears once for each, as `host:port`."""
        return list(self.fabric.nics)

    @property
    def switches(self) -> list[str]:
        """The names of all the switches."""
        return list(self.fabric.switches)

    @property
    def leaves(self) -> list[str]:
        """The names of the switches whose role is leaf."""
        return [name for name, switch in self.fabric.switches.items() if switch.role == "leaf"]

    @property
    def spines(self) -> list[str]:
        """The names of the switches whose role is spine."""
        return [name for name, switch in self.fabric.switches.items() if switch.role == "spine"]

    @property
    def oobm_switches(self) -> list[str]:
        """The switches whose eth0 can be reached over the out-of-band management network."""
        fabric = self.fabric
        return [
            name for name, own in fabric.switches.items() if not oob_unreachable_reason(fabric, own)
        ]

    def begin(self, test: str) -> None:
        """Start a test: forget earlier results, and derive `seed` from the test's name."""
        self.seed = zlib.crc32(f"{self._base_seed}:{test}".encode())
        self.journal = Journal()

    def model(self, fabric: Fabric) -> Lab:
        """A lab that simulates another fabric. Its runs and results go into this test's report."""
        backend = twin.open(fabric, timelines=self._backend.timelines, mode=self.mode)
        other = Lab(backend, seed=self._base_seed)
        other.seed, other.journal = self.seed, self.journal
        return other

    def ssh(self, node: str) -> BaseConnection:
        """A netmiko connection to a node of a live lab. What is typed there outlasts the test."""
        connection: BaseConnection = self._backend.ssh(node)
        return connection

    def run(
        self,
        *items: Item | Iterable[Item],
        until: Time = "60s",
        seed: int | None = None,
        stop_at_loss: bool = False,
    ) -> Run:
        """Play traffic and faults until the transfers end and the faults are undone, or `until`.

        `stop_at_loss` ends the run soon after a drop that fails `Lossless`, which saves playing
        the resends. Checks that need the whole run are then unproven.
        """
        seed, limit = self.seed if seed is None else seed, time_ps(until, "until")
        fabric = self.fabric
        transfers, actions = expand(
            fabric, items, seed, in_steps=getattr(self._backend, "in_steps", False)
        )
        announce(fabric, transfers, limit, live=self.backend != "sim", mode=self.mode)
        # A backend that a user wrote need not know this option.
        options = {"stop_at_loss": True} if stop_at_loss else {}
        played = self._backend.play(transfers, actions, seed, limit, **options)
        recording = measured(transfers, played)
        recording = replace(recording, transfers=tuple(transfers), until_ps=limit)
        self.journal.add(recording)
        return Run(self, recording, partial(_replayed, recording, self.mode))

    def audit(self) -> list[Result]:
        """The results of the static audit, as `twin check` gives them. No traffic is sent."""
        self.journal.assumptions |= dict.fromkeys(assumptions(self.fabric))
        return Results(audited(self.fabric))

    def warn(self, result: Result, reason: str = "") -> Result:
        """Report a result that did not pass as a warning, which does not fail the test.

        The Result that is returned keeps the check's verdict, and `require` accepts it. `reason`
        is a sentence that tells the reader of the report why a warning is enough.
        """
        if not isinstance(result, Result):
            fix = "Give one of the results that run.judge() returns."
            raise InputError("warn", f"a {type(result).__name__} is not a Result", fix)
        if result.counts_as in (Verdict.FAIL, Verdict.UNPROVEN):
            result = as_warning(result, reason or "The test does not require this check to pass.")
        self.journal.record([result])
        return result

    def require(self, results: Sequence[Result]) -> list[Result]:
        """Raise `Failed` or `Unproven` unless these results, of any number of runs, pass."""
        __tracebackhide__ = True
        self.journal.record(results)
        error = {Verdict.FAIL: Failed, Verdict.UNPROVEN: Unproven}.get(
            worst(r.counts_as for r in results)
        )
        if error:
            context = f"{self.fabric.name} on {self.backend}, --twin-seed {self._base_seed}"
            raise error(results, f"{context}: {show_evidence(self.journal.evidence)}".rstrip(": "))
        return list(results)
