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


# Kept outside the estimators, whose attributes are copied, compared and pickled.
_locks: "weakref.WeakKeyDictionary[Any, _ReadWriteLock]" = weakref.WeakKeyDictionary()


def _lock_of(estimator: Any) -> _ReadWriteLock:
    return _locks.get(estimator) or _locks.setdefault(estimator, _ReadWriteLock())


def reads(method: Method) -> Method:
    """Mark a method that must not see the estimator change. It may not call one that `writes`."""

    @functools.wraps(method)
    def locked(self: Any, *arguments: Any, **options: Any) -> Any:
        lock, thread = _lock_of(self), threading.get_ident()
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
        lock = _lock_of(self)
        with lock.gate:
            for reader in list(lock.readers.values()):
                with reader:
                    pass
            return method(self, *arguments, **options)

    return cast(Method, locked)
