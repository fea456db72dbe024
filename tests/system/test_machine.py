"""A container's limits, simulated by the files that the kernel shows."""

import functools
import math
import os

import pytest

from fastlearn._system import Budget, _machine

V2 = {"proc/self/cgroup": "0::/pod/app\n", "sys/fs/cgroup/cpu.max": "max 100000\n"}
V1 = {"proc/self/cgroup": "4:memory:/docker/1f\n2:cpu,cpuacct:/docker/1f\n"}


@pytest.fixture
def container(tmp_path, monkeypatch):
    def enter(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)
        monkeypatch.setattr(_machine, "_container_limits", functools.partial(_machine._container_limits, tmp_path))
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
        monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)

    return enter


@pytest.mark.parametrize(
    "files",
    [
        V2 | {"sys/fs/cgroup/pod/app/cpu.max": "250000 100000\n", "sys/fs/cgroup/pod/app/memory.max": "400000000\n"},
        V2 | {"sys/fs/cgroup/pod/cpu.max": "250000 100000\n", "sys/fs/cgroup/pod/memory.max": "400000000\n"},
        V1
        | {
            "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "250000\n",
            "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": "400000000\n",
        },
    ],
    ids=["version 2", "a group above", "version 1, mounted at the group"],
)
def test_threads_and_the_default_memory_follow_the_limits(container, files):
    container(files)
    assert (_machine.thread_count(-1), _machine.memory_size()) == (3, 400_000_000)
    budget = Budget.of(None, None)  # for half of the container
    assert (budget.threads, budget.spool, budget.most_features(160)) == (2, 20_000_000, 375_000)


@pytest.mark.parametrize(
    "files", [{}, V2, V1 | {"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "-1", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100"}]
)
def test_without_limits_the_whole_machine_is_used(container, files):
    container(files)
    assert (_machine.core_count(), _machine._container_limits()[1]) == (64, math.inf)
