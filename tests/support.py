"""Ways to make and change fabrics, shared by the tests."""

import ast
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path

import pytest

import twin
from chaos import Lab
from tests import forked
from tests.released.surface import PACKAGES
from twin.generate.leaf_spine import LeafSpine
from twin.inputs.host_settings import change_nic
from twin.sonic.config import copy_tables

ROOT = Path(__file__).parent.parent
PILOT = ROOT / "topologies" / "pilot"
INBAND = ROOT / "topologies" / "inband"
TENANTS = ROOT / "topologies" / "tenants"
RAIL = ROOT / "topologies" / "rail"
PROFILE_5M = "pg_lossless_100000_5m_profile"
PROFILE_40M = "pg_lossless_100000_40m_profile"
DYNAMIC = {
    "DEVICE_METADATA/localhost/buffer_model": "dynamic",
    "DEFAULT_LOSSLESS_BUFFER_PARAMETER/AZURE/default_dynamic_th": "0",
    "LOSSLESS_TRAFFIC_PATTERN/AZURE/mtu": "1024",
    "LOSSLESS_TRAFFIC_PATTERN/AZURE/small_packet_percentage": "100",
}


def private_imports(code):
    """The names that this code takes from the project, and that no public module exports."""
    public = {f"{p}.{name}" for p in PACKAGES for name in import_module(p).__all__} | {*PACKAGES}
    nodes = list(ast.walk(ast.parse(code)))
    used, bound = [], {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                name = ".".join(filter(None, (getattr(node, "module", ""), alias.name)))
                used.append(bound.setdefault(alias.asname or alias.name, name))
    for node in nodes:
        if isinstance(node, ast.Attribute) and bound.get(ast.unparse(node.value)) in PACKAGES:
            used.append(f"{bound[ast.unparse(node.value)]}.{node.attr}")
    return [name for name in used if name.split(".")[0] in ("twin", "chaos") and name not in public]


def corpus(name):
    """A file of the public corpus. Without the corpus, the test is skipped."""
    folder = os.environ.get("TWIN_CORPUS")
    if not folder:
        pytest.skip("TWIN_CORPUS does not name the folder of public sample files")
    return Path(folder) / name


@cache
def made(**options):
    """A fabric from the reference template."""
    with tempfile.TemporaryDirectory() as folder:
        LeafSpine(**options).write(Path(folder) / "made")
        return twin.load(Path(folder) / "made")


def one_switch(hosts=4, **options):
    return made(leaves=1, spines=0, hosts_per_leaf=hosts, **options)


def put(tables, changes):
    """Apply {"TABLE/key/field": value}. A shorter path sets a row or table; None removes."""
    for path, value in changes.items():
        *parents, last = path if isinstance(path, tuple) else path.split("/")
        at = tables
        for key in parents:
            at = at.setdefault(key, {})
        if value is None:
            del at[last]
        else:
            at[last] = value
    return tables


def configured(fabric, names, changes):
    """The fabric with CONFIG_DB changes on some switches, or on all for "*"."""
    for name in fabric.switches if names == "*" else names.split():
        switch = fabric.switches[name]
        tables = put(copy_tables(switch.config.tables), changes)
        fabric = fabric.with_switch(switch.with_tables(tables))
    return fabric


def under_frrcfgd(fabric):
    """The same sessions and routes, in the tables that frrcfgd reads."""
    family = {"admin_status": "up", "route_map_in": ["ALL"], "route_map_out": ["ALL"]}
    for name, switch in fabric.switches.items():
        rows, metadata = switch.config.tables["BGP_NEIGHBOR"], switch.config.metadata
        tables = {
            "DEVICE_METADATA/localhost/frr_mgmt_framework_config": "true",
            "BGP_GLOBALS/default/local_asn": metadata.text("bgp_asn"),
            "BGP_NEIGHBOR": {f"default|{peer}": dict(row) for peer, row in rows.items()},
            "BGP_NEIGHBOR_AF": {f"default|{p}|ipv4_unicast": dict(family) for p in rows},
            "ROUTE_MAP/ALL|10/route_operation": "permit",
            "ROUTE_REDISTRIBUTE/default|connected|bgp|ipv4": {},
        }
        fabric = configured(fabric, name, tables)
    return fabric


def with_nics(fabric, names, **settings):
    for name in fabric.nics if names == "*" else names.split():
        fabric = fabric.with_nic(name, change_nic(fabric.nics[name].settings, settings, "test"))
    return fabric


def tagging(fabric, name, tag):
    host = fabric.hosts[name]
    host = replace(host, nics=tuple(replace(nic, tag=tag) for nic in host.nics))
    return replace(fabric, hosts={**fabric.hosts, name: host})


def without_latency(fabric):
    return replace(fabric, timing=replace(fabric.timing, switch_latency_ps=0, nic_latency_ps=0))


def with_cables(fabric, metres):
    return replace(fabric, links=tuple(replace(link, cable_m=metres) for link in fabric.links))


def edit_config(folder, switch, changes):
    path = Path(folder) / "configs" / switch / "config_db.json"
    path.write_text(json.dumps(put(json.loads(path.read_text()), changes), indent=2))


def edit_text(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def lab_of(fabric, seed=0, mode="exact", **options):
    return Lab(twin.open(fabric, mode=mode, **options), seed=seed)


def play(fabric, *items, **options):
    return lab_of(fabric).run(*items, **options).recording


def causes(result):
    return {(finding.device, finding.table) for finding in result.findings}


def cli(*arguments, fresh=False, **environment):
    """Run `twin`. With `fresh`, it starts its own Python, as it does for a user."""
    words = list(map(str, arguments))
    # These start processes of their own, and some variables are read on import.
    if fresh or environment or {"up", "down", "ssh", "hunt", "sweep"} & {*words[:1]}:
        command = [sys.executable, "-m", "chaos.cli", *words]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    else:
        done = forked.run(words)
    assert "Traceback" not in done.stderr + done.stdout, done.stderr
    return done


def cli_json(*arguments, **environment):
    """The exit status and the JSON report."""
    done = cli(*arguments, "--json", **environment)
    assert done.returncode != 2, done.stderr
    return done.returncode, json.loads(done.stdout)


def errors(report):
    return {
        (f["device"], f["table"], f["key"]) for f in report["findings"] if f["severity"] == "error"
    }


def verdicts(report):
    return {test["name"]: test["verdict"] for test in report["tests"]}
