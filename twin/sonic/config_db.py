"""config_db.json: reading it in any of its spellings, migrating it, patching it, writing it."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from twin.errors import InputError
from twin.fabric.parts.chip import chip_of_sku
from twin.files import limits
from twin.files.text import read_json
from twin.sonic.config import (
    CURRENT_VERSION,
    REFERENCES,
    Config,
    MutableTables,
    Tables,
    copy_tables,
)
from twin.sonic.tables.members import INTERFACE_TABLES

_BRACKETS = re.compile(r"\[\w+[|:]([^\]]*)\]")


def unwrapped(data: dict[str, Any], source: str) -> dict[str, Any]:
    """The tables inside a wrapper such as {"config_db": {...}} or {"CONFIG_DB": {...}}."""
    for _ in range(limits.DEPTH):
        if any(_is_table(name) and isinstance(rows, dict) for name, rows in data.items()):
            break
        inner = {name: value for name, value in data.items() if value and isinstance(value, dict)}
        if sum(name.startswith("asic") for name in inner) > 1:
            raise InputError(source, "it holds several ASICs' configs", "Give one ASIC's file.")
        if not inner:
            break
        data = max(inner.values(), key=lambda value: (sum(map(_is_table, value)), len(value)))
    return data


def _is_table(name: str) -> bool:
    table = name.partition("|")[0]
    return table.isupper() and table != "CONFIG_DB"


def _fields(row: dict[str, Any]) -> dict[str, str | list[str]]:
    """SONiC loads a value with str(), so true, null and 9100.0 become True, None and 9100.0."""
    # redis-dump wraps each row. Redis marks a list with @, and an empty row with NULL.
    if row.get("type") == "hash" and isinstance(row.get("value"), dict):
        row = row["value"]
    found: dict[str, str | list[str]] = {}
    for field, value in row.items():
        if isinstance(value, str) and field[-1:] != "@" and field != "NULL":
            found[field] = value
        elif isinstance(value, list):
            found[field] = [str(item) for item in value]
        elif field.endswith("@"):
            found[field[:-1]] = str(value).split(",")
        elif field != "NULL":
            found[field] = str(value)
    return found


def normalise(data: Any, source: str) -> MutableTables:
    """Tables of rows of strings, as Redis would hold them."""
    if not isinstance(data, dict):
        raise InputError(source, "it is not a JSON object", "Give a SONiC config_db.json.")
    tables: MutableTables = {}
    for name, rows in unwrapped(data, source).items():
        table, flat, flat_key = name.partition("|")
        if not isinstance(rows, dict):
            if table.isupper() and rows:
                raise InputError(f"{source}: {name}", "the table is not an object", "Use {...}.")
            continue
        if not table.isupper():
            continue
        found = tables.setdefault(table, {})
        for key, row in ({flat_key: rows} if flat else rows).items():
            if not isinstance(row, dict):
                raise InputError(
                    f"{source}: {table}|{key}",
                    "the row is not an object",
                    'Write it like {"field": "value"}, or {} if it has no fields.',
                )
            found[key] = _fields(row)
    if len(tables.get("PORT", ())) > limits.PORTS:
        raise InputError(source, f"it has more than {limits.PORTS} ports", "Check the PORT table.")
    return tables


def read_tables(path: Path) -> MutableTables:
    tables = normalise(read_json(path), str(path))
    if not tables:
        raise InputError(
            str(path), "it holds no SONiC table", "Give a config_db.json, or part of one."
        )
    return tables


def strip_brackets(tables: MutableTables) -> None:
    """Turn `[DSCP_TO_TC_MAP|AZURE]` into `AZURE`."""
    for table, fields in REFERENCES.items():
        for row in tables.get(table, {}).values():
            for field in fields.keys() & row.keys():
                value = row[field]
                row[field] = _BRACKETS.sub(
                    r"\1", value if isinstance(value, str) else ",".join(value)
                )


def stamp_of(tables: Tables) -> str:
    return Config(tables).entry("VERSIONS", "DATABASE").text("VERSION")


def migrate(tables: Tables) -> MutableTables:
    """What SONiC's migrator does at boot to the tables that the twin reads."""
    return _migrate(copy_tables(tables))


def _add_interface_rows(tables: MutableTables) -> None:
    """The oldest files have only address rows."""
    own = [tables[name] for name in INTERFACE_TABLES if name in tables]
    for rows in own:
        for key in list(rows):
            name = key.partition("|")[0]
            if not any(name in each for each in own):
                rows[name] = dict(rows[key])


def _spell_out_autoneg(tables: MutableTables) -> None:
    for row in tables.get("PORT", {}).values():
        if row.get("autoneg") == "1" and "speed" in row:
            row.setdefault("adv_speeds", row["speed"])
        if row.get("autoneg") in ("0", "1"):
            row["autoneg"] = "on" if row["autoneg"] == "1" else "off"


def _migrate(result: MutableTables) -> MutableTables:
    text = stamp_of(result)
    # With no version the file counts as the oldest, and every step runs.
    version = tuple(int(part) for part in re.findall(r"[0-9]{1,9}", text))
    if not version and "PFC_WD_TABLE" in result:
        result["PFC_WD"] = result.pop("PFC_WD_TABLE")
    config = Config(result)
    chip = chip_of_sku(config.metadata.text("hwsku"))
    if chip and not chip.spectrum and chip.name != "reference":
        if version <= (1, 0, 6):
            result["DEVICE_METADATA"]["localhost"]["buffer_model"] = "traditional"
        first_map = config.first("DSCP_TO_TC_MAP").key
        if version <= (2, 0, 0) and first_map and chip.name.startswith(("trident", "tomahawk")):
            result.setdefault("PORT_QOS_MAP", {}).setdefault(
                "global", {"dscp_to_tc_map": first_map}
            )
    if version <= (1, 0, 1):
        _add_interface_rows(result)
    if version <= (3, 0, 0):
        _spell_out_autoneg(result)
    if version <= (3, 0, 2):
        strip_brackets(result)
    if version <= (3, 0, 4):
        for row in result.get("PORT_QOS_MAP", {}).values():
            if "pfc_enable" in row:
                row["pfcwd_sw_enable"] = row["pfc_enable"]
    result.setdefault("VERSIONS", {})["DATABASE"] = {"VERSION": CURRENT_VERSION}
    return result


def read_config(path: Path) -> Config:
    """The CONFIG_DB that a switch has after booting from this file."""
    tables = read_tables(path)
    migrated = migrate(tables)
    same = migrated == tables | {"VERSIONS": migrated["VERSIONS"]}
    return Config(migrated, str(path), stamp_of(tables), unmigrated=None if same else tables)


def patched(config: Config, patch: Sequence[Mapping[str, Any]], where: str) -> MutableTables:
    """The tables after a JSON Patch, as `config apply-patch` takes one."""
    import jsonpatch

    data: Any = copy_tables(config.tables)
    for operation in patch:
        try:
            # A copy, because later operations may edit a value that this one adds.
            data = jsonpatch.apply_patch(data, json.dumps([operation]), in_place=True)
        except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError) as error:
            raise InputError(
                where,
                f"{operation} does not apply to {config.source} ({str(error)[:80]})",
                "Check `op` and `path`. In a key, write / as ~1.",
            ) from None
    return normalise(data, where)


def dump(tables: Tables) -> str:
    return json.dumps(dict(sorted(tables.items())), indent=2) + "\n"


def pointer(*keys: str) -> str:
    """The JSON Pointer to a table, a row or a field."""
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)
