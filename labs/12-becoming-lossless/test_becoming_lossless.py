import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from subprocess import PIPE

import pytest

HERE = Path(__file__).parent
TWIN = [sys.executable, "-m", "chaos.cli"]


def twin(*arguments, status=0):
    done = subprocess.run([*TWIN, *arguments], capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads(done.stdout) if "--json" in arguments else done.stdout


@pytest.fixture
def production(tmp_path, monkeypatch):
    """A lab with no QoS, apart from any that you have running."""
    if os.geteuid() and not os.environ.get("TWIN_REQUIRE_LIVE"):
        pytest.skip("a live lab needs root")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SUDO_UID", raising=False)
    subprocess.run([sys.executable, HERE / "make_today.py", "today"], check=True)
    with tempfile.TemporaryDirectory(prefix="twin-", dir="/run") as labs:
        monkeypatch.setenv("TWIN_RUN_DIR", labs)
        try:
            twin("up", "today", "--backend=netns")
            yield
        finally:
            twin("down")


def test_from_no_qos_to_proven_lossless(production):
    Path("qos.txt").write_text(twin("ssh", "host1", "mlnx_qos -i eth1"))
    Path("nccl.conf").write_text(twin("ssh", "host1", "cat /etc/nccl.conf"))
    twin("import", "site", "--lab", "--mlnx-qos=qos.txt", "--nccl=nccl.conf")
    assert "No switch has QoS" in twin("test", "site", status=1)

    twin("fix", "site", "--out=fixed")
    assert {f["rule"] for f in twin("diff", "site", "fixed", "--json")["fixed"]} >= {"no-qos"}
    twin("rehearse", "fixed/plan.yml", "--pack=pack")

    subprocess.run([sys.executable, HERE / "apply.py", "pack"], check=True)

    command = [*TWIN, "verify", "fixed", "--lab", "--json"]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, text=True) as verify:
        assert any("Run the traffic" in line for line in verify.stderr)
        twin("run", "today", HERE / "incast.yml", "--backend=netns")
        report = json.loads(verify.communicate("\n")[0])
    assert {check["verdict"] for check in report["checks"]} == {"pass"}, report["checks"]
    assert (verify.returncode, report["findings"]) == (0, [])
