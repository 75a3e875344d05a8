"""Adding a template's QoS to a switch without taking away any that it has."""

from __future__ import annotations

from chaos.fix.remedies.case import Case
from chaos.fix.remedies.sizes import ingress_pool, lossless_profile
from twin.fabric.switch import Switch
from twin.generate.reference import LinkKind
from twin.sonic.config import (
    INDEXED_TABLES,
    PORT_TABLES,
    REFERENCES,
    SHARED_TABLES,
    Config,
    Entry,
    MutableTables,
    Tables,
    copy_tables,
)
from twin.sonic.tables.lossless_pg import profile_name

_MAPS = {field: table for field, table in REFERENCES["PORT_QOS_MAP"].items() if "_map" in field}


def _own_maps(config: Config, new: MutableTables) -> None:
    """A map that the switch has already also serves its other traffic, so that one is bound."""
    for field, table in _MAPS.items():
        names = list(config.tables.get(table, ()))
        usual = config.entry("PORT_QOS_MAP", "global").text(field, "AZURE")
        name = usual if usual in names else names[0] if len(names) == 1 else ""
        bound = [row for row in new["PORT_QOS_MAP"].values() if field in row]
        if name and bound:
            del new[table]
            for row in bound:
                row[field] = name


def _own_pools(case: Case, switch: Switch, new: MutableTables, notes: list[str]) -> None:
    """The vendor's pools stay, and get only the lossless profiles that they lack."""
    config, wanted = case.config(switch.name), Config(copy_tables(new))
    new["BUFFER_POOL"], new["BUFFER_PROFILE"] = {}, {}
    for table in ("BUFFER_PG", "BUFFER_QUEUE"):
        present = config.by_index(table)
        for entry in wanted.rows(table):
            port, lossless = entry.parts[0], case.fabric.intent.priority in entry.indexes()
            if (
                table == "BUFFER_PG"
                and lossless
                and case.fabric.intent.priority not in present.get(port, ())
            ):
                link = LinkKind(switch.ports[port].speed, wanted.cable(port))
                name = new[table][entry.key]["profile"] = (
                    "NULL" if config.dynamic_buffers else profile_name(*link)
                )
                if name != "NULL":
                    new["BUFFER_PROFILE"][name] = dict(
                        lossless_profile(case, switch, link, name, notes)
                    )
            elif not config.has("BUFFER_PROFILE", entry.text("profile")):
                del new[table][entry.key]


def _holder(config: Config, rows: dict[str, dict[int, Entry]], entry: Entry) -> str | None:
    """The key of the row to add to, or None if rows with other ranges are in the way."""
    if entry.table == "PORT_QOS_MAP":
        return config.by_port(entry.table).get(entry.key, entry).key
    own = rows.get(entry.parts[0], {})
    in_the_way = own and any(own[n].key != entry.key for n in entry.indexes() if n in own)
    return None if in_the_way else entry.key


def filled(case: Case, switch: Switch, tables: Tables, notes: list[str]) -> Tables:
    """The switch's tables, with what only `tables` have. Those are its own under a template."""
    config, new = case.config(switch.name), copy_tables(tables)
    result = copy_tables(config.tables) | {"CABLE_LENGTH": new["CABLE_LENGTH"]}
    _own_maps(config, new)
    if ingress_pool(config):
        _own_pools(case, switch, new, notes)
    kept = Config(copy_tables(result))
    for table in (*PORT_TABLES, *INDEXED_TABLES):
        rows = kept.by_index(table) if table in INDEXED_TABLES else {}
        for entry in Config(new).rows(table):
            if key := _holder(kept, rows, entry):
                row = result.setdefault(table, {}).setdefault(key, {})
                row |= {field: value for field, value in entry.row.items() if not row.get(field)}
    named = {
        (target, name)
        for table, fields in REFERENCES.items()
        for entry in Config(result).rows(table)
        for field, target in fields.items()
        for name in entry.items(field)
    }
    for entry in (entry for table in SHARED_TABLES for entry in Config(new).rows(table)):
        if (
            (entry.table, entry.key) in named
            or "BUFFER" in entry.table
            or "LOSSLESS" in entry.table
        ):
            result.setdefault(entry.table, {}).setdefault(entry.key, dict(entry.row))
    # In the order of `tables`, where a row comes before those that name it.
    return {table: result[table] for table in {**tables, **result} if table in result}
