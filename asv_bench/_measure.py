"""Time, peak memory and score, all from one run."""

import contextlib
import gc
import math
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from asv_bench._profile import sized
from fastlearn._system import return_free_memory

Result = TypeVar("Result")

FASTLEARN = (sys.executable, "-c", "import sys; from fastlearn.cli import main; sys.exit(main())")

# A child's peak memory starts at its parent's, so a small launcher stands between.
_LAUNCHER = """
import os, sys, time
output, *command = sys.argv[1:]
redirect = (os.POSIX_SPAWN_OPEN, 1, output, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ, file_actions=[redirect]), 0)
print(time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Run(NamedTuple):
    """One side of a comparison. Figures that were not measured are NaN."""

    seconds: float = math.nan
    memory: float = math.nan
    score: float = math.nan

    def scored(self, score: float) -> "Run":
        return self._replace(score=float(score))


def measure(work: Callable[[], Result], *, repeat: int = 1) -> tuple[Run, Result]:
    """Call `work`. Returns its fastest run, with the memory that it added to this process, and its last result."""
    runs = []
    for _ in range(sized(quick=1, full=repeat)):
        result: Any = None  # so that the previous result's memory is free
        before = _restart_peak()
        start = time.perf_counter()
        result = work()
        runs.append(Run(time.perf_counter() - start, _peak() - before))
    return min(runs), result


def measure_in_turns(works: Mapping[str, Callable[[], Any]], *, rounds: int) -> dict[str, Run]:
    """The fastest run of each. Short works take turns, so that a slow spell of the machine falls on all alike.

    A turn is two runs: on a virtual machine, the first pays extra for memory that has lain unused.
    """
    rounds = sized(quick=1, full=rounds)
    turns = [{name: measure(work, repeat=2)[0] for name, work in works.items()} for _ in range(rounds)]
    return {name: min(turn[name] for turn in turns) for name in works}


def measure_process(
    *command: object, stdin: str = "", stdout: object = os.devnull, env: Mapping[str, str] = {}, repeat: int = 1
) -> Run:
    """Run a command. Returns its fastest run: the time from start to exit, and the peak memory."""
    runs = []
    for _ in range(sized(quick=1, full=repeat)):
        launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, (stdout, *command))]
        done = subprocess.run(launch, input=stdin, capture_output=True, text=True, env={**os.environ, **env})
        if done.returncode:
            raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
        runs.append(Run(*map(float, done.stdout.split())))
    return min(runs)


def _restart_peak() -> float:
    """Bring this process's peak memory down to what it holds now, and return that. NaN except on Linux."""
    gc.collect()
    return_free_memory()  # or freed pages would be used again uncounted
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return math.nan
    return _peak()


def _peak() -> float:
    with contextlib.suppress(OSError):
        for kilobytes in re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text()):
            return int(kilobytes) * 1024
    return math.nan
