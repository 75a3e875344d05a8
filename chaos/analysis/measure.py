"""Step times, bandwidths and latencies of jobs, worked out from their transfers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from chaos.analysis.ideal import Ideal, Played
from twin.fabric import wire
from twin.fabric.finding import Finding
from twin.fabric.islands import no_cable, on_separate_rails
from twin.fabric.model import Fabric
from twin.run.flow import FLUSHED, SUCCESS, Flow
from twin.run.job import Job, Operation, Steps
from twin.run.progress import Collective, Latency, Progress, Service
from twin.run.recording import Recording
from twin.run.transfer import Transfer, repeating
from twin.units import wire_ps

Operations = list[tuple[Operation, list[Played]]]
_TIMED = "compute and NVLink, as fixed times"
_PACED = "NCCL's channels, windows and delays, with its constants for Hopper GPUs"


class _Ran(NamedTuple):
    """One job's operations. Of a long job, only those of the steps that the recording lists."""

    operations: Operations
    steps: Steps | None


def _listed(transfers: Sequence[Transfer], recording: Recording) -> Iterator[tuple[int, int]]:
    """The position of each outcome's transfer, and for a long job its step, or else -1."""
    long = (job.first for job in repeating(transfers) if job.first == job.whole)
    start = 0
    for first, steps in zip(long, recording.steps, strict=False):
        yield from ((position, -1) for position in range(start, first.start))
        yield from ((position, step) for step, _ in steps.listed for position in first)
        start = first.stop
    yield from ((position, -1) for position in range(start, len(transfers)))


def _by_job(transfers: Sequence[Transfer], recording: Recording) -> Iterable[_Ran]:
    flows, work, long = iter(recording.flows), iter(recording.work), iter(recording.steps)
    found: dict[int, _Ran] = {}
    latest: dict[int, tuple[int, int]] = {}
    for position, step in _listed(transfers, recording):
        transfer = transfers[position]
        played = Played(position, transfer, next(work) if transfer.local else next(flows))
        if operation := transfer.operation:
            # Jobs are told apart by identity, because two jobs of one run may be equal.
            job = id(operation.job)
            if job not in found:
                found[job] = _Ran([], None if step < 0 else next(long))
            own = found[job].operations
            if latest.get(job) != (id(operation), step):
                latest[job] = id(operation), step
                own.append((replace(operation, step=step) if step > 0 else operation, []))
            own[-1][1].append(played)
    return found.values()


def _flows(played: Iterable[Played]) -> tuple[Flow, ...]:
    return tuple(p.outcome for p in played if isinstance(p.outcome, Flow))


def _ended(played: Sequence[Played]) -> int | None:
    """When the last of these transfers completed, or None unless all of them succeeded."""
    if any(p.outcome.status != SUCCESS for p in played):
        return None
    return max(p.outcome.end_ps or 0 for p in played)


def _stragglers(
    operations: Operations, end_ps: int, stands_for: Mapping[int, int]
) -> tuple[tuple[str, float], ...]:
    planned: Counter[str] = Counter()
    taken: Counter[str] = Counter()
    for operation, played in operations:
        for _, transfer, work in played if operation.kind == "compute" else ():
            if work.start_ps is not None and transfer.lasts_ps:
                lasted = (work.end_ps or end_ps) - work.start_ps
                times = stands_for.get(operation.step, 1)
                planned[transfer.src] += times * transfer.lasts_ps
                taken[transfer.src] += times * max(lasted, transfer.lasts_ps)
    slow = [(name, taken[name] / time) for name, time in planned.items() if taken[name] > time]
    return tuple(sorted(slow, key=lambda pair: -pair[1]))


def _warnings(fabric: Fabric, job: Job, flows: Iterable[Flow]) -> tuple[Finding, ...]:
    pairs = dict.fromkeys((flow.src, flow.dst) for flow in flows)
    apart = [pair for pair in pairs if on_separate_rails(fabric, *pair)]
    if not apart:
        return job.warnings
    found = no_cable(fabric, *apart[0])
    share = f"That holds for {len(apart)} of {job.name}'s {len(pairs)} pairs of NICs."
    return *job.warnings, replace(found, severity="warning", message=f"{found.message} {share}")


def _utilisation(recording: Recording, names: Sequence[str], lasted_ps: int) -> float:
    fabric, ports = recording.fabric, {port.end: port for port in recording.counters.ports}
    busy = 0
    for nic in map(fabric.nics.__getitem__, names):
        for port in filter(None, map(ports.get, fabric.ends(nic))):
            size = port.tx_bytes + port.tx_packets * wire.GAP_BYTES
            busy += wire_ps(size, fabric.nic_speed(nic))
    return min(1.0, busy / len(names) / max(1, lasted_ps))


def _progress(recording: Recording, job: Job, ran: _Ran, lasted_ps: int) -> Progress:
    operations, stands_for = ran.operations, dict(ran.steps.listed if ran.steps else ())
    every = [one for _, played in operations for one in played]
    flows, start = _flows(every), every[0].transfer.start_ps
    failed = (flow for flow in flows if flow.status not in (None, SUCCESS, FLUSHED))
    error = min(failed, key=lambda flow: flow.end_ps or 0, default=None)
    end = (error.end_ps if error else _ended(every)) or recording.end_ps
    ideal, collectives, nvlink_bytes = Ideal(recording.fabric), [], 0
    steps: dict[int, list[Played]] = {}
    spans: dict[int, tuple[int, int]] = {}
    ideal_ends: dict[int, int] = {}
    for operation, played in operations:
        if played[0].position not in spans:
            spans[played[0].position] = ideal.span(played)
        (first, last), times = spans[played[0].position], stands_for.get(operation.step, 1)
        steps.setdefault(operation.step, []).extend(played)
        ideal_ends[operation.step] = max(last, ideal_ends.get(operation.step, 0))
        if operation.size:
            began, ended = played[0].outcome.start_ps, _ended(played)
            time = 0 if began is None else max(0, (ended or end) - began)
            shape, own = (operation.kind, operation.size, operation.ranks), _flows(played)
            collectives.append(Collective(*shape, time, last - first, bool(ended), own, times))
            copied = (t.size for _, t, how in played if t.local and how.status == SUCCESS)
            nvlink_bytes += times * sum(copied)
    if ran.steps:
        ends, ideal_times = list(ran.steps.ends_ps), (ideal_ends[0] - start,) * job.equal_steps
    else:
        ends = [at for at in map(_ended, steps.values()) if at is not None]
        ideal_times = tuple(b - a for a, b in pairwise([start, *ideal_ends.values()]))
    saved = len(ends) - len(ends) % job.checkpoint_every if job.checkpoint_every else 0
    return Progress(
        name=job.name,
        ranks=job.ranks,
        elapsed_ps=max(0, end - start),
        step_ps=tuple(b - a for a, b in pairwise([start, *ends])),
        ideal_step_ps=ideal_times,
        kept_steps=saved if error else len(ends),
        error=error,
        utilisation=_utilisation(recording, job.ranks, lasted_ps),
        collectives=tuple(collectives),
        nvlink_bytes=nvlink_bytes,
        stragglers=_stragglers(operations, recording.end_ps, stands_for),
        warnings=_warnings(recording.fabric, job, flows),
    )


def _latency(waits: Sequence[tuple[int | None, Flow]], end_ps: int) -> Latency:
    """Each wait is its start time (None if it never started) and the token flow that ends it."""
    came, awaited = [], []
    for since, token in waits:
        if token.status == SUCCESS and since is not None:
            came.append((token.end_ps or 0) - since)
        elif token.status is None:
            awaited.append(0 if since is None else max(0, end_ps - since))
    return Latency(tuple(came), tuple(awaited), len(waits) - len(came) - len(awaited))


def _service(recording: Recording, job: Job, operations: Operations) -> Service:
    asked: dict[int, int] = {}
    tokens: dict[int, list[Flow]] = {}
    for operation, played in operations:
        if operation.kind == "request":
            asked[operation.step] = played[0].transfer.start_ps
        elif operation.kind == "token":
            tokens.setdefault(operation.step, []).extend(_flows(played))
    firsts = [(asked[request], own[0]) for request, own in tokens.items()]
    later = [(a.end_ps, b) for own in tokens.values() for a, b in pairwise(own)]
    flows = _flows(one for _, played in operations for one in played)
    return Service(
        name=job.name,
        answered=sum(own[-1].status == SUCCESS for own in tokens.values()),
        first_token=_latency(firsts, recording.end_ps),
        per_token=_latency(later, recording.end_ps),
        flows=flows,
        stragglers=_stragglers(operations, recording.end_ps, {}),
        warnings=_warnings(recording.fabric, job, flows),
    )


def _named(jobs: Iterable[_Ran]) -> Iterator[tuple[Job, _Ran]]:
    seen: Counter[str] = Counter()
    for ran in jobs:
        job = ran.operations[0][0].job
        seen[job.name] += 1
        name = job.name if seen[job.name] == 1 else f"{job.name} {seen[job.name]}"
        yield replace(job, name=name), ran


def measured(transfers: Sequence[Transfer], recording: Recording) -> Recording:
    """The recording of these transfers, with their jobs, services and lab errors added."""
    if doubt := next((transfer.doubt for transfer in transfers if transfer.doubt), ""):
        recording = replace(recording, doubts=(*recording.lab_errors, doubt))
    if not any(transfer.operation for transfer in transfers):
        return recording
    ends = [
        outcome.end_ps for outcomes in (recording.flows, recording.work) for outcome in outcomes
    ]
    last = max(recording.end_ps if at is None else at for at in ends)
    lasted = last - min(transfer.start_ps for transfer in transfers)
    jobs, services = [], []
    for job, ran in _named(_by_job(transfers, recording)):
        if ran.operations[0][0].kind == "request":
            services.append(_service(recording, job, ran.operations))
        else:
            jobs.append(_progress(recording, job, ran, lasted))
    timed = any(transfer.lasts_ps for transfer in transfers)
    paced = any(transfer.stream for transfer in transfers)
    modelled = recording.basis["modelled"] + (_TIMED,) * timed + (_PACED,) * paced
    basis = {**recording.basis, "modelled": modelled}
    return replace(recording, jobs=tuple(jobs), services=tuple(services), basis=basis)
