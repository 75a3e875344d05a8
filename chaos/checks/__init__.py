"""Checks. Each is a pure function of a Recording, and none passes without evidence."""

from chaos.checks.base import Check
from chaos.checks.congestion import CnpsReturn, EcnBeforePfc, PauseOnRoceOnly
from chaos.checks.delivery import Completes, Throughput
from chaos.checks.isolation import ManagementIsolated
from chaos.checks.lossless import Lossless, MarkingsPreserved
from chaos.checks.management import ManagementReachable
from chaos.checks.recovery import Recovers, StormContained

__all__ = [
    "Check",
    "CnpsReturn",
    "Completes",
    "EcnBeforePfc",
    "Lossless",
    "ManagementIsolated",
    "ManagementReachable",
    "MarkingsPreserved",
    "PauseOnRoceOnly",
    "Recovers",
    "StormContained",
    "Throughput",
]
