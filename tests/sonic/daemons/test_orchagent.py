"""Configs, and what orchagent handed to the virtual chip. docs/fidelity.md has the method.

A case's `change` is a JSON Merge Patch on the base, or on its `corpus` files. Its `facts` are
`stalled`, or a merge patch on the base's facts, or for corpus files the facts themselves. Where
`twin` is given, the front end refuses the config, calls the result unproven, or reads it as
`twin` says for the reason in `why`.
"""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from tests.sonic.daemons.chip_facts import facts
from tests.sonic.daemons.recorded import merged
from tests.support import corpus
from twin.errors import InputError
from twin.fabric.parts.chip import CHIPS
from twin.fabric.switch import Hardware
from twin.sonic.config_db import migrate, normalise
from twin.sonic.pg_lookup import read_lookup
from twin.sonic.switch import ConfigDb

DATA = json.loads(Path(__file__).with_name("orchagent.json").read_text())


def switch_of(case, folder):
    tables, lookup = {} if "corpus" in case else DATA["base"], None
    if "lookup" in case:
        (lookup := folder / "lookup.ini").write_text(case["lookup"])
    for name in case.get("corpus", ()):
        if name.endswith(".ini"):
            lookup = corpus(f"sonic/ini/{name}")
        else:
            tables = merged(tables, json.loads(corpus(f"sonic/configs/{name}").read_text()))
    chip = replace(CHIPS[case.get("chip", "reference")], memory_bytes=case.get("memory"))
    hardware = Hardware(chip, lookup and read_lookup(lookup), release=DATA["release"])
    tables = migrate(normalise(merged(tables, case["change"]), "config_db.json"))
    return ConfigDb(tables, stamp="").build("leaf1", "leaf", hardware)


def spelled_out(case, patch):
    return patch if patch == "stalled" or "corpus" in case else merged(DATA["facts"], patch)


@pytest.mark.parametrize("name", DATA["cases"])
def test_the_front_end_reads_what_orchagent_programmed(name, tmp_path):
    case = DATA["cases"][name]
    expected = case.get("twin", case["facts"])
    if expected == "refused":
        with pytest.raises(InputError):
            switch_of(case, tmp_path)
        return
    switch = switch_of(case, tmp_path)
    if expected == "unproven":
        assert any(not s.understood and s.affects == "forwarding" for s in switch.skipped)
    else:
        assert facts(switch) == spelled_out(case, expected)
