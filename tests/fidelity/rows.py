"""An experiment is a function that yields rows."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    name: str
    expected: str
    measured: str
    agrees: bool | None
    """None: the model has nothing to show it with."""
    gap: bool = False
    """It is known to disagree, and docs/fidelity.md says why."""

    @property
    def status(self):
        if self.agrees is None:
            return "not modelled"
        if self.gap:
            return "NO LONGER A GAP" if self.agrees else "gap"
        return "agrees" if self.agrees else "DISAGREES"

    @property
    def as_documented(self):
        return self.status.islower()


def slow(experiment):
    """Leave it out of the test suite."""
    experiment.slow = True
    return experiment


def listed(values, form=".1f"):
    return ", ".join(format(value, form) for value in values)
