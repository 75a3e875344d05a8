"""Keeps a binary that was built from older source from shadowing an edit."""

from __future__ import annotations

import hashlib
import os
import sys
import warnings
from importlib.machinery import EXTENSION_SUFFIXES, FileFinder, SourceFileLoader
from pathlib import Path

FOLDER = Path(__file__).parent
STAMP = f"_native{EXTENSION_SUFFIXES[0]}.built"


def sources() -> list[Path]:
    return sorted(path for path in FOLDER.glob("*.py") if not path.name.startswith("_"))


def source_hash() -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources())).hexdigest()


def choose() -> bool:
    """Whether to use the binary. If not, make imports from this folder see only the source."""
    stamp = FOLDER / STAMP
    if os.environ.get("TWIN_INTERPRETED", "0") in ("", "0"):
        if stamp.exists() and stamp.read_text() == source_hash():
            return True
        why = "its source has changed since it was built" if stamp.exists() else "it is not built"
        warnings.warn(
            f"The engine runs interpreted, with the same results but many times slower: {why}. "
            "Run `make engine`, or install again with a C compiler.",
            RuntimeWarning,
            stacklevel=2,
        )
    sys.path_importer_cache[str(FOLDER)] = FileFinder(str(FOLDER), (SourceFileLoader, [".py"]))
    return False
