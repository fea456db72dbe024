"""How kernels are compiled and cached, and the vector operations that they use."""

from fastlearn._compile import _vectors as simd
from fastlearn._compile._kernel import Kernel, compile_listeners, inlined, kernel, read_only
from fastlearn._compile._types import *  # noqa: F403
from fastlearn._compile._vectors import LANES, Vector, operation, prefetch
