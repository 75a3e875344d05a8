"""Looking behind old errors. The audit judges no more of a port once it is down or lossy."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from chaos.diff.debts import Debt, debts
from chaos.diff.facts import Subject, Topic, facts
from twin.audit.roce_path import port_qos, roce_ports
from twin.audit.rules import watchdog
from twin.audit.rules.classes import without_qos
from twin.audit.rules.links import sessions_down
from twin.errors import InputError
from twin.fabric.finding import UNKNOWN_CABLES, Finding, finding
from twin.fabric.host import Nic, NicSettings
from twin.fabric.model import Endpoint, Fabric
from twin.fabric.switch import Switch
from twin.fabric.tenants import unjoined

# Their patches change no buffer, so mending them causes no error of its own.
_PATCHED = ("link-down", "class-map", "group-map", "queue-map", "map-unbound", "pfc-off")
_QOS = (Topic.CLASSES, Topic.BUFFERS)
Layer = tuple[Fabric, list[Debt]]


def _nic_values(fabric: Fabric, own: NicSettings, rule: str, key: str) -> dict[str, Any]:
    intent = fabric.intent
    mends: dict[tuple[str, str], Any] = {
        ("nic-tos", "tos"): intent.dscp << 2 | own.tos & 3,
        ("nic-priority", "trust"): "dscp",
        ("nic-priority", "dscp2prio"): {**own.dscp2prio, own.dscp: intent.priority},
        ("nic-timeout", "ack_timeout"): NicSettings.ack_timeout,
        ("nic-timeout", "retry_count"): NicSettings.retry_count,
    }
    return {key: mends[rule, key]} if (rule, key) in mends else {}


def _mended_once(fabric: Fabric, errors: Iterable[Debt]) -> Fabric:
    patches: dict[str, dict[str, Any]] = {}
    switches, hosts = {}, dict(fabric.hosts)
    for found, end, *_ in errors:
        if found.rule in _PATCHED and found.patch:
            patches.setdefault(found.device, {}).update({op["path"]: op for op in found.patch})
        elif end and (nic := fabric.nic_at.get(end)):
            own = next(n for n in hosts[nic.host].nics if n.name == nic.name)
            if values := _nic_values(fabric, own.settings, found.rule, found.key):
                mended = replace(own, settings=replace(own.settings, **values))
                nics = tuple(mended if n is own else n for n in hosts[nic.host].nics)
                hosts[nic.host] = replace(hosts[nic.host], nics=nics)
    for name, patch in patches.items():
        try:
            switches[name] = fabric.switches[name].patched(list(patch.values()), "a fix")
        except InputError:
            # Its ports then stay hidden, and `unjudged` answers for them.
            continue
    if not switches and hosts == fabric.hosts:
        return fabric
    return replace(fabric, switches={**fabric.switches, **switches}, hosts=hosts)


def layers(fabric: Fabric, found: list[Debt]) -> list[Layer]:
    """The fabric and its debts, and the same again each time that its masking errors are mended."""
    every = [(fabric, found)]
    # Each of these rules can hide the next at one port, and no more than that.
    for _ in _PATCHED:
        mended = _mended_once(fabric, (debt for debt in found if debt.is_error))
        if mended is fabric:
            break
        every.append((fabric := mended, found := debts(mended)))
    return every


def _hidden(fabric: Fabric, own: list[Debt]) -> Iterator[tuple[Subject, Iterable[Topic], str]]:
    """What the fabric's errors keep from being judged, and why."""
    live, findings = set(roce_ports(fabric)), {debt.finding for debt in own if debt.is_error}
    too_large = {f.device for f in findings if f.rule in ("pool-too-large", "pool-exhausted")}
    for end, link in fabric.link_at.items():
        if end.node in fabric.switches and not fabric.comes_up(link):
            yield end, Topic, "the link is down"
        elif end in live and not port_qos(fabric, end).lossless:
            yield end, _QOS, "the port is lossy"
        elif end in live and end.node in too_large:
            yield end, [Topic.BUFFERS], "a pool is wrong"
    for found, at in sessions_down(fabric) if findings else ():
        for end in fabric.link_at[at].ends if at and found in findings else ():
            yield end, [Topic.ROUTES], "the link carries no routes"
    for found in findings:
        if found.rule == "unmanaged":
            yield found.device, [Topic.LOGINS], "nobody can log in"
        elif found.rule in ("host-address", "link-down") and found.device in fabric.hosts:
            for nic in fabric.hosts[found.device].nics:
                yield nic.name, [Topic.ROUTES], "the host is cut off"


def _with_unknown_cables(fabric: Fabric) -> Iterable[str]:
    named = (gap.device for gap in fabric.gaps if gap.feature == UNKNOWN_CABLES)
    return fabric.switches if unjoined(fabric) else named


def _forwarding(own: Switch) -> object:
    return own.ports, own.buffers, own.interfaces, own.routing, own.overlay, own.acls


def reconfigured(old: Fabric, new: Fabric, names: Iterable[str]) -> list[str]:
    """Those of these switches whose forwarding settings have changed."""
    both = (name for name in names if name in old.switches)
    return [n for n in both if _forwarding(old.switches[n]) != _forwarding(new.switches[n])]


def _off_class(fabric: Fabric, nic: Nic) -> set[str]:
    """The ways in which a NIC departs from the intent."""
    own, intent = nic.settings, fabric.intent
    ways = {
        "tos": own.dscp != intent.dscp,
        "priority": own.priority(intent.dscp, tagged=fabric.tagged(nic)) != intent.priority,
        "pfc": intent.priority not in own.pfc,
    }
    return {way for way, wrong in ways.items() if wrong}


def _astray_without_qos(old: Fabric, new: Fabric) -> Iterator[str]:
    """The audit does not judge the class of a NIC whose switch has no QoS."""
    bare = without_qos(new)
    for name, nic in new.nics.items():
        unseen = name in old.nics and new.attachment(nic).node in bare
        if unseen and _off_class(new, nic) - _off_class(old, old.nics[name]):
            yield name


def last_watchdog(old: Fabric, new: Fabric) -> Iterator[Finding]:
    """The audit asks for a watchdog on each port only if some port has one."""
    if watchdog.configured(old) and not watchdog.configured(new):
        message = "No switch has a PFC watchdog any more, so a pause storm is never cut off."
        for name, switch in old.switches.items():
            port = next((port for port in switch.ports.values() if port.watchdog_stated), None)
            if port and name in new.switches:
                source, fix = port.sources.watchdog._replace(key=""), "Run `config pfcwd start`."
                yield finding("watchdog", name, source, message, fix, "warning")


def unjudged(was: list[Layer], now: list[Layer]) -> dict[str, list[Subject]]:
    """By reason, what changed where an old error hid it, and mending does not bring it to light."""
    (old, _), (new, left) = was[-1], now[-1]
    earlier = {(s, topic) for layer in was for s, topics, _ in _hidden(*layer) for topic in topics}
    hidden = {
        (subject, topic): why
        for subject, topics, why in _hidden(new, left)
        for topic in topics
        if (subject, topic) in earlier
    }
    found: dict[str, dict[Subject, None]] = {}
    for aspect, values in new.cached(facts).items() if hidden else ():
        before = old.cached(facts).get(aspect, {})
        for subject, value in values.items():
            if (why := hidden.get((subject, aspect.topic))) and before.get(subject, value) != value:
                found.setdefault(why, {})[subject] = None
    found["its cables are not all known"] = dict.fromkeys(
        reconfigured(old, new, _with_unknown_cables(new))
    )
    found["its switch has no QoS"] = dict.fromkeys(_astray_without_qos(old, new))
    return {why: list(subjects) for why, subjects in found.items() if subjects}


def carried_roce(fabric: Fabric) -> set[Endpoint]:
    """Both ends of each link that RoCE crosses."""
    return {each for end in roce_ports(fabric) for each in fabric.link_at[end].ends}
