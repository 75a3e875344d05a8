"""Pasted text as it will read once the host is corrected.

A key that outranked the paste would be simpler, but would also hide whatever is pasted next.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

Change = Callable[[str], str]
IN_MLNX_QOS = ("trust", "pfc", "dscp2prio")
# Comments, and what a script only prints. A scheduler's directives look like comments.
_NOT_CODE = r"(?<!\S)#(?!SBATCH|PBS).*|\b(?:echo|printf)[ \t][^\n;&|]*"
_VALUE = r"""(?:"[^"\n]*"|'[^'\n]*'|\$\{[^}\n]*\}|[^\s,;"'(){}]*)"""
_ANY = r"(?:NCCL|RCCL|UCX)_\w+"
_LEAD = r"^[ \t]*(?:(?:export|ENV|-)[ \t]+)?"
# An assignment that is a word of a command, and not a keyword argument in Python.
_WORD = r"(?P<flag>(?:-[xe]|--env)[ \t]+)?(?<!\S)(?<!, )"
_LINE_END = r"[ \t;]*(?:#.*)?(?:\n|\Z)"


def _or_prose(pattern: str) -> re.Pattern[str]:
    return re.compile(f"(?P<prose>{_NOT_CODE})|{pattern}", re.M)


def _in_code(pattern: str, new: Callable[[re.Match[str]], str], text: str) -> str:
    return _or_prose(pattern).sub(lambda found: found["prose"] or new(found), text)


def _first(pattern: str, text: str) -> re.Match[str] | None:
    return next((each for each in _or_prose(pattern).finditer(text) if not each["prose"]), None)


def _given(name: str) -> str:
    """A pattern for a name and its value, in a script, a Dockerfile, YAML, JSON or Python."""
    sign = r"""["']?(?:,?\s+value:[ \t]*|\]?[ \t]+=[ \t]*|\]?=|:[ \t]*)"""
    return (
        rf"(?P<name>(?<![\w$])(?<!\$\{{){name}{sign}|(?:ENV|setenv) +{name} +)(?P<value>{_VALUE})"
    )


def _set(found: re.Match[str], value: str) -> str:
    """Quotes stay, and so does a `${NAME:-default}` around the number."""
    number = r"""(?<![^-="'])\w*(?=\}?["']?$)"""
    plain = "$" not in found["value"] or re.search(r":?[-=]\w*\}", found["value"])
    return found["name"] + (re.sub(number, value, found["value"], count=1) if plain else value)


def _without(name: str, text: str) -> str:
    for pattern in (
        rf"{_LEAD}(?:name:[ \t]*)?{_given(name)}{_LINE_END}",
        # A bare `export` would print the whole environment.
        rf"\bexport[ \t]+{name}={_VALUE}[ \t]*(?:;|&&)[ \t]*",
        rf"{_WORD}{name}={_VALUE}(?!\S)[ \t]*",
    ):
        text = _in_code(pattern, lambda _: "", text)
    return text.rstrip(" ")


def _added(name: str, value: str, text: str) -> str:
    """Beside another variable, so that it is set before the job starts, and in the same way."""
    alone = _first(rf"(?P<lead>{_LEAD}){_ANY}(?P<sign>=|: +){_VALUE}{_LINE_END}", text)
    if alone and "\n" in text:
        written = f"={value}" if alone["sign"] == "=" else f': "{value}"'
        at, new = alone.start(), f"{alone['lead']}{name}{written}\n"
    elif listed := _first(rf"(?P<lead>^ *- +)name: *{_ANY}$", text):
        lead = listed["lead"]
        at, new = listed.start(), f'{lead}name: {name}\n{" " * len(lead)}value: "{value}"\n'
    elif inline := _first(rf"{_WORD}{_ANY}=", text):
        at, new = inline.start(), f"{inline['flag'] or ''}{name}={value} "
    elif header := re.match(r"#!.*sh\b.*\n(?:[ \t]*(?:#.*)?\n)*", text):
        at, new = header.end(), f"export {name}={value}\n"
    elif re.fullmatch(r"(?:(?:#.*|(?:export )?\w+=.*)?\n)*", text):
        at, new = len(text), f"{'export ' * ('export ' in text)}{name}={value}\n"
    else:
        # A line of shell would spoil any other kind of file.
        return text
    return text[:at] + new + text[at:]


def variable(name: str, value: str | None) -> Change:
    """Set a job's variable, or remove it."""

    def change(old: str) -> str:
        if value is None:
            return _without(name, old)
        if _first(_given(name), old):
            return _in_code(_given(name), lambda found: _set(found, value), old)
        return _added(name, value, old)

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
