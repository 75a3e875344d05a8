"""Searching for a scenario that fails, and shrinking it."""

from chaos.hunt.search import Outcome, hunt
from chaos.hunt.trial import Budget

__all__ = ["Budget", "Outcome", "hunt"]
