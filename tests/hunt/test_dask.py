"""A real scheduler and real workers, all on loopback."""

import json
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from distributed import Client

from tests.support import PILOT, cli, cli_json

HUNT = "hunt", PILOT, "--examples", 80, "--hops", 40_000, "--seed", 5
SWEEP = "sweep", PILOT, "--vary", "alpha=1/64,1/8,1"


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@pytest.fixture
def cluster(tmp_path):
    """A client, and two workers' processes by name. Left alone, they would stop by themselves."""
    with ExitStack() as stack:

        def start(role, *arguments):
            command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *map(str, arguments)]
            command += ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
            process = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        card = tmp_path / "scheduler.json"
        start("scheduler", "--port=0", "--idle-timeout=120s", "--scheduler-file", card)
        address = json.loads(wait_for(lambda: card.exists() and card.read_text()))["address"]
        options = (
            "--no-nanny",
            "--nthreads=1",
            "--death-timeout=60",
            f"--local-directory={tmp_path}",
        )
        workers = {name: start("worker", address, "--name", name, *options) for name in "ab"}
        client = stack.enter_context(Client(address, set_as_default=False))
        client.wait_for_workers(2, timeout=90)
        yield client, workers


def test_a_cluster_that_loses_a_worker_gives_the_local_result(cluster):
    client, workers = cluster
    remote = "--scheduler", client.scheduler.address
    names = {at: about["name"] for at, about in client.scheduler_info()["workers"].items()}
    with ThreadPoolExecutor() as threads:
        hunting = threads.submit(cli_json, *HUNT, *remote)
        busy = wait_for(lambda: [at for at, cases in client.processing().items() if cases])
        workers[names[busy[0]]].kill()
        assert not hunting.done()
        status, report = hunting.result()
    assert list(client.nthreads()) == [at for at in names if at != busy[0]]
    assert (status, report["covered"]["examples"]) == (0, 80)
    assert (status, report) == cli_json(*HUNT, "--workers", 1)
    assert cli_json(*SWEEP, *remote) == cli_json(*SWEEP, "--workers", 1)


def test_a_scheduler_that_is_not_there_is_an_error():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        done = cli(*SWEEP, "--scheduler", address, DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT="1s")
    assert done.returncode == 2
    assert address in done.stderr
