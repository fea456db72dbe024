"""A cluster on this machine, which listens on loopback only.

Dask's own launcher uses `multiprocessing`, which runs a script without a `__main__` guard again in every worker, and
starts its processes one import after another. These workers are plain child processes.
"""

import asyncio
import contextlib
import logging
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from typing import Any

_LOOPBACK = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
_SETTINGS = {
    # Dask always opens an HTTP port. With no routes it serves nothing.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
}
_START = """
import gc, sys
gc.set_threshold(100_000)  # imports make many objects and no garbage
sys.path[:] = sys.argv[2:]
from fastlearn._cluster._local import serve
serve(sys.argv[1])
"""


@contextlib.contextmanager
def local_cluster(workers: int) -> Iterator[tuple[Any, list[subprocess.Popen[bytes]]]]:
    """A client, and the workers' processes, which may not have joined yet."""
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="fastlearn-"))
        processes: list[subprocess.Popen[bytes]] = []
        stack.callback(_stop, processes)
        processes.extend(_launch(folder) for _ in range(workers))  # first, so that all import Dask at once

        import dask
        from distributed import Client, Scheduler, SpecCluster

        stack.enter_context(dask.config.set(_SETTINGS))
        stack.enter_context(_quiet())
        scheduler = {"cls": Scheduler, "options": {**_LOOPBACK, "port": 0, "protocol": "tcp"}}
        with dask.config.set({"temporary-directory": folder}):
            cluster = stack.enter_context(SpecCluster(scheduler=scheduler))
        client = stack.enter_context(Client(cluster, set_as_default=False))
        stack.callback(_stop, processes)  # before the scheduler, which would wait for them to wind down
        for process in processes:
            assert process.stdin
            with contextlib.suppress(OSError):
                process.stdin.write(f"{cluster.scheduler_address}\n".encode())
        yield client, processes


def _launch(folder: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-c", _START, folder, *map(str, sys.path)],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        env=os.environ | dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
        start_new_session=True,  # Ctrl-C is for the client to handle
    )


def _stop(processes: list[subprocess.Popen[bytes]]) -> None:
    for process in processes:
        process.kill()
    for process in processes:
        process.communicate()
    processes.clear()


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Keep Dask's log off stderr. What goes wrong comes back as an exception."""
    loggers = [logging.getLogger(name) for name in ("distributed", "distributed.client")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


def serve(folder: str) -> None:
    """Be a worker of the scheduler that stdin names, until stdin closes, as it does however the parent ends."""

    import dask
    from distributed import Worker

    async def work(address: str) -> None:
        # Partitions keep their rows within a budget of their own, so Dask has nothing to spill.
        async with Worker(address, nthreads=1, memory_limit=0, local_directory=folder, **_LOOPBACK) as worker:
            await worker.finished()

    def follow_parent() -> None:
        os.read(pipe, 1)
        os._exit(0)

    if address := sys.stdin.readline().strip():
        # On Windows, loading SciPy's libraries inspects stdin, and so would wait for a read that is under way on it.
        pipe = os.dup(0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        threading.Thread(target=follow_parent, daemon=True).start()
        with dask.config.set(_SETTINGS), _quiet():
            asyncio.run(work(address))
