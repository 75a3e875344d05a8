"""What this machine can run, and the command that mends what it cannot."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from twin.errors import LabError


@dataclass(frozen=True)
class Need:
    what: str
    met: bool
    fix: str
    essential: bool = True
    """Whether no lab comes up without it."""


def _program(name: str, package: str, purpose: str, *, essential: bool = True) -> Need:
    path = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin", "/sbin"])
    found = bool(shutil.which(name, path=path))
    return Need(f"{name}, {purpose}", found, f"sudo apt-get install {package}", essential)


def _namespaces_work() -> bool:
    script = "mount -t tmpfs tmpfs /tmp"
    command = ["unshare", "--net", "--mount", "--pid", "--uts", "--fork", "sh", "-c", script]
    return not subprocess.run(command, capture_output=True).returncode


def _has_module(name: str, listed_in: str = "") -> bool:
    if listed_in and name in Path(listed_in).read_text().split():
        return True
    shipped = Path("/lib/modules", os.uname().release)
    if Path("/sys/module", name).exists() or not shipped.is_dir():
        return not listed_in
    lists = (shipped / "modules.dep", shipped / "modules.builtin")
    return any(f"/{name}.ko" in path.read_text() for path in lists if path.exists())


def needs(backend: str) -> Iterator[Need]:
    """In order: one that is essential and not met may hide those after it."""
    if backend == "sim":
        from twin.engine import COMPILED

        fix = "Install a C compiler, then run `make engine` or install roce-twin again"
        yield Need("the compiled engine, for speed", COMPILED, fix, essential=False)
        return
    linux = sys.platform == "linux"
    yield Need("Linux", linux, "Use a Linux machine or VM, or the sim backend")
    if not linux:
        return
    from twin.backends.live import image

    root = os.geteuid() == 0
    yield Need(
        "root, to bring a lab up and down", root, "Run `make lab-up`, or `sudo twin up PATH`"
    )
    tools = [_program(name, "util-linux", "to make nodes") for name in ("unshare", "nsenter")]
    yield from tools
    if root and tools[0].met:
        fix = "Run on the machine itself or in a VM: a container needs SYS_ADMIN and NET_ADMIN"
        yield Need("leave to make namespaces and mounts", _namespaces_work(), fix)
    for name, listed_in in (("overlay", "/proc/filesystems"), ("veth", ""), ("bridge", "")):
        fix = f"Install this kernel's modules, then `sudo modprobe {name}`"
        yield Need(f"{name} in the kernel", _has_module(name, listed_in), fix)
    if not image.location().exists():
        yield _program(
            "mmdebstrap", "mmdebstrap debian-archive-keyring", "to build the lab image once"
        )
    yield _program("ssh", "openssh-client", "for `twin ssh`", essential=False)


def obstacle(backend: str) -> str | None:
    """Why no lab can be brought up here, with the fix."""
    missing = next((need for need in needs(backend) if need.essential and not need.met), None)
    return f"the {backend} backend needs {missing.what}. {missing.fix}." if missing else None


def require(backend: str) -> None:
    if problem := obstacle(backend):
        raise LabError(problem)
