"""Large fabrics and long runs, each in a process of its own."""

import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks._timing import best, children_cpu
from tests.support import PILOT, cli_json

TWIN = [sys.executable, "-m", "chaos.cli"]
EXACT = [*TWIN, "run", "--mode=exact"]
# A child's peak memory counts its parent's, so a small process stands in between.
WATCH = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
BUILD = "import sys, twin; twin.open(twin.load(sys.argv[1])).play([])"


def _cost(*command):
    """Its seconds, and the most memory that it held, in GB."""
    began = time.perf_counter()
    kilobytes = subprocess.check_output([sys.executable, "-c", WATCH, *command])
    return time.perf_counter() - began, int(kilobytes) * 1024 / 1e9


def _within(name, cost, seconds, gigabytes):
    met = cost[0] <= seconds and cost[1] <= gigabytes
    return name, f"{cost[0]:.1f} s, {cost[1]:.2f} GB", f"{seconds} s, {gigabytes} GB", met


def _new(folder, options):
    _cost(*TWIN, "new", folder, *options.split())
    return folder


def _permutation(scratch, size):
    path = scratch / f"{size}.yml"
    path.write_text(f"traffic: [{{permutation: {{size: {size}}}}}]\nchecks: [completes]")
    return path


def _interrupted(fabric, scenario):
    """The seconds from Ctrl-C, once the engine is running, until the process has gone."""
    # A background job ignores Ctrl-C, and so would its children.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen([*EXACT, fabric, scenario], stderr=subprocess.PIPE) as process:
        next(line for line in process.stderr if b"fabric time" in line)
        process.send_signal(signal.SIGINT)
        return best(process.wait, rounds=1)[0]


def _large(scratch):
    fabric = _new(scratch / "medium", "--leaves 32 --spines 32 --hosts-per-leaf 32")
    cost = min(_cost(sys.executable, "-c", BUILD, fabric) for _ in range(3))
    yield _within("1,024 hosts: load, route and build the engine", cost, 5, 1)
    seconds = _interrupted(fabric, _permutation(scratch, "1GB"))
    yield "Ctrl-C, on 1,024 hosts", f"{seconds:.2f} s", "1 s or less", seconds <= 1

    shape = "--pods 32 --leaves 16 --spines 16 --super-spines 16 --hosts-per-leaf 16"
    cost = _cost(*EXACT, _new(scratch / "large", shape), _permutation(scratch, "2MB"))
    yield _within("8,192 hosts, three tiers: a 2 MB permutation", cost, 90, 6)


def _long(scratch):
    fabric = _new(scratch / "small", "--leaves 16 --spines 8 --hosts-per-leaf 8")
    short, long = (_cost(*EXACT, fabric, _permutation(scratch, s))[1] for s in ("20MB", "200MB"))
    name = f"ten times the simulated time, on 128 hosts ({1000 * short:.0f} MB)"
    yield name, f"{long / short:.2f} times", "1.2 times the memory", long <= 1.2 * short
    seconds, _ = _cost(*TWIN, "test", fabric)
    yield "twin test on 128 hosts", f"{seconds:.0f} s", "30 s or less", seconds <= 30


def benchmarks():
    with tempfile.TemporaryDirectory() as scratch:
        yield from _long(Path(scratch))
        yield from _large(Path(scratch))
    hunt = "hunt", PILOT, "--examples=400", "--workers=1"
    seconds, (status, report) = best(lambda: cli_json(*hunt, fresh=True), children_cpu, rounds=1)
    rate = report["covered"]["examples"] / seconds
    yield "twin hunt on the pilot", f"{rate:.0f} a CPU s", "10 examples", rate >= 10 and not status
