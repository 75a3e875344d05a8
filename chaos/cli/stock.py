"""Running the stock suites through pytest, shielded from the user's own pytest settings."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any
from unittest import mock

import pytest

import twin
from chaos import suites
from chaos.journal import Journal
from chaos.plugin import entry_of
from chaos.verdict import Failed, Unproven, Verdict, worst
from twin.errors import InputError, LabError

Entry = dict[str, Any]


class _Collector:
    def __init__(self, progress: Callable[[Entry], None], fail_fast: bool) -> None:
        self.fail_fast = fail_fast
        self.progress = progress
        self.stdout = sys.stdout
        self.tests: list[Entry] = []
        self.crashes: list[str] = []

    def pytest_exception_interact(
        self, call: pytest.CallInfo[object], report: pytest.TestReport
    ) -> None:
        error = call.excinfo.value if call.excinfo else None
        if isinstance(error, twin.TwinError | pytest.fail.Exception):
            self.crashes.append(str(error))
        elif not isinstance(error, Failed | Unproven):
            self.crashes.append(
                f"{report.nodeid} broke, which is a bug in roce-twin:\n{report.longreprtext}"
            )

    def pytest_runtest_logfinish(self) -> None:
        # pytest's own -x would also stop at an unproven test, and so could hide a failure.
        if self.crashes or (
            self.fail_fast and self.tests and self.tests[-1]["verdict"] == Verdict.FAIL
        ):
            self.session.shouldfail = "stopping early"

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self.session = session

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        entry = entry_of(report)
        if report.skipped:
            entry = entry or Journal().report(Verdict.NOT_APPLICABLE)
            reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else ""
            summary = reason.rpartition("not applicable: ")[2]
            entry["checks"] = [{"name": "suite", "verdict": entry["verdict"], "summary": summary}]
        if entry:
            self.tests.append({"name": report.nodeid.rpartition("::test_")[2], **entry})
            with redirect_stdout(self.stdout):
                self.progress(self.tests[-1])


def _unique(items: Any) -> list[Any]:
    return list({repr(item): item for item in items}.values())


def _place(finding: Entry) -> tuple[str, ...]:
    return tuple(finding[name] for name in ("rule", "device", "table", "key"))


def _weight(findings: list[Entry]) -> tuple[bool, int]:
    """Of several tests' words on one place, an error counts most, and then the fullest."""
    return any(f["severity"] == "error" for f in findings), sum(len(f["message"]) for f in findings)


def _merged(tests: list[Entry]) -> Entry:
    """One report from the tests' own. A cause outranks the same finding as a warning."""
    findings: dict[tuple[str, ...], list[Entry]] = {}
    for test in tests:
        own: dict[tuple[str, ...], list[Entry]] = {}
        for finding in test["findings"]:
            own.setdefault(_place(finding), []).append(finding)
        for place, found in own.items():
            findings[place] = max(findings.get(place, []), found, key=_weight)
    kinds = _unique(kind for test in tests for kind in test["basis"])
    return {
        "verdict": str(worst(Verdict(test["verdict"]) for test in tests)),
        "software": next((test["software"] for test in tests if test["software"]), ""),
        "basis": {k: _unique(x for test in tests for x in test["basis"].get(k, ())) for k in kinds},
        "assumptions": _unique(text for test in tests for text in test["assumptions"]),
        "findings": [finding for found in findings.values() for finding in found],
        "tests": [
            {key: test[key] for key in ("name", "verdict", "evidence", "checks")} for test in tests
        ],
    }


def run_stock_suites(
    path: Path,
    *,
    backend: str,
    seed: int,
    junit: Path | None,
    only: str,
    fail_fast: bool,
    progress: Callable[[Entry], None],
) -> Entry:
    fabric = twin.load(path)
    folder = str(Path(suites.__file__).parent)
    arguments = [folder, "-c", os.devnull, f"--rootdir={folder}", f"--confcutdir={folder}"]
    arguments += ["-p", "chaos.plugin", "-p", "no:cacheprovider", "-p", "no:warnings"]
    arguments += ["--assert=plain", "--capture=no", "--tb=short", "-o", "junit_family=xunit1"]
    arguments += ["-o", "junit_suite_name=roce-twin", f"-k={only}", f"--twin-seed={seed}"]
    arguments += [f"--twin-topology={path.resolve()}", f"--twin-backend={backend}"]
    if junit:
        try:
            junit.parent.mkdir(parents=True, exist_ok=True)
            junit.write_text("")
        except OSError as error:
            raise InputError(
                f"--junit {junit}", str(error.strerror), "Name a writable file."
            ) from None
        arguments.append(f"--junit-xml={junit.resolve()}")
    collector, chatter = _Collector(progress, fail_fast), io.StringIO()
    shield = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "", "PYTEST_PLUGINS": ""}
    with mock.patch.dict(os.environ, shield), redirect_stdout(chatter):
        status = pytest.main(arguments, plugins=[collector])
    if collector.crashes:
        raise LabError(collector.crashes[0])
    if status == pytest.ExitCode.INTERRUPTED:
        raise KeyboardInterrupt
    if status in (pytest.ExitCode.NO_TESTS_COLLECTED, pytest.ExitCode.USAGE_ERROR):
        raise InputError("-k", f"no test matches {only!r}", "Run without it to see their names.")
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        raise LabError(f"pytest broke:\n{chatter.getvalue()}")
    return {"fabric": fabric.name, "backend": backend, "seed": seed, **_merged(collector.tests)}
