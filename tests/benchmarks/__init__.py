"""Speed, measured against its targets. A module here offers `benchmarks()`."""
