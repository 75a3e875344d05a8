import json
import re
from unittest import mock

import twin
from chaos.fix.correct import correct
from chaos.fix.remedies.case import Options
from twin.audit import audit

QOS = re.compile("BUFFER_|.*_TO_.*_MAP|MAP_PFC|PORT_QOS_MAP|QUEUE|SCHEDULER|WRED|PFC_WD|CABLE")


def strip(folder, tables=QOS, switches="*", sku=None):
    """Take tables out of the switches' configs: by default, all their QoS."""
    for path in folder.glob(f"configs/{switches}/config_db.json"):
        config = {k: v for k, v in json.loads(path.read_text()).items() if not tables.match(k)}
        config["DEVICE_METADATA"]["localhost"] |= {"hwsku": sku} if sku else {}
        path.write_text(json.dumps(config, indent=4))


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def tables_of(folder, switch):
    return json.loads((folder / "configs" / switch / "config_db.json").read_text())


def unjudged(topology):
    return {"verdict": "unproven", "findings": [], "assumptions": []}


def corrected(path, out=None, **options):
    """`twin fix` with no suites and no plan. Returns what it did, the copy, and its errors."""
    out = out or path.with_name("fixed")
    with mock.patch("chaos.fix.correct.write_plan"):
        done = correct(path, out, Options(**options), unjudged)
    left = audit(twin.load(out if path.is_dir() else out / path.name))
    return done, out, {finding.rule for finding in left if finding.severity == "error"}


def operations(done):
    return [
        (change.device, op["op"], op["path"], op.get("value"))
        for change in done.changes
        for op in change.as_json()["patch"]
    ]
