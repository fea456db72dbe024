"""Time, peak memory and score, with the sides of a race taking turns."""

import gc
import math
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from asv_bench.suites._inputs import QUICK, sized
from fastlearn._system import return_free_memory

FASTLEARN = (sys.executable, "-c", "import sys; from fastlearn.cli import main; sys.exit(main())")
#: Set by `--tries`, in place of each race's own number.
forced_tries: int | None = sized(quick=1, full=None)

# A child's peak memory starts at its parent's, so a small launcher stands between.
_LAUNCHER = """
import os, sys, time
output, *command = sys.argv[1:]
redirect = (os.POSIX_SPAWN_OPEN, 1, output, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ, file_actions=[redirect]), 0)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime)
print(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), usage.ru_oublock * 512)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Run(NamedTuple):
    """One side of a row. Figures that were not measured are NaN."""

    seconds: float = math.nan
    memory: float = math.nan
    score: float = math.nan
    fastest: float = math.nan
    slowest: float = math.nan
    #: Such as "median of 5".
    timing: str = ""
    #: What the last call returned, or the bytes that a command wrote to disk. It is not recorded.
    result: Any = None

    def scored(self, score: float) -> "Run":
        return self._replace(score=float(score))


Trial = Callable[[], Run]


def in_turns(*trials: Trial, tries: int = 5, warm: bool = False) -> list[Run]:
    """Each trial's median and range. They take turns, so that a slow spell of the machine falls on all alike.

    With `warm`, each try follows an untimed one: on a virtual machine, that pays for memory that has lain unused.
    """
    runs: list[list[Run]] = [[] for _ in trials]
    for _ in range(forced_tries or tries):
        for trial, own in zip(trials, runs, strict=True):
            if own:
                own[-1] = own[-1]._replace(result=None)  # frees its memory
            if warm and not QUICK:
                trial()
            own.append(trial())
    return [_summary(own) for own in runs]


def _summary(runs: list[Run]) -> Run:
    if len(runs) == 1:
        return runs[0]._replace(timing="one run")
    times, memory = [run.seconds for run in runs], median(run.memory for run in runs)
    return Run(median(times), memory, runs[-1].score, min(times), max(times), f"median of {len(runs)}", runs[-1].result)


def call(work: Callable[..., Any], *args: Any, **kwargs: Any) -> Trial:
    """A Python call, with the memory that it adds to this process (on Linux)."""

    def trial() -> Run:
        gc.collect()
        return_free_memory()  # or freed pages would be used again uncounted
        before, start = _peak(restart=True), time.perf_counter()
        result = work(*args, **kwargs)
        return Run(time.perf_counter() - start, _peak() - before, result=result)

    return trial


def command(
    *words: object,
    stdin: str = "",
    stdout: object = os.devnull,
    env: Mapping[str, str] = {},
    processor_time: bool = False,
) -> Trial:
    """A whole process, from start to exit."""

    def trial() -> Run:
        launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, (stdout, *words))]
        done = subprocess.run(launch, input=stdin, capture_output=True, text=True, env={**os.environ, **env})
        if done.returncode:
            raise RuntimeError(f"{' '.join(map(str, words))} failed:\n{done.stderr}")
        seconds, processor, memory, written = map(float, done.stdout.split())
        return Run(processor if processor_time else seconds, memory, result=written)

    return trial


def fits(data: Any, *models: Any, **turns: Any) -> list[Run]:
    """Each model's `fit` on a `Split`, in turns, with its held-out score."""
    runs = in_turns(*(call(model.fit, data.X, data.y) for model in models), **turns)
    return [run.scored(model.score(data.X_test, data.y_test)) for run, model in zip(runs, models, strict=True)]


def _peak(restart: bool = False) -> float:
    if sys.platform != "linux":
        return math.nan
    if restart:
        Path("/proc/self/clear_refs").write_text("5")
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
