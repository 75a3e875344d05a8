"""Whether each switch's configuration is one that SONiC's YANG models let a patch change."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from chaos.checks.base import count
from chaos.verdict import Result, Verdict
from twin.audit import waived
from twin.fabric.finding import Finding
from twin.fabric.model import Fabric
from twin.fabric.switch import Switch
from twin.sonic.config_db import pointer
from twin.sonic.ownership import with_own_stamp
from twin.sonic.switch import config_of
from twin.sonic.yang import Models
from twin.sonic.yang_exceptions import exceptions


def _findings(switch: Switch, models: Models) -> Iterator[Finding]:
    tables = with_own_stamp(config_of(switch).tables, switch)
    needed = exceptions(tables, None)
    for source, reason in models.rejections(tables):
        message = f"The YANG models reject {source.field or 'it'}: {reason}."
        fix = "Correct it. Until then, the switch refuses every `config apply-patch`."
        if source in needed:
            fix = f"frrcfgd needs it, so use `config replace --ignore-path '{pointer(*source)}'`."
        yield Finding(
            "yang",
            "warning" if source in needed else "error",
            switch.name,
            *source[:2],
            message,
            fix,
        )
    for table in models.lacks(tables):
        message = (
            "No model has this table, so it was not validated. A patch may not change it, and "
            "from 202505 on `config reload` refuses a named file that holds it."
        )
        fix = "Use all of the switch's own models, or remove the table."
        yield Finding("yang", "warning", switch.name, table, "", message, fix)


def validate(fabric: Fabric, folder: Path) -> Result:
    models = Models(folder)
    found = waived(fabric, [f for own in fabric.switches.values() for f in _findings(own, models)])
    invalid = {finding.device for finding in found if finding.severity == "error"}
    summary = f"the YANG models reject {len(invalid)} of {count(len(fabric.switches), 'config')}"
    return Result("yang", Verdict.FAIL if invalid else Verdict.PASS, summary, tuple(found))
