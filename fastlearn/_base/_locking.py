"""Lets threads predict together while others wait to change the estimator, so that each sees one whole state."""

import functools
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


class _ReadWriteLock:
    """A writer shuts the gate and waits for each reader's own lock.

    It consists of built-in locks in `with` statements alone. One that counts its readers in Python stays held for good
    if Ctrl-C comes between two of its lines.
    """

    def __init__(self) -> None:
        self.gate = threading.RLock()
        self.readers: dict[int, threading.Lock] = {}


# By the estimators' ids, and outside them, as their attributes are copied, compared and pickled.
_locks: dict[int, _ReadWriteLock] = {}


def _new_lock(estimator: Any) -> _ReadWriteLock:
    weakref.finalize(estimator, _locks.pop, id(estimator), None).atexit = False
    return _locks.setdefault(id(estimator), _ReadWriteLock())


def reads(method: Method) -> Method:
    """Mark a method that must not see the estimator change. It may not call one that `writes`."""

    @functools.wraps(method)
    def locked(self: Any, *arguments: Any, **options: Any) -> Any:
        lock, thread = _locks.get(id(self)) or _new_lock(self), threading.get_ident()
        if thread in lock.readers and lock.readers[thread].locked():
            return method(self, *arguments, **options)
        with (own := threading.Lock()):
            try:
                with lock.gate:
                    lock.readers[thread] = own
                return method(self, *arguments, **options)
            finally:
                lock.readers.pop(thread, None)

    return cast(Method, locked)


def writes(method: Method) -> Method:
    """Mark a method that changes the estimator."""

    @functools.wraps(method)
    def locked(self: Any, *arguments: Any, **options: Any) -> Any:
        lock = _locks.get(id(self)) or _new_lock(self)
        with lock.gate:
            for reader in list(lock.readers.values()):
                with reader:
                    pass
            return method(self, *arguments, **options)

    return cast(Method, locked)
