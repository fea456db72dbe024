"""Filtering: each worker takes whole files and writes their outputs, and only counts come back."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from fastlearn._base import current_monitor
from fastlearn._cluster._pool import Cluster, Future
from fastlearn._cluster._serving import on_one_thread
from fastlearn._cluster._worker import Lines, Messages, worker_cache
from fastlearn._inference import Predictor
from fastlearn._write import Runner


@contextlib.contextmanager
def run_on_cluster(cluster: Cluster, predictor: Predictor) -> Iterator[Runner]:
    with cluster.connect() as pool:
        sent = pool.send(predictor)

        def run(function: Callable[..., Any], tasks: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
            tasks, running = iter(tasks), dict[int, Future]()
            while True:
                idle = [partition for partition in range(pool.partitions) if partition not in running]
                for partition, task in zip(idle, tasks, strict=False):
                    running[partition] = pool.submit(partition, _run, function, sent, _Sealed(task))
                if not running:
                    return
                pool.wait(list(running.values()), enough=1)
                for partition in [partition for partition, future in running.items() if future.done()]:
                    result, lines = pool.result(running.pop(partition))
                    for kind, line in lines:
                        getattr(current_monitor(), kind)(line)
                    yield result

        yield run


class _Sealed:
    """Dask would search tuples and lists for its own tasks, and rebuild them."""

    def __init__(self, arguments: tuple[Any, ...]) -> None:
        self.arguments = arguments


def _run(function: Callable[..., Any], predictor: Predictor, task: _Sealed) -> tuple[Any, Lines]:
    with Messages() as messages:
        return function(on_one_thread(predictor), worker_cache().threads, *task.arguments), messages.lines
