"""A switch's management plane: eth0, its VRF, AAA, and what filters logins."""

from __future__ import annotations

from collections.abc import Iterator
from ipaddress import IPv4Address, IPv4Interface

from twin.fabric.parts.interfaces import Interfaces, ipv4_prefix
from twin.fabric.parts.management import AaaServer, Management, ManagementSources
from twin.fabric.source import Skipped, Source
from twin.sonic.config import Config, Entry
from twin.sonic.release import Release
from twin.sonic.tables import copp
from twin.sonic.tables.control_acls import Caclmgrd

SERVERS = {"tacacs+": ("TACPLUS_SERVER", "TACPLUS"), "radius": ("RADIUS_SERVER", "RADIUS")}


def _eth0(config: Config) -> tuple[Entry, IPv4Interface | None]:
    for entry in config.rows("MGMT_INTERFACE"):
        named = len(entry.parts) == 2 and entry.parts[0] == "eth0"
        if named and (address := ipv4_prefix(entry.where, entry.parts[1])):
            return entry, address
    return config.entry("MGMT_INTERFACE", "eth0"), None


def _gateway(eth0: Entry) -> IPv4Address | None:
    try:
        return IPv4Address(eth0.text("gwaddr").strip())
    except ValueError:
        return None


def _held_on_eth0(
    config: Config, server: Entry, shared: Entry, address: IPv4Address, *, in_vrf: bool
) -> bool:
    _, eth0 = _eth0(config)
    rows = config.rows("MGMT_INTERFACE")
    forced = [
        ipv4_prefix(row.where, text) for row in rows for text in row.items("forced_mgmt_routes")
    ]
    if any(prefix and address in prefix.network for prefix in forced):
        return True
    if in_vrf:
        return server.text("vrf") == "mgmt"
    sources = {entry.text(field) for entry in (server, shared) for field in ("src_ip", "src_intf")}
    return "eth0" in sources or bool(eth0 and (address in eth0.network or str(eth0.ip) in sources))


def _aaa_servers(config: Config, *, in_vrf: bool) -> Iterator[AaaServer]:
    for method in config.entry("AAA", "authentication").items("login"):
        table, shared = SERVERS.get(method, ("", ""))
        for server in config.rows(table):
            numeric = server.key.replace(".", "").isdecimal()
            if numeric and (address := ipv4_prefix(server.where, server.key)):
                usual = config.entry(shared, "global")
                held = _held_on_eth0(config, server, usual, address.ip, in_vrf=in_vrf)
                yield AaaServer(method, address.ip, held, server.at())


def _unchecked_servers(config: Config, management: Management) -> Iterator[Skipped]:
    """AAA servers whose routes cannot be checked, and remote logins with no server at all."""
    row = config.entry("AAA", "authentication")
    checked = {server.method for server in management.aaa_servers}
    for method in (m for m in row.items("login") if m in SERVERS and m not in checked):
        if server := next(config.rows(SERVERS[method][0]), None):
            name = f"{method} servers that have no IPv4 address"
            yield Skipped(server.at(), "unsupported", name, affects="login")
        elif "local" not in row.items("login") and not checked:
            name = f"{method} with no server and no local accounts"
            yield Skipped(row.at("login"), "unsupported", name, affects="login")


def _badly_rendered(config: Config, management: Management, release: Release) -> Iterator[Skipped]:
    """Valid settings for which older releases write a file that Linux does not take."""
    login = config.entry("AAA", "authentication")
    if login.items("login") == ["radius", "local"] and not config.tables.get("RADIUS_SERVER"):
        source, since = login.at("login"), "local logins work although RADIUS has no server"
        if not release.since("202305", since, source, "login"):
            name = "RADIUS with no server on a release before 202305"
            fix = "Such a release refuses local logins too, so add a server or set login to local."
            yield Skipped(source, "unsupported", name, fix, "login")
    if management.address and management.address.network.prefixlen > 30:
        source, since = management.sources.address, "eth0 can have a /31 or a /32"
        if not release.since("202605", since, source, "login"):
            name = "a /31 or /32 on eth0 on a release before 202605"
            fix = "Such a release gives it an invalid broadcast address, so use a /30 or larger."
            yield Skipped(source, "unsupported", name, fix, "login")


def resolve_management(
    config: Config, interfaces: Interfaces, release: Release
) -> tuple[Management, list[Skipped]]:
    (eth0, address), port = _eth0(config), config.entry("MGMT_PORT", "eth0")
    in_vrf = config.entry("MGMT_VRF_CONFIG", "vrf_global").text("mgmtVrfEnabled") == "true"
    caclmgrd = Caclmgrd(config, interfaces, release, address, in_vrf=in_vrf)
    management = Management(
        address,
        dhcp=not config.tables.get("MGMT_INTERFACE"),
        has_gateway=bool(eth0.text("gwaddr")),
        gateway=_gateway(eth0),
        admin_up=port.text("admin_status", "up") == "up",
        in_vrf=in_vrf,
        firewall=caclmgrd.firewall(),
        aaa_servers=tuple(_aaa_servers(config, in_vrf=in_vrf)),
        snmp_outside_vrf=tuple(
            agent.at()
            for agent in config.rows("SNMP_AGENT_ADDRESS_CONFIG")
            if in_vrf and address and agent.parts[0] == str(address.ip)
            if agent.parts[-1] != "mgmt"
        ),
        policer=copp.policer(config),
        sources=ManagementSources(eth0.at(), port.at(), Source("ACL_TABLE")),
    )
    own = [*_unchecked_servers(config, management), *_badly_rendered(config, management, release)]
    return management, [*caclmgrd.skipped, *release.doubts, *own]
