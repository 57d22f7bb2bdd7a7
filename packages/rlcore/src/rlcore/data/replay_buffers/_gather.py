"""Copying scattered rows of a few kilobytes. Importing this imports numba, so it is done at first use.

Such a row is over before the processor has noticed that it is being read in order, so each is asked for ahead.
"""

from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from ..._numba import compiled

_CACHE_LINE = 64
_BYTES_AHEAD = 6144


@intrinsic
def _prefetch(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        to_read, second_level, data = number(0), number(2), number(1)
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(function, [builder.inttoptr(arguments[0], pointer), to_read, second_level, data])
        return context.get_dummy_value()

    return types.void(types.intp), generate


@compiled(nogil=True)
def gather(source: NDArray[np.uint8], rows: NDArray[np.int64], result: NDArray[np.uint8]) -> None:
    """`result[:] = source[rows]`, for contiguous matrices."""
    count, width = source.shape
    start, ahead = np.intp(source.ctypes.data), max(1, _BYTES_AHEAD // width)
    for place, row in enumerate(rows):
        if not -count <= row < count:
            raise IndexError("A row's index is outside the storage.")
        if place + ahead < len(rows):
            for offset in range(0, width, _CACHE_LINE):
                _prefetch(start + rows[place + ahead] * width + offset)  # type: ignore[call-arg]
        read, written = source[row], result[place]
        for offset in range(width):
            written[offset] = read[offset]
