"""The QoS that the switches are running, which says why their counters are as they are."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

from chaos.checks.base import count
from chaos.verdict import Result, Verdict
from chaos.verify.trial import Inquiry, Trial
from chaos.verify.window import Device
from twin.audit import audit, waived
from twin.errors import InputError
from twin.fabric.finding import Finding
from twin.fabric.model import Fabric
from twin.fabric.rules import Tag, has_tag
from twin.sonic.config import QOS_TABLES
from twin.sonic.differences import differences
from twin.sonic.switch import config_of

_FAMILIES = ("memory", "class", "headroom", "pools", "ecn", "watchdog")


def trial_of(fabric: Fabric, devices: Mapping[str, Device]) -> Trial:
    running, read = fabric, []
    for name, switch in fabric.switches.items():
        device = devices.get(name)
        if not device or (shown := device.after.config or device.before.config) is None:
            continue
        others = {t: rows for t, rows in config_of(switch).tables.items() if t not in QOS_TABLES}
        where = f"{name}'s running configuration"
        cabled = (end.port for end in fabric.link_at if end.node == name)
        if port := next((port for port in cabled if port not in shown.get("PORT", {})), None):
            problem = f"it has no {port}, which the topology has a cable for"
            raise InputError(where, problem, f"Check that the session is from {name}.")
        try:
            running = running.with_switch(switch.with_tables(others | shown))
        except InputError as error:
            raise InputError(where, error.problem, error.fix) from None
        read.append(name)
    return Trial(fabric, running, read, devices)


def suspects(trial: Trial, families: Collection[str], rules: Collection[str] = ()) -> list[Finding]:
    """The audit's findings on the devices under test: those of `rules`, or else every error."""
    ends = {*trial.ends, *map(trial.fabric.peer, trial.ends)}
    return [
        replace(f, severity="error")
        for f in audit(trial.running, families, ends)
        if f.device in trial.devices and (f.rule in rules if rules else f.severity == "error")
    ]


def _drift(trial: Trial, name: str) -> list[Finding]:
    """A switch adds rows and fields of its own, so only those in the files are compared."""
    written, shown = (config_of(f.switches[name]).tables for f in (trial.fabric, trial.running))
    wanted = {table: written[table] for table in QOS_TABLES if table in written}
    found = {
        table: {
            key: {field: value for field, value in row.items() if field in rows[key]}
            for key, row in shown.get(table, {}).items()
            if key in rows
        }
        for table, rows in wanted.items()
    }
    return list(differences("differs", name, wanted, found, "is in the files", "warning"))


def configuration(trial: Trial) -> Result:
    """The running QoS has no error that the traffic merely failed to show."""
    inquiry, known = Inquiry("configuration", trial), set(audit(trial.fabric, _FAMILIES))
    findings = [
        # The counters outrank what rests on files alone, or on the twin's idea of the chip.
        replace(f, severity="warning")
        if f.device not in trial.read or (f in known and has_tag(f.rule, Tag.CHIP))
        else f
        for f in waived(trial.fabric, suspects(trial, _FAMILIES))
    ]
    errors = [f for f in findings if f.severity == "error"]
    for name, device in trial.devices.items():
        if any(own.config_damaged and not own.config for own in (device.before, device.after)):
            inquiry.doubt(
                f"{name}'s running configuration is cut short, or has other text in it. "
                "Save it again, or leave it out"
            )
    for name in trial.read:
        first, second = trial.devices[name].before.config, trial.devices[name].after.config
        if first and second and first != second:
            inquiry.doubt(f"{name}'s QoS was changed between the readings")
        explained = {(f.table, f.key) for f in errors if f.device == name}
        findings += (f for f in _drift(trial, name) if (f.table, f.key) not in explained)
    if errors:
        names = ", ".join(dict.fromkeys(f.device for f in errors))
        return inquiry.failed(
            f"{count(len(errors), 'error')} in the running QoS of {names}", findings
        )
    result = inquiry.concluded(
        f"no error in the running QoS of {len(trial.read)} of {len(trial.switches)} switches"
    )
    if not trial.read:
        result = inquiry.concluded("no session shows it", Verdict.NOT_APPLICABLE)
    return replace(result, findings=tuple(findings))
