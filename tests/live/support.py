"""Shared by the live tests."""

import re
import time
from pathlib import Path

from chaos import traffic
from tests.support import cli
from twin.backends.live import registry

SENDERS = ["host2", "host3", "host5", "host6"]
INCAST = traffic.Incast(SENDERS, "host1", "4MB")
PFC_ONLY = traffic.Incast(SENDERS, "host1", "8MB", dcqcn=False)


def on(node, command, status=0):
    done = cli("ssh", node, command)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def rows(text):
    """The first table of a `show` command, as a dict for each row."""
    lines = text.splitlines()
    rule = next(n for n, line in enumerate(lines) if re.fullmatch(r"-+(  -+)+", line))
    spans = [match.span() for match in re.finditer("-+", lines[rule])]
    body = [*lines[rule + 1 :], ""]
    body = body[: next(n for n, line in enumerate(body) if not line or line.startswith("---"))]
    return [{lines[rule - 1][a:b].strip(): line[a:b].strip() for a, b in spans} for line in body]


def number(cell):
    return int(cell.replace(",", ""))


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.1)


def supervisor(entry=None):
    """The process id of a lab's supervisor. By default, of the one that a test made for itself."""
    entry = entry or next(lab for lab in registry.labs() if lab.private)
    return int((entry.folder / "process").read_text().split()[0])


def family(pid):
    """A process and its descendants, as {pid: command line}."""
    children, commands = {}, {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            parent = int((folder / "stat").read_text().rpartition(")")[2].split()[1])
            commands[int(folder.name)] = (folder / "cmdline").read_text().replace("\0", " ")
        except OSError:
            continue
        children.setdefault(parent, []).append(int(folder.name))
    found = [pid]
    for member in found:
        found += children.get(member, [])
    return {member: commands[member] for member in found}


def outcome(recording):
    """What the traffic did, which should be the same on every backend."""
    drops = [d for d in recording.drops if d.kind != "management"]
    return recording.flows, recording.connections, drops, recording.counters.pauses
