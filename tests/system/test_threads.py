"""Working ahead keeps the order of results and of errors."""

import threading

import pytest

from fastlearn._system import map_ahead, run_ahead


def test_a_helping_caller_takes_on_what_would_keep_it_waiting():
    started, helped = threading.Event(), threading.Event()

    def items():
        yield 0
        started.wait(10)
        yield from range(1, 20)

    def work(item):
        if item == 0:
            started.set()
            helped.wait(10)
        elif threading.current_thread() is caller:
            helped.set()
        return item * item

    caller = threading.current_thread()
    assert list(map_ahead(work, items(), 2, helping=True)) == [item * item for item in range(20)]
    assert helped.is_set()


@pytest.mark.parametrize(
    "ahead",
    [map_ahead, lambda *given: map_ahead(*given, helping=True), lambda work, items, _: run_ahead(map(work, items))],
)
def test_an_error_comes_in_its_turn(ahead):
    results = []
    with pytest.raises(ZeroDivisionError):
        for result in ahead(lambda item: 12 // item, [1, 2, 3, 0, 4], 2):
            results.append(result)
    assert results == [12, 6, 4]
