"""`twin verify`."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from chaos.cli.outcome import Entry, PathArgument, VerboseOption, finish, say_checks
from twin.cli.importing import running_lab
from twin.cli.options import ConfigsOption, JsonOption, option
from twin.cli.output import say, wrapped
from twin.errors import InputError, unknown

if TYPE_CHECKING:
    from twin.fabric.model import Fabric
    from twin.inputs.counters.sessions import Login, Run, Sessions

_USUAL_POLL_MS = 10_000
_SHOWN = ("pass", "fail", "unproven")


def _nodes(fabric: Fabric, given: str | None) -> list[str]:
    from twin.files.host_list import host_list

    every = [*fabric.switches, *(name for name, host in fabric.hosts.items() if not host.jump)]
    names = every if given is None else host_list(given, "--nodes")
    for name in names:
        if name not in every:
            raise unknown("--nodes", "device", name, every)
    if not set(names) & fabric.switches.keys():
        raise InputError("--nodes", "it names no switch", "Name the switches and their hosts.")
    return [name for name in every if name in names]


@contextmanager
def _login(connect: Callable[[str], Any], node: str) -> Iterator[Run]:
    """`Shell` marks the end of each output, because a slow device's late prompt would cut it."""
    from twin.run.shell import Shell

    with connect(node) as connection:
        # A release may lack a command, and the checks say what that costs.
        yield lambda command: Shell(node, connection).run(f"{command}; true")


def _read_twice(
    fabric: Fabric, nodes: list[str], login: Login, wait_s: float | None
) -> tuple[Sessions, Sessions]:
    from twin.inputs.counters.sessions import from_devices
    from twin.inputs.counters.switch import POLLED_AS

    say(f"Reading {len(nodes)} devices...", err=True)
    before = from_devices(fabric, nodes, login)
    for name, reason in before.missing.items():
        say(f"{name} {reason}.", colour="yellow", err=True)
    if wait_s is not None:
        say(f"Run the traffic now. The second reading is in {wait_s:g} s.", err=True)
        time.sleep(wait_s)
    else:
        say("Run the traffic now, and press Enter when it has ended.", err=True)
        if not sys.stdin.readline():
            raise InputError("", "there is no terminal to press Enter on", "Give --wait TIME.")
    polls = [own.polls_ms for name, own in before.readings.items() if name in fabric.switches]
    groups = (own.get(g, 0) if own else _USUAL_POLL_MS for own in polls for g in POLLED_AS.values())
    settle_s = 1.1 * max(groups, default=0) / 1000
    say(f"Reading them again in {settle_s:.0f} s, when the switches have polled...", err=True)
    time.sleep(settle_s)
    return before, from_devices(fabric, nodes, login)


def _say_details(report: Entry) -> None:
    say_checks(report | {"checks": [c for c in report["checks"] if c["verdict"] in _SHOWN]})
    if not report["figures"]:
        say("\nNo figures were predicted, because RoCE's queues show no incast into one host.")
        return
    width = max(len(figure["name"]) for figure in report["figures"])
    say(f"\n  {'':<{width}}  {'Predicted':>11}  {'Measured':>11}")
    for figure in report["figures"]:
        cells = (figure["predicted"], figure["measured"])
        a, b = (f"{c:,}" if isinstance(c, int) else c or "unknown" for c in cells)
        mark = "  differs" * (figure["agrees"] is False)
        say(f"  {figure['name']:<{width}}  {a:>11}  {b:>11}{mark}")
    wrong = [f"{f['name']}: {f['note']}." for f in report["figures"] if f["agrees"] is False]
    say("Where the model was wrong:" if wrong else "The model agrees with every measured figure.")
    for line in wrong:
        say(wrapped(line, 4, "  "))


def verify(
    path: PathArgument,
    counters: Annotated[
        tuple[Path, Path] | None,
        option("BEFORE AFTER", "Two folders, each with a saved session NODE.txt for each device."),
    ] = None,
    ssh: Annotated[
        bool, typer.Option("--ssh", help="Log in to each device by name, and read it twice.")
    ] = False,
    lab: Annotated[
        bool, typer.Option("--lab", help="Read the running lab's devices, in the same way.")
    ] = False,
    nodes: Annotated[
        str | None, option("NAMES", "Only these switches and hosts, such as leaf[1-2],host1.")
    ] = None,
    wait: Annotated[
        str | None, option("TIME", "The time between the readings. Default: until Enter.")
    ] = None,
    save: Annotated[
        Path | None, option("DIR", "Keep the sessions, in DIR/before and DIR/after.")
    ] = None,
    key: Annotated[
        Path | None, option("FILE", "The SSH key. Default: your agent's and your own.")
    ] = None,
    ask_password: Annotated[
        bool, typer.Option("--ask-password", help="Log in with a password.")
    ] = False,
    ssh_config: Annotated[
        Path | None, option("FILE", "An ssh_config, with the devices' addresses and users.")
    ] = None,
    configs: ConfigsOption = None,
    verbose: VerboseOption = False,
    as_json: JsonOption = False,
) -> None:
    """Judge the real fabric by its counters. It sends no traffic and changes nothing."""
    import twin
    from chaos.verify import judge
    from twin.files.folder import refuse_occupied, write_folder
    from twin.files.text import peek_text
    from twin.inputs.counters.sessions import from_folder
    from twin.inputs.importer.running import logged_in
    from twin.units import SECOND, time_ps

    if bool(counters) + ssh + lab != 1:
        fix = "Give one of --counters BEFORE AFTER, --ssh and --lab."
        raise InputError("", "it needs one source of counters", fix)
    if (counters and (wait or save)) or (not ssh and (key or ask_password or ssh_config)):
        problem = "--wait and --save are for --ssh or --lab, and the login options for --ssh"
        raise InputError("", problem, "Leave them out.")
    wait_s = None if wait is None else time_ps(wait, "--wait") / SECOND
    fabric = twin.load(path, configs=configs)
    names = _nodes(fabric, nodes)
    if counters:
        before, after = (from_folder(fabric, names, folder) for folder in counters)
        if counters[0].samefile(counters[1]):
            fix = "Give the sessions from before the traffic, and then those from after it."
            raise InputError("--counters", "it names one folder twice", fix)
    else:
        if save:
            refuse_occupied(save)
        for file in filter(None, (key, ssh_config)):
            peek_text(file)  # Under sudo, this refuses a file that the user could not read.
        password = typer.prompt("Password", hide_input=True, err=True) if ask_password else None
        connect = partial(logged_in, key=key, password=password, ssh_config=ssh_config)
        login = partial(_login, running_lab().ssh if lab else connect)
        before, after = _read_twice(fabric, names, login, wait_s)
        if save:
            sides = {"before": before.texts, "after": after.texts}
            write_folder(save, {f"{s}/{n}.txt": t for s in sides for n, t in sides[s].items()})
    report = judge.verify(fabric, names, before, after)
    finish(report, as_json=as_json, verbose=verbose, details=lambda: _say_details(report))
