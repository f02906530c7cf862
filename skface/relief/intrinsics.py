"""Vector operations of the relief kernels: interleaved channels, pairs of pixels, and tallies."""

import math
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .._lanes.memory import ROW, address, data_of, read, read_row, row_part, write_row
from .._lanes.vectors import INT, LANES, Lanes, indices, intrinsic, repeat


def _channel_rows(context: Any, builder: Any, array: Any, args: Any, channels: int) -> Any:
    """Give the `row_part` of each vector that the channels of `LANES` pixels take up."""
    start, column, columns = (builder.mul(n, n.type(channels)) for n in args[1:4])
    for k in range(channels):
        place = args[0], start, builder.add(column, column.type(k * LANES)), columns
        yield row_part(context, builder, array, place, LANES)


def _pick(builder: Any, vectors: list[Any], order: range | list[int]) -> Any:
    """Give the lanes, by their places in up to three vectors end to end."""
    picked = builder.shuffle_vector(*(vectors * 2)[:2], indices([k % (2 * LANES) for k in order]))
    if len(vectors) < 3:
        return picked
    places = [n if k < 2 * LANES else k - LANES for n, k in enumerate(order)]
    return builder.shuffle_vector(picked, vectors[2], indices(places))


@intrinsic
def store_channels(_: Any, array: Any, start: Any, column: Any, columns: Any, values: Any) -> Any:
    """Do `store_row` for pixels of two or three channels, given one vector a channel."""
    order = [LANES * k + lane for lane in range(LANES) for k in range(values.count)]

    def lower(context: Any, builder: Any, _s: Any, args: Any) -> None:
        parts = cgutils.unpack_tuple(builder, args[4])
        for k, row in enumerate(_channel_rows(context, builder, array, args, values.count)):
            write_row(builder, row, _pick(builder, parts, order[k * LANES : (k + 1) * LANES]))

    return types.none(array, *ROW, values), lower


@intrinsic
def load_triples(_: Any, array: Any, start: Any, column: Any, columns: Any) -> Any:
    """Do `load_row` for pixels of three channels, one vector a channel; NaN past the end."""
    result = types.UniTuple(Lanes(array.dtype), 3)

    def lower(context: Any, builder: Any, _s: Any, args: Any) -> Any:
        fill = context.get_value_type(result.dtype)([math.nan] * LANES)
        rows = _channel_rows(context, builder, array, args, 3)
        parts = [read_row(builder, row, fill) for row in rows]
        channels = [_pick(builder, parts, range(k, 3 * LANES, 3)) for k in range(3)]
        return context.make_tuple(builder, result, channels)

    return result(array, *ROW), lower


def _split(builder: Any, wide: Any) -> list[Any]:
    """Part the even lanes of a wide vector from the odd ones."""
    orders = (indices(range(k, wide.type.count, 2)) for k in (0, 1))
    return [builder.shuffle_vector(wide, wide, order) for order in orders]


@intrinsic
def add_neighbours(_: Any, wide: Any) -> Any:
    """Add each even lane of a wide vector to the next."""
    return Lanes(wide.dtype)(wide), lambda _c, builder, _s, args: builder.fadd(
        *_split(builder, args[0])
    )


@intrinsic
def gather_pairs(_: Any, array: Any, start: Any, down: Any, pitch: Any, right: Any) -> Any:
    """Read two floats in a row from each ``start + down * pitch + right``, in whole numbers."""
    result = types.UniTuple(down, 2)

    def lower(context: Any, builder: Any, _s: Any, args: Any) -> Any:
        rows, columns = (builder.fptosi(args[k], ir.VectorType(INT, down.count)) for k in (2, 4))
        steps = builder.mul(rows, repeat(builder, builder.trunc(args[3], INT), down.count))
        steps = builder.add(steps, columns)
        first = builder.gep(data_of(context, builder, array, args[0]), [args[1]])
        pairs = ir.VectorType(ir.DoubleType(), down.count)(None)
        for lane in map(INT, range(down.count)):
            place = builder.gep(first, [builder.extract_element(steps, lane)])
            pair = read(
                builder, builder.bitcast(place, ir.DoubleType().as_pointer()), ir.DoubleType()
            )
            pairs = builder.insert_element(pairs, pair, lane)
        data = builder.bitcast(pairs, ir.VectorType(ir.FloatType(), 2 * down.count))
        return context.make_tuple(builder, result, _split(builder, data))

    return result(array, types.intp, down, types.intp, right), lower


@intrinsic
def add_to(_: Any, tally: Any, first: Any, values: Any) -> Any:
    """Add a tuple of vectors to the rows of a (k, `LANES`) array, from row ``first`` on."""

    def lower(context: Any, builder: Any, _s: Any, args: Any) -> None:
        for k, value in enumerate(cgutils.unpack_tuple(builder, args[2])):
            at = builder.mul(builder.add(args[1], args[1].type(k)), args[1].type(LANES))
            pointer, kind = address(context, builder, tally, args[0], at, LANES)
            builder.store(builder.fadd(read(builder, pointer, kind), value), pointer, align=1)

    return types.none(tally, types.intp, values), lower
