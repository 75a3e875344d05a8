"""Hypothesis strategies for traffic and faults that fit any fabric.

Each gives a list to pass to `lab.run`, and shrinks towards fewer and smaller items.
"""

from chaos.strategies._schedules import schedules
from chaos.strategies._workloads import workloads

__all__ = ["schedules", "workloads"]
