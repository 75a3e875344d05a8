"""Real devices' counters, from saved terminal sessions or over SSH."""
