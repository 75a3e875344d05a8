"""Hosts that send and receive real RoCEv2, and the NICs that join them to the engine."""
