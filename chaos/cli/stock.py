"""Running the stock suites through pytest, shielded from the user's own pytest settings."""

from __future__ import annotations

import io
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any
from unittest import mock

import pytest

import twin
from chaos import outputs, suites
from chaos.cli.outcome import ReportWriter, merged, with_overview
from chaos.journal import Journal
from chaos.lab import Lab
from chaos.plugin import entry_of
from chaos.verdict import Failed, Result, Unproven, Verdict
from twin.audit.coverage import coverage
from twin.errors import InputError, LabError
from twin.files.writing import replace_file

Entry = dict[str, Any]


def _name(nodeid: str) -> str:
    return nodeid.rpartition("::test_")[2]


class _Collector:
    def __init__(self, progress: Callable[[Entry], None], fail_fast: bool) -> None:
        self.fail_fast = fail_fast
        self.progress = progress
        self.stdout = sys.stdout
        self.tests: list[Entry] = []
        self.crashes: list[str] = []
        self.deselected: list[pytest.Item] = []
        self.runs: list[Entry] = []

    def pytest_exception_interact(
        self, call: pytest.CallInfo[object], report: pytest.TestReport
    ) -> None:
        error = call.excinfo.value if call.excinfo else None
        if isinstance(error, twin.TwinError | pytest.fail.Exception):
            self.crashes.append(str(error))
        elif not isinstance(error, Failed | Unproven):
            self.crashes.append(
                f"{report.nodeid} crashed, which is a bug in roce-twin:\n{report.longreprtext}"
            )

    def pytest_runtest_logfinish(self) -> None:
        # pytest's own -x would also stop at an unproven test, and so could hide a failure.
        if self.crashes or (
            self.fail_fast and self.tests and self.tests[-1]["verdict"] == Verdict.FAIL
        ):
            self.session.shouldfail = "stopping early"

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        self.deselected += items

    @property
    def not_run(self) -> list[str]:
        ran = {test["name"] for test in self.tests}
        names = (_name(item.nodeid) for item in (*self.session.items, *self.deselected))
        return [name for name in names if name not in ran]

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self.session = session

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Function) -> None:
        if isinstance(lab := item.funcargs.get("lab"), Lab):
            lab.journal.keep, self.runs = item.config.getoption("twin_timelines"), lab.journal.runs

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        entry = entry_of(report)
        if report.skipped:
            entry = entry or Journal().report(Verdict.NOT_APPLICABLE)
            reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else ""
            summary = reason.rpartition("not applicable: ")[2]
            skipped = Journal([Result("suite", Verdict.NOT_APPLICABLE, summary)])
            entry["checks"] = skipped.report()["checks"]
        if entry:
            self.tests.append({"name": _name(report.nodeid), **entry, "runs": self.runs})
            self.runs = []
            with redirect_stdout(self.stdout):
                self.progress(self.tests[-1])


def run_stock_suites(
    path: Path,
    *,
    backend: str,
    switches: str | None = None,
    hosts: str | None = None,
    configs: Path | None = None,
    reference_configs: bool = False,
    template: list[str] | None = None,
    seed: int,
    mode: str = "auto",
    strict: bool,
    only: str,
    fail_fast: bool,
    writer: ReportWriter,
    progress: Callable[[Entry], None],
) -> Entry:
    fabric = twin.load(
        path, configs=configs, reference_configs=reference_configs, template=template
    )
    folder = str(Path(suites.__file__).parent)
    arguments = [folder, "-c", os.devnull, f"--rootdir={folder}", f"--confcutdir={folder}"]
    arguments += ["-p", "chaos.plugin", "-p", "no:cacheprovider", "-p", "no:warnings"]
    arguments += ["--assert=plain", "--capture=no", "--tb=short", "-o", "junit_family=xunit1"]
    arguments += ["-o", "junit_suite_name=roce-twin", f"-k={only}", f"--twin-seed={seed}"]
    arguments += ["-o", "junit_logging=system-out"]
    arguments += [f"--twin-topology={path.resolve()}", f"--twin-backend={backend}"]
    arguments += [f"--twin-switches={switches or ''}", f"--twin-hosts={hosts or ''}"]
    arguments += [f"--twin-configs={configs or ''}", f"--twin-mode={mode}"]
    arguments += ["--twin-reference-configs"] * reference_configs
    arguments += [f"--twin-template={name}" for name in template or ()]
    arguments += ["--twin-timelines"] * writer.wanted
    arguments += ["--twin-strict"] * strict
    collector, output = _Collector(progress, fail_fast), io.StringIO()
    shield = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "", "PYTEST_PLUGINS": ""}
    with (
        tempfile.TemporaryDirectory() as scratch,
        mock.patch.dict(os.environ, shield),
        redirect_stdout(output),
    ):
        # The user's file is replaced last, once nothing else can go wrong.
        junit = Path(scratch, "junit.xml")
        status = pytest.main([*arguments, f"--junit-xml={junit}"], plugins=[collector])
        xml = junit.read_bytes() if junit.exists() else b""
    if collector.crashes:
        raise LabError(collector.crashes[0])
    if status == pytest.ExitCode.INTERRUPTED:
        raise KeyboardInterrupt
    if status in (pytest.ExitCode.NO_TESTS_COLLECTED, pytest.ExitCode.USAGE_ERROR):
        raise InputError("-k", f"no test matches {only!r}", "Run without it to see their names.")
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        raise LabError(f"pytest stopped with an internal error:\n{output.getvalue()}")
    tests = collector.tests
    result = {"fabric": fabric.name, "backend": backend, "seed": seed, **merged(tests)}
    result["settings"] = coverage(fabric)._asdict()
    result["tests"] = [
        {key: t[key] for key in ("name", "verdict", "evidence", "checks", "warnings")}
        for t in tests
    ]
    result["not_run"] = collector.not_run
    if collector.deselected:
        result["assumptions"].append(f"the tests that do not match {only!r} were not run")
    result = with_overview(result, fabric, "test", path)
    writer.keep(result, tests, fabric)
    if writer.junit:
        idle = all(test["verdict"] == Verdict.NOT_APPLICABLE for test in tests)
        error = "No test applied to this fabric, so the verdict is unproven." * idle
        replace_file(writer.junit, outputs.amended(xml, error=error))
    return result
