"""`twin fix` against `twin test`, whole processes."""

import shutil
import tempfile
from pathlib import Path

from tests.benchmarks._timing import best, children_cpu
from tests.fix.support import strip
from tests.support import ROOT, cli, edit_config

FAULTS = {
    "leaf1": {"DSCP_TO_TC_MAP/ROCE/26": "0", "PORT/Ethernet16/speed": "40000"},
    "leaf2": {"BUFFER_PG/Ethernet0|3/profile": "gone", "PFC_WD/Ethernet8": None},
    "spine1": {"DEVICE_METADATA/localhost/bgp_asn": None},
    "spine2": {"BUFFER_POOL/egress_lossless_pool/size": "1000"},
}


def _spoil(folder):
    for name, changes in FAULTS.items():
        edit_config(folder, name, changes)


def benchmarks():
    for what, change in (("no QoS", strip), ("six faults", _spoil)):
        with tempfile.TemporaryDirectory() as scratch:
            folder, out = (
                shutil.copytree(ROOT / "topologies/pod", Path(scratch, "pod")),
                Path(scratch, "out"),
            )
            change(folder)
            runs = (("fix", folder, "--out", out), ("test", out))
            (fixing, done), (testing, _) = (
                best(lambda words=words: cli(*words, fresh=True), children_cpu, rounds=1)
                for words in runs
            )
        ratio = fixing / testing
        name = f"twin fix against twin test, 4 leaves with {what}"
        yield name, f"{ratio:.1f} times", "10 or less", ratio <= 10 and done.returncode == 0
