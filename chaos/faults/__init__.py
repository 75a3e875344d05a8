"""Faults. Each is a small value that expands to timed Actions, which are always undone."""

from chaos.faults.base import Fault
from chaos.faults.config import ConfigPatch, NicChange, WrongCosMap
from chaos.faults.links import LinkDown, LinkFlap
from chaos.faults.load import PauseStorm, Saturate
from chaos.faults.management import OobmDown

__all__ = [
    "ConfigPatch",
    "Fault",
    "LinkDown",
    "LinkFlap",
    "NicChange",
    "OobmDown",
    "PauseStorm",
    "Saturate",
    "WrongCosMap",
]
