import multiprocessing
import os
import signal
import subprocess
import sys
import time
from itertools import count, islice
from multiprocessing.connection import Connection

import pytest

from chaos.workers import Workers
from twin import InputError, LabError


def square_or_die(case):
    """The worker that first meets a case with a marker is killed."""
    number, marker = case
    if marker and not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return number * number


def half_answer(case):
    """The first worker to meet the marker sends half of its answer, and then dies or stalls."""
    marker, dies = case
    if marker and not marker.exists():

        def send_half(pipe, message):
            os.write(pipe.fileno(), message[: len(message) // 2])
            marker.touch()
            time.sleep(0 if dies else 60)
            os._exit(1)

        Connection._send = send_half
    return "an answer"


@pytest.mark.parametrize("workers", [1, 2])
def test_results_come_in_order_from_an_endless_supply(workers):
    with Workers(workers) as pool:
        assert list(islice(pool.map(abs, count(0, -1)), 30)) == list(range(30))


def test_a_killed_process_loses_no_case(tmp_path):
    cases = [(n, tmp_path / str(n) if n in (3, 17) else None) for n in range(20)]
    with Workers(2) as pool:
        assert list(pool.map(square_or_die, cases)) == [n * n for n in range(20)]
    assert len(list(tmp_path.iterdir())) == 2


def test_a_case_that_kills_every_worker_is_an_error():
    with Workers(2) as pool, pytest.raises(LabError, match="keep dying"):
        list(pool.map(os._exit, [1]))


def test_an_error_in_a_case_reaches_the_caller():
    with Workers(2) as pool, pytest.raises(ValueError, match="invalid literal"):
        list(pool.map(int, ["1", "one"]))


def test_an_error_says_where_in_the_worker_it_arose():
    with Workers(2) as pool, pytest.raises(TypeError) as raised:
        list(pool.map(square_or_die, [(None, None)]))
    assert "number * number" in str(raised.value.__cause__)


def test_no_workers_is_refused():
    with pytest.raises(InputError, match="1 or more"):
        Workers(0)


def test_stopping_does_not_wait_for_a_large_case_that_is_half_sent():
    with Workers(2) as workers:
        assert next(workers.map(len, [bytes(20_000_000)] * 8)) == 20_000_000
        workers.stop()
        assert multiprocessing.active_children() == []


def test_a_worker_that_dies_in_the_middle_of_its_answer_loses_no_case(tmp_path):
    with Workers(2) as workers:
        assert list(workers.map(half_answer, [(tmp_path / "sent", True)])) == ["an answer"]
    assert (tmp_path / "sent").exists()


def test_stopping_does_not_wait_for_an_answer_that_is_half_sent_and_work_can_go_on(tmp_path):
    with Workers(2) as workers:
        answers = workers.map(half_answer, [(None, False), (tmp_path / "sent", False)])
        next(answers)
        while not (tmp_path / "sent").exists():
            time.sleep(0.01)
        workers.stop()
        assert multiprocessing.active_children() == []
        assert list(workers.map(abs, [-1, -2])) == [1, 2]


@pytest.mark.parametrize("end", ["workers.stop()", "pass"])
def test_a_program_that_abandons_its_cases_ends_in_silence(end):
    program = f"""
from chaos.workers import Workers
workers = Workers(2)
print(next(workers.map(len, [bytes(1_000_000)] * 20)))
{end}
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "1000000\n", "")
