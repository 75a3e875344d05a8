import pytest

from tests.fidelity.catalogue import EXPERIMENTS
from tests.support import ROOT

QUICK = [e for group in EXPERIMENTS.values() for e in group if not hasattr(e, "slow")]


@pytest.mark.parametrize("experiment", QUICK, ids=lambda experiment: experiment.__name__)
def test_rows_are_as_the_docs_say(experiment):
    rows, docs = list(experiment()), (ROOT / "docs" / "fidelity.md").read_text().splitlines()
    assert rows
    for row in rows:
        assert row.as_documented, row
        (line,) = (line for line in docs if line.startswith(f"| {row.name} |"))
        assert line.endswith(f"| {row.status} |")
