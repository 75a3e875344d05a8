"""How one switch gets from one configuration to another, by the gentlest method that it takes."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

from twin.errors import InputError
from twin.fabric.switch import Switch
from twin.sonic import feature_commands
from twin.sonic.config import Config, Row, Tables, filled
from twin.sonic.config_db import patched, pointer
from twin.sonic.diff import RowChange, diff
from twin.sonic.patch_cost import Outage, outages
from twin.sonic.patch_rules import Updater, stand_in
from twin.sonic.patch_validity import excuses, invalid
from twin.sonic.switch import config_of
from twin.sonic.yang_exceptions import exceptions

Operation = dict[str, Any]
# Rows are added in this order and removed in reverse: a row before those that refer to it,
# headroom before PFC, and the watchdog last.
_ORDER = (
    *("PORT", "CABLE_LENGTH", "BUFFER_PROFILE", "SCHEDULER", "WRED_PROFILE"),
    *("TC_TO_QUEUE_MAP", "TC_TO_PRIORITY_GROUP_MAP", "MAP_PFC_PRIORITY_TO_QUEUE"),
    *("PFC_PRIORITY_TO_PRIORITY_GROUP_MAP", "TC_TO_DSCP_MAP", "DOT1P_TO_TC_MAP", "DSCP_TO_TC_MAP"),
    *("BUFFER_PG", "BUFFER_QUEUE", "BUFFER_PORT_INGRESS_PROFILE_LIST"),
    *("BUFFER_PORT_EGRESS_PROFILE_LIST", "QUEUE", "PORT_QOS_MAP", "PFC_WD", "ACL_TABLE"),
)


@dataclass(frozen=True)
class Change:
    """A patch and then commands, either of which may be empty. Or, with a refusal, a reload."""

    after: Tables
    patch: tuple[Operation, ...]
    refusal: str = ""
    """Why SONiC would refuse the patch, so that it takes a `config reload`."""
    obstacle: str = ""
    """Why SONiC would refuse that reload too."""
    unnamed: bool = False
    """Whether the reload must be from the start-up file, which alone is not validated."""
    ignored: tuple[str, ...] = ()
    """The paths that the updater must be told to ignore, because they were invalid already."""
    replaces: bool = False
    """Whether the patch must go through `config replace`, for those paths to be ignored."""
    commands: tuple[str, ...] = ()
    by_command: tuple[Operation, ...] = ()
    """What the commands write."""
    outages: tuple[Outage, ...] = ()
    """What the updater takes down while it applies the patch."""

    @property
    def method(self) -> str:
        return "reload" if self.refusal else "command" if self.commands else "patch"

    def lines(self, file: str) -> list[str]:
        """What to type. `file` holds `after` for a reload, and otherwise the patch.

        If the change `replaces`, it holds the running configuration with the patch applied.
        """
        if self.unnamed:
            return [f"sudo cp {file} /etc/sonic/config_db.json", "sudo config reload -y"]
        if self.refusal:
            return [f"sudo config reload -y {file}"]
        verb = "replace" if self.replaces else "apply-patch"
        patch = f"sudo config {verb} {ignoring(self.ignored)}{file}"
        return [patch] * bool(self.patch) + [*self.commands]


def ignoring(paths: Sequence[str]) -> str:
    """The updater's options, to go before its last argument."""
    return "".join(f"--ignore-path {shlex.quote(path)} " for path in paths)


def _rank(row: RowChange, config: Config) -> tuple[int, str, bool, bool, str]:
    table, key = row.table, row.key
    # The first control-plane rule closes every other service, so SSH's goes first.
    services = config.entry("ACL_TABLE", key.partition("|")[0]).items("services")
    rule = config.entry("ACL_RULE", key)
    opens_ssh = "SSH" in services and rule.text("PACKET_ACTION") == "ACCEPT"
    return (
        _ORDER.index(table) if table in _ORDER else len(_ORDER),
        table,
        not opens_ssh,
        "|" in key,
        key,
    )


def _edits(table: str, key: str, old: Row, new: Row, fields: Sequence[str]) -> list[Operation]:
    # Replacing the row would erase the fields that only the switch has, such as a secret.
    return [
        {"op": "replace" if f in old else "add", "path": pointer(table, key, f), "value": new[f]}
        if f in new
        else {"op": "remove", "path": pointer(table, key, f)}
        for f in fields
    ]


def ordered_patch(before: Tables, after: Tables) -> list[Operation]:
    """A JSON Patch whose operations can be applied one at a time."""
    present = {table: set(rows) for table, rows in before.items()}
    patch: list[Operation] = []
    rows = diff(before, after)
    for table, key, old, new, fields in sorted(rows, key=lambda row: _rank(row, Config(after))):
        if new is None:
            continue
        if table not in present:
            patch.append({"op": "add", "path": pointer(table), "value": {key: dict(new)}})
        elif old is None:
            patch.append({"op": "add", "path": pointer(table, key), "value": dict(new)})
        else:
            patch += _edits(table, key, old, new, fields)
        present.setdefault(table, set()).add(key)
    gone = [row for row in rows if row.new is None]
    for table, key, *_ in sorted(gone, key=lambda row: _rank(row, Config(before)), reverse=True):
        present[table].remove(key)
        patch.append(
            {"op": "remove", "path": pointer(table, key) if present[table] else pointer(table)}
        )
    return patch


def updater_of(switch: Switch) -> Updater:
    return Updater(config_of(switch).release(switch.hardware), switch.labels.sku)


def lab_updater_of(switch: Switch) -> Updater:
    return stand_in(config_of(switch).release(switch.hardware), switch.labels.sku)


def lab_refusal(switch: Switch, after: Tables) -> str:
    """Why the switch, in a lab, would refuse a patch to these tables, whatever its old faults."""
    before, updater = config_of(switch).tables, lab_updater_of(switch)
    return _refusal(partial(updater.check, before, after, excuses(before, updater.release)))


def _restarts_watchdog(before: Tables, after: Tables) -> bool:
    """A running watchdog can keep its old action, unless it is stopped as `pfcwd start` does."""
    return any(
        row.table == "PFC_WD" and row.old and row.new and "action" in row.fields
        for row in diff(before, after)
    )


def _new_lanes(before: Tables, after: Tables) -> str:
    """The updater takes such a patch, but drops other ports' addresses, or searches for minutes."""
    rows = (row for row in diff(before, after) if row.table == "PORT" and row.old and row.new)
    keys = [row.key for row in rows if "lanes" in row.fields]
    return f"PORT|{keys[0]}: a patch of lanes can take other ports' addresses away" if keys else ""


def _refusal(check: Callable[[], None]) -> str:
    try:
        check()
    except InputError as error:
        return f"{error.where}: {error.problem}"
    return ""


def _without(tables: Tables, ignored: Sequence[str]) -> Tables:
    return {
        table: {key: row for key, row in rows.items() if pointer(table, key) not in ignored}
        for table, rows in tables.items()
    }


def change(
    before: Tables, after: Tables, updater: Updater | None = None, *, back: bool = False
) -> Change:
    """With `back`, `after` is what the switch once ran, and so may be as invalid as it was."""
    before, after, updater = filled(before), filled(after), updater or Updater()
    release = updater.release
    old = (path for side in (before, after)[: 1 + back] for path in excuses(side, release))
    needed = (pointer(*each) for side in (before, after) for each in exceptions(side, release))
    ignored = tuple(dict.fromkeys((*old, *needed)))
    problem = _refusal(partial(updater.check_valid, after, ignored))
    typed = feature_commands.commands(before, after) if not problem else {}
    choices = [tables for n in range(len(typed) + 1) for tables in combinations(typed, n)]
    if _restarts_watchdog(before, after):
        choices.sort(key=lambda tables: "PFC_WD" not in tables)
    refusal = _new_lanes(before, after)
    for tables in choices if not refusal else ():
        middle = filled({**after, **{table: before.get(table, {}) for table in tables}})
        patch = tuple(ordered_patch(before, middle))
        if patch and (refusal := _refusal(partial(updater.check, before, middle, ignored))):
            continue
        return Change(
            after,
            patch,
            ignored=ignored,
            replaces=bool(patch and ignored) and not updater.patch_can_ignore,
            commands=tuple(line for table in tables for line in typed[table]),
            by_command=tuple(ordered_patch(middle, after)),
            # The updater writes an ignored row as it is, with its port up.
            outages=outages(_without(before, ignored), _without(middle, ignored)),
        )
    return Change(
        after,
        tuple(ordered_patch(before, after)),
        refusal,
        obstacle=problem if updater.validates_reload and not back else "",
        unnamed=updater.validates_reload
        and any((*invalid(after, release), *exceptions(after, release))),
    )


def applied(before: Config, step: Change) -> Tables:
    """The switch's tables after the change."""
    if step.refusal:
        return step.after
    return patched(Config(filled(before.tables)), step.patch + step.by_command, before.source)
