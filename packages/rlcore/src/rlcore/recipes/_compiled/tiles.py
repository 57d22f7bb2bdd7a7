"""The product of small matrices, a tile at a time.

A tile of the result stays in vector registers from its first term to its last. At these sizes that is twice as fast as
NumPy's BLAS, which compiled code could reach only through SciPy.
"""

from typing import Any

import numpy as np
import torch
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..._numba import compiled
from ...objectives._fused.base import Array

#: A tile's width, which has to divide the batch. Four rows of it fill half of the processor's vector registers.
COLUMNS = 64 if torch.cpu.get_capabilities().get("avx512_f") else 16
_ROWS = 4


def _tile(rows: int) -> Any:
    """Makes `result[row:, column:] = start[row:, None] + matrix[row:] @ values[:, column:]` for one tile."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        emit: Any = cgutils
        arrays = [
            (kind, context.make_array(kind)(context, builder, each))
            for kind, each in zip(signature.args[:4], arguments, strict=False)
        ]
        matrix, values, start, result = arrays
        row, column = arguments[4:]
        vector = ir.VectorType(ir.FloatType(), COLUMNS)
        multiply_add = emit.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{COLUMNS}f32"
        )

        def address(array: Any, *index: Any) -> Any:
            return emit.get_item_pointer(context, builder, *array, index)

        def run_at(array: Any, *index: Any) -> Any:
            return builder.bitcast(address(array, *index), vector.as_pointer())

        def repeated(array: Any, *index: Any) -> Any:
            first = builder.insert_element(vector(None), builder.load(address(array, *index)), ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), COLUMNS)(None))

        places = [builder.add(row, row.type(offset)) for offset in range(rows)]
        sums = [emit.alloca_once_value(builder, repeated(start, place)) for place in places]
        with emit.for_range(builder, builder.extract_value(matrix[1].shape, 1)) as loop:
            run = builder.load(run_at(values, loop.index, column), align=4)
            for place, total in zip(places, sums, strict=True):
                factor = repeated(matrix, place, loop.index)
                builder.store(builder.call(multiply_add, [factor, run, builder.load(total)]), total)
        for place, total in zip(places, sums, strict=True):
            builder.store(builder.load(total), run_at(result, place, column), align=4)
        return context.get_dummy_value()

    @intrinsic
    def tile(typing_context: Any, matrix: Any, values: Any, start: Any, result: Any, row: Any, column: Any) -> Any:
        return types.void(matrix, values, start, result, types.intp, types.intp), generate

    return tile


_TALL_TILE, _FLAT_TILE = _tile(_ROWS), _tile(1)


@compiled()
def product(matrix: Array, values: Array, start: Array) -> Array:
    """`start[:, None] + matrix @ values`, where `values` is contiguous and its width is a multiple of `COLUMNS`."""
    result = np.empty((len(matrix), values.shape[1]), np.float32)
    tall = len(matrix) - len(matrix) % _ROWS
    for column in range(0, values.shape[1], COLUMNS):
        for row in range(0, tall, _ROWS):
            _TALL_TILE(matrix, values, start, result, row, column)
        for row in range(tall, len(matrix)):
            _FLAT_TILE(matrix, values, start, result, row, column)
    return result
