"""The kernel cache, tried on a small package of its own so that little is compiled."""

import os
import subprocess
import sys

import pytest

MAIN = """
from fastlearn import _jit
from fastlearn._jit import kernel
from constant import STEP

@kernel
def advance(x: int) -> int:
    return x + STEP

_jit.compile_listeners.append(lambda: print("compiling"))
print(advance(1))
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "main.py").write_text(MAIN)
    (tmp_path / "constant.py").write_text("from fastlearn._jit import kernel\nSTEP = 1")

    def run(**variables):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA")} | variables
        command = [sys.executable, "-B", tmp_path / "main.py"]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout.split()

    return run


def test_the_cache_is_used_until_a_constant_in_another_file_changes(run, tmp_path):
    assert (run(), run()) == (["compiling", "2"], ["2"])
    (tmp_path / "constant.py").write_text("from fastlearn._jit import kernel\nSTEP = 5")
    assert run() == ["compiling", "6"]


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
def test_a_truncated_cache_file_is_replaced(run, tmp_path, ending):
    run()
    (path,) = tmp_path.glob(f"__pycache__/*.{ending}")
    path.write_bytes(path.read_bytes()[:40])
    assert (run(), run()) == (["compiling", "2"], ["2"])


def test_kernels_run_with_no_folder_to_cache_in(run, tmp_path):
    (tmp_path / "__pycache__").write_text("a file, so that no folder can be made")
    assert run(HOME=str(tmp_path / "__pycache__"), XDG_CACHE_HOME=str(tmp_path / "__pycache__"))[-1] == "2"
