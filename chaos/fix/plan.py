"""The plan that leads from a fabric to its corrected copy."""

from __future__ import annotations

import os
from itertools import chain, count
from pathlib import Path

from chaos.fix.files.draft import Draft
from chaos.rehearsal.plan import read_plan
from chaos.rehearsal.suggest import as_data, candidates, usual_limit
from twin.errors import InputError
from twin.files.yaml_file import dump_yaml


def write_plan(draft: Draft, path: Path) -> str:
    """Return its name. Its waves are the order that `twin rehearse --suggest` tries first."""
    # The fabric may have a plan.yml among its own files.
    names = chain(["plan.yml"], (f"plan-{n}.yml" for n in count(2)))
    file = next(draft.folder / name for name in names if not os.path.lexists(draft.folder / name))
    current = os.path.relpath(
        path.resolve() if path.is_dir() else path.parent.resolve() / path.name, draft.folder
    )
    data = {
        "format": 1,
        "current": current,
        "target": "." if path.is_dir() else draft.topology.name,
    }
    with file.open("x", encoding="utf-8") as new:
        new.write(dump_yaml(data))
    try:
        rollout = read_plan(file, with_waves=False)
        waves = [{"name": "unchanged", "nodes": list(rollout.current.switches)}]
        if rollout.changed:
            waves = as_data(next(candidates(rollout, usual_limit(rollout))).waves)
    except InputError:
        file.unlink()
        raise
    file.write_text(dump_yaml(data | {"waves": waves}), encoding="utf-8")
    return file.name
