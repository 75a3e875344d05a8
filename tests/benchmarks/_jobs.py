"""`python -m tests.benchmarks._jobs FABRIC MODE JOB [FLAP]`: play a job, and print what it cost.

JOB is an expression in `chaos.traffic`. FLAP is the JSON of a `LinkFlap`. A step's number in
its place prints the JSON of a flap of the busiest uplink, in the middle of that step.
"""

import json
import resource
import sys
import time
from dataclasses import replace
from pathlib import Path

import twin
from chaos import Lab, checks, faults, traffic


def _flap(lab, job, step):
    """The flap, for a later run to be given."""
    recording = lab.run(replace(job, steps=step)).recording
    inner = {end for link in lab.fabric.fabric_links for end in link.ends}
    end = max((p for p in recording.counters.ports if p.end in inner), key=lambda p: p.tx_bytes).end
    at = recording.jobs[0].elapsed_ps - recording.jobs[0].step_ps[-1] // 2
    return {"a": end.node, "b": lab.fabric.peer(end).node, "at": f"{at}ps"}


def main(path, mode, job, flap="{}"):
    lab, job = Lab(twin.open(path, mode=mode), seed=1), eval(job, vars(traffic))
    if flap.isdecimal():
        return _flap(lab, job, int(flap))
    began = time.process_time()
    run = lab.run(job, [faults.LinkFlap(**json.loads(flap))] if json.loads(flap) else [])
    played = time.process_time() - began
    assert run.judge(checks.Completes())
    assert not run.recording.roce_lost
    status = Path("/proc/self/status").read_text()
    return {
        "played_s": played,
        "seconds": sum(resource.getrusage(resource.RUSAGE_SELF)[:2]),
        "gigabytes": int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9,
        "job_ps": run.jobs[0].elapsed_ps,
        "skipped": run.recording.skipped,
        "drops": run.recording.ledger.dropped,
    }


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
