"""The engine in virtual time: repeatable, at true line rate, and needing nothing."""

from twin.backends.sim.player import Sim

__all__ = ["Sim"]
