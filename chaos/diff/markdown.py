"""A comparison as a comment on a pull request.

All text that may come from the user's files goes into code blocks. Escaping would not be enough,
since GitHub and GitLab turn even escaped text into mentions and links.
"""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

from chaos.checks.base import count
from twin._printable import plain
from twin.cli.output import some

Entry = dict[str, Any]
# GitHub refuses a comment of over 65,536 characters, and there are up to six sections.
_MOST_CHARACTERS = 9000
_WIDTH = 110


def _block(items: list[str]) -> str:
    lines: list[str] = []
    room = _MOST_CHARACTERS
    for number, item in enumerate(items):
        text = plain(item)
        text = text if len(text) < _MOST_CHARACTERS // 3 else f"{text[: _MOST_CHARACTERS // 3]}..."
        own = textwrap.fill(text, _WIDTH, subsequent_indent="    ", break_on_hyphens=False)
        if (room := room - len(own)) < 0:
            lines.append(f"and {len(items) - number:,} more, which --json lists")
            break
        lines.append(own)
    body = "\n".join(lines)
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", body)), default=0))
    return f"{fence}text\n{body}\n{fence}"


def grouped(findings: Iterable[Entry], *, fixes: bool) -> Iterator[str]:
    """One item for the findings that differ only in their device and key."""
    alike: dict[tuple[str, ...], list[Entry]] = {}
    for found in findings:
        key = found["severity"], found["rule"], found["table"], found["message"], found["fix"]
        alike.setdefault(key, []).append(found)
    for (severity, rule, table, message, fix), own in alike.items():
        devices, keys = (some((found[part] for found in own), 4) for part in ("device", "key"))
        place = " ".join(filter(None, (devices, table, keys)))
        yield f"{severity} [{rule}] {place}: {message}" + f" Fix: {fix}" * fixes


def comment(report: Entry) -> str:
    errors = sum(found["severity"] == "error" for found in report["findings"])
    totals = (
        f"New: {count(errors, 'error')} and {count(len(report['findings']) - errors, 'warning')}. "
        f"Gone: {count(len(report['fixed']), 'finding')}. "
        f"Left as before: {count(report['remaining'], 'error')}."
    )
    reasons = (check["summary"] for check in report["checks"] if check["verdict"] != "pass")
    sections = {
        "Why": list(reasons),
        "New findings": list(grouped(report["findings"], fixes=True)),
        "What changed": report["changes"] or ["Nothing that the twin reads."],
        "Gone": list(grouped(report["fixed"], fixes=False)),
    }
    parts = [f"## twin diff: {report['verdict'].upper()}", totals]
    parts += (f"### {title}\n\n{_block(items)}" for title, items in sections.items() if items)
    summary = "<summary>Only the configuration was judged. This was assumed</summary>"
    parts.append(f"<details>{summary}\n\n{_block(report['assumptions'])}\n\n</details>")
    return "\n\n".join(parts)
