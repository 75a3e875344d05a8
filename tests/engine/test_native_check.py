import shutil
import subprocess
import sys

from tests.support import ROOT

ASK = "import twin.engine as e, twin.engine.clock as c; print(e.COMPILED, c.__file__[-3:])"


def test_a_stale_binary_never_shadows_an_edit(tmp_path):
    shutil.copytree(ROOT / "twin", tmp_path / "twin")

    def ask():
        return subprocess.run(
            [sys.executable, "-c", ASK], cwd=tmp_path, capture_output=True, text=True
        )

    assert ask().stdout == "True .so\n"
    with (tmp_path / "twin/engine/ecn.py").open("a") as source:
        source.write("# an edit\n")
    after = ask()
    assert after.stdout == "False .py\n"
    assert "make engine" in after.stderr
