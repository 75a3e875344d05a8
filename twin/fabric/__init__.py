"""Immutable values that describe a fabric, and what can be derived from them without traffic."""
