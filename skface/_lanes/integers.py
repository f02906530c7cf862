"""Indices and bits, each in an instruction or two."""

from typing import Any

from numba import types
from numba.core import cgutils

from .vectors import intrinsic


@intrinsic
def clamp(_: Any, at: Any, size: Any) -> Any:
    """Hold a whole number between 0 and ``size - 1``."""

    def lower(_c: Any, builder: Any, _s: Any, args: Any) -> Any:
        zero, last = args[0].type(0), builder.sub(args[1], args[1].type(1))
        held = builder.select(builder.icmp_signed("<", args[0], last), args[0], last)
        return builder.select(builder.icmp_signed(">", held, zero), held, zero)

    return types.intp(types.intp, types.intp), lower


@intrinsic
def split(_: Any, at: Any, size: Any) -> Any:
    """Do ``divmod`` for an index, which is not negative, and a size above 0."""
    result = types.UniTuple(types.intp, 2)

    def lower(context: Any, builder: Any, _s: Any, args: Any) -> Any:
        return context.make_tuple(builder, result, [builder.udiv(*args), builder.urem(*args)])

    return result(types.intp, types.intp), lower


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """Give the place of the lowest bit that is set."""
    return bits(bits), lambda _c, builder, _s, args: builder.cttz(*args, cgutils.false_bit)


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    """Count the bits that are set."""
    return bits(bits), lambda _c, builder, _s, args: builder.ctpop(*args)
