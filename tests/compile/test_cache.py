"""The kernel cache, tried on a copy of the package with one small kernel, so that little is compiled."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fastlearn

KERNEL = """
from fastlearn._compile import kernel
from fastlearn._linear._step import STEP

@kernel
def advance(x: int) -> int:
    return x + STEP
"""
STEP = "\nimport numba\nSTEP = {}"
MAIN = """
import sys
exec(sys.argv[1])
from fastlearn._compile import compile_listeners
from fastlearn._features._advance import advance
compile_listeners.append(lambda: print("compiling"))
print(advance(1))
"""
# Root may write anywhere, so a read-only folder is simulated.
READ_ONLY = """
import os, sys
def refuse(event, arguments):
    if event in ("os.mkdir", "os.remove") or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
        raise PermissionError(13, "Permission denied")
sys.addaudithook(refuse)
os.access = lambda path, mode: not mode & os.W_OK
"""
COMPILED, LOADED = ["compiling", "2"], ["2"]


@pytest.fixture
def package(tmp_path):
    copy = tmp_path / "fastlearn"
    shutil.copytree(Path(fastlearn.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    for family in ("_features", "_linear"):
        (copy / family / "__init__.py").write_text("")
    (copy / "_features/_advance.py").write_text(KERNEL)
    (copy / "_linear/_step.py").write_text(STEP.format(1))
    return copy


@pytest.fixture
def start(package):
    def start(prelude="", **variables):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA")}
        environment |= {"XDG_CACHE_HOME": str(package.parent / "home"), **variables}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [sys.executable, "-B", "-c", MAIN, prelude]
        return subprocess.Popen(command, cwd=package.parent, env=environment, **pipes)

    return start


@pytest.fixture
def run(start):
    def run(prelude="", warns="", **variables):
        out, errors = start(prelude, **variables).communicate()
        assert warns in errors and bool(errors) == bool(warns), errors
        return out.split()

    return run


def test_the_cache_is_used_until_a_constant_in_another_package_changes(run, package):
    assert (run(), run()) == (COMPILED, LOADED)
    (package / "_linear/_step.py").write_text(STEP.format(5))
    assert run() == ["compiling", "6"]


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
def test_a_truncated_cache_file_is_replaced(run, package, ending):
    run()
    (path,) = package.glob(f"_features/__pycache__/*.{ending}")
    path.write_bytes(path.read_bytes()[:40])
    assert (run(), run()) == (COMPILED, LOADED)


@pytest.mark.parametrize("folder", [None, "kernels"])
def test_a_warm_cache_is_read_where_nothing_can_be_written(run, tmp_path, folder):
    variables = {"NUMBA_CACHE_DIR": str(tmp_path / folder)} if folder else {}
    assert (run(**variables), run(READ_ONLY, **variables)) == (COMPILED, LOADED)


def test_a_user_who_can_keep_no_kernel_is_told(run):
    assert run(READ_ONLY, warns="Set NUMBA_CACHE_DIR") == COMPILED


def test_a_package_that_cannot_be_written_to_caches_in_the_users_folder(run, package):
    (package / "_features/__pycache__").write_text("a file, so that no folder can be made")
    assert (run(), run()) == (COMPILED, LOADED)


@pytest.mark.parametrize(
    "change",
    [
        "import numba.core.runtime as r; from numba.core import cpu; del r.rtsys",
        "import numba.core.caching as c; c.CacheImpl._locator_classes.insert(1, c.CacheImpl._locator_classes[1])"
        "; c.CacheImpl._locator_classes[0] = type('L', (), {'from_function': lambda *_: None})",
        "import numba.core.runtime as r, types; r.rtsys = types.SimpleNamespace(initialize=lambda: None)",
    ],
    ids=["a missing name", "another constructor", "other arguments"],
)
def test_with_other_private_names_numbas_own_cache_serves_and_is_never_stale(run, package, change):
    run(change), run(change)
    assert run(change) == LOADED
    (package / "_linear/_step.py").write_text(STEP.format(5))
    assert run(change) == ["compiling", "6"]


def test_processes_that_start_together_compile_a_kernel_once(start):
    slow = (
        "import time; from fastlearn._compile import compile_listeners; compile_listeners.append(lambda: time.sleep(3))"
    )
    processes = [start(slow), start(slow)]
    assert sorted(process.communicate()[0].split() for process in processes) == [LOADED, COMPILED]


def test_a_disabled_compiler_is_named(start):
    assert "FastlearnError: NUMBA_DISABLE_JIT is set" in start(NUMBA_DISABLE_JIT="1").communicate()[1]


@pytest.mark.parametrize("warm", [False, True], ids=["compiling", "loading"])
def test_ctrl_c_in_a_finaliser_still_stops(start, run, warm):
    prelude = """
import signal, numba.core.codegen as codegen
class Lost:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)
def interrupted(self, usual=codegen.JITCPUCodegen.magic_tuple):
    Lost()
    return usual(self)
codegen.JITCPUCodegen.magic_tuple = interrupted
"""
    if warm:
        run()
    process = start(prelude)
    out, errors = process.communicate()
    assert "2" not in out and process.returncode and errors.endswith("KeyboardInterrupt\n")
