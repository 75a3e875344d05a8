"""Writes docs/api.md from the docstrings of the public names. `make docs` runs this."""

import ast
import inspect
import textwrap
from dataclasses import is_dataclass
from enum import Enum
from functools import cached_property
from importlib import import_module
from itertools import pairwise
from pathlib import Path

from tests.released.surface import PACKAGES
from twin.run import flow, progress, recording

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
MISSING = "(no docstring)"
_INTRODUCTION = """\
# Python reference

`make docs` writes this page from the docstrings. What it lists keeps working in later releases, and
any other module is private. A name that ends in `_ps` is a time in picoseconds. A `Time` is text
with a unit, such as `"200us"`, and a `Size` is a number of bytes or text such as `"10MB"`.
In a signature, `...` stands for the options of the base class: `Action`, `Traffic` or `Fault`.
"""
# Types that users read from a Recording, but never import.
_RECORDED = [
    flow.Flow,
    *(getattr(recording, name) for name in ("Drop", "Connection", "Ledger", "Probe", "Counters")),
    *(
        getattr(recording, f"{name}Counters")
        for name in ("Port", "Pause", "Group", "Queue", "Pool")
    ),
    recording.WatchdogEvent,
    progress.Progress,
    progress.Service,
]
# The twin makes these, so their constructors are left out.
_RETURNED = {"Backend", "Fabric", "Recording", "Run", "Switch", "Verdict"}
# Members that serve the twin's own code. Any other that lacks a docstring fails the test.
_INTERNAL = {
    "Fabric": "jump_nics link_at nic_at remember islands ends attachments link_source tagged "
    "reaction_bytes with_switch assumptions oobm_jump oobm_routed gaps written descriptions "
    "templates oobm_leases latency_ps borrow",
    "Switch": "lookup port_count oobm with_config with_tables with_hardware patched mtu_on "
    "mtu_source unapplied",
    "Transfer": "inside connection payload port local doubt stream",
    "Flow": "held_by_receiver waiting_nic",
    "Progress": "alike",
    "_Collective": "once",
    "_OnLinks": "ends impair",
}


def _sentences(text):
    return " ".join((text or MISSING).split())


def _parameter(p):
    star = {p.VAR_POSITIONAL: "*", p.VAR_KEYWORD: "**"}.get(p.kind, "")
    kind = "" if p.annotation is p.empty else getattr(p.annotation, "__forward_arg__", p.annotation)
    default = repr(p.default) if len(repr(p.default)) < 40 else "..."
    return (
        f"{star}{p.name}" + f": {kind}" * bool(kind) + f" = {default}" * (p.default is not p.empty)
    )


def _signature(name, value, base=None):
    """The options that it inherits unchanged from `base` are shown as `...`."""
    try:
        signature = inspect.signature(value)
    except ValueError:  # An exception that takes whatever Exception does.
        return name
    inherited = list(inspect.signature(base).parameters.values()) if is_dataclass(base) else []
    own = [p for p in signature.parameters.values() if p.name != "self" and p not in inherited]
    own = [p for p in own if not p.name.startswith("_")]
    words = list(map(_parameter, own))
    kinds = [p.kind.name for p in own]
    if "KEYWORD_ONLY" in kinds and "VAR_POSITIONAL" not in kinds:
        words.insert(kinds.index("KEYWORD_ONLY"), "*")
    text = f"{name}({', '.join(words + ['...'] * bool(inherited))})"
    text += "" if inspect.isclass(value) else f" -> {signature.return_annotation}"
    return text.replace("str | os.PathLike[str]", "str | Path")


def _attributes(kind):
    """Each annotated attribute with its type, and its docstring if it has one."""
    body = ast.parse(textwrap.dedent(inspect.getsource(kind))).body[0].body
    for node, after in pairwise([*body, None]):
        if isinstance(node, ast.AnnAssign):
            documented = isinstance(after, ast.Expr) and isinstance(after.value, ast.Constant)
            text = after.value.value if documented else None
            yield node.target.id, ast.unparse(node.annotation), text


def _rows(kind):
    for name, annotation, text in _attributes(kind):
        if text:
            yield name, f"{name}: {annotation}" if kind.__name__ in _RETURNED else name, text
    for name, member in vars(kind).items():
        if isinstance(member, property | cached_property):
            yield name, name, member.__doc__
        elif inspect.isfunction(member) or isinstance(member, classmethod):
            prefix = f"{kind.__name__}." * isinstance(member, classmethod)
            yield name, _signature(prefix + name, getattr(kind, name)), member.__doc__


def _members(kind, base):
    """All that the class has, except what the entry of `base` already explains."""
    if issubclass(kind, Enum):
        return [f"- `{member.name}` equals `{member.value!r}`.\n" for member in kind]
    ours = [k for k in kind.__mro__ if k.__module__.startswith(("twin", "chaos"))]
    hidden = {name for k in ours for name in _INTERNAL.get(k.__name__, "").split()}
    hidden |= set(dir(base))
    owners = [k for k in ours if not (base and issubclass(base, k))]
    rows = {}
    for name, title, text in (row for owner in owners for row in _rows(owner)):
        if not name.startswith("_") and name not in hidden:
            rows.setdefault(name, f"- `{title}`: {_sentences(text)}\n")
    return list(rows.values())


def _entry(name, value, listed):
    # A dataclass with no docstring is given its signature for one.
    text = None if (value.__doc__ or "").startswith(f"{name}(") else value.__doc__
    base = next((k for k in getattr(value, "__mro__", ())[:0:-1] if k in listed), None)
    rows = _members(value, base) if inspect.isclass(value) else []
    title = name if name in _RETURNED else _signature(name, value, base)
    return f"**`{title}`**\\\n{_sentences(text)}\n" + "".join(["\n"] * bool(rows) + rows)


def page():
    modules = list(map(import_module, PACKAGES))
    listed = {getattr(module, name) for module in modules for name in module.__all__}
    parts = [_INTRODUCTION]
    for module in modules:
        parts.append(f"## `{module.__name__}`\n\n{_sentences(module.__doc__)}\n")
        parts += (_entry(name, getattr(module, name), listed) for name in module.__all__)
    parts.append(
        "## What a Recording holds\n\nChecks read these. There is no need to import them.\n"
    )
    parts += (_entry(kind.__name__, kind, listed) for kind in _RECORDED)
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page())
