"""Long jobs at 400G, each in a process of its own. Times are CPU seconds on one core."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import ROOT, cli

SMALL = "--leaves 8 --spines 16 --hosts-per-leaf 16"
FLAT = "--leaves 32 --spines 32 --hosts-per-leaf 32"
RAILS = f"--rails 8 {FLAT}"
PODS = "--rails 8 --pods 32 --leaves 8 --spines 16 --super-spines 16 --hosts-per-leaf 32"


def _fabric(scratch, shape):
    folder = Path(tempfile.mkdtemp(dir=scratch)) / "fabric"
    assert not cli("new", folder, "--speed=400G", *shape.split(), fresh=True).returncode
    if "--rails" in shape:
        with (folder / "twin.yml").open("a") as file:
            file.write("placement: {nvlink: host}\n")
    return folder


def _job(fabric, job, *flap, mode="fast"):
    command = [sys.executable, "-m", "tests.benchmarks._jobs", fabric, mode, job, *flap]
    return json.loads(subprocess.check_output(command, cwd=ROOT, stderr=subprocess.DEVNULL))


def _within(name, cost, seconds, gigabytes):
    met = cost["seconds"] <= seconds and cost["gigabytes"] <= gigabytes
    shown = f"{cost['seconds']:.0f} s, {cost['gigabytes']:.2f} GB, {cost['skipped']:.1%} skipped"
    return name, shown, f"{seconds} s, {gigabytes} GB", met


def against_exact(scratch):
    fabric, job = _fabric(scratch, SMALL), "RingAllReduce(size='1GB', iterations=10)"
    fast, exact = (_job(fabric, job, mode=mode) for mode in ("fast", "exact"))
    gain, error = exact["played_s"] / fast["played_s"], fast["job_ps"] / exact["job_ps"] - 1
    name = f"128 GPUs, 10 x 1 GB: fast against exact ({exact['played_s']:.0f} s)"
    yield name, f"{gain:.0f} x, {error:+.2%}", "50 x, within 2 %", gain >= 50 and abs(error) <= 0.02


def one_all_reduce(scratch):
    cost = _job(_fabric(scratch, FLAT), "RingAllReduce(size='1GB')")
    yield _within("1,024 GPUs, a 1 GB ring with no NVLink", cost, 60, 2)
    cost = _job(_fabric(scratch, RAILS), "AllReduce(size='1GB')")
    yield _within("1,024 GPUs on rails, a 1 GB all-reduce", cost, 60, 2)


def many_steps(scratch):
    fabric, costs = _fabric(scratch, RAILS), []
    for steps in (100, 1000):
        job = f"TrainingJob(steps={steps}, gradients='1GB')"
        costs.append(_job(fabric, job, json.dumps(_job(fabric, job, str(steps // 2)))))
    short, long = costs
    assert long["drops"]
    name = f"1,024 GPUs on rails, 1,000 steps, a flap (100: {short['gigabytes']:.2f} GB)"
    yield _within(name, long, 180, round(1.2 * short["gigabytes"], 2))


def many_gpus(scratch):
    hosts = "f'host[{n + 1}-{n + 16}]'"
    job = f"[TrainingJob({hosts}, steps=10, gradients='1GB') for n in range(0, 1024, 16)]"
    yield _within(
        "8,192 GPUs on rails, 10 steps in 64 data groups", _job(_fabric(scratch, PODS), job), 600, 8
    )


def pausing(scratch):
    cost = _job(_fabric(scratch, FLAT), "AllReduce(size='1GB')")
    yield _within("1,024 GPUs, a 1 GB tree with no NVLink", cost, 60, 2)
    shape = "tensor=8, data=128, pipeline=8, microbatches=1, algorithm='ring'"
    cost = _job(_fabric(scratch, PODS), f"TrainingJob({shape}, steps=10, gradients='1GB')")
    yield _within("8,192 GPUs on rails, 10 steps of one job", cost, 600, 8)


def benchmarks():
    with tempfile.TemporaryDirectory() as scratch:
        for rows in (one_all_reduce, many_steps, against_exact, many_gpus, pausing):
            yield from rows(scratch)
