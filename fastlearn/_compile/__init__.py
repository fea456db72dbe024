"""How kernels are compiled and cached, and the vector operations that they use."""

from fastlearn._compile import _vectors as simd
from fastlearn._compile._kernel import (
    F32,
    F64,
    I32,
    I64,
    U8,
    U32,
    U64,
    F32In,
    F32Matrix,
    F32MatrixIn,
    F64In,
    F64Matrix,
    F64MatrixIn,
    Float,
    I32In,
    I32Matrix,
    I64In,
    I64Matrix,
    Int,
    Kernel,
    U8In,
    U32In,
    U32Matrix,
    U64In,
    U64Matrix,
    compile_listeners,
    inlined,
    kernel,
)
from fastlearn._compile._vectors import LANES, Vector, operation, prefetch
