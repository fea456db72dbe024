"""Compiling functions that only kernels call.

Numba optimises every function and makes machine code of it, and does both again in each caller that inlines it. It also
compiles a function again for each constant that it is passed. Sparing both takes two fifths off the time to compile.
That overrides private methods of Numba's, so a Numba newer than any that it was tried with compiles in its own way.
"""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numba

_NEWEST_TRIED = (0, 68)


@functools.cache
def _pipeline() -> type:
    from numba.core.codegen import JITCodeLibrary
    from numba.core.compiler import Compiler

    class LinkedOnly(JITCodeLibrary):
        """LLVM code for other libraries to link in. It never runs by itself, and so needs no environment."""

        codegen = SimpleNamespace(set_env=lambda name, environment: None)

        def _optimize_final_module(self) -> None:
            pass

        def _finalize_final_module(self) -> None:
            self._finalized = True

        def get_pointer_to_function(self, name: str) -> int:
            return 0

    class Pipeline(Compiler):
        def __init__(self, typing: Any, target: Any, library: Any, *others: Any) -> None:
            super().__init__(typing, target, LinkedOnly(target.codegen(), "inlined"), *others)

    return Pipeline


def compile_inlined(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Numba's dispatcher for a function that kernels call."""
    options = options | {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    if numba.version_info.short > _NEWEST_TRIED:
        return numba.njit(**options)(function)
    dispatcher = numba.njit(**options, pipeline_class=_pipeline())(function)
    template_for = dispatcher.get_call_template
    dispatcher.get_call_template = lambda kinds, named: template_for(tuple(map(numba.types.unliteral, kinds)), named)
    return dispatcher
