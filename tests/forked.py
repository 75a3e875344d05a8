"""Running `twin` in a fork of a process that has already imported it.

The tests run it about a thousand times, and importing takes longer than most of those runs.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        "chaos.cli",
        "chaos.cli.stock",
        "chaos.rehearsal.waves",
        "chaos.scenario",
        "chaos.suites.stock",
        "twin.backends.sim",
        "twin.generate.leaf_spine",
        "twin.inputs.loader",
        __name__,
    ]
)


def _main(arguments, environment, outputs):
    from chaos.cli import main

    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = ["twin", *arguments]
    main()


def run(arguments):
    """Like `subprocess.run` with captured text. The command gets this process's directory."""
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        process = _CONTEXT.Process(target=_main, args=(arguments, dict(os.environ), outputs))
        process.start()
        try:
            process.join()
        finally:
            process.kill()
        texts = [path.read_text() for path in outputs]
        return subprocess.CompletedProcess(["twin", *arguments], process.exitcode, *texts)
