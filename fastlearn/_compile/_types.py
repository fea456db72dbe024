"""The annotations that kernels use. Each array type carries what Numba needs for a signature."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

# Arrays are C-contiguous. A name ending in `In` is only read, and so also accepts read-only arrays.
F32 = Annotated[NDArray[np.float32], "float32", 1, "writes"]
F64 = Annotated[NDArray[np.float64], "float64", 1, "writes"]
I32 = Annotated[NDArray[np.int32], "int32", 1, "writes"]
I64 = Annotated[NDArray[np.int64], "int64", 1, "writes"]
U8 = Annotated[NDArray[np.uint8], "uint8", 1, "writes"]
U32 = Annotated[NDArray[np.uint32], "uint32", 1, "writes"]
U64 = Annotated[NDArray[np.uint64], "uint64", 1, "writes"]
F32In = Annotated[NDArray[np.float32], "float32", 1, "reads"]
F64In = Annotated[NDArray[np.float64], "float64", 1, "reads"]
I32In = Annotated[NDArray[np.int32], "int32", 1, "reads"]
I64In = Annotated[NDArray[np.int64], "int64", 1, "reads"]
U8In = Annotated[NDArray[np.uint8], "uint8", 1, "reads"]
U32In = Annotated[NDArray[np.uint32], "uint32", 1, "reads"]
U64In = Annotated[NDArray[np.uint64], "uint64", 1, "reads"]
F32Matrix = Annotated[NDArray[np.float32], "float32", 2, "writes"]
F64Matrix = Annotated[NDArray[np.float64], "float64", 2, "writes"]
I32Matrix = Annotated[NDArray[np.int32], "int32", 2, "writes"]
I64Matrix = Annotated[NDArray[np.int64], "int64", 2, "writes"]
U32Matrix = Annotated[NDArray[np.uint32], "uint32", 2, "writes"]
U64Matrix = Annotated[NDArray[np.uint64], "uint64", 2, "writes"]
I32MatrixIn = Annotated[NDArray[np.int32], "int32", 2, "reads"]
I64MatrixIn = Annotated[NDArray[np.int64], "int64", 2, "reads"]
U32MatrixIn = Annotated[NDArray[np.uint32], "uint32", 2, "reads"]
F32MatrixIn = Annotated[NDArray[np.float32], "float32", 2, "reads"]
F64MatrixIn = Annotated[NDArray[np.float64], "float64", 2, "reads"]
F64CubeIn = Annotated[NDArray[np.float64], "float64", 3, "reads"]

# Within a kernel, Python's and NumPy's numbers mix freely, and Numba infers their widths.
Int = Any
Float = Any
