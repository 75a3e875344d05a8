"""Writing to the terminal. Names from users' files stay text."""

from __future__ import annotations

import re
import shutil
import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from twin.fabric.finding import Finding

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """The text with anything that a terminal would act on spelled out."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def say(text: str = "", *, colour: str | None = None, err: bool = False) -> None:
    typer.secho(plain(text), fg=colour, err=err)


def wrapped(text: str, indent: int, first: str | None = None) -> str:
    width = min(120, max(60, shutil.get_terminal_size((120, 24)).columns))
    return textwrap.fill(
        text,
        width,
        initial_indent=" " * indent if first is None else first,
        subsequent_indent=" " * indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _some(names: Iterable[str]) -> str:
    unique = list(dict.fromkeys(names))
    return ", ".join(unique[:8]) + (f" and {len(unique) - 8} more" if len(unique) > 8 else "")


def say_findings(findings: Iterable[Finding]) -> None:
    """Print findings, once for all the devices that have the same one."""
    keys: dict[tuple[str, ...], dict[str, list[str]]] = {}
    for f in findings:
        same = keys.setdefault((f.severity, f.rule, f.table, f.message, f.fix), {})
        same.setdefault(f.device, []).append(f.key)
    for (severity, rule, table, message, fix), by_device in keys.items():
        devices: dict[str, list[str]] = {}
        for device, own in by_device.items():
            devices.setdefault(_some(own), []).append(device)
        for key, names in devices.items():
            colour = "red" if severity == "error" else "yellow"
            say(f"  {severity} [{rule}] {_some(names)}: {table} {key}".rstrip(), colour=colour)
        say(wrapped(message, 6))
        say(wrapped(f"Fix: {fix}", 6))
