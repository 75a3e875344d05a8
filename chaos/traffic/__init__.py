"""Traffic patterns. Each is a small value that expands to Transfers."""

from chaos.traffic.base import Traffic
from chaos.traffic.collectives import AllToAll, RingAllReduce
from chaos.traffic.patterns import Background, Incast, Permutation, Write

__all__ = ["AllToAll", "Background", "Incast", "Permutation", "RingAllReduce", "Traffic", "Write"]
