"""Working ahead on threads. Results come in order, so they do not depend on how many threads there are."""

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_ahead(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int, *, helping: bool = False
) -> Iterator[Result]:
    """`map` on threads. Only about `threads` results are made before they are asked for.

    A `helping` caller counts as one of the threads, and takes on a later item whenever it would have to wait. That
    suits a caller with work of its own, which would otherwise compete with the others for the cores.
    """
    if threads <= 1:
        yield from map(function, items)
        return
    pending: deque[tuple[Future[Result], Item]] = deque()

    def first() -> Result:
        for place in range(len(pending) if helping else 0):
            if pending[0][0].done():
                break
            if not pending[place][0].done() and pending[place][0].cancel():
                pending[place] = _done(function, pending[place][1]), pending[place][1]
        return pending.popleft()[0].result()

    pool = ThreadPoolExecutor(threads - helping, thread_name_prefix="fastlearn")
    try:
        for item in items:
            pending.append((pool.submit(function, item), item))
            if len(pending) > threads + helping:
                yield first()
        while pending:
            yield first()
    finally:
        pool.shutdown(cancel_futures=True)


def _done(function: Callable[[Item], Result], item: Item) -> "Future[Result]":
    """An error waits for its turn, as it would on another thread."""
    future: Future[Result] = Future()
    try:
        future.set_result(function(item))
    except Exception as error:
        future.set_exception(error)
    return future


def run_ahead(items: Iterator[Item]) -> Generator[Item, None, None]:
    """The items, each made on another thread while the one before is used. Making one must not wait for ever."""
    with ThreadPoolExecutor(1, thread_name_prefix="fastlearn") as pool:
        pending = deque(pool.submit(list, itertools.islice(items, 1)) for _ in range(2))
        while made := pending.popleft().result():
            pending.append(pool.submit(list, itertools.islice(items, 1)))
            yield made.pop()
