"""Products of small float32 matrices, for kernels.

A BLAS call would start threads of its own, and numba's loops keep no block of sums in registers. So
the innermost block is generated here, with vectors that LLVM fits to any processor.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from psiforge._base.arrays import Floats
from psiforge._base.compiled import kernel

ROWS, LANES = 4, 16  # of a block

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FUSED = ("contract",)


@intrinsic
def _block(typing: Any, left: Any, right: Any, out: Any, row: Any, column: Any, inner: Any) -> Any:
    """out[row:, column:] = left[row:, k] @ right[k, column:], for k in the pair `inner`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        row, column, inner = arguments[3:]

        def address(which: int, *index: Any) -> Any:
            kind = signature.args[which]
            array = context.make_array(kind)(context, builder, arguments[which])
            return cgutils.get_item_pointer(context, builder, kind, array, index)

        def vector_at(which: int, line: Any) -> Any:
            return builder.bitcast(address(which, line, column), _VECTOR.as_pointer())

        rows = [builder.add(row, row.type(n)) for n in range(ROWS)]
        sums = [cgutils.alloca_once(builder, _VECTOR, zfill=True) for _ in rows]
        first, last = cgutils.unpack_tuple(builder, inner)
        first_lane = ir.VectorType(ir.IntType(32), LANES)(None)
        with cgutils.for_range(builder, last, start=first) as loop:
            line = builder.load(vector_at(1, loop.index), align=4)
            for each, total in zip(rows, sums, strict=True):
                factor = builder.load(address(0, each, loop.index))
                spread = builder.insert_element(_VECTOR(None), factor, ir.IntType(32)(0))
                product = builder.fmul(
                    builder.shuffle_vector(spread, spread, first_lane), line, flags=_FUSED
                )
                builder.store(builder.fadd(builder.load(total), product, flags=_FUSED), total)
        for each, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), vector_at(2, each), align=4)

    whole = types.int64
    return types.void(left, right, out, whole, whole, types.UniTuple(whole, 2)), generate


@kernel
def multiply(left: Floats, right: Floats, out: Floats, first: int, last: int) -> None:
    """out = left[:, first:last] @ right[first:last]. The shape of `out` is whole blocks."""
    for column in range(0, out.shape[1], LANES):
        for row in range(0, out.shape[0], ROWS):
            _block(left, right, out, row, column, (first, last))  # type: ignore[call-arg]
