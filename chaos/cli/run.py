"""`twin run`."""

from __future__ import annotations

from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from chaos.cli.outcome import BackendOption, JsonOption, PathArgument, finish, say_verdict
from twin.cli.output import say

if TYPE_CHECKING:
    from twin.lab.recording import Recording


def _ns(ps: int | None) -> int | None:
    return None if ps is None else round(ps / 1000)


def _observed(recording: Recording) -> dict[str, Any]:
    drops: Counter[tuple[str, str, int, str, str, str]] = Counter()
    for d in recording.drops:
        drops[d.device, d.port, d.priority, d.reason, d.kind, d.fault] += d.packets
    names = ("device", "port", "priority", "reason", "kind", "fault")
    return {
        "flows": [
            {
                "src": flow.src,
                "dst": flow.dst,
                "bytes": flow.bytes,
                "roce": flow.roce,
                "status": flow.status,
                "start_ns": _ns(flow.start_ps),
                "completion_ns": _ns(flow.completion_ps),
                "resent_packets": flow.resent_packets,
                "longest_stall_ns": _ns(flow.longest_stall_ps),
            }
            for flow in recording.flows
        ],
        "drops": [{**dict(zip(names, key, strict=True)), "packets": n} for key, n in drops.items()],
        "pause_frames": recording.pause_frames,
        "ecn_marks": recording.ecn_marks,
        "data_packet_hops": recording.data_packet_hops,
        "longest_stall_ns": _ns(recording.longest_stall_ps),
        "ledger": vars(recording.ledger),
        "digest": recording.digest,
    }


def run(
    path: PathArgument,
    scenario: Annotated[Path, typer.Argument(metavar="SCENARIO", help="A scenario file.")],
    backend: BackendOption = "sim",
    seed: Annotated[int | None, typer.Option(help="Overrides the scenario's seed.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Play one scenario, and judge it by its checks."""
    import twin
    from chaos.journal import show_evidence
    from chaos.lab import Lab
    from chaos.scenario import read_scenario

    fabric = twin.load(path)
    plan = read_scenario(scenario, fabric)
    seed = plan.seed if seed is None else seed
    with closing(twin.open(fabric, backend)) as opened:
        lab = Lab(opened, seed=seed)
        try:
            played = lab.run(plan.items, until=plan.until)
            lab.journal.results += played.judge(*plan.checks)
        except twin.InputError as error:
            raise error.within(str(scenario)) from None
    if not as_json:
        for result in lab.journal.results:
            say_verdict(result.verdict, f"{result.check}: {result.summary}")
        say(f"\nEvidence: {show_evidence(lab.journal.evidence)}.")
    report = {"fabric": fabric.name, "backend": backend, "seed": seed, **lab.journal.report()}
    finish(report | _observed(played.recording), as_json=as_json)
