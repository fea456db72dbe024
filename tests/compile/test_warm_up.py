"""The second process that compiles during a first training."""

import subprocess

from fastlearn import _warm_up
from fastlearn._compile import compile_listeners


def test_the_kernels_to_compile_ahead_exist():
    assert len(set(_warm_up._needed_late())) == len(_warm_up._NEEDED_LATE)


def test_one_process_starts_once_something_is_compiled_and_none_is_left(monkeypatch):
    started, popen = [], subprocess.Popen
    monkeypatch.setattr(_warm_up, "core_count", lambda: 2)
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: started.append(popen(*a, **k)) or started[-1])
    with _warm_up.compiling_ahead():
        assert not started
        for _ in range(2):
            compile_listeners[-1]()
        assert len(started) == 1 and started[0].wait() == 0
    with _warm_up.compiling_ahead():
        compile_listeners[-1]()
    assert started[1].returncode and len(started) == 2
