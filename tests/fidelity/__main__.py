"""Print the tables of docs/fidelity.md. Arguments pick experiments by a part of their name."""

import sys

from tests.fidelity.catalogue import EXPERIMENTS


def main(words):
    surprises = 0
    for title, experiments in EXPERIMENTS.items():
        chosen = [e for e in experiments if any(w in f"{e.__module__}.{e.__name__}" for w in words)]
        if chosen:
            print(f"\n### {title}\n\n| Row | Expected | Measured | |\n|---|---|---|---|")
        for row in (row for experiment in chosen for row in experiment()):
            print(f"| {row.name} | {row.expected} | {row.measured} | {row.status} |", flush=True)
            surprises += not row.as_documented
    return bool(surprises)


sys.exit(main(sys.argv[1:] or [""]))
