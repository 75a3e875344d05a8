"""Judging a real fabric by two readings of its counters."""
