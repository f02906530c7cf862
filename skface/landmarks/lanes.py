"""Sixteen floats as one value inside a kernel.

numba vectorises innermost loops only. The invariants need an outer loop vectorised, with its values
held in registers across the loop over radii. These are generic LLVM vectors, which LLVM splits to
fit any processor. Arrays must be contiguous float32, and nothing checks an index.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, no_type_check

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model
from numpy.typing import NDArray

from .._jit import brief_kernel

WIDTH = 16
# NumPy's integer, since a kernel that another calls would compile again for each of Python's.
FIRST_COLUMN = np.intp(0)
# Kernels call an intrinsic without its first argument, which a type checker cannot know.
intrinsic: Callable[[Any], Any] = extending.intrinsic
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


def aligned(values: NDArray[Any]) -> NDArray[np.float32]:
    """Give a copy that starts on a cache line; a vector that straddles two is slow to move."""
    room = np.empty(values.size + WIDTH, np.float32)
    copy = room[-room.ctypes.data // 4 % WIDTH :][: values.size].reshape(values.shape)
    copy[...] = values
    return copy


@brief_kernel
@no_type_check
def frame(image: Any, left: int, width: int, margin: int, fill: Any) -> Any:
    """Lay some columns flat, with ``fill`` for NaN, all round, and for a last load."""
    compact()
    stride, whole = width + 2 * margin, width - width % WIDTH
    flat = np.empty(((len(image) + 2 * margin) * stride // WIDTH + 2) * WIDTH, np.float32)
    for at in range(0, len(flat), WIDTH):
        store(flat, at, spread(fill))
    for row in range(len(image)):
        source, at = row * image.shape[1] + left, (row + margin) * stride + margin
        for column in range(0, whole, WIDTH):
            store(flat, at + column, present(load(image, source + column), spread(fill)))
        for column in range(whole, width):
            z = image[row, np.uintp(left + column)]
            flat[np.uintp(at + column)] = z if z > -np.inf else fill
    return flat


class _Lanes(types.Type):
    pass


_LANES = _Lanes("Lanes")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data, kind = args[0], signature.args[0]
    if isinstance(kind, types.Array):
        data = context.data_model_manager[kind].get(builder, data, "data")
    return builder.bitcast(builder.gep(data, [args[1]]), _VECTOR.as_pointer())


def _read(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(_address(context, builder, signature, args), align=4)


def _call(builder: Any, name: str, *args: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
    return builder.call(function, args)


def compact() -> None:
    """Keep LLVM from unrolling and vectorising the calling kernel, which then compiles sooner.

    For kernels that are written in lanes, do little arithmetic, or only call others.
    """


@extending.type_callable(compact)
def _type_compact(context: Any) -> Any:
    return lambda: types.none


@extending.lower_builtin(compact)
def _build_compact(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    builder.function.attributes.add("optsize")
    # Lanes that do not fit a narrow processor's registers must not straddle cache lines either.
    builder.function.attributes.alignstack = 4 * WIDTH
    return context.get_dummy_value()


@intrinsic
def floats_at(typer: Any, address: Any) -> Any:
    """Give the float32 at an address, to index like a flat array. Nothing keeps them alive."""
    pointer = ir.FloatType().as_pointer()
    signature = types.CPointer(types.float32)(types.intp)
    return signature, lambda _, builder, __, args: builder.inttoptr(args[0], pointer)


@intrinsic
def line_start(typer: Any, array: Any) -> Any:
    """Give the first index, under WIDTH, at which a cache line starts."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        number = context.get_value_type(types.intp)
        address = builder.ptrtoint(
            _address(context, builder, signature, (*args, number(0))), number
        )
        return builder.and_(builder.neg(builder.lshr(address, number(2))), number(WIDTH - 1))

    return types.intp(array), build


@intrinsic
def load(typer: Any, array: Any, start: Any) -> Any:
    """Read ``array[start : start + WIDTH]``."""
    return _LANES(array, types.intp), _read


@intrinsic
def store(typer: Any, array: Any, start: Any, value: Any) -> Any:
    """Write ``array[start : start + WIDTH]``."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args), align=4)
        return context.get_dummy_value()

    return types.none(array, types.intp, _LANES), build


@intrinsic
def spread(typer: Any, value: Any) -> Any:
    """Put one number in every lane."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))

    return _LANES(types.float32), build


@intrinsic
def total(typer: Any, value: Any) -> Any:
    """Add up the lanes."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums, half = args[0], WIDTH // 2
        while half:
            order = ir.VectorType(ir.IntType(32), WIDTH)([i ^ half for i in range(WIDTH)])
            sums, half = builder.fadd(sums, builder.shuffle_vector(sums, sums, order)), half // 2
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float32(_LANES), build


@intrinsic
def load_pair(typer: Any, array: Any, start: Any, step: Any, fallback: Any) -> Any:
    """Read ``step`` before and after ``start``; where either is NaN, both are ``fallback``."""
    pair = types.UniTuple(_LANES, 2)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        starts = builder.sub(args[1], args[2]), builder.add(args[1], args[2])
        values = [_read(context, builder, signature, (args[0], start)) for start in starts]
        whole = builder.fcmp_ordered("ord", *values)
        return context.make_tuple(
            builder, pair, [builder.select(whole, v, args[3]) for v in values]
        )

    return pair(array, types.intp, types.intp, _LANES), build


@intrinsic
def nan_bits(typer: Any, value: Any) -> Any:
    """Give an integer with a bit set for each lane that is NaN, the first lane lowest."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_unordered("uno", *args, *args), ir.IntType(WIDTH))
        return builder.zext(bits, context.get_value_type(types.intp))

    return types.intp(value), build


@intrinsic
def lowest_bit(typer: Any, bits: Any) -> Any:
    """Give the place of the lowest bit that is set."""
    return bits(bits), lambda _, builder, __, args: builder.cttz(*args, cgutils.false_bit)


@intrinsic
def reverse(typer: Any, value: Any) -> Any:
    """Put the lanes in the opposite order."""
    order = ir.VectorType(ir.IntType(32), WIDTH)(list(range(WIDTH))[::-1])
    return _LANES(value), lambda _, builder, __, args: builder.shuffle_vector(*args, *args, order)


@intrinsic
def clipped(typer: Any, limit: Any, weight: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Add up ``weight * clip(value, -limit, limit)`` for four values; neither is below 0."""
    whole = ir.VectorType(ir.IntType(32), WIDTH)

    def term(builder: Any, limit: Any, weight: Any, value: Any) -> Any:
        # The magnitude and the sign do not depend on the limit, so LLVM lifts them out of a loop.
        size = _call(builder, f"fabs.v{WIDTH}f32", value)
        weight = _call(builder, f"copysign.v{WIDTH}f32", weight, value)
        # Floats from 0 up are ordered as their bits are, and more ports compare integers.
        bits = builder.bitcast(size, whole), builder.bitcast(limit, whole)
        size = builder.bitcast(builder.select(builder.icmp_signed("<", *bits), *bits), _VECTOR)
        return builder.fmul(weight, size, flags=("contract",))

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        terms = (term(builder, args[0], args[1], value) for value in args[2:])
        return reduce(partial(builder.fadd, flags=("contract",)), terms)

    return _LANES(limit, weight, a, b, c, d), build


def _binary(emit: Callable[..., Any]) -> Any:
    def operation(typer: Any, a: Any, b: Any) -> Any:
        return _LANES(a, b), lambda _, builder, __, args: emit(builder, *args)

    return intrinsic(operation)


def _ternary(emit: Callable[..., Any]) -> Any:
    def operation(typer: Any, a: Any, b: Any, c: Any) -> Any:
        return _LANES(a, b, c), lambda _, builder, __, args: emit(builder, *args)

    return intrinsic(operation)


def _min(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _max(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _present(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, _VECTOR([-np.inf] * WIDTH)), a, b)


present = _binary(_present)
smaller, larger = _binary(_min), _binary(_max)
lowest = _ternary(lambda by, a, b, c: _min(by, _min(by, a, b), c))
highest = _ternary(lambda by, a, b, c: _max(by, _max(by, a, b), c))
middle = _ternary(lambda by, a, b, c: _max(by, _min(by, a, b), _min(by, _max(by, a, b), c)))
add = _binary(lambda by, a, b: by.fadd(a, b, flags=("contract",)))
subtract = _binary(lambda by, a, b: by.fsub(a, b))
multiply = _binary(lambda by, a, b: by.fmul(a, b, flags=("contract",)))
