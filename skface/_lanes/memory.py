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

from .vectors import INT, LANES, WIDE, Lanes, call_llvm, convert, indices, intrinsic, repeat


def data_of(context: Any, builder: Any, array: Any, value: Any) -> Any:
    """Point to the first element of an array, or of what `floats_at` gives."""
    if isinstance(array, types.CPointer):
        return value
    if array.layout != "C":
        raise TypeError(f"Lanes need a C-ordered array, not {array}.")
    return context.data_model_manager[array].get(builder, value, "data")


def address(context: Any, builder: Any, array: Any, value: Any, at: Any, count: int) -> Any:
    """Give a pointer to the vector at an index, and the vector's type."""
    place = builder.gep(data_of(context, builder, array, value), [at])
    kind = context.get_value_type(Lanes(array.dtype, count))
    return builder.bitcast(place, kind.as_pointer()), kind


def read(builder: Any, pointer: Any, kind: Any) -> Any:
    """Build a load from any address, aligned or not."""
    return builder.load(pointer, align=1, typ=kind)


def row_part(context: Any, builder: Any, array: Any, args: Any, count: int) -> tuple[Any, ...]:
    """From (array, start, column, columns), give pointer, type, mask, and if that is full."""
    value, start, column, columns = args[:4]
    first, limit = (repeat(builder, builder.trunc(n, INT), count) for n in (column, columns))
    mask = builder.icmp_unsigned("<", builder.add(first, indices(range(count))), limit)
    whole = builder.and_(
        builder.icmp_signed(">=", column, column.type(0)),
        builder.icmp_signed("<=", builder.add(column, column.type(count)), columns),
    )
    return *address(context, builder, array, value, builder.add(start, column), count), mask, whole


def read_row(builder: Any, row: Any, fill: Any) -> Any:
    """Build the load of a `row_part`."""
    pointer, kind, mask, whole = row
    # Masks are slow on some processors, so only the ends of a row take one.
    with builder.if_else(whole, likely=True) as (then, otherwise):
        with then:
            plain, first = read(builder, pointer, kind), builder.block
        with otherwise:
            masked = call_llvm(builder, "masked.load", kind, pointer, INT(1), mask, fill)
            second = builder.block
    value = builder.phi(kind)
    value.add_incoming(plain, first)
    value.add_incoming(masked, second)
    return value


def write_row(builder: Any, row: Any, value: Any) -> None:
    """Build the store to a `row_part`."""
    pointer, _, mask, whole = row
    with builder.if_else(whole, likely=True) as (then, otherwise):
        with then:
            builder.store(value, pointer, align=1)
        with otherwise:
            call_llvm(builder, "masked.store", ir.VoidType(), value, pointer, INT(1), mask)


ROW = (types.intp,) * 3


def _loaders(count: int) -> tuple[Any, Any]:
    def whole(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return read(builder, *address(context, builder, signature.args[0], args[0], args[1], count))

    def part(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        fill = convert(context, builder, args[4], signature.args[4], signature.return_type)
        return read_row(builder, row_part(context, builder, signature.args[0], args, count), fill)

    def typed_part(_: Any, array: Any, start: Any, column: Any, columns: Any, fill: Any) -> Any:
        return Lanes(array.dtype, count)(array, *ROW, fill), part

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
        pointer = address(context, builder, array, args[0], args[1], kind.count)[0]
        builder.store(convert(context, builder, args[2], value, kind), pointer, align=1)

    return types.none(array, types.intp, value), lower


@intrinsic
def store_row(_: Any, array: Any, start: Any, column: Any, columns: Any, value: Any) -> Any:
    """Write the lanes that fall within a row, in the array's precision."""

    def lower(context: Any, builder: Any, _s: Any, args: Any) -> None:
        data = convert(context, builder, args[4], value, Lanes(array.dtype, value.count))
        write_row(builder, row_part(context, builder, array, args, value.count), data)

    return types.none(array, *ROW, value), lower


def _prefetcher(locality: int) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        place = builder.gep(data_of(context, builder, signature.args[0], args[0]), [args[1]])
        # To be read, as data.
        values = builder.bitcast(place, cgutils.voidptr_t), INT(0), INT(locality), INT(1)
        call_llvm(builder, "prefetch", ir.VoidType(), *values)

    return intrinsic(lambda _, array, at: (types.none(array, types.intp), lower))


# These start to bring a place, which may lie outside the array, into the second or the first cache.
prefetch, prefetch_near = _prefetcher(2), _prefetcher(3)


@intrinsic
def floats_at(_: Any, place: Any) -> Any:
    """Give the float32 at an address, to index like a flat array. Nothing keeps them alive."""
    pointer = ir.FloatType().as_pointer()
    signature = types.CPointer(types.float32)(types.intp)
    return signature, lambda _c, builder, _s, args: builder.inttoptr(args[0], pointer)


@intrinsic
def line_start(_: Any, array: Any) -> Any:
    """Give the first index of float32, under `LANES`, at which a cache line starts."""

    def lower(context: Any, builder: Any, _s: Any, args: Any) -> Any:
        number = context.get_value_type(types.intp)
        place = builder.ptrtoint(data_of(context, builder, array, args[0]), number)
        return builder.and_(builder.neg(builder.lshr(place, number(2))), number(LANES - 1))

    return types.intp(array), lower


def aligned(*shape: int) -> NDArray[np.float32]:
    """Allocate floats that start on a cache line, where a vector costs one access and not two."""
    size = math.prod(shape)
    data = np.empty(size + LANES, np.float32)
    start = -data.__array_interface__["data"][0] // 4 % LANES
    return data[start : start + size].reshape(shape)


def aligned_copy(values: NDArray[Any]) -> NDArray[np.float32]:
    """Copy values into an `aligned` array."""
    copy = aligned(*values.shape)
    copy[...] = values
    return copy


def padded(columns: int) -> int:
    """Round a row's length up to whole vectors."""
    return -(-columns // LANES) * LANES
