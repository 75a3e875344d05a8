"""QoS rows that SONiC leaves out because they name something that does not exist."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache

from twin.fabric.source import Skipped, Source
from twin.sonic.config import (
    INDEXED_TABLES,
    REFERENCES,
    Config,
    Entry,
    Qos,
    egress_pool,
    unresolved_reference,
    wred_fault,
)


def why_unresolved(config: Config, entry: Entry) -> Skipped | None:
    """It names the row that holds the broken reference, which may be one that this row names."""
    broken = unresolved_reference(config, entry)
    if broken is None:
        return None
    field, name = broken
    if entry.table == "BUFFER_PG" and (pool := egress_pool(config, name)):
        message = f"{pool.key} has type egress, so no priority group can be bound to {name}."
        if "ingress" in pool.key:
            return Skipped(pool.at("type"), "rejected", message, "Set its type to ingress.")
        return Skipped(entry.at(field), "rejected", message, "Bind a profile of an ingress pool.")
    wred = config.entry("WRED_PROFILE", name)
    if field == "wred_profile" and (fault := wred_fault(wred)):
        at, reason, fix = fault
        message = f"{reason}, so SONiC applies neither {name} nor its QUEUE rows."
        return Skipped(wred.at(at), "rejected", message, fix)
    fix = f"Define {name}, or correct the name." if name else f"Remove {field}, or name a row."
    if name.startswith("["):
        fix = "Write the bare name: only a file with an old VERSIONS row may use brackets."
    elif name == "NULL":
        fix = "Name a profile, or set buffer_model to dynamic in DEVICE_METADATA."
    elif (
        entry.table != "BUFFER_PROFILE"
        and field.startswith("profile")
        and config.has("BUFFER_PROFILE", name)
    ):
        return why_unresolved(config, config.entry("BUFFER_PROFILE", name))
    message = f"{field} is {name!r}, which does not resolve, so SONiC does not apply this row."
    return Skipped(entry.at(field), "unresolved", message, fix)


def why_range_refused(entry: Entry) -> Skipped | None:
    if entry.table not in INDEXED_TABLES or not entry.is_range_of_one:
        return None
    message = f"orchagent refuses the range {entry.parts[-1]}, whose two ends are equal."
    fix = f"End the key with |{entry.parts[-1].partition('-')[0]}."
    return Skipped(entry.at(), "rejected", message, fix)


@lru_cache(maxsize=64)
def unresolved(part: Qos) -> Mapping[Source, Skipped]:
    """Why each row is left out, by its own key and by each port and index that it is for."""
    found = {}
    for table in REFERENCES:
        for entry in part.config.rows(table):
            if not (skipped := why_range_refused(entry) or why_unresolved(part.config, entry)):
                continue
            found[entry.at()] = skipped
            for source in (Source(table, port) for port in entry.ports()):
                each = map(source.at, entry.indexes()) if table in INDEXED_TABLES else [source]
                found |= dict.fromkeys(each, skipped)
    return found
