"""`python -m tests.mutants.diff_score`: the catalogue as changes for `twin diff` to judge."""

import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import twin
from chaos.checks.audited import audited
from chaos.diff.changes import changes
from chaos.diff.judge import Comparison
from chaos.verdict import worst
from tests.mutants.catalogue import CLASSES, POOL, QOS
from tests.mutants.places import HOST_PORT, LEAF, SPINE, UPLINK, Place, cable, config, nic
from tests.support import PILOT, cli

# The masking debts lie on the very ports and hosts that the catalogue changes.
DEBTS = {
    "clean": (),
    "in debt": (
        (config({f"{QOS}/pfc_enable": ""}), Place("leaf2", "Ethernet0")),
        (cable("1km"), Place("leaf1", "Ethernet4")),
        (config({f"{POOL}/xoff": "700000"}), LEAF),
        (config({"PORT/{port}/mtu": "1500"}), Place("leaf1", "Ethernet8")),
        (config({"MYSTERY/all": {"mode": "on"}}), SPINE),
        (nic(tos=26), Place("host2")),
    ),
    "masked": (
        (config({"PORT/{port}/admin_status": "down"}), UPLINK),
        (config({f"{QOS}/pfc_enable": "5"}), HOST_PORT),
        (config({"DSCP_TO_TC_MAP/ROCE/26": "1"}), Place("spine1")),
        (nic(tos=10), Place("host1")),
    ),
}


def judged(old, new):
    comparison = Comparison(old, new)
    comparison.fixed(), changes(old, new)
    return worst(result.verdict for result in comparison.results())


def attempt(mutant, at, debts, folder):
    """The fabric with these debts, before and after the change."""
    if mutant.base:
        assert cli("new", folder, *mutant.base).returncode == 0
    else:
        shutil.copytree(PILOT, folder)
    for change, place in debts:
        change(folder, place)
    old = twin.load(folder)
    mutant.change(folder, at)
    return old, twin.load(folder)


def main(bases):
    score = Counter()
    for kind, mutants in CLASSES.items():
        for mutant, at in ((m, at) for m in mutants for at in m.places):
            with tempfile.TemporaryDirectory() as scratch:
                clean = attempt(mutant, at, (), Path(scratch, "clean"))
                wanted = worst(result.verdict for result in audited(clean[1]))
                for base in (b for b in bases if b == "clean" or not mutant.base):
                    folder = Path(scratch, base)
                    pair = attempt(mutant, at, DEBTS[base], folder) if DEBTS[base] else clean
                    got = judged(*pair)
                    score[base, kind, str(wanted), str(got)] += 1
                    if got != wanted:
                        print(f"{base}: {mutant.name}, at {at}: {got}, not {wanted}", flush=True)
    for (base, kind, wanted, got), times in sorted(score.items()):
        print(f"{base:8} {kind:9} twin check: {wanted:9} twin diff: {got:9} {times}")


if __name__ == "__main__":
    main(sys.argv[1:] or list(DEBTS))
