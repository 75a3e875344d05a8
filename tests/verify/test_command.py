"""The command, on saved sessions and on an SSH server on loopback."""

import json
import re
import socket
import subprocess
import threading
from collections import Counter
from contextlib import suppress

import paramiko
import pytest

from tests.inputs.importer.test_ssh import OneUser
from tests.support import PILOT, cli, cli_json
from tests.verify.conftest import incast
from tests.verify.sessions import save, texts


@pytest.fixture
def counters(pilot, tmp_path):
    def write(values):
        sides = {"before": Counter(), "after": values}
        return ["--counters", *(save(tmp_path / n, texts(pilot, own)) for n, own in sides.items())]

    return write


def test_the_figures_of_the_model_agree_with_its_own_counters(counters, pilot, sound):
    long = incast(pilot, dcqcn=[False], size="12MB")
    cnps = Counter({key: n for key, n in sound.items() if "cnp" in key[2]})
    status, report = cli_json("verify", PILOT, *counters(long + cnps))
    assert (status, report["format"], report["verdict"]) == (0, 1, "pass")
    assert [figure["agrees"] for figure in report["figures"]] == [True] * 9


def test_it_says_where_the_model_was_wrong(counters, sound):
    deeper = Counter({("leaf1", "Ethernet4", "headroom_peak", 3): 40_000})
    done = cli("verify", PILOT, *counters(sound + deeper))
    wrong = " ".join(done.stdout.partition("Where the model was wrong:")[2].split())
    assert done.returncode == 0
    assert "Headroom at leaf1:Ethernet4, bytes: the model is too hopeful" in wrong


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "one source of counters"),
        (["--counters", "nowhere", "nowhere"], "nowhere: no such folder"),
        (["--counters", ".", ".", "--nodes", "laef1"], "Did you mean 'leaf1'"),
        (["--counters", ".", "."], "one folder twice"),
        (["--counters", ".", ".", "--wait", "1s"], "--wait and --save are for"),
    ],
)
def test_bad_input(options, words):
    done = cli("verify", PILOT, *options)
    assert (done.returncode, words in done.stderr) == (2, True)


def serve(listener, keys, readings, typed):
    """One login for each reading."""
    for text in readings:
        answers = dict(re.findall(r"(?s)\$ (.*?)\n(.*?)(?=admin@|\Z)", text))
        with suppress(OSError, EOFError), paramiko.Transport(listener.accept()[0]) as transport:
            transport.add_server_key(keys[0])
            transport.start_server(server=OneUser(keys[1]))
            channel = transport.accept(20)
            channel.sendall("admin@leaf1:~$ ")
            for line in channel.makefile("r"):
                command = line.strip().removesuffix('; true; echo "[status $?]"')
                typed.append(command)
                answer = f"{answers[command]}[status 0]" if command in answers else ""
                channel.sendall(f"{line}{answer}\nadmin@leaf1:~$ ")


def test_over_ssh_it_only_reads_and_saves_no_secret(pilot, sound, tmp_path):
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    keys, typed = (paramiko.ECDSAKey.generate(), paramiko.PKey.from_path(tmp_path / "key")), []
    dropped = sound + Counter({("leaf1", "Ethernet0", "Drop/pkts", 3): 4})
    secret = '{\n"TACPLUS": {"global": {"passkey": "hunter2"}},'
    readings = [
        texts(pilot, values)["leaf1"].replace("{", secret, 1).replace("default (10000)", "1")
        for values in (Counter(), dropped)
    ]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        port = listener.getsockname()[1]
        (tmp_path / ".ssh").mkdir()
        known = f"[127.0.0.1]:{port} {keys[0].get_name()} {keys[0].get_base64()}\n"
        (tmp_path / ".ssh/known_hosts").write_text(known)
        (tmp_path / "config").write_text(f"Host *\n HostName 127.0.0.1\n Port {port}\n")
        threading.Thread(target=serve, args=(listener, keys, readings, typed), daemon=True).start()
        login = ["--ssh", "--ssh-config", tmp_path / "config", "--key", tmp_path / "key"]
        options = ["--nodes=leaf1", "--wait=0s", "--save", tmp_path / "kept"]
        status, report = cli_json("verify", PILOT, *login, *options, HOME=str(tmp_path))
    assert (status, report["findings"][0]["rule"]) == (1, "egress-limit")
    assert {line for line in typed if not line.startswith("show ")} <= {
        "",
        "counterpoll show",
        "exit",
    }
    kept = [tmp_path / "kept" / side for side in ("before", "after")]
    saved = (kept[1] / "leaf1.txt").read_text()
    assert ("hunter2" in saved, '"hostname": "leaf1"' in saved) == (False, True)
    again = cli("verify", PILOT, "--nodes=leaf1", "--counters", *kept, "--json")
    assert json.loads(again.stdout) == report
