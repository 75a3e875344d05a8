"""All of a switch's QoS, for a switch that has none: from a template, or sized for its chip."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from chaos.fix.remedies.case import Case, Changes, Remedy
from chaos.fix.remedies.hosts import stated_defaults
from twin.errors import InputError
from twin.fabric.finding import Finding
from twin.fabric.model import Endpoint
from twin.fabric.parts.chip import CHIPS, Chip
from twin.fabric.switch import Switch
from twin.generate import reference
from twin.generate.template import PortStyle, Template
from twin.generate.template_files import read_template
from twin.inputs.settings import REFERENCE
from twin.sonic.config import Config, MutableTables, Tables
from twin.sonic.diff import diff
from twin.sonic.tables.chip import named_chip

# Before 202505, `config apply-patch` changes the thresholds of no other WRED profile.
_WRED = "AZURE_LOSSLESS"
# SONiC's own lengths for a ToR's ports.
_HOST_CABLE, _UPLINK_CABLE = "5m", "40m"
# Gb/s -> the MiB of the smallest chip in the table that switches that much
_LEAST_MEMORY = {1_280: 12, 3_200: 16, 6_400: 42, 12_800: 64}
_LARGEST_CELL = max(chip.cell_bytes for chip in CHIPS.values())
_SERVICE_PORTS_GBPS = 50


def _faces_host(case: Case, switch: Switch, port: str) -> bool:
    end = Endpoint(switch.name, port)
    if end in case.fabric.link_at:
        return case.fabric.peer(end) in case.fabric.nic_at
    return bool(switch.interfaces.vlans_on(port)) or not switch.interfaces.routed_on(port)


def cable_of(case: Case, switch: Switch, name: str, notes: list[str]) -> str:
    """The length to size a port's headroom for: the longest that is stated, or else a usual one."""
    fabric, port = case.fabric, switch.ports[name]
    link = fabric.link_at.get(Endpoint(switch.name, name))
    ends = [fabric.port(end) for end in link.ends if end.node in fabric.switches] if link else []
    if link and (link.cable_m or any(end.cable_m for end in ends)):
        metres = fabric.cable_m(link)
        return port.cable if (port.cable_m or 0) >= metres else f"{math.ceil(metres)}m"
    if port.cable_m or (port.cable and not link):
        return port.cable
    to_host, options = _faces_host(case, switch, name), case.options
    if given := options.host_cable if to_host else options.uplink_cable:
        return given
    cable, flag = (_HOST_CABLE, "host") if to_host else (_UPLINK_CABLE, "uplink")
    notes.append(
        f"cables {'to hosts' if to_host else 'between switches'} that have no stated length are "
        f"at most {cable}, and a longer one needs more headroom (give --{flag}-cable)"
    )
    return cable


def cell_of(chip: Chip) -> int:
    """The cell to size headroom for."""
    return _LARGEST_CELL if chip.assumed else chip.cell_bytes


def _sized_chip(switch: Switch, notes: list[str]) -> Chip:
    """The chip, with the least favourable value for each fact that is not known."""
    chip, ask = switch.chip, "set switches.defaults.memory in twin.yml"
    if chip.assumed:
        chip = replace(chip, name="unknown", cell_bytes=cell_of(chip), spectrum=0)
        ask = f"give --chip, or {ask}"
        notes.append(
            f"where the chip is not known, the new headroom is sized for cells of "
            f"{chip.cell_bytes} bytes, the largest of any known chip (give --chip)"
        )
    if chip.memory_bytes or chip.name == "reference":
        return chip
    if sizes := chip.family.mib:
        which = "the smaller of its family's" if sizes[1:] else "its published size"
        notes.append(
            f"the new pools of a {chip.name} fit {min(sizes)} MiB of buffer, {which} ({ask})"
        )
        return chip
    total = sum(port.speed for port in switch.ports.values()) // 1000 - _SERVICE_PORTS_GBPS
    mib = next((n for most, n in _LEAST_MEMORY.items() if total <= most), _LEAST_MEMORY[12_800])
    notes.append(
        f"where the chip's memory is not known, it is at least {mib} MiB, the least of any known "
        f"chip that carries such ports, and the new pools are sized for that ({ask})"
    )
    return replace(chip, memory_bytes=mib << 20)


def _reference(case: Case, switch: Switch, cables: dict[str, str], notes: list[str]) -> Template:
    links = (reference.LinkKind(switch.ports[name].speed, cable) for name, cable in cables.items())
    kinds = frozenset(link for link in links if link.cable != "0m")
    count = max(switch.port_count or 0, len(switch.ports))
    notes.append(
        "the new buffer sizes come from the reference template's formulas and not from the "
        "switch's vendor, so compare them with your SKU's own (or give it with --template)"
    )
    return reference.fitted(kinds, count, _sized_chip(switch, notes), case.fabric.intent, _WRED)


def _own_facts(config: Config, new: MutableTables, template: Template) -> Tables:
    """A template's SKU and MTUs describe another switch. Maps and schedulers of this one stay."""
    metadata = dict(config.metadata.row)
    if template.dynamic != config.dynamic_buffers and template.source != reference.SOURCE:
        metadata["buffer_model"] = "dynamic" if template.dynamic else "traditional"
    kept = {
        table: {**rows, **new.get(table, {})}
        for table, rows in config.tables.items()
        if (table.endswith("_MAP") and table != "PORT_QOS_MAP")
        or table in ("SCHEDULER", "WRED_PROFILE")
    }
    devices = {**config.tables.get("DEVICE_METADATA", {}), "localhost": metadata}
    return {**new, **kept, "PORT": config.tables["PORT"], "DEVICE_METADATA": devices}


def _changes(before: Tables, after: Tables) -> Changes:
    """In the order of `after`, which is the ports' own."""
    changed = {(row.table, row.key): row for row in diff(before, after)}
    order = [(table, key) for table, rows in after.items() for key in rows]
    found: Changes = {}
    for place in dict.fromkeys([*(place for place in order if place in changed), *changed]):
        _, _, old, new, fields = changed[place]
        if old is None or new is None:
            found[place] = new
        else:
            found |= {(*place, f): new.get(f) for f in dict.fromkeys([*new, *old]) if f in fields}
    return found


def _applying(case: Case, finding: Finding, given: Template | None, how: str) -> Remedy:
    switch, config = case.fabric.switches[finding.device], case.config(finding.device)
    notes: list[str] = []
    cables = {name: cable_of(case, switch, name, notes) for name in switch.ports}
    template = given or _reference(case, switch, cables, notes)
    models = {
        to_host: template.pick_port(None, "", routed=not to_host) for to_host in (True, False)
    }
    styles = {
        name: PortStyle(models[to_host], cable, reference.watchdog(faces_host=to_host))
        for name, cable in cables.items()
        for to_host in [_faces_host(case, switch, name)]
    }
    made_for = named_chip(template.config) if given else None
    if made_for and (switch.chip.assumed or made_for.name != switch.chip.name):
        notes.append(f"the buffer sizes of a template for {made_for.name} suit other chips too")
    cabled = {name for name in cables if Endpoint(switch.name, name) in case.fabric.link_at}
    tables = _own_facts(config, template.applied(config, styles, cabled, notes), template)
    remedy = case.remedy(finding, how, _changes(config.tables, tables), notes, definite=True)
    nics = stated_defaults(case)
    return replace(
        remedy, edits=remedy.edits + nics.edits, assumptions=remedy.assumptions + nics.assumptions
    )


def _given(case: Case, switch: Switch) -> Template | None:
    names = case.options.templates
    if names == (REFERENCE,):
        return None
    if switch.lookup not in case.templates:
        case.templates[switch.lookup] = read_template(list(map(Path, names)), switch.lookup)
    return case.templates[switch.lookup]


def _like_a_peer(case: Case, finding: Finding) -> Iterator[Remedy]:
    own, faulty = case.fabric.switches[finding.device], {place[0] for place in case.faulty}
    alike = (
        switch
        for name, switch in case.fabric.switches.items()
        if name not in faulty and (switch.chip, switch.labels.sku) == (own.chip, own.labels.sku)
    )
    if peer := min(alike, key=lambda switch: switch.role != own.role, default=None):
        template = Template(peer.name, case.config(peer.name).tables, own.lookup)
        try:
            yield _applying(case, finding, template, "added the QoS of a like switch")
        except InputError:
            # It has no profile for one of this switch's links.
            return


def replacing(case: Case, finding: Finding) -> Iterator[Remedy]:
    """The user's template, in place of whatever QoS the switch has."""
    if case.options.templates and case.fabric.intent.priority:
        given = _given(case, case.fabric.switches[finding.device])
        yield _applying(case, finding, given, "gave it the template's QoS")


def remedies(case: Case, finding: Finding) -> Iterator[Remedy]:
    # Best effort has priority 0, so no template can make that lossless.
    if finding.rule != "no-qos" or not case.fabric.intent.priority:
        return
    if case.options.templates:
        yield from replacing(case, finding)
    else:
        yield from _like_a_peer(case, finding)
        yield _applying(case, finding, None, "added QoS that is sized for the chip and cables")
