"""What SONiC's generic config updater refuses, by release and SKU."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from twin.errors import InputError
from twin.sonic.config import Config, Tables, filled
from twin.sonic.listed_skus import listed_chip
from twin.sonic.patch_validity import invalid
from twin.sonic.release import NEWEST, STAMPS

_GUARDED = ("BUFFER_POOL", "BUFFER_PROFILE", "WRED_PROFILE", "PFC_WD")
_KEPT = ("/PFC_WD/GLOBAL", "/PFC_WD/GLOBAL/POLL_INTERVAL", "/LOOPBACK_INTERFACE/Loopback0")
_WATCHDOG = ("", "action", "detection_time", "restoration_time", "global/poll_interval")
_POOLS = ("ingress_lossless_pool/xoff", "ingress_lossless_pool/size", "egress_lossy_pool/size")
_GREEN = ("green_min_threshold", "green_max_threshold", "green_drop_probability")
_TRIMMING = ("spc4", "spc5", "th5", "th6")
_RELOAD = "Use `config reload` for this change."


@dataclass(frozen=True)
class Updater:
    """`config apply-patch` on one switch. With no release, it does the worst that any does."""

    release: str | None = None
    sku: str = ""

    @property
    def releases(self) -> tuple[str, ...]:
        return (self.release,) if self.release else tuple(STAMPS)

    def check(self, before: Tables, after: Tables, ignored: Collection[str] = ()) -> None:
        """Raise InputError if a patch may not take the switch from one to the other.

        `ignored` are the arguments of `--ignore-path`, which only excuse what is invalid.
        """
        for release in self.releases:
            for where, problem in _illegal(filled(before), filled(after), release, self.sku):
                doubt = "" if self.release else ", and the switch's release is unknown"
                raise InputError(where, f"on {release}, {problem}{doubt}", _RELOAD)
        # The updater loads the running config too, so not even a patch that mends it is taken.
        for tables in (after, before):
            fix = "SONiC validates the whole configuration. Correct that, or use "
            fix += "`config replace --ignore-path`."
            self.check_valid(tables, ignored, fix)

    @property
    def validates_reload(self) -> bool:
        """Whether `config reload` may refuse a file that is named, for being invalid."""
        return max(self.releases) >= "202505"

    @property
    def patch_can_ignore(self) -> bool:
        """From 202405 on, `apply-patch` first validates its result and heeds no `--ignore-path`.

        `config replace` and `config rollback` run the same updater without that check.
        """
        return max(self.releases) < "202405"

    def check_valid(
        self, tables: Tables, ignored: Collection[str] = (), fix: str = "Correct that."
    ) -> None:
        for fault in invalid(tables, self.release):
            if not any(f"{fault.path}/".startswith(f"{path}/") for path in ignored):
                raise InputError(fault.where, fault.problem, fix)


def _illegal(before: Tables, after: Tables, release: str, sku: str) -> Iterator[tuple[str, str]]:
    """The updater judges its own difference between the two, whatever the patch said."""
    import jsonpatch

    tables = (*_GUARDED, "LOOPBACK_INTERFACE")
    old, new = ({name: side[name] for name in tables if name in side} for side in (before, after))
    operations = sorted(jsonpatch.make_patch(old, new), key=lambda operation: operation["path"])
    for operation in operations:
        table, *rest = jsonpatch.JsonPointer(operation["path"]).parts
        where = "|".join([table, *rest[:1]])
        if operation["op"] == "remove" and operation["path"] in _KEPT:
            yield where, "a patch may not remove it"
        elif table not in _GUARDED or release < "202305":
            continue
        elif problem := _guard(table, rest, operation, release, sku):
            yield where, problem
    if release >= "202411":
        yield from _retyped_acls(Config(before), Config(after))


def _guard(
    table: str, rest: list[str], operation: Mapping[str, Any], release: str, sku: str
) -> str:
    verb, value, modern = operation["op"], operation.get("value"), release >= "202511"
    whole_profile = table == "BUFFER_PROFILE" and len(rest) == 1 and verb != "move"
    if modern and (table == "WRED_PROFILE" or whole_profile):
        return ""
    by_last_name = table == ("BUFFER_PROFILE" if modern else "WRED_PROFILE") and release >= "202505"
    # The updater takes any part of a path that has a digit for a port's name, and leaves it out.
    path = "/".join(part for part in rest if by_last_name or not re.search(r"\d", part)).lower()
    names = [f"{path}/{key}".lstrip("/") for key in value] if isinstance(value, dict) else [path]
    chip = listed_chip(sku, release)
    # Any chip serves to tell whether the SKU is all that stands in the way.
    allowed = _allowed(table, verb, release, chip or "th5")
    if not all((name.split("/")[-1] if by_last_name else name) in allowed for name in names):
        what = rest[1] if len(rest) > 1 else "this row" if rest else "this table"
        kind = "a buffer pool's " if table == "BUFFER_POOL" and len(rest) > 1 else ""
        return f"a patch may not {verb if verb in ('add', 'remove') else 'change'} {kind}{what}"
    return "" if chip else f"a patch may not change it on the SKU {sku or 'of this switch'}"


def _allowed(table: str, verb: str, release: str, chip: str) -> tuple[str, ...]:
    modern = release >= "202511"
    if table == "PFC_WD":
        return () if verb == "move" else _WATCHDOG + ("pfc_stat_history",) * modern
    trims = table == "BUFFER_PROFILE" and modern and chip in _TRIMMING
    trimming = ("packet_discard_action",) * (trims and verb in ("add", "replace"))
    if verb != "replace":
        return trimming
    if table == "BUFFER_PROFILE":
        return ("dynamic_th", *trimming) + ("xoff",) * (chip != "td2")
    if table == "BUFFER_POOL":
        return () if modern or chip == "td2" else _POOLS
    return _GREEN if release >= "202505" else tuple(f"azure_lossless/{name}" for name in _GREEN)


def _retyped_acls(before: Config, after: Config) -> Iterator[tuple[str, str]]:
    for key in sorted({*before.tables.get("ACL_RULE", ()), *after.tables.get("ACL_RULE", ())}):
        table = key.partition("|")[0]
        types = {side.entry("ACL_TABLE", table).text("type") for side in (before, after)}
        changed = before.entry("ACL_RULE", key).row != after.entry("ACL_RULE", key).row
        if changed and len(types - {"", "CTRLPLANE"}) == 2:
            yield f"ACL_RULE|{key}", "a patch may not change both a rule and its table's type"


def stand_in(release: str | None, sku: str) -> Updater:
    """A lab's updater. No SONiC lists the reference SKU, so there it counts as a Tomahawk 2."""
    listed = "Arista-7260CX3-C64" if sku in ("", "roce-twin-reference") else sku
    return Updater(release or NEWEST, listed)
