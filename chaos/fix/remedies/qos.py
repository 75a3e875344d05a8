"""All of a switch's QoS, for a switch that has none: from a template, or sized for its chip."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from chaos.fix.remedies.case import Case, Changes, Remedy
from chaos.fix.remedies.filling import filled
from chaos.fix.remedies.hosts import stated_defaults
from chaos.fix.remedies.sizes import cable_of, faces_host, ingress_pool, sized_chip
from twin.errors import InputError
from twin.fabric.finding import Finding
from twin.fabric.model import Endpoint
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
_DYNAMIC_DEFAULTS = "DEFAULT_LOSSLESS_BUFFER_PARAMETER"


def _reference(case: Case, switch: Switch, cables: dict[str, str], notes: list[str]) -> Template:
    links = (reference.LinkKind(switch.ports[name].speed, cable) for name, cable in cables.items())
    kinds = frozenset(link for link in links if link.cable != "0m")
    count = max(switch.port_count or 0, len(switch.ports))
    if not case.options.templates and ingress_pool(case.config(switch.name)):
        notes = []
    notes.append(
        "the new buffer sizes come from the reference template's formulas and not from the "
        "switch's vendor, so compare them with your SKU's own (or give it with --template)"
    )
    return reference.fitted(kinds, count, sized_chip(switch, notes), case.fabric.intent, _WRED)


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
    if metadata.get("buffer_model") == "dynamic" and not new.get(_DYNAMIC_DEFAULTS):
        # The dynamic model applies no buffer row without it.
        usual = {"AZURE": {"default_dynamic_th": "0"}}
        kept[_DYNAMIC_DEFAULTS] = dict(config.tables.get(_DYNAMIC_DEFAULTS) or usual)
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
        for to_host in [faces_host(case, switch, name)]
    }
    made_for = named_chip(template.config) if given else None
    if made_for and (switch.chip.assumed or made_for.name != switch.chip.name):
        notes.append(f"the buffer sizes of a template for {made_for.name} suit other chips too")
    cabled = {name for name in cables if Endpoint(switch.name, name) in case.fabric.link_at}
    tables = _own_facts(config, template.applied(config, styles, cabled, notes), template)
    if not case.options.templates:
        tables = filled(case, switch, tables, notes)
    remedy = case.remedy(finding, how, _changes(config.tables, tables), notes, definite=True)
    nics = stated_defaults(case)
    return replace(
        remedy, edits=remedy.edits + nics.edits, assumptions=remedy.assumptions + nics.assumptions
    )


def _given(case: Case, switch: Switch) -> Template | None:
    names = case.options.templates
    if names == (REFERENCE,):
        return None
    if (key := ("template", switch.lookup)) not in case.made:
        case.made[key] = read_template(list(map(Path, names)), switch.lookup)
    template: Template = case.made[key]
    return template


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


def whole(case: Case, finding: Finding) -> Iterator[Remedy]:
    """The user's template in place of the switch's QoS, or else whatever QoS it lacks."""
    # Best effort has priority 0, so no template can make that lossless.
    if not case.fabric.intent.priority:
        return
    if case.options.templates:
        given = _given(case, case.fabric.switches[finding.device])
        yield _applying(case, finding, given, "gave it the template's QoS")
    else:
        yield from _like_a_peer(case, finding)
        yield _applying(case, finding, None, "added QoS that is sized for the chip and cables")


def remedies(case: Case, finding: Finding) -> Iterator[Remedy]:
    if finding.rule == "no-qos":
        yield from whole(case, finding)
