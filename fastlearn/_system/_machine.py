"""Cores and memory: how many there are."""

import contextlib
import ctypes
import functools
import math
import os
import sys
from numbers import Integral
from pathlib import Path

from fastlearn.errors import ParameterError

_M_MMAP_THRESHOLD = -3


@functools.cache
def _container_limits(root: Path = Path("/")) -> tuple[float, float]:
    """The cores and bytes that the process's control group, and each group above it, allow. Versions 1 and 2."""

    def least(controller: str, *names: str) -> float:
        """The first number in these files, divided by any second one."""
        limits = [math.inf]
        group = Path(groups.get(controller, "/").lstrip("/"))
        for folder in (root / "sys/fs/cgroup" / controller / above for above in (group, *group.parents)):
            with contextlib.suppress(OSError, ValueError):  # "max" is no limit, and nor is -1
                limit, *period = (float(word) for name in names for word in (folder / name).read_text().split())
                limits.append(limit / math.prod(period) if limit > 0 else math.inf)
        return min(limits)

    groups: dict[str, str] = {}
    with contextlib.suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            groups |= dict.fromkeys(controllers.split(","), path)
    return (
        min(least("", "cpu.max"), least("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")),
        min(least("", "memory.max"), least("memory", "memory.limit_in_bytes")),
    )


def core_count() -> int:
    """The cores that this process may use, lowered by its container's quota and by NUMBA_NUM_THREADS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    cores = math.ceil(min(cores, _container_limits()[0]))
    limit = os.environ.get("NUMBA_NUM_THREADS", "")
    return max(1, min(cores, int(limit))) if limit.isdigit() else cores


def thread_count(n_jobs: int | None) -> int:
    """Threads for `n_jobs`, read as scikit-learn does: None is one, -1 is every core, -2 all but one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ParameterError(f"The number of threads must be a positive whole number, or -1 for all; got {n_jobs!r}.")
    return int(n_jobs) if n_jobs > 0 else max(1, core_count() + 1 + int(n_jobs))


def memory_size() -> int:
    """Bytes of memory in this machine, or in its container if that is less."""
    return int(min(_physical_memory(), _container_limits()[1]))


@functools.cache
def _physical_memory() -> int:
    with contextlib.suppress(AttributeError, ValueError, OSError):
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return 1 << 62


def return_free_memory() -> None:
    """Give back what glibc's allocator holds in the gaps between live arrays, which grow in a long run on threads."""
    with contextlib.suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)
    if arrow := sys.modules.get("pyarrow"):  # it has an allocator of its own
        arrow.default_memory_pool().release_unused()


def free_memory_at_once() -> None:
    """From now on have glibc return each large array when it is freed. That costs time, and lowers the peak."""
    with contextlib.suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 1 << 19)


def peak_memory() -> int:
    """The most bytes that this process has had resident, or 0 if the system does not say."""
    with contextlib.suppress(OSError, IndexError):  # `getrusage` would include the parent's peak
        return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return 0


def format_size(size: float) -> str:
    """Bytes, as a person would write them."""
    for unit, factor in (("GB", 1e9), ("MB", 1e6), ("KB", 1e3)):
        if size >= factor:
            return f"{size / factor:,.1f} {unit}"
    return f"{size:.0f} bytes"
