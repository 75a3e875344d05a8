"""Port channels and VLANs, with the members that teammgrd, vlanmgrd and orchagent give them."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Mapping
from itertools import combinations

from twin.fabric.parts.interfaces import PortChannel, Vlan
from twin.fabric.source import Skipped, Source
from twin.sonic.config import Config, Entry

INTERFACE_TABLES = ("INTERFACE", "PORTCHANNEL_INTERFACE", "VLAN_INTERFACE", "LOOPBACK_INTERFACE")
_OWNERS = {"PORTCHANNEL_MEMBER": "PORTCHANNEL", "VLAN_MEMBER": "VLAN"}
_MOST_MIN_LINKS = 255


def own_row(config: Config, name: str) -> Entry | None:
    """The row that makes a routed interface. intfmgrd reads all these tables alike."""
    return next((config.entry(t, name) for t in INTERFACE_TABLES if config.has(t, name)), None)


def _rows(config: Config, table: str) -> Iterator[Entry]:
    """Rows of a member table, and the `members` list that old files have instead."""
    owners = set()
    for entry in config.rows(table):
        owners.add(entry.parts[0])
        yield entry
    for owner in config.rows(_OWNERS[table]):
        for name in owner.names("members") if owner.key not in owners else ():
            yield config.entry(table, f"{owner.key}|{name}")


def _misnamed(config: Config, channel: str) -> Skipped | None:
    """vlanmgrd and intfmgrd know a port channel by how its name begins."""
    bridged = any(row.parts[-1] == channel for row in config.rows("VLAN_MEMBER"))
    usable = channel.startswith("PortChannel" if bridged else "Po") and len(channel) <= 15
    if usable or not config.has("PORTCHANNEL", channel):
        return None
    message = (
        "A port channel's name must begin with PortChannel and have at most 15 characters, so "
        f"{channel} gets no address and joins no VLAN."
    )
    fix = "Rename it like PortChannel1, in every table."
    return Skipped(Source("PORTCHANNEL", channel), "rejected", message, fix)


def _fatal(config: Config) -> Iterator[Skipped]:
    """Values that can end the teamd container, and with it swss, even on a spare port channel."""
    filled = {row.parts[0] for row in _rows(config, "PORTCHANNEL_MEMBER")}
    for channel in config.rows("PORTCHANNEL"):
        if channel.number("min_links") > _MOST_MIN_LINKS:
            name = f"a min_links above {_MOST_MIN_LINKS}, on which teamd can crash"
            fix = "Set it to the number of members, or less."
            yield Skipped(channel.at("min_links"), "unsupported", name, fix)
        if channel.key in filled and not re.match(r"$|auto$|\s*[-+]?\d", channel.text("lacp_key")):
            name = "an lacp_key that is not a number, on which teammgrd can crash"
            yield Skipped(channel.at("lacp_key"), "unsupported", name, "Set it to auto.")


def _role(row: Entry) -> str:
    if row.table not in _OWNERS:
        return "a routed interface"
    untagged = row.table == "VLAN_MEMBER" and row.text("tagging_mode") != "tagged"
    return f"{'an untagged' if untagged else 'a'} member of {row.parts[0]}"


def _clash(one: Entry, other: Entry) -> bool:
    """Only VLANs can share a port, and only one of them without a tag."""
    if one.table == other.table == "VLAN_MEMBER":
        return "tagged" not in (one.text("tagging_mode"), other.text("tagging_mode"))
    return True


class Members:
    """A port with two roles that exclude each other has neither: its daemons race for it."""

    def __init__(self, config: Config, ports: Container[str]) -> None:
        self._config, self._ports = config, ports
        self._members: dict[str, dict[str, Entry]] = {}
        self.refused: list[tuple[Skipped, list[str]]] = [(each, []) for each in _fatal(config)]
        """Each row that is not applied, with the ports and port channels that it is for."""
        self.contested: set[str] = set()
        roles: dict[str, list[Entry]] = {}
        for table in _OWNERS:
            for row in self._resolved(table):
                roles.setdefault(row.parts[-1], []).append(row)
        for name, rows in roles.items():
            every = [*filter(None, [own_row(config, name)]), *rows]
            if pair := next((pair for pair in combinations(every, 2) if _clash(*pair)), None):
                self._contest(name, *pair)
            else:
                for row in rows:
                    self._members.setdefault(row.parts[0], {})[name] = row

    def _resolved(self, table: str) -> Iterator[Entry]:
        config, orphans = self._config, dict[str, list[Entry]]()
        for row in _rows(config, table):
            name = row.parts[-1]
            if table == "PORTCHANNEL_MEMBER" and (unusable := _misnamed(config, row.parts[0])):
                self.refused.append((unusable, [name]))
            elif not config.has(_OWNERS[table], row.parts[0]):
                orphans.setdefault(row.parts[0], []).append(row)
            elif name in self._ports or (
                table == "VLAN_MEMBER" and config.has("PORTCHANNEL", name)
            ):
                yield row
            elif name.startswith("PortChannel"):
                message = f"{name} does not exist, so it is no member of {row.parts[0]}."
                fix = f"Add {name} to PORTCHANNEL, or correct the name."
                self.refused.append((Skipped(row.at(), "unresolved", message, fix), []))
        for owner, rows in orphans.items():
            # A name that no other row has is more likely misspelt than left out.
            alone = len(rows) == 1 and not own_row(config, owner)
            source = rows[0].at() if alone else Source(_OWNERS[table], owner)
            message = f"{_OWNERS[table]} has no row {owner}, so its members are not added to it."
            fix = f'Add "{owner}" to {_OWNERS[table]}, or correct the name in {table}.'
            names = [row.parts[-1] for row in rows]
            self.refused.append((Skipped(source, "unresolved", message, fix), names))

    def _contest(self, name: str, one: Entry, other: Entry) -> None:
        # A routed interface with no address is the likelier leftover.
        if one.table in _OWNERS or any(
            key.startswith(f"{name}|") for key in self._config.tables[one.table]
        ):
            one, other = other, one
        message = (
            f"{name} is both {_role(one)} and {_role(other)}. SONiC cannot apply both, and which "
            "one works, if either, can change with each boot."
        )
        fix = f"Remove this row, or {other.at()}."
        self.refused.append((Skipped(one.at(), "rejected", message, fix), [name]))
        self.contested.add(name)

    def channels(self) -> Mapping[str, PortChannel]:
        return {
            e.key: PortChannel(
                e.key,
                tuple(self._members.get(e.key, ())),
                e.choice("admin_status", "down", "up") == "up",
                max(1, e.number("min_links", 1)),
                e.number("mtu", 9100, 68, 9216),
                e.at(),
                e.text("fallback") == "true",
            )
            for e in self._config.rows("PORTCHANNEL")
        }

    def vlans(self) -> Mapping[str, Vlan]:
        return {
            e.key: Vlan(
                e.key,
                # vlanmgrd takes the number from the name, whatever vlanid says.
                e.whole(e.key.removeprefix("Vlan"), "the number after Vlan in the key", 1, 4094),
                {
                    name: member.text("tagging_mode") == "tagged"
                    for name, member in self._members.get(e.key, {}).items()
                },
                e.number("mtu", 9100, 68, 9216),
                e.at(),
            )
            for e in self._config.rows("VLAN")
        }
