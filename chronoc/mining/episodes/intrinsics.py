"""Two machine operations that the episode kernels need and Numba does not offer."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 8
"""How many 64-bit integers one vector operation handles."""


@intrinsic  # type: ignore[untyped-decorator]
def popcount(_typing: Any, word: Any) -> Any:
    """The number of bits that are set in `word`."""
    return word(word), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


@intrinsic  # type: ignore[untyped-decorator]
def add_where_met(_typing: Any, totals: Any, table: Any, rows: Any, masks: Any, gains: Any) -> Any:
    """For each i, `totals += gains[i] * (table[rows[i]] & masks[i] != 0)`, on `LANES` int64 columns.

    Left to itself, LLVM vectorises over i instead, which takes three times as long.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays = [
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        ]
        vector = ir.VectorType(ir.IntType(64), LANES)
        zeros, first_lane = vector(None), ir.VectorType(ir.IntType(32), LANES)(None)
        sums_at, table_at = (builder.bitcast(array.data, vector.as_pointer()) for array in arrays[:2])
        sums = cgutils.alloca_once_value(builder, builder.load(sums_at, align=8))
        with cgutils.for_range(builder, arrays[2].nitems) as loop:
            row, *scalars = (builder.load(builder.gep(array.data, [loop.index])) for array in arrays[2:])
            inserted = (builder.insert_element(zeros, scalar, ir.IntType(32)(0)) for scalar in scalars)
            mask, gain = (builder.shuffle_vector(one, zeros, first_lane) for one in inserted)
            words = builder.load(builder.gep(table_at, [row]), align=8)
            met = builder.icmp_unsigned("!=", builder.and_(words, mask), zeros)
            builder.store(builder.add(builder.load(sums), builder.select(met, gain, zeros)), sums)
        builder.store(builder.load(sums), sums_at, align=8)
        return context.get_dummy_value()

    return types.void(totals, table, rows, masks, gains), generate
