"""Compiling functions that only kernels call.

Numba optimises every function and makes machine code of it, and does both again in each caller that inlines it. Leaving
that to the kernel takes a third off the time to compile. It overrides private methods of Numba's, so a Numba newer than
any that it was tried with compiles in its own way.
"""

from types import SimpleNamespace
from typing import Any

import numba

_NEWEST_TRIED = (0, 68)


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


#: The options for `numba.njit`.
INLINED = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True} | (
    {"pipeline_class": _pipeline()} if numba.version_info.short <= _NEWEST_TRIED else {}
)
