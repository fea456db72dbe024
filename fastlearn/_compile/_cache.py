"""Machine code on disk.

Numba's own cache needs a folder that it can write to even to read, imports the whole compiler before it loads, and
misses a change to a callee in another file. `KernelCache` does none of that, but it builds on Numba's private names.
Where one of them has changed, `compile_function` falls back to Numba's own.
"""

import contextlib
import functools
import hashlib
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding

from fastlearn._system import keep_interrupts

_PACKAGE = Path(__file__).parents[1]
_KERNEL_MARKS = (b"\n@kernel", b"\n@inlined", b"\n@operation", b"\nF32 = ", b"\nfrom numba", b"\nimport numba")
_LOCK_SECONDS = 120


class _NumbaChanged(Exception):
    """One of Numba's private names is missing, or takes other arguments."""


@contextlib.contextmanager
def _private_names() -> Iterator[None]:
    try:
        yield
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise _NumbaChanged from error


def kernel_files(folder: Path) -> dict[Path, bytes]:
    """The files under a folder that hold kernel code. Kernels take their callees and constants from these alone."""
    sources = ((path, path.read_bytes()) for path in sorted(folder.rglob("*.py")))
    return {path: source for path, source in sources if any(mark in source for mark in _KERNEL_MARKS)}


@functools.cache
def _stamp() -> str:
    """A cached kernel holds copies of its callees and constants, so it is stale once any kernel file changes."""
    return hashlib.sha256(b"".join(kernel_files(_PACKAGE).values())).hexdigest()


def _is_writable(folder: str) -> bool:
    with contextlib.suppress(OSError):
        os.makedirs(folder, exist_ok=True)
    return os.path.isdir(folder) and os.access(folder, os.W_OK)


@functools.cache
def _warn_of_no_cache() -> None:
    warnings.warn(
        "Kernels are being compiled, and no folder can be written to keep them, so every run will compile again. Set "
        "NUMBA_CACHE_DIR to a writable folder, or run `fastlearn warm-up` as a user who may write to the package.",
        RuntimeWarning,
        stacklevel=1,
    )


class KernelCache:
    """One kernel's files, in the folders that Numba would use. Every folder is read, and the first writable written."""

    def __init__(self, dispatcher: Any) -> None:
        function, self._held = dispatcher.py_func, contextlib.ExitStack()
        self._name = f"{function.__module__}.{function.__qualname__}.{sys.implementation.cache_tag}"
        with _private_names():
            from numba.core import caching, compiler, runtime

            self._start_runtime, self._rebuild = runtime.rtsys.initialize, compiler.CompileResult._rebuild
            self._reduce = compiler.CompileResult._reduce
            locators = (
                kind(function, function.__code__.co_filename) for kind in caching.CacheImpl._locator_classes[:3]
            )
            given, *folders = (locator.get_cache_path() for locator in locators)
            if numba.config.CACHE_DIR:
                folders = [given] if _is_writable(given) else [given, *folders]
            self._files = {folder: caching.IndexDataCacheFile(folder, self._name, _stamp()) for folder in folders}
            self._loaders = [file.load for file in self._files.values()]
            self.cache_path = dispatcher._cache.cache_path  # fails unless this is where a dispatcher keeps its cache
        dispatcher._cache = self

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        self._held.close()

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The compiled function, or None. After None, this process has the turn to compile it."""
        with _private_names():
            key = signature, context.codegen().magic_tuple()
        saved = self._read(key)
        if saved is None and self._wait_for_turn():
            saved = self._read(key)
        if saved is None:
            return None
        with keep_interrupts(defer=True), _private_names():
            self._start_runtime(context)
            return self._loaded(context, *saved)

    def _loaded(self, context: Any, library: Any, described: Any, *others: Any) -> Any:
        """Parsing a kernel's LLVM code is half the time to load it, and is put off until another kernel links it in.

        Until then, Numba needs only the names of its entry points from that code.
        """
        name, kind, (machine_code, bitcode) = library
        entries = described.llvm_func_name, described.llvm_cpython_wrapper_name
        outline = binding.parse_assembly("".join(f'define void @"{entry}"() {{ ret void }}\n' for entry in entries))
        compiled = self._rebuild(context, (name, kind, (machine_code, outline.as_bitcode())), described, *others)
        if not hasattr(compiled.library, "_get_module_for_linking"):
            raise _NumbaChanged
        compiled.library._get_module_for_linking = functools.cache(lambda: binding.parse_bitcode(bitcode))
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with _private_names():
            if compiled.library.has_dynamic_globals:  # it holds addresses of this process
                return
            key, saved = (signature, compiled.codegen.magic_tuple()), self._reduce(compiled)
            for folder, file in self._files.items():
                with contextlib.suppress(OSError):
                    if _is_writable(folder):
                        file.save(key, saved)
                        return
        _warn_of_no_cache()

    def _read(self, key: Any) -> Any:
        for folder, load in zip(self._files, self._loaders, strict=True):
            try:
                if (saved := load(key)) is not None:
                    return saved
            except Exception:  # unpickling a damaged file can raise anything
                with contextlib.suppress(OSError):
                    os.remove(os.path.join(folder, f"{self._name}.nbi"))
        return None

    def _wait_for_turn(self) -> bool:
        """Processes that start together compile each kernel once. Without a lock they only repeat the work."""
        from filelock import FileLock

        for folder in filter(_is_writable, self._files):
            with contextlib.suppress(OSError, NotImplementedError):
                self._held.enter_context(FileLock(os.path.join(folder, f"{self._name}.lock"), _LOCK_SECONDS))
            return True
        return False


def compile_function(function: Callable[..., Any], signature: Any, options: dict[str, Any]) -> Any:
    """Numba's dispatcher for the one signature, loaded from disk if it can be."""
    dispatcher = numba.njit(**options)(function)
    if numba.config.BOUNDSCHECK:  # code from the cache would not check
        dispatcher.compile(signature)
        return dispatcher
    with contextlib.suppress(_NumbaChanged), KernelCache(dispatcher):
        dispatcher.compile(signature)
        return dispatcher
    function.__qualname__ += f"_{_stamp()[:16]}"  # Numba names its files after this
    try:
        dispatcher = numba.njit(cache=True, **options)(function)
    except RuntimeError:
        _warn_of_no_cache()
        dispatcher = numba.njit(**options)(function)
    dispatcher.compile(signature)
    return dispatcher
