"""The innermost loops of the matrix products, written out as LLVM code.

A *tile* is a few rows of a *panel* of columns. Its sums stay in registers from first term to last.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from pipeline.nets.kernels.simd import (
    HAS_AVX512,
    INT64,
    INTEGERS,
    LANES,
    VECTOR,
    broadcast,
    multiply_add,
    multiply_add_pairs,
    transfer,
)
from pipeline.nets.unsafe import cgutils

VECTORS = 4 if HAS_AVX512 else 2  # six rows of this many sums fill the register file
PANEL = VECTORS * LANES


class _Panel:
    """Emits the code for out = start + a @ b, in the panel that begins at column `left`."""

    def __init__(self, context: Any, builder: Any, signature: Any, args: Any) -> None:
        self.builder, self.left = builder, args[4]
        operands = zip(("a", "b", "start", "out"), signature.args, args, strict=False)
        self.arrays = {
            name: context.make_array(kind)(context, builder, value)
            for name, kind, value in operands
        }
        self.strides = {
            name: cgutils.unpack_tuple(builder, array.strides)
            for name, array in self.arrays.items()
        }
        is_bias = builder.icmp_signed("==", self.size("start", 0), INT64(1))
        self.strides["start"][0] = builder.select(is_bias, INT64(0), self.strides["start"][0])

    def size(self, name: str, axis: int) -> Any:
        return self.builder.extract_value(self.arrays[name].shape, axis)

    def at(self, name: str, row: Any, column: Any) -> Any:
        builder, data = self.builder, self.arrays[name].data
        across = self.strides[name][1] if name == "a" else INT64(4)
        offset = builder.add(builder.mul(row, self.strides[name][0]), builder.mul(column, across))
        address = builder.gep(builder.bitcast(data, cgutils.voidptr_t), [offset])
        return builder.bitcast(address, data.type)

    def vector(self, name: str, row: Any, number: int, lanes: Any, value: Any = None) -> Any:
        """Load the panel's vector of that number from a row, or store `value` there."""
        column = self.builder.add(self.left, INT64(number * LANES))
        return transfer(self.builder, self.at(name, row, column), lanes, value)

    @contextmanager
    def if_needed(self, top: Any, stop: Any) -> Iterator[None]:
        """Code for tiles of one shape. Its strides pass through an empty piece of assembly.

        LLVM would otherwise work out the addresses of every shape first, which takes a small
        layer longer than its product.
        """
        builder, strides, kind = self.builder, self.strides, ir.FunctionType(INT64, [INT64])
        with builder.if_then(builder.icmp_signed("<", top, stop)):
            self.strides = {
                name: [builder.asm(kind, "", "=r,0", [x], side_effect=True) for x in pair]
                for name, pair in strides.items()
            }
            yield
        self.strides = strides

    def emit(self, tile: Callable[["_Panel", list[Any], list[Any]], None]) -> None:
        """Cover the panel with tiles, the tallest first. Only its last vector may be partial."""
        builder, count, each = self.builder, self.size("out", 0), cgutils.for_range_slice
        width = builder.sub(self.size("out", 1), self.left)
        needed = builder.udiv(builder.add(width, INT64(LANES - 1)), INT64(LANES))
        for vectors in range(1, VECTORS + 1):
            relation = "==" if vectors < VECTORS else ">="
            with builder.if_then(builder.icmp_signed(relation, needed, INT64(vectors))):
                lanes = [None] * (vectors - 1) + [builder.sub(width, INT64((vectors - 1) * LANES))]
                done = INT64(0)
                for height in (8 if 2 * vectors <= VECTORS else 6, 4, 2, 1):
                    step = INT64(height)
                    stop = builder.sub(count, builder.urem(builder.sub(count, done), step))
                    with self.if_needed(done, stop), each(builder, done, stop, step) as (top, _):
                        tile(self, [builder.add(top, INT64(row)) for row in range(height)], lanes)
                    done = stop

    def accumulate(
        self, sums: list[list[Any]], rows: list[Any], term: Any, right: list[Any], add: Any
    ) -> None:
        builder = self.builder
        for row, totals in zip(rows, sums, strict=True):
            left = broadcast(builder, builder.load(self.at("a", row, term)))
            for total, factor in zip(totals, right, strict=True):
                builder.store(add(builder, left, factor, builder.load(total)), total)


def _float_tile(panel: _Panel, rows: list[Any], lanes: list[Any]) -> None:
    builder, vectors = panel.builder, list(enumerate(lanes))
    sums = [
        [cgutils.alloca_once_value(builder, panel.vector("start", row, *x)) for x in vectors]
        for row in rows
    ]
    with cgutils.for_range(builder, panel.size("a", 1)) as term:
        right = [panel.vector("b", term.index, *x) for x in vectors]
        panel.accumulate(sums, rows, term.index, right, multiply_add)
    for row, totals in zip(rows, sums, strict=True):
        for total, x in zip(totals, vectors, strict=True):
            panel.vector("out", row, *x, builder.load(total))


def _integer_tile(panel: _Panel, rows: list[Any], lanes: list[Any]) -> None:
    builder, scales, one = panel.builder, INT64(0), INT64(1)
    sums = [[cgutils.alloca_once_value(builder, INTEGERS(None)) for _ in lanes] for _ in rows]

    def row_of_b(term: Any) -> list[Any]:
        columns = (INT64(number * LANES) for number in range(len(lanes)))
        return [transfer(builder, panel.at("b", term, column)) for column in columns]

    with cgutils.for_range_slice(builder, one, panel.size("a", 1), one) as (term, _):
        panel.accumulate(sums, rows, term, row_of_b(term), multiply_add_pairs)
    column_scales = row_of_b(scales)
    for row, totals in zip(rows, sums, strict=True):
        row_scale = broadcast(builder, builder.load(panel.at("a", row, scales)))
        for total, scale, x in zip(totals, column_scales, enumerate(lanes), strict=True):
            whole = builder.sitofp(builder.load(total), VECTOR)
            start = panel.vector("start", row, *x)
            result = multiply_add(builder, whole, builder.fmul(row_scale, scale), start)
            panel.vector("out", row, *x, result)


def _panel_of(tile: Any) -> Any:
    def panel(_: Any, a: Any, b: Any, start: Any, out: Any, left: Any) -> Any:
        signature = types.void(a, b, start, out, types.int64)
        return signature, lambda *given: _Panel(*given).emit(tile)

    panel.__name__ = tile.__name__
    return intrinsic(panel)


float_panel = _panel_of(_float_tile)
"""float_panel(a, b, start, out, left): out = start + a @ b, in PANEL columns from `left` on."""

integer_panel = _panel_of(_integer_tile)
"""The same for factors that `rounded` has encoded. Here `b` is the one panel alone."""
