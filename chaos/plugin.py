"""The pytest plugin: the `lab` fixture, its options, and a verdict for each test that uses it.

pytest loads this for every project, so it imports the rest only when the fixture is used.
"""

from __future__ import annotations

import json
import os
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from chaos.lab import Lab

PROPERTY = "roce-twin"
_LAB: pytest.StashKey[Lab] = pytest.StashKey()
_TEST = pytest.StashKey[str]()
_OPTIONS = {
    "topology": ("PATH", "", "the fabric: a containerlab topology file, or its folder"),
    "configs": ("DIR", "", "the switches' configs (default: found from the topology)"),
    "backend": ("NAME", "sim", "what runs the fabric: sim (the default), netns or containerlab"),
    "switches": ("NAME", "", "with containerlab: sonic-vs or stand-in (default: the topology's)"),
    "hosts": ("NAME", "", "in a live lab: scapy or soft-roce (default: as twin.yml says)"),
    "mode": ("NAME", "auto", "in sim: exact, fast, or auto (the default: fast only for long runs)"),
    "seed": ("N", "0", "the seed from which each test's seed is derived (default: 0)"),
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("roce-twin")
    for name, (metavar, _, text) in _OPTIONS.items():
        group.addoption(f"--twin-{name}", metavar=metavar, help=text)
        for separator in "_-":
            parser.addini(f"twin{separator}{name}", text)
    text = "report an unproven test as an expected failure, not as a failure"
    group.addoption("--twin-allow-unproven", action="store_true", help=text)
    parser.addini("twin_allow_unproven", text, type="bool")
    text = "fail a test that gives a warning"
    group.addoption("--twin-strict", action="store_true", help=text)
    parser.addini("twin_strict", text, type="bool")
    text = "test generated reference configs if the topology names no configs"
    group.addoption("--twin-reference-configs", action="store_true", help=text)
    parser.addini("twin_reference_configs", text, type="bool")
    text = "replace every switch's QoS with this template's (repeatable)"
    group.addoption("--twin-template", action="append", metavar="FILE|reference", help=text)
    text = "sample buffers, pauses, marks and throughput over time, for reports"
    group.addoption("--twin-timelines", action="store_true", help=text)


def option_of(config: pytest.Config, name: str) -> str:
    """The value of --twin-NAME, or else that in the ini file, or else the default."""
    if given := config.getoption(f"twin_{name}"):
        return str(given)
    stored = config.getini(f"twin_{name}") or config.getini(f"twin-{name}")
    if stored and name in ("topology", "configs"):
        return str((config.inipath.parent if config.inipath else config.rootpath) / stored)
    return str(stored or _OPTIONS[name][1])


def _is_set(config: pytest.Config, name: str) -> bool:
    return bool(config.getoption(name) or config.getini(name))


def loading_options(config: pytest.Config) -> dict[str, Any]:
    """The keyword arguments of `twin.load`."""
    return {
        "configs": option_of(config, "configs"),
        "reference_configs": _is_set(config, "twin_reference_configs"),
        "template": config.getoption("twin_template"),
    }


def _junit_path(given: str) -> Path:
    return Path(os.path.expandvars(given)).expanduser().absolute()


def _clear_junit(path: Path) -> None:
    from chaos import outputs
    from twin.errors import InputError

    try:
        outputs.clear({"--junit": path})
    except InputError as error:
        raise pytest.UsageError(str(error)) from None


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Void an earlier run's JUnit file before a bad option or conftest.py can stop this run."""
    given = early_config.known_args_namespace
    stored = early_config.getini("twin_topology") or early_config.getini("twin-topology")
    if getattr(given, "xmlpath", None) and (given.twin_topology or stored) and not given.help:
        _clear_junit(_junit_path(given.xmlpath))


class _WholeRun:
    """Says, in the summary and in JUnit XML, when a run with a lab left tests out."""

    def __init__(self, config: pytest.Config) -> None:
        given = getattr(config.option, "xmlpath", None)
        self.junit = _junit_path(given) if given else None
        self.has_lab = bool(option_of(config, "topology"))
        self.finished = self.deselected = 0
        self.partial = ""

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        self.deselected += len(items)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if any("lab" in getattr(item, "fixturenames", ()) for item in session.items):
            if self.junit and not self.has_lab:
                _clear_junit(self.junit)
            self.has_lab = True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.finished += report.when == "teardown"
        self.has_lab |= bool(entry_of(report))

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        """It runs straight after pytest has written the file."""
        if not self.has_lab:
            return
        from chaos import outputs
        from twin.files.writing import replace_file

        option, total = session.config.option, session.testscollected + self.deselected
        if 0 < self.finished < total:
            self.partial = f"This is a partial run: {self.finished} of {total} tests were run."
        elif getattr(option, "dist", "no") != "no" and (option.keyword or option.markexpr):
            # Under xdist, only the workers know what they left out.
            self.partial = "This is a partial run: only the tests that -k or -m chose were run."
        ended = exitstatus == pytest.ExitCode.TESTS_FAILED or (
            exitstatus == pytest.ExitCode.OK and 0 < self.finished >= session.testscollected
        )
        if self.junit and self.junit.is_file() and (self.partial or not ended):
            error = outputs.UNFINISHED * (not ended)
            xml = outputs.amended(self.junit.read_bytes(), error=error, partial=self.partial)
            replace_file(self.junit, xml)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self.partial:
            terminalreporter.line(self.partial, yellow=True)


def pytest_configure(config: pytest.Config) -> None:
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_WholeRun(config))


@pytest.fixture(scope="session")
def lab(request: pytest.FixtureRequest) -> Iterator[Lab]:
    """The fabric of --twin-topology, on the backend of --twin-backend."""
    import twin
    from chaos.lab import Lab

    config = request.config
    topology, seed = option_of(config, "topology"), option_of(config, "seed")
    problem = ""
    if not topology:
        problem = (
            "No fabric was named. Give --twin-topology PATH, or set twin_topology in the ini file."
        )
    elif not seed.removeprefix("-").isdecimal():
        problem = f"--twin-seed: {seed!r} is not a whole number. Write it like --twin-seed 7."
    else:
        try:
            timelines = config.getoption("twin_timelines")
            software: dict[str, Any] = {
                name: option_of(config, name) or None for name in ("switches", "hosts")
            }
            software["mode"] = option_of(config, "mode")
            fabric = twin.load(topology, **loading_options(config))
            backend = twin.open(
                fabric, option_of(config, "backend"), timelines=timelines, **software
            )
        except twin.TwinError as error:
            problem = str(error)
    if problem:
        pytest.fail(problem, pytrace=False)
    try:
        config.stash[_LAB] = made = Lab(backend, seed=int(seed))
        made.begin(config.stash.get(_TEST, ""))
        yield made
    finally:
        del config.stash[_LAB]
        backend.close()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    # The name leaves out the folder, so that a test's seed is the same wherever it is run from.
    item.config.stash[_TEST] = name = f"{item.path.name}::{item.nodeid.partition('::')[2]}"
    if _LAB in item.config.stash:
        item.config.stash[_LAB].begin(name)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    __tracebackhide__ = True
    if _LAB not in item.config.stash or "lab" not in getattr(item, "fixturenames", ()):
        return (yield)
    from chaos.journal import show_warning
    from chaos.verdict import Failed, Unproven, Verdict
    from twin._printable import plain

    made = item.config.stash[_LAB]
    verdict = Verdict.FAIL

    def fail_on_warnings() -> None:
        __tracebackhide__ = True
        strict = _is_set(item.config, "twin_strict")
        if strict and (result := made.journal.fail_on_warnings()) is not None:
            raise Failed([result])

    try:
        outcome = yield
        fail_on_warnings()
        results = made.journal.results
        if results and all(result.verdict is Verdict.NOT_APPLICABLE for result in results):
            pytest.skip(f"not applicable: {plain(results[0].summary)}")
        verdict = Verdict.PASS
        return outcome
    except pytest.skip.Exception:
        verdict = Verdict.NOT_APPLICABLE
        raise
    except Unproven as error:
        fail_on_warnings()
        verdict = Verdict.UNPROVEN
        if _is_set(item.config, "twin_allow_unproven"):
            pytest.xfail(str(error).partition("\n")[0])
        raise
    finally:
        entry = {"backend": made.backend, **made.journal.report(verdict)}
        item.user_properties.append((PROPERTY, json.dumps(entry)))
        # Both go into JUnit XML. Some CI systems show only properties, and others only output.
        for text in map(show_warning, entry["warnings"]):
            item.user_properties.append(("warning", text))
            item.add_report_section("call", "stdout", f"WARNING: {text}\n")


def entry_of(report: pytest.TestReport) -> dict[str, Any] | None:
    """What the lab recorded for a test, from its report."""
    found = dict(report.user_properties).get(PROPERTY) if report.when == "call" else None
    return json.loads(str(found)) if found else None


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    reports = (r for group in terminalreporter.stats.values() for r in group)
    entries = {
        r.nodeid: e for r in reports if isinstance(r, pytest.TestReport) and (e := entry_of(r))
    }
    if not entries:
        return
    from chaos.journal import show_evidence, show_warning

    terminalreporter.section(f"roce-twin on {next(iter(entries.values()))['backend']}")
    for name, entry in sorted(entries.items()):
        evidence = show_evidence(entry["evidence"])
        terminalreporter.line(f"{entry['verdict']:<9} {name}{': ' * bool(evidence)}{evidence}")
        for warning in entry["warnings"]:
            terminalreporter.line(f"{'warning':<9} {name}: {show_warning(warning)}", yellow=True)
