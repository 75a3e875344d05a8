"""`twin run` against htsim, whole process. HTSIM names its `htsim_roce` binary, if there is one."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from tests.benchmarks import _htsim
from tests.benchmarks._timing import children_cpu
from tests.benchmarks._workloads import GBPS, LINK_NS, PAYLOAD, WORKLOADS
from tests.support import cli_json, edit_text
from twin.fabric.wire import METRES_PER_SECOND
from twin.generate.leaf_spine import LeafSpine

ROUNDS = 2
TIMES_HTSIM = 3


def write_fabric(workload, folder, *, coalescing):
    LeafSpine(
        leaves=workload.leaves,
        spines=workload.hosts_per_leaf,
        hosts_per_leaf=workload.hosts_per_leaf,
        speed=f"{GBPS}G",
        cable=f"{round(LINK_NS * METRES_PER_SECOND / 1e9)}m",
    ).write(folder)
    with (folder / "twin.yml").open("a") as settings:  # htsim's devices take no time
        settings.write("timing: {switch_latency: 0, nic_latency: 0}\n")
    if not coalescing:
        edit_text(folder / "twin.yml", "    dcqcn: true\n", "    dcqcn: true\n    ack_every: 1\n")


def write_scenario(workload, path):
    each = {"size": workload.size, "packet_size": PAYLOAD}
    if workload.incast:
        senders = [f"host{src + 1}" for src, _ in workload.pairs]
        item = {"incast": {"senders": senders, "receiver": "host1", **each}}
    else:
        item = {"permutation": {"shift": workload.hosts // 2, **each}}
    checks = ["lossless", "completes"]
    path.write_text(json.dumps({"format": 1, "seed": 1, "traffic": [item], "checks": checks}))


def _cpu_seconds(workload, fabric, scenario):
    before = children_cpu()
    status, report = cli_json("run", fabric, scenario, "--mode=exact", fresh=True)
    assert (status, report["data_packet_hops"]) == (0, workload.hops), report["findings"]
    return children_cpu() - before


def _compare(workload, folder, htsim):
    scenario = folder / "scenario.yml"
    write_scenario(workload, scenario)
    write_fabric(workload, folder / "alike", coalescing=False)
    write_fabric(workload, folder / "usual", coalescing=True)
    # The programs take turns, so that a change in the machine's load meets them all.
    alike, usual, theirs = [], [], []
    for _ in range(ROUNDS):
        alike.append(_cpu_seconds(workload, folder / "alike", scenario))
        usual.append(_cpu_seconds(workload, folder / "usual", scenario))
        if htsim:
            theirs.append(_htsim.cpu_seconds(htsim, workload, folder))
    millions = workload.hops / 1e6
    peer = millions / min(theirs) if htsim else workload.htsim
    source = "in this run" if htsim else "on ANOTHER machine (no HTSIM)"
    yield f"{workload.name}: htsim {source}", f"{peer:.2f} M hops/s", "-", True
    for acks, seconds in (("an ACK a packet", alike), ("ACKs coalesced", usual)):
        rate = millions / min(seconds)
        yield (
            f"{workload.name}: {acks}, {rate:.2f} M hops/s",
            f"{rate / peer:.1f} times",
            f"{TIMES_HTSIM} times htsim",
            rate >= TIMES_HTSIM * peer,
        )


def benchmarks():
    htsim = os.environ.get("HTSIM")
    if htsim and not shutil.which(htsim):
        sys.exit(f"HTSIM={htsim} is not a program. Name an htsim_roce binary, or leave it unset.")
    for workload in WORKLOADS:
        with tempfile.TemporaryDirectory() as scratch:
            yield from _compare(workload, Path(scratch), htsim and shutil.which(htsim))
