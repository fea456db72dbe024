"""The one place that says how kernels are compiled.

`@kernel` marks a function that Python calls. Its annotations are its one signature; it is compiled on first use,
cached on disk, and runs without the GIL. `@inlined` marks a function that only kernels call.
"""

import functools
import threading
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, TypeVar, cast, get_args, get_origin, get_type_hints, overload

import numba
import numpy as np
from numba import types
from numba.core import event
from numpy.typing import NDArray

from fastlearn._compile._cache import compile_function
from fastlearn._compile._inlining import compile_inlined
from fastlearn._system import keep_interrupts
from fastlearn.errors import FastlearnError

if numba.config.DISABLE_JIT:
    raise FastlearnError("NUMBA_DISABLE_JIT is set, but fastlearn's kernels run only when compiled. Unset it.")

Function = TypeVar("Function", bound=Callable[..., Any])

# Full fastmath would also assume that NaN and infinity never occur, and so remove the checks for them.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz", "arcp"}}
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
_COMPILING = threading.RLock()

#: Each is called before a kernel is compiled, as opposed to loaded from the cache.
compile_listeners: list[Callable[[], None]] = []


def _numba_type(hint: Any) -> Any:
    if get_origin(hint) is Annotated:
        _, dtype, dimensions, access = get_args(hint)
        return types.Array(numba.from_dtype(np.dtype(dtype)), dimensions, "C", readonly=access == "reads")
    if hasattr(hint, "_fields"):
        fields = get_type_hints(hint, include_extras=True).values()
        return types.BaseTuple.from_types([_numba_type(field) for field in fields], hint)
    return _SCALARS.get(hint) or numba.from_dtype(np.dtype(hint))


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A view that cannot be written to."""
    if array.flags.writeable:
        array = array.view()
        array.setflags(write=False)
    return array


def _adapter(kind: Any) -> Callable[[Any], Any] | None:
    """What gives a named tuple's field exactly the type `kind`: Numba converts arguments, but not their fields."""
    if isinstance(kind, types.Array):
        return None if kind.mutable else read_only
    if isinstance(kind, types.BaseNamedTuple):
        adapters = [_adapter(field) for field in kind]
        make = kind.instance_class._make
        return lambda fields: make([a(field) if a else field for a, field in zip(adapters, fields, strict=True)])
    return {types.int64: int, types.float64: float, types.boolean: bool}.get(kind) or np.dtype(kind.name).type


class _CompileListener(event.Listener):
    def on_start(self, _: Any) -> None:
        for listener in compile_listeners:
            listener()

    def on_end(self, _: Any) -> None:
        pass


def _supported(options: dict[str, Any]) -> dict[str, Any]:
    """The options, less a private one that this Numba lacks. Those only save time."""
    known = dir(getattr(getattr(numba.njit(_supported), "targetdescr", None), "options", None))
    return {name: value for name, value in options.items() if name in known or not name.startswith("_")}


class Kernel:
    """A function that is compiled for its annotated signature when first called."""

    #: Every kernel of the modules imported so far.
    all: ClassVar[list["Kernel"]] = []
    #: The tests turn this off, so that they check the types in every call.
    may_trust: ClassVar[bool] = True

    def __init__(self, function: Callable[..., Any], trusts: bool, **options: bool) -> None:
        functools.update_wrapper(self, function)
        self.py_func = function
        self._options, self._trusts = options, trusts
        self._dispatcher: Any = None
        self._adapters: list[tuple[int, Any]] = []
        self.all.append(self)

    def compile(self) -> Any:
        """Load or compile the machine code, once, and return Numba's dispatcher."""
        with keep_interrupts(), _COMPILING:
            if self._dispatcher is None:
                hints = get_type_hints(self.py_func, include_extras=True)
                signature = tuple(_numba_type(hint) for name, hint in hints.items() if name != "return")
                options = _supported({"no_cfunc_wrapper": True, **_OPTIONS, **self._options})
                with event.install_listener("numba:compile", _CompileListener()):
                    dispatcher = compile_function(self.py_func, signature, options)
                dispatcher.disable_compile()
                self._adapters = [
                    (position, _adapter(kind))
                    for position, kind in enumerate(signature)
                    if isinstance(kind, types.BaseNamedTuple)
                ]
                self._dispatcher = dispatcher
        return self._dispatcher

    @property
    def _numba_type_(self) -> Any:
        """Lets one kernel call another."""
        return types.Dispatcher(self.compile())

    def __call__(self, *arguments: Any) -> Any:
        dispatcher, adapted = self._dispatcher or self.compile(), list(arguments)
        for position, adapt in self._adapters:
            adapted[position] = adapt(adapted[position])
        result = dispatcher(*adapted)
        if self._trusts and self.may_trust:
            entry = staticmethod(dispatcher.get_overload(dispatcher.signatures[0]))
            self.__class__ = type("Kernel", (Kernel,), {"__call__": entry})  # no Python runs in later calls
        return result


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(
    *, parallel: bool = False, allocates: bool = False, trusts: bool = False
) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, *, parallel: bool = False, allocates: bool = False, trusts: bool = False) -> Any:
    """Compile a function that Python calls, with positional arguments.

    A kernel fills arrays that it is given. That spares it reference counts, which makes slices free and compilation
    short. One that makes or returns arrays, or assigns one array to a slice of another, says `allocates=True`.

    Checking the types of named tuples takes longer than learning a row. A kernel that `trusts` has those of its first
    call checked, and must then get the same: contiguous arrays that the package has made or checked itself.
    """
    options: dict[str, Any] = {"trusts": trusts, "parallel": parallel, "_nrt": allocates or parallel}
    return Kernel(function, **options) if function else functools.partial(Kernel, **options)


def inlined(function: Function) -> Function:
    """Compile a function into each kernel that calls it. Its annotations are for the reader."""
    return cast(Function, compile_inlined(function, _OPTIONS))
