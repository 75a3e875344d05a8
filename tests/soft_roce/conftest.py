"""Real guests, always under software emulation."""

import subprocess
import sys
from contextlib import closing

import pytest

import twin
from chaos import Lab
from tests.live.conftest import machine, pytest_runtest_makereport  # noqa: F401
from tests.support import ROOT, cli


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """The lesson's fabric: host1, host2 and host5 run soft-RoCE, and buffers are small."""
    folder = tmp_path_factory.mktemp("soft-roce") / "small"
    subprocess.run(
        [sys.executable, ROOT / "labs/05-soft-roce/small_buffers.py", folder], check=True
    )
    return folder


@pytest.fixture(scope="module")
def verbs(machine, small):  # noqa: F811
    done = cli("up", small, "--backend=netns", TWIN_ACCELERATOR="tcg")
    assert done.returncode == 0, done.stderr
    with closing(twin.open(small, "netns")) as backend:
        yield Lab(backend)
