"""What must hold of a whole rollout before any of its waves may leave anything out."""

from __future__ import annotations

from dataclasses import replace
from itertools import product

import twin
from chaos import Lab, checks
from twin.audit.coverage import open_gaps
from twin.fabric.host import Host, NicSettings
from twin.fabric.model import Fabric
from twin.fabric.switch import Switch
from twin.routing.routes import has_tunnels
from twin.sonic.config import INDEXED_TABLES, PORT_TABLES, SHARED_TABLES
from twin.sonic.diff import RowChange, diff
from twin.sonic.switch import config_of

# With fewer, there is too little to leave out.
_FEWEST_SWITCHES = 12
_QOS_TABLES = {*PORT_TABLES, *INDEXED_TABLES, *SHARED_TABLES, "CABLE_LENGTH", "PFC_WD"}
_QOS_FIELDS = {"description", "buffer_model", "default_pfcwd_status"}


def beyond_qos(old: Switch, new: Switch) -> list[object]:
    """All differences between two configs of a switch that could move a route or end a login."""

    def is_qos(row: RowChange) -> bool:
        edited = row.old is not None and row.new is not None
        return row.table in _QOS_TABLES or (edited and _QOS_FIELDS.issuperset(row.fields))

    if old is new:
        return []
    rows = diff(config_of(old).tables, config_of(new).tables)
    found: list[object] = [row for row in rows if not is_qos(row)]
    found += [new.routing] * (old.routing != new.routing)
    return found + [new.stalled] * (old.stalled != new.stalled)


def _without_qos(host: Host) -> Host:
    nics = (replace(nic, settings=NicSettings(pkeys=nic.settings.pkeys)) for nic in host.nics)
    return replace(host, nics=tuple(nics))


def _only_qos_changes(current: Fabric, target: Fabric) -> bool:
    switches = ((old, target.switches[name]) for name, old in current.switches.items())
    hosts = ((old, target.hosts[name]) for name, old in current.hosts.items())
    return all(a.oobm == b.oobm and not beyond_qos(a, b) for a, b in switches) and all(
        _without_qos(a) == _without_qos(b) for a, b in hosts
    )


def hold(current: Fabric, target: Fabric) -> bool:
    """Whether all states have the same routes, and an idle leaf can add nothing to a verdict.

    It could add a probe that goes unanswered or crosses the fabric, or a setting that is not
    modelled, with the old hosts' markings or the new ones'.
    """
    if len(target.switches) < _FEWEST_SWITCHES or target.jump_nics or has_tunnels(target):
        return False
    if not _only_qos_changes(current, target):
        return False
    sides = product((current, target), repeat=2)
    if any(open_gaps(replace(target, switches=a.switches, hosts=b.hosts)) for a, b in sides):
        return False
    (reachable,) = Lab(twin.open(target)).run().judge(checks.ManagementReachable())
    return bool(reachable) and not reachable.warning


def nothing_queues(fabric: Fabric) -> bool:
    """Whether a flow that has its links to itself leaves every buffer on its way empty."""
    nics = fabric.nics.values()
    slowest = min(map(fabric.speed, fabric.links))
    held_back = any(n.settings.rx_mbps or n.settings.classes for n in nics)
    return not held_back and all(fabric.nic_speed(nic) <= slowest for nic in nics)
