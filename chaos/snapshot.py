"""A Recording, and a fabric's outline, as the JSON that is saved and drawn as a report."""

from __future__ import annotations

import math
from typing import Any

from chaos.analysis.pauses import pause_origins
from twin.fabric.access import oob_unreachable_reason
from twin.fabric.model import Endpoint, Fabric
from twin.run.progress import Latency, Progress, Service, mean
from twin.run.recording import Recording


def ns(ps: int | None) -> int | None:
    return None if ps is None else round(ps / 1000)


def _plain(record: object) -> dict[str, Any]:
    """A flat record, with its times in nanoseconds and its ports as text."""
    return {
        name.replace("_ps", "_ns"): ns(value)
        if name.endswith("_ps")
        else str(value)
        if isinstance(value, Endpoint)
        else value
        for name, value in vars(record).items()
    }


def _job(job: Progress) -> dict[str, Any]:
    return {
        "name": job.name,
        "ranks": len(job.ranks),
        "steps": job.steps,
        "step_ns": list(map(ns, job.step_ps)),
        "lost_steps": job.lost_steps,
        "lost_ns": ns(job.lost_ps),
        "error": job.error and f"{job.error.src} to {job.error.dst}",
        "goodput": round(job.goodput, 4),
        "utilisation": round(job.utilisation, 4),
        "nvlink_bytes": job.nvlink_bytes,
        "collectives": [
            {
                "kind": c.kind,
                "bytes": c.size,
                "ranks": c.ranks,
                "count": c.steps,
                "time_ns": ns(c.time_ps),
                "algbw": round(c.algbw, 3),
                "busbw": round(c.busbw, 3),
            }
            for alike in job.alike
            for c in [mean(alike)]
        ],
    }


def _percentiles(waits: Latency) -> dict[str, int | None]:
    """None stands for a token that never came."""
    found = {f"p{percent}_ns": waits.percentile_ps(percent) for percent in (50, 99)}
    return {name: None if math.isinf(ps) else ns(int(ps)) for name, ps in found.items()}


def _service(service: Service) -> dict[str, Any]:
    return {
        "name": service.name,
        "requests": service.requests,
        "answered": service.answered,
        "first_token": _percentiles(service.first_token),
        "per_token": _percentiles(service.per_token),
    }


def observed(recording: Recording) -> dict[str, Any]:
    """What `twin run` prints."""
    drops: dict[tuple[object, ...], dict[str, Any]] = {}
    for d in recording.drops:
        place = {
            name: getattr(d, name)
            for name in ("device", "port", "priority", "reason", "kind", "fault")
        }
        first = {**place, "packets": 0, "first_ns": ns(d.first_ps), "sample": d.sample}
        entry = drops.setdefault(tuple(place.values()), first)
        entry |= {"packets": entry["packets"] + d.packets, "last_ns": ns(d.last_ps)}
    return {
        "flows": [
            {
                "src": flow.src,
                "dst": flow.dst,
                "bytes": flow.bytes,
                "roce": flow.roce,
                "status": flow.status,
                "start_ns": ns(flow.start_ps),
                "completion_ns": ns(flow.completion_ps),
                "resent_packets": flow.resent_packets,
                "longest_stall_ns": ns(flow.longest_stall_ps),
                "steps": flow.steps,
            }
            for flow in recording.flows
        ],
        "jobs": list(map(_job, recording.jobs)),
        "services": list(map(_service, recording.services)),
        "drops": sorted(drops.values(), key=lambda drop: -drop["packets"]),
        "pauses": [
            {"port": str(p.end), "frames": p.frames, "chain": list(map(str, p.chain)), "why": p.why}
            for p in pause_origins(recording)
        ],
        "pause_frames": recording.pause_frames,
        "ecn_marks": recording.ecn_marks,
        "data_packet_hops": recording.data_packet_hops,
        "longest_stall_ns": ns(recording.longest_stall_ps),
        "skipped": round(recording.skipped, 6),
        "ledger": vars(recording.ledger),
        "digest": recording.digest,
    }


def snapshot(recording: Recording, title: str) -> dict[str, Any]:
    """What `observed` returns, plus the data for a report's timelines."""
    rounds: dict[int, list[int | None]] = {}
    for probe in recording.probes:
        rounds.setdefault(probe.at_ps, []).append(probe.latency_ps)
    faults = dict.fromkeys((a.fault, ns(a.start_ps), ns(a.end_ps)) for a in recording.actions)
    return {
        "title": title,
        "seed": recording.seed,
        "end_ns": ns(recording.end_ps),
        **observed(recording),
        "faults": [{"name": name, "start_ns": start, "end_ns": end} for name, start, end in faults],
        "samples": [_plain(sample) for sample in recording.samples],
        "probes": [
            {
                "at_ns": ns(at),
                "slowest_ns": ns(max(filter(None, times), default=None)),
                "lost": times.count(None),
            }
            for at, times in sorted(rounds.items())
        ],
        "headroom": [
            {
                "port": str(g.end),
                "group": g.group,
                "used": g.peak_headroom,
                "xoff": g.headroom,
                "margin": g.headroom - g.peak_headroom,
            }
            for g in recording.counters.groups
            if g.xoffs and g.data_packets
        ],
    }


def outline(fabric: Fabric) -> dict[str, Any]:
    """The nodes and links, with whatever their files say of them."""
    switches = [
        {
            "name": name,
            "role": switch.role,
            "oobm": not oob_unreachable_reason(fabric, switch),
            "description": fabric.descriptions.get(name) or switch.labels.description,
            "ports": dict(switch.labels.port_descriptions),
        }
        for name, switch in fabric.switches.items()
    ]
    hosts = [
        {
            "name": name,
            "role": "jump" if host.jump else "host",
            "description": fabric.descriptions.get(name, ""),
        }
        for name, host in fabric.hosts.items()
    ]
    return {
        "switches": switches,
        "hosts": hosts,
        "links": [[k.a.node, k.b.node] for k in fabric.links],
    }
