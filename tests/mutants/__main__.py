"""`python -m tests.mutants [WORDS]`: every change at every place that fits, and the score.

With `--fix`, it scores `twin fix` on the breaking changes instead.
"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.mutants.catalogue import CLASSES
from tests.mutants.fixing import score_catalogue, score_random
from tests.mutants.score import attempt


def one(case):
    with tempfile.TemporaryDirectory() as scratch:
        return attempt(*case, Path(scratch))


parser = argparse.ArgumentParser(prog="python -m tests.mutants")
parser.add_argument("words", nargs="*", help="only the changes whose name has these")
parser.add_argument("--fix", action="store_true", help="score `twin fix`")
parser.add_argument("--random", type=int, help="with --fix: this many random changes instead")
parser.add_argument("--seed", type=int, default=0, help="the first random change's seed")
options = parser.parse_args()
wanted = " ".join(options.words)
if options.fix and options.random:
    sys.exit(not score_random(options.random, options.seed))
if options.fix:
    sys.exit(not score_catalogue(wanted))
cases = [
    (k, m, at)
    for k, mutants in CLASSES.items()
    for m in mutants
    for at in m.places
    if wanted in m.name
]
tally = Counter()
with ThreadPoolExecutor(os.cpu_count()) as pool:
    for (kind, mutant, at), (wrong, by_traffic) in zip(cases, pool.map(one, cases), strict=True):
        how = (
            "WRONG"
            if wrong
            else ("by traffic" if by_traffic else "by audit")
            if kind == "breaks"
            else "right"
        )
        tally[kind, how] += 1
        print(f"{kind:<9} {how:<11} {mutant.name} ({at}) {wrong}", flush=True)

print()
for kind, mutants in CLASSES.items():
    total = sum(n for (own, _), n in tally.items() if own == kind)
    line = (
        f"{kind}: {total - tally[kind, 'WRONG']} of {total} placements of "
        f"{len(mutants)} changes right"
    )
    if kind == "breaks":
        line += (
            f" ({tally[kind, 'by traffic']} shown by traffic, {tally[kind, 'by audit']} "
            f"by the audit alone)"
        )
    print(line)
sys.exit(any(how == "WRONG" for _, how in +tally))
