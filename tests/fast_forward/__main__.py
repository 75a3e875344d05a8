"""`python -m tests.fast_forward`: play seeded scenarios in both modes, and compare them."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor

from tests.fast_forward.compare import played, summary, time_error
from tests.fast_forward.scenarios import scenario


def both(seed):
    return played(seed, "exact"), played(seed, "fast")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.fast_forward")
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0, help="the first scenario's seed")
    options = parser.parse_args()
    seeds, pairs = range(options.seed, options.seed + options.count), []
    with ProcessPoolExecutor() as pool:
        for seed, (exact, fast) in zip(seeds, pool.map(both, seeds), strict=True):
            pairs.append((exact, fast))
            same = "same" if exact[:2] == fast[:2] else f"DIFFERS: {exact} {fast}"
            print(
                f"{seed:<6}{exact.verdict:<9}{fast.skipped:>4.0%} skipped "
                f"{time_error(exact, fast):>+7.1%} {', '.join(scenario(seed).words)}: {same}",
                flush=True,
            )
    lines, met = summary(pairs)
    print("", *lines, sep="\n")
    sys.exit(not met)
