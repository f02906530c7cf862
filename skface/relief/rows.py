"""Moving `Lanes` to and from arrays, which are C-ordered and indexed as if flat.

Only the functions that take a row's length check any bounds.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from .lanes import INT, LANES, WIDE, Lanes, call_llvm, convert, indices, intrinsic, repeat


def _data(context: Any, builder: Any, array: Any, value: Any) -> Any:
    return context.data_model_manager[array].get(builder, value, "data")


def _address(context: Any, builder: Any, array: Any, value: Any, at: Any, count: int) -> Any:
    if array.layout != "C":
        raise TypeError(f"Lanes need a C-ordered array, not {array}.")
    place = builder.gep(_data(context, builder, array, value), [at])
    kind = context.get_value_type(Lanes(array.dtype, count))
    return builder.bitcast(place, kind.as_pointer()), kind


def _read(builder: Any, pointer: Any, kind: Any) -> Any:
    return builder.load(pointer, align=1, typ=kind)


def _row(context: Any, builder: Any, array: Any, args: Any, count: int) -> tuple[Any, ...]:
    """From (array, start, column, columns), give pointer, type, mask, and if that is full."""
    value, start, column, columns = args[:4]
    first, limit = (repeat(builder, builder.trunc(n, INT), count) for n in (column, columns))
    mask = builder.icmp_unsigned("<", builder.add(first, indices(range(count))), limit)
    whole = builder.and_(
        builder.icmp_signed(">=", column, column.type(0)),
        builder.icmp_signed("<=", builder.add(column, column.type(count)), columns),
    )
    return *_address(context, builder, array, value, builder.add(start, column), count), mask, whole


def _channel_rows(context: Any, builder: Any, array: Any, args: Any, channels: int) -> Any:
    """Give the `_row` of each vector that the channels of `LANES` pixels take up."""
    start, column, columns = (builder.mul(n, n.type(channels)) for n in args[1:4])
    for k in range(channels):
        place = args[0], start, builder.add(column, column.type(k * LANES)), columns
        yield _row(context, builder, array, place, LANES)


def _pick(builder: Any, vectors: list[Any], order: range | list[int]) -> Any:
    """Give the lanes, by their places in up to three vectors end to end."""
    picked = builder.shuffle_vector(*(vectors * 2)[:2], indices([k % (2 * LANES) for k in order]))
    if len(vectors) < 3:
        return picked
    places = [n if k < 2 * LANES else k - LANES for n, k in enumerate(order)]
    return builder.shuffle_vector(picked, vectors[2], indices(places))


def _read_row(builder: Any, row: Any, fill: Any) -> Any:
    pointer, kind, mask, whole = row
    # Masks are slow on some processors, so only the ends of a row take one.
    with builder.if_else(whole, likely=True) as (then, otherwise):
        with then:
            plain, first = _read(builder, pointer, kind), builder.block
        with otherwise:
            masked = call_llvm(builder, "masked.load", kind, pointer, INT(1), mask, fill)
            second = builder.block
    value = builder.phi(kind)
    value.add_incoming(plain, first)
    value.add_incoming(masked, second)
    return value


def _write_row(builder: Any, row: Any, value: Any) -> None:
    pointer, _, mask, whole = row
    with builder.if_else(whole, likely=True) as (then, otherwise):
        with then:
            builder.store(value, pointer, align=1)
        with otherwise:
            call_llvm(builder, "masked.store", ir.VoidType(), value, pointer, INT(1), mask)


_ROW = (types.intp,) * 3


def _loaders(count: int) -> tuple[Any, Any]:
    def whole(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _read(
            builder, *_address(context, builder, signature.args[0], args[0], args[1], count)
        )

    def part(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        fill = convert(context, builder, args[4], signature.args[4], signature.return_type)
        return _read_row(builder, _row(context, builder, signature.args[0], args, count), fill)

    def typed_part(_: Any, array: Any, start: Any, column: Any, columns: Any, fill: Any) -> Any:
        return Lanes(array.dtype, count)(array, *_ROW, fill), part

    def typed_whole(_: Any, array: Any, at: Any) -> Any:
        return Lanes(array.dtype, count)(array, types.intp), whole

    return intrinsic(typed_whole), intrinsic(typed_part)


# load(array, at) reads a whole vector. load_row(array, start, column, columns, fill) reads from a
# column of the row that begins at start, with fill in the lanes that fall off either end.
load, load_row = _loaders(LANES)
load_wide, load_wide_row = _loaders(WIDE)


@intrinsic
def store(_: Any, array: Any, at: Any, value: Any) -> Any:
    """Write a whole vector, in the array's precision."""
    kind = Lanes(array.dtype, value.count)

    def lower(context: Any, builder: Any, _s: Any, args: Any) -> None:
        pointer = _address(context, builder, array, args[0], args[1], kind.count)[0]
        builder.store(convert(context, builder, args[2], value, kind), pointer, align=1)

    return types.none(array, types.intp, value), lower


@intrinsic
def store_row(_: Any, array: Any, start: Any, column: Any, columns: Any, value: Any) -> Any:
    """Write the lanes that fall within a row, in the array's precision."""

    def lower(context: Any, builder: Any, _s: Any, args: Any) -> None:
        data = convert(context, builder, args[4], value, Lanes(array.dtype, value.count))
        _write_row(builder, _row(context, builder, array, args, value.count), data)

    return types.none(array, *_ROW, value), lower


@intrinsic
def store_channels(_: Any, array: Any, start: Any, column: Any, columns: Any, values: Any) -> Any:
    """Do `store_row` for pixels of two or three channels, given one vector a channel."""
    order = [LANES * k + lane for lane in range(LANES) for k in range(values.count)]

    def lower(context: Any, builder: Any, _s: Any, args: Any) -> None:
        parts = cgutils.unpack_tuple(builder, args[4])
        for k, row in enumerate(_channel_rows(context, builder, array, args, values.count)):
            _write_row(builder, row, _pick(builder, parts, order[k * LANES : (k + 1) * LANES]))

    return types.none(array, *_ROW, values), lower


@intrinsic
def load_triples(_: Any, array: Any, start: Any, column: Any, columns: Any) -> Any:
    """Do `load_row` for pixels of three channels, one vector a channel; NaN past the end."""
    result = types.UniTuple(Lanes(array.dtype), 3)

    def lower(context: Any, builder: Any, _s: Any, args: Any) -> Any:
        fill = context.get_value_type(result.dtype)([math.nan] * LANES)
        rows = _channel_rows(context, builder, array, args, 3)
        parts = [_read_row(builder, row, fill) for row in rows]
        channels = [_pick(builder, parts, range(k, 3 * LANES, 3)) for k in range(3)]
        return context.make_tuple(builder, result, channels)

    return result(array, *_ROW), lower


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
        first = builder.gep(_data(context, builder, array, args[0]), [args[1]])
        pairs = ir.VectorType(ir.DoubleType(), down.count)(None)
        for lane in map(INT, range(down.count)):
            place = builder.gep(first, [builder.extract_element(steps, lane)])
            pair = _read(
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
            pointer, kind = _address(context, builder, tally, args[0], at, LANES)
            builder.store(builder.fadd(_read(builder, pointer, kind), value), pointer, align=1)

    return types.none(tally, types.intp, values), lower


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start to bring a place into the second cache; it may lie outside the array."""

    def lower(context: Any, builder: Any, _s: Any, args: Any) -> None:
        place = _address(context, builder, array, args[0], args[1], LANES)[0]
        values = builder.bitcast(place, cgutils.voidptr_t), INT(0), INT(2), INT(1)
        signature = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(
            cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0"), values
        )

    return types.none(array, types.intp), lower


def aligned(*shape: int) -> NDArray[np.float32]:
    """Allocate floats that start on a cache line, where a vector costs one access and not two."""
    size = math.prod(shape)
    data = np.empty(size + LANES, np.float32)
    start = -data.__array_interface__["data"][0] // 4 % LANES
    return data[start : start + size].reshape(shape)


def padded(columns: int) -> int:
    """Round a row's length up to whole vectors."""
    return -(-columns // LANES) * LANES
