import os
import shutil
import signal

import pytest
from hypothesis import HealthCheck, settings

import twin
from tests.support import PILOT

# They take minutes, so they run only when named: `make test-install`.
collect_ignore = ["install"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# The tests' files are root's own when they run under sudo.
os.environ.pop("SUDO_UID", None)
# Output wraps to the terminal's width, which must not change what a test sees.
os.environ["COLUMNS"] = "120"
# A background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def pilot():
    return twin.load(PILOT)


@pytest.fixture
def folder(tmp_path):
    """A copy of the pilot's files, to edit."""
    return shutil.copytree(PILOT, tmp_path / "pilot")
