"""`twin run`."""

from __future__ import annotations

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
    from twin.lab.pauses import pause_origins

    drops: dict[tuple[object, ...], dict[str, Any]] = {}
    for d in recording.drops:
        place = {
            name: getattr(d, name)
            for name in ("device", "port", "priority", "reason", "kind", "fault")
        }
        first = {**place, "packets": 0, "first_ns": _ns(d.first_ps), "sample": d.sample}
        entry = drops.setdefault(tuple(place.values()), first)
        entry |= {"packets": entry["packets"] + d.packets, "last_ns": _ns(d.last_ps)}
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
        "drops": sorted(drops.values(), key=lambda drop: -drop["packets"]),
        "pauses": [
            {"port": str(p.end), "frames": p.frames, "chain": list(map(str, p.chain)), "why": p.why}
            for p in pause_origins(recording)
        ],
        "pause_frames": recording.pause_frames,
        "ecn_marks": recording.ecn_marks,
        "data_packet_hops": recording.data_packet_hops,
        "longest_stall_ns": _ns(recording.longest_stall_ps),
        "ledger": vars(recording.ledger),
        "digest": recording.digest,
    }


def _say_why(observed: dict[str, Any]) -> None:
    from twin.fabric.units import show_time

    for title, rows in (("Drops", observed["drops"]), ("Pauses", observed["pauses"])):
        if rows:
            say(f"\n{title}" + f" (the largest 8 of {len(rows)}; --json has all)" * (len(rows) > 8))
        for row in rows[:8]:
            if title == "Pauses":
                say(f"  {row['frames']:,} from {' < '.join(row['chain'])}: {row['why']}")
                continue
            times = " to ".join(show_time(1000 * row[name]) for name in ("first_ns", "last_ns"))
            charge = f", charged to {row['fault']}" * bool(row["fault"])
            say(
                f"  {row['packets']:,} at {row['device']}:{row['port']}: "
                f"{row['reason']}, {times}{charge}"
            )
            say(f"      first: {row['kind']} from {row['sample']}")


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
    observed = _observed(played.recording)
    if not as_json:
        for result in lab.journal.results:
            say_verdict(result.verdict, f"{result.check}: {result.summary}")
        _say_why(observed)
        say(f"\nEvidence: {show_evidence(lab.journal.evidence)}.")
    report = {"fabric": fabric.name, "backend": backend, "seed": seed, **lab.journal.report()}
    finish(report | observed, as_json=as_json)
