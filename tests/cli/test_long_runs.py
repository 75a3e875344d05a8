"""A large run is announced, shows progress, and stops for Ctrl-C."""

import logging
import signal
import subprocess
import sys

from chaos import traffic
from tests.support import PILOT, lab_of
from twin import _ticker


def test_a_large_run_is_announced_and_can_be_stopped(tmp_path):
    (tmp_path / "large.yml").write_text("traffic: [{permutation: {size: 500GB}}]")
    command = [sys.executable, "-m", "chaos.cli", "run", PILOT, tmp_path / "large.yml"]
    command.append("--mode=exact")
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        try:
            assert "minutes and 0.1 GB. Ctrl-C stops it" in run.stderr.readline()
            assert "8 transfers to go" in run.stderr.readline()
            run.send_signal(signal.SIGINT)
            said, complaint = run.communicate()
        finally:
            run.kill()
    assert (run.returncode, said, "Traceback" in complaint) == (130, "", False)


def test_a_run_that_until_cuts_short_is_not_announced(pilot, caplog):
    lab_of(pilot).run(traffic.Permutation(size="500GB"), until="100us")
    assert caplog.messages == []


def test_progress_says_how_much_has_arrived(pilot, caplog, monkeypatch):
    monkeypatch.setattr(_ticker, "EVERY_S", 0)
    with caplog.at_level(logging.INFO, "twin"):
        lab_of(pilot).run(traffic.Write("host1", "host2", "10MB"))
    assert "100% of the RoCE delivered, 0 transfers" in caplog.messages[-1]
    assert "1 transfers to go" in caplog.messages[0]
