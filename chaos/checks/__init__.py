"""Checks. Each is a pure function of a Recording, and none passes without evidence."""

from chaos.checks.base import Check
from chaos.checks.congestion import CnpsReturn, EcnBeforePfc, PauseOnRoceOnly
from chaos.checks.convergence import Converges
from chaos.checks.deadlock import NoDeadlock
from chaos.checks.delivery import Completes, Throughput
from chaos.checks.isolation import ManagementIsolated
from chaos.checks.lossless import Lossless, MarkingsPreserved
from chaos.checks.management import ManagementReachable
from chaos.checks.recovery import Recovers, StormContained
from chaos.checks.sharing import EcmpBalanced, Fairness, NoVictims

__all__ = [
    "Check",
    "CnpsReturn",
    "Completes",
    "Converges",
    "EcmpBalanced",
    "EcnBeforePfc",
    "Fairness",
    "Lossless",
    "ManagementIsolated",
    "ManagementReachable",
    "MarkingsPreserved",
    "NoDeadlock",
    "NoVictims",
    "PauseOnRoceOnly",
    "Recovers",
    "StormContained",
    "Throughput",
]
