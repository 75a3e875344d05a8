"""Scoring `twin fix` on the catalogue's breaking changes, and on random ones."""

import shutil
import tempfile
from collections import Counter
from itertools import count, islice
from pathlib import Path

import twin
from chaos import Verdict
from tests.false_passes.mutations import SHAPES, Base, mutate
from tests.mutants.catalogue import BREAKS
from tests.mutants.score import placed
from tests.support import cli_json, lab_of

LOGIN_TABLES = ("ACL_TABLE", "ACL_RULE", "MGMT_PORT", "MGMT_INTERFACE", "TACPLUS_SERVER")
LEAST = 0.9


def kind_of(mutant):
    """By the catalogue's own words, and not by what `twin fix` makes of it."""
    if mutant.table in LOGIN_TABLES and "ACL that drops" not in mutant.name:
        return "logins"
    return (
        "cables" if "cable" in mutant.name.split() or mutant.table == "CABLE_LENGTH" else "others"
    )


def outcome(folder):
    """`passes`, `proposed` with a patch, `listed` with a fix in words, `unproven` or else."""
    status, report = cli_json("fix", folder, "--out", folder.with_name("fixed"))
    errors = sorted({f["rule"] for f in report["findings"] if f["severity"] == "error"})
    operations = sum(len(change["patch"]) for change in report["changes"])
    left = "proposed" if report["proposals"] else "listed" if errors else "unexplained"
    left = "unproven" if status == 3 else left
    return left if status else "passes", f"{operations} operations {' '.join(errors)}"


def _score(cases):
    """Each case is a kind, a name, and a function that writes a fabric under a folder."""
    tally = Counter()
    for kind, name, write in cases:
        with tempfile.TemporaryDirectory() as scratch:
            how, detail = outcome(write(Path(scratch)))
        tally[kind, how] += 1
        print(f"{kind:<7} {how:<12} {name}: {detail}", flush=True)
    print()
    for kind in dict.fromkeys(kind for kind, _ in tally):
        own = {how: n for (other, how), n in tally.items() if other == kind}
        parts = ", ".join(f"{n} {how}" for how, n in own.items())
        print(f"{kind}: {sum(own.values())}, of which {parts}")
    return tally


def score_catalogue(wanted):
    """Whether enough changes pass, and none is left without a word."""
    tally = _score(
        (kind_of(m), f"{m.name} ({at})", lambda scratch, m=m, at=at: placed(m, at, scratch))
        for m in BREAKS
        for at in m.places
        if wanted in m.name
    )
    others = sum(n for (kind, _), n in tally.items() if kind == "others")
    silent = tally["logins", "passes"] or any(how == "unexplained" for _, how in tally)
    return tally["others", "passes"] >= LEAST * others and not silent


def _failing(bases, seed, scratch):
    """The random mutants that the audit fails, from this seed on."""
    for number in count(seed):
        mutant = mutate(bases, number)
        mutant.write(folder := scratch / "tried")
        try:
            failed = any(r.counts_as is Verdict.FAIL for r in lab_of(twin.load(folder)).audit())
        except twin.InputError:
            failed = False
        shutil.rmtree(folder)
        if failed:
            yield (
                "random",
                f"seed {number}, {mutant}",
                lambda at, m=mutant: m.write(at / "m") or at / "m",
            )


def score_random(number, seed):
    with tempfile.TemporaryDirectory() as scratch:
        bases = [Base(name, Path(scratch)) for name in SHAPES]
        tally = _score(islice(_failing(bases, seed, Path(scratch)), number))
    return not tally["random", "unexplained"]
