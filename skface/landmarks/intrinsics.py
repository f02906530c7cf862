"""Vector operations of the median filter and of the ball volumes."""

from functools import partial, reduce
from typing import Any

from llvmlite import ir
from numba import types

from .._lanes.arithmetic import extreme
from .._lanes.memory import address, read
from .._lanes.vectors import INT, LANES, SINGLES, call_llvm, indices, intrinsic


@intrinsic
def load_pair(_: Any, array: Any, at: Any, step: Any, fallback: Any) -> Any:
    """Read ``step`` before and after ``at``; where either is NaN, both are ``fallback``."""
    pair = types.UniTuple(SINGLES, 2)

    def lower(context: Any, builder: Any, _s: Any, args: Any) -> Any:
        starts = builder.sub(args[1], args[2]), builder.add(args[1], args[2])
        places = (address(context, builder, array, args[0], start, LANES) for start in starts)
        values = [read(builder, *place) for place in places]
        whole = builder.fcmp_ordered("ord", *values)
        chosen = [builder.select(whole, value, args[3]) for value in values]
        return context.make_tuple(builder, pair, chosen)

    return pair(array, types.intp, types.intp, SINGLES), lower


@intrinsic
def in_order(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Give the lowest, the middle and the highest of three; those not used cost nothing."""
    triple = types.UniTuple(a, 3)

    def lower(context: Any, builder: Any, _s: Any, args: Any) -> Any:
        lesser, greater = partial(extreme, builder, "<"), partial(extreme, builder, ">")
        low, high, last = lesser(*args[:2]), greater(*args[:2]), args[2]
        ordered = lesser(low, last), greater(low, lesser(high, last)), greater(high, last)
        return context.make_tuple(builder, triple, ordered)

    return triple(a, b, c), lower


@intrinsic
def reverse(_: Any, value: Any) -> Any:
    """Put the lanes in the opposite order."""
    order = indices(range(value.count)[::-1])
    return value(value), lambda _c, builder, _s, args: builder.shuffle_vector(*args, *args, order)


@intrinsic
def clipped(_: Any, limit: Any, weight: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Add up ``weight * clip(value, -limit, limit)`` for four values; neither is below 0."""
    whole = ir.VectorType(INT, LANES)

    def term(builder: Any, limit: Any, weight: Any, value: Any) -> Any:
        # The magnitude and the sign do not depend on the limit, so LLVM lifts them out of a loop.
        size = call_llvm(builder, "fabs", value.type, value)
        weight = call_llvm(builder, "copysign", value.type, weight, value)
        # Floats from 0 up are ordered as their bits are, and more ports compare integers.
        bits = builder.bitcast(size, whole), builder.bitcast(limit, whole)
        size = builder.bitcast(builder.select(builder.icmp_signed("<", *bits), *bits), value.type)
        return builder.fmul(weight, size, flags=("contract",))

    def lower(_c: Any, builder: Any, _s: Any, args: Any) -> Any:
        terms = (term(builder, args[0], args[1], value) for value in args[2:])
        return reduce(partial(builder.fadd, flags=("contract",)), terms)

    return SINGLES(limit, weight, a, b, c, d), lower
