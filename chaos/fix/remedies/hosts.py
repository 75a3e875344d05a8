"""A host's NIC settings and commands. Each is changed in the place that the twin takes it from."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from chaos.fix.files.edit import APPEND, Edit, UneditableError
from chaos.fix.files.yaml_text import data_of
from chaos.fix.remedies import pastes
from chaos.fix.remedies.case import Case, Remedy
from twin.audit.rules.host_ip import commands_in
from twin.fabric import wire
from twin.fabric.finding import Finding
from twin.fabric.host import Nic, NicSettings

_VARIABLES = {"ack_timeout": "NCCL_IB_TIMEOUT", "retry_count": "NCCL_IB_RETRY_CNT"}
_USUAL = NicSettings()


def _sections(case: Case, nic: Nic) -> list[str]:
    """The keys under twin.yml's `hosts` that apply to a NIC, the narrowest first."""
    devices = (*nic.ports, *([nic.bond.name] if nic.bond else []))
    names = ("defaults", nic.host, *(f"{nic.host}:{device}" for device in devices))
    return case.context.keys("hosts", *names)[::-1]


def _paste(case: Case, section: str, name: str, change: pastes.Change) -> Edit:
    """What a section pastes, or the file that it names."""
    given = getattr(case.context.settings.hosts[section], name)
    if isinstance(given, str) and not re.search("[\n=]", given):
        file = case.draft.folder / given
        return Edit(file, (), change(case.draft.text(file)))
    return Edit(case.draft.settings, ("hosts", section, name), change(given))


def _job(case: Case, section: str, name: str, value: str | None) -> Edit:
    """Set or remove a variable of a section's job."""
    if isinstance(case.context.settings.hosts[section].nccl, dict):
        return Edit(case.draft.settings, ("hosts", section, "nccl", name), value)
    return _paste(case, section, "nccl", pastes.variable(name, value))


def _in_order(case: Case, section: str, name: str, value: Any) -> Any:
    """The items that a list has already stay where they are, beside their comments."""
    with suppress(UneditableError, LookupError, TypeError):
        written = data_of(case.draft.text(case.draft.settings))["hosts"][section][name]
        if isinstance(written, list):
            return sorted(value, key=[*written, *value].index)
    return value


def _setting(case: Case, nic: Nic, name: str, value: Any) -> Iterator[Edit]:
    own, sections = nic.settings, case.context.settings.hosts
    variable = own.tos_name if name == "tos" else _VARIABLES.get(name)
    for key in _sections(case, nic):
        stated = getattr(sections[key], name) is not None
        if stated:
            yield Edit(case.draft.settings, ("hosts", key, name), _in_order(case, key, name, value))
        if variable and sections[key].nccl:
            yield _job(case, key, variable, str(value))
        elif name in pastes.IN_MLNX_QOS and sections[key].mlnx_qos:
            yield _paste(case, key, "mlnx_qos", pastes.mlnx_qos(name, value))
        elif not stated:
            continue
        return
    others = (other.settings for other in case.fabric.nics.values())
    everyone = all(getattr(other, name) == getattr(own, name) for other in others)
    yield Edit(case.draft.settings, ("hosts", "defaults" if everyone else nic.name, name), value)


def _wanted(case: Case, finding: Finding, nic: Nic) -> Iterator[tuple[str, Any]]:
    own, intent, rule, key = nic.settings, case.fabric.intent, finding.rule, finding.key
    if key == "tos":
        yield key, intent.dscp << 2 | 2
    elif key == "trust":
        yield key, "dscp"
    elif key == "dscp2prio":
        yield key, {**own.dscp2prio, own.dscp: intent.priority}
    elif key == "pfc":
        plain = {own.priority(0)} if rule == "nic-headroom" else set()
        yield key, sorted(own.pfc - plain | {intent.priority})
    elif key == "cnp_dscp":
        yield key, intent.cnp_dscp
    elif key == "dcqcn":
        yield key, True
    elif rule == "nic-timeout":
        yield "retry_count", _USUAL.retry_count
        yield "ack_timeout", max(own.ack_timeout, _USUAL.ack_timeout)
    elif rule == "nic-mtu":
        mtus = Counter(other.settings.mtu for other in case.fabric.nics.values())
        least = wire.mtu_for(wire.path_mtu(case.fabric.port(case.fabric.attachment(nic)).mtu))
        yield key, next((mtu for mtu, _ in mtus.most_common() if mtu >= least), least)


def _running(case: Case, host: str, commands: list[str]) -> tuple[Edit, ...]:
    keys = ("topology", "nodes", host, "exec", APPEND)
    return tuple(Edit(case.draft.topology, keys, command) for command in commands)


def _variable(case: Case, finding: Finding) -> Iterator[Remedy]:
    """Without a variable that turns RoCE off or picks a GID, NCCL makes the right choice itself."""
    index = re.match(rf"Set {re.escape(finding.key)}=([0-9]+)", finding.fix)
    sections = case.context.settings.hosts
    pasted = (
        next((key for key in _sections(case, nic) if sections[key].nccl), None)
        for nic in case.fabric.hosts[finding.device].nics
    )
    edits = tuple(_job(case, key, finding.key, index and index[1]) for key in pasted if key)
    yield Remedy(f"{'set' if index else 'removed'} {finding.key}", edits, definite=True)


def remedies(case: Case, finding: Finding) -> Iterator[Remedy]:
    if commands := commands_in(finding):
        edits = _running(case, finding.device, commands)
        # Not definite: commands that only reword the finding would be added without end.
        yield Remedy("added the finding's commands to exec", edits)
    if finding.rule in ("rdma-off", "host-gid"):
        yield from _variable(case, finding)
    wanted: dict[str, list[Edit]] = {}
    for nic in case.fabric.hosts[finding.device].nics if finding.table == "nic" else ():
        for name, value in _wanted(case, finding, nic):
            if getattr(nic.settings, name) != (frozenset(value) if name == "pfc" else value):
                wanted.setdefault(f"set {name}", []).extend(_setting(case, nic, name, value))
            if name == "mtu" and nic.ip:
                typed = _running(case, nic.host, [f"ip link set {nic.ip.device} mtu {value}"])
                wanted.setdefault("set the MTU in exec", []).extend(typed)
    yield from (Remedy(how, tuple(edits), definite=True) for how, edits in wanted.items())


def stated_defaults(case: Case) -> Remedy:
    """The NIC settings that go with new QoS, if twin.yml does not say how the NICs are set."""
    intent = case.fabric.intent
    if case.context.settings.hosts:
        return Remedy("", ())
    values = {"trust": "dscp", "pfc": [intent.priority], "tos": intent.dscp << 2 | 2}
    values |= {"dcqcn": True, "cnp_dscp": intent.cnp_dscp}
    note = (
        "nothing says how the NICs are set today, so the plan may lack their step: give them the "
        "settings under hosts.defaults in the new twin.yml"
    )
    return Remedy("", (Edit(case.draft.settings, ("hosts", "defaults"), values),), (note,))
