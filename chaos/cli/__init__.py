"""The console script: twin's commands, and those that need the chaos library."""

from __future__ import annotations

import argparse
import gc
import logging
import os
import sys
import traceback
import warnings
from contextlib import suppress
from pathlib import Path

from chaos.cli.check import check
from chaos.cli.diff import diff
from chaos.cli.fix import fix
from chaos.cli.hunt import hunt
from chaos.cli.rehearse import rehearse
from chaos.cli.report import report
from chaos.cli.run import run
from chaos.cli.sweep import sweep
from chaos.cli.test import stock_suites
from chaos.cli.verify import verify
from twin._printable import indented, plain
from twin.cli import app
from twin.cli.importing import import_fabric
from twin.cli.output import Lines, say
from twin.errors import TwinError

app.command("import")(import_fabric)
app.command()(check)
app.command("test")(stock_suites)
app.command()(fix)
app.command()(run)
app.command()(diff)
app.command()(rehearse)
app.command()(verify)
app.command()(report)
app.command()(hunt)
app.command()(sweep)


class _Progress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), err=True)


def _clear_outputs() -> None:
    """After a mistake in the command line, which stops the command before it can do this."""
    from chaos import outputs

    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    options = "--junit", "--report", "--record"
    for option in options:
        parser.add_argument(option, dest=option, type=Path, nargs="?")
    given = vars(parser.parse_known_args(sys.argv[1:])[0])
    with suppress(TwinError):
        outputs.clear({option: path for option, path in given.items() if path and path.exists()})


def _set_up_process() -> None:
    if "SUDO_UID" in os.environ:
        from twin.files import sudo

        sudo.every_file = True
    warnings.formatwarning = lambda message, *_, **__: f"twin: warning: {plain(str(message))}\n"
    log = logging.getLogger("twin")
    log.addHandler(_Progress())
    log.setLevel(logging.INFO)
    log.propagate = False


def main() -> None:
    _set_up_process()
    try:
        app(prog_name="twin")
    except SystemExit as stop:
        if stop.code == 2 and {"test", "run", "hunt", "rehearse"}.intersection(sys.argv[1:2]):
            _clear_outputs()
        raise
    except TwinError as error:
        say(Lines(f"twin: {error}"), colour="red", err=True)
        sys.exit(2)
    except Exception:
        # Python's own status would be 1, which means that the fabric failed.
        say(Lines(indented(traceback.format_exc())), err=True)
        say("twin: this is a bug in roce-twin, and nothing was judged.", colour="red", err=True)
        sys.exit(2)
    finally:
        # A last collection would take seconds on a large fabric.
        gc.freeze()
