"""The packet engine: ASICs, cables and NICs. It does no I/O, and imports nothing else of ours.

mypyc compiles these modules, and the same source runs interpreted. Compiled `i64` overflows
silently where Python's integers do not, so products stay far below 2**63 and hashes are masked.
"""

from twin.engine._native_check import choose

COMPILED = choose()
