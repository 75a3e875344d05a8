"""A QoS template: a production switch's tables, copied from one of its ports to new ones."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from twin.errors import InputError, unknown
from twin.fabric import lossless_pg, units
from twin.fabric.config import (
    INDEXED_TABLES,
    PORT_TABLES,
    REFERENCES,
    Config,
    MutableTables,
    Tables,
    copy_tables,
    port_number,
)
from twin.fabric.lossless_pg import LOSSLESS_POOL, Lookup
from twin.formats import config_db

_SHARED_TABLES = (
    *REFERENCES["PORT_QOS_MAP"].values(),
    "WRED_PROFILE",
    "BUFFER_POOL",
    "BUFFER_PROFILE",
    "DEFAULT_LOSSLESS_BUFFER_PARAMETER",
    "LOSSLESS_TRAFFIC_PATTERN",
)
_SWITCH_ROWS = (("PORT_QOS_MAP", "global"), ("PFC_WD", "GLOBAL"))
_MADE_BY_BUFFERMGRD = re.compile(r"pg_lossless_\d+_[\d.]+m_profile")


@dataclass(frozen=True)
class Template:
    source: str
    tables: Tables
    lookup: Lookup | None = None
    port_count: int = 0
    """If 0, it is counted from the tables."""

    @cached_property
    def config(self) -> Config:
        return Config(self.tables, self.source)

    @cached_property
    def port_names(self) -> list[str]:
        names = {*self.tables.get("PORT", {}), *self.config.by_port("PORT_QOS_MAP")}
        names |= {name for entry in self.config.rows("CABLE_LENGTH") for name in entry.row}
        return sorted(names - {"global", "CPU"}, key=lambda name: (port_number(name), name))

    @cached_property
    def dynamic(self) -> bool:
        """A fragment has no DEVICE_METADATA, but only the dynamic model has NULL profiles."""
        if "buffer_model" in self.config.metadata.row:
            return self.config.dynamic_buffers
        nulls = any(entry.text("profile") == "NULL" for entry in self.config.rows("BUFFER_PG"))
        return nulls or bool(self.tables.get("LOSSLESS_TRAFFIC_PATTERN"))

    def pick_port(self, wanted: str | None, option: str) -> str:
        """The port named, or the first that has PFC on, preferring one that is up."""
        if wanted is not None:
            if wanted not in self.port_names:
                raise unknown(option, f"port of {self.source}", wanted, self.port_names)
            return wanted
        qos, groups = self.config.by_port("PORT_QOS_MAP"), self.config.by_index("BUFFER_PG")
        lossless = [n for n in self.port_names if n in qos and qos[n].items("pfc_enable")]
        if not lossless:
            raise InputError(
                f"{self.source}: PORT_QOS_MAP",
                "no port has PFC on (pfc_enable)",
                "Add the QoS file as another --template, or name the port to copy with --port.",
            )

        def unused(name: str) -> tuple[bool, ...]:
            down = self.config.entry("PORT", name).text("admin_status") != "up"
            return self.config.cable(name) == "0m", name not in groups, down

        return min(lossless, key=unused)

    def switch_tables(self) -> MutableTables:
        """What does not belong to a port. Addresses, names and secrets are left behind."""
        tables = copy_tables(
            {name: self.tables[name] for name in _SHARED_TABLES if name in self.tables}
        )
        for table, key in _SWITCH_ROWS:
            if self.config.has(table, key):
                tables[table] = {key: dict(self.tables[table][key])}
        metadata = self.config.metadata
        tables["DEVICE_METADATA"] = {
            "localhost": {
                **{
                    name: metadata.text(name)
                    for name in ("hwsku", "platform")
                    if name in metadata.row
                },
                "buffer_model": "dynamic" if self.dynamic else "traditional",
            }
        }
        return tables

    def copy_port(self, tables: MutableTables, model: str, name: str) -> None:
        """Give the port `name`, already in PORT and CABLE_LENGTH, the rows of the port `model`."""
        for table in (*PORT_TABLES, *INDEXED_TABLES):
            for entry in self.config.rows(table):
                if model in entry.ports():
                    key = f"{name}|{entry.parts[-1]}" if table in INDEXED_TABLES else name
                    tables.setdefault(table, {})[key] = dict(entry.row)
        self._add_lossless_groups(tables, name)

    def _add_lossless_groups(self, tables: MutableTables, name: str) -> None:
        config = Config(tables, self.source)
        rows = tables.setdefault("BUFFER_PG", {})
        if not self.dynamic:
            # Such a row was made for the model port's speed and cable, and may not fit this one's.
            for key in [key for key in rows if key.startswith(f"{name}|")]:
                if _MADE_BY_BUFFERMGRD.fullmatch(config.entry("BUFFER_PG", key).text("profile")):
                    del rows[key]
        bound = config.by_index("BUFFER_PG").get(name, {})
        missing = config.entry("PORT_QOS_MAP", name).priorities("pfc_enable") - bound.keys()
        if not missing or not units.length_m(config.cable(name)):
            return
        if not config.has("BUFFER_POOL", LOSSLESS_POOL):
            raise InputError(
                f"{self.source}: BUFFER_POOL",
                f"PFC is on, but there is no {LOSSLESS_POOL} for its priority groups",
                "Add the buffers file as another --template, with its pg_profile_lookup.ini "
                "as --pg-lookup.",
            )
        profile = "NULL" if self.dynamic else self._looked_up(tables, name)
        for indexes in lossless_pg.runs(missing):
            rows[f"{name}|{indexes}"] = {"profile": profile}

    def _looked_up(self, tables: MutableTables, port: str) -> str:
        config = Config(tables, self.source)
        speed, cable = config.entry("PORT", port).number("speed"), config.cable(port)
        name = lossless_pg.profile_name(speed, cable)
        if config.has("BUFFER_PROFILE", name):
            return name
        if self.lookup is None:
            raise InputError(
                f"{self.source}: BUFFER_PG",
                f"there is no lossless profile for {speed} Mb/s and {cable}. A switch makes it "
                "from its SKU's pg_profile_lookup.ini",
                "Give that file with --pg-lookup. It is in /usr/share/sonic/device/PLATFORM/SKU/.",
            )
        row = lossless_pg.from_lookup(config, self.lookup, speed, cable)
        if row is None:
            raise InputError(
                self.lookup.source,
                f"it has no row for {speed} Mb/s and {cable}, so a switch would have no headroom",
                "Set --speed and --cable to one of: "
                + ", ".join(" ".join(key) for key in self.lookup.rows)
                + ".",
            )
        tables.setdefault("BUFFER_PROFILE", {})[name] = dict(row)
        return name


def read_template(paths: Sequence[Path], lookup: Lookup | None) -> Template:
    """Merge files as `config load` does: field by field, the later winning."""
    merged: MutableTables = {}
    for path in paths:
        for table, rows in config_db.read_tables(path).items():
            for key, row in rows.items():
                merged.setdefault(table, {}).setdefault(key, {}).update(row)
    # A whole file is migrated at boot. A fragment is loaded into a running switch, and is not.
    if "VERSIONS" in merged or "PORT" in merged:
        merged = config_db.migrate(merged)
    else:
        config_db.strip_brackets(merged)
    return Template(" + ".join(str(path) for path in paths), merged, lookup)
