"""Pasted text as it will read once the host is corrected.

A key that outranked the paste would be simpler, but would also hide whatever is pasted next.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

Change = Callable[[Any], Any]
IN_MLNX_QOS = ("trust", "pfc", "dscp2prio")


def variable(name: str, value: str | None) -> Change:
    """Set a job's variable, or remove it, in a script or in a mapping."""
    given = rf"""\b{re.escape(name)}(["']?\]?[ \t]*[=:][ \t]*)("[^"\n]*"|'[^'\n]*'|[^\s,;"']*)"""

    def change(old: Any) -> Any:
        if isinstance(old, dict):
            return {k: v for k, v in (old | {name: value}).items() if v is not None}
        if value is None:
            alone = re.sub(rf"(?m)^[ \t]*(export[ \t]+)?{given}[ \t;]*(#.*)?(\n|\Z)", "", old)
            # A bare `export` would print the whole environment.
            alone = re.sub(rf"\bexport[ \t]+{given}[ \t]*(;|&&)[ \t]*", "", alone)
            return re.sub(rf"(-[xe][ \t]+)?{given}[ \t]*", "", alone).rstrip(" ")
        if re.search(rf"(?m)^[^#\n]*{given}", old):
            return re.sub(given, rf"{name}\g<1>{value}", old)
        # Beside another variable, so that it is set before the job starts, and in the same way.
        first = re.search(r"(?m)^([ \t]*(?:export[ \t]+)?)(?:NCCL|RCCL|UCX)_\w+=", old)
        if "\n" not in old or not first:
            return f"{name}={value} {old}" if "\n" not in old else f"{old}export {name}={value}\n"
        return f"{old[: first.start()]}{first[1]}{name}={value}\n{old[first.start() :]}"

    return change


def _with_mapping(text: str, unusual: dict[int, int]) -> str:
    lines = ["dscp2prio mapping:"]
    for priority in range(8):
        own = [d for d in range(63, -1, -1) if unusual.get(d, d // 8) == priority]
        lines += [f"\tprio:{priority} dscp:{''.join(f'{d:02},' for d in own)}"] * bool(own)
    text = re.sub(r"(?m)^\s*(dscp2prio mapping:|prio: ?[0-7] dscp:).*\n", "", text)
    return re.sub(r"(?m)^.*Priority trust state:.*$", lambda m: "\n".join([m[0], *lines]), text)


def mlnx_qos(name: str, value: Any) -> Change:
    def change(old: str) -> str:
        if name == "pfc":
            bits = "   ".join(str(int(priority in value)) for priority in range(8))
            # The driver gives priorities with PFC a receive buffer apart from the others'.
            return re.sub(
                r"(?m)^(\s*(?:enabled|buffer)\s+)[0-7](\s+[0-7]){7}", rf"\g<1>{bits}", old
            )
        if name == "dscp2prio":
            return _with_mapping(old, value)
        return _with_mapping(re.sub(r"(trust state:\s*)pcp", r"\1dscp", old), {})

    return change
